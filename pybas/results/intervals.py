"""The table that `confint` returns."""

from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from pybas._typing import FloatArray
from pybas.averaging.mixtures import IntervalRequest
from pybas.results.tables import PlottableFrame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LAYOUTS = [["lower", "upper", estimate] for estimate in ("beta", "pred", "mean")]


class Intervals(PlottableFrame):
    """A data frame of credible intervals, whose `plot` draws them.

    Selecting, sorting or rescaling rows keeps that method. A result with other columns is a plain
    data frame.
    """

    @classmethod
    def _accepts(cls, columns: pd.Index) -> bool:
        return list(columns) in _LAYOUTS

    def plot(self, horizontal: bool | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each estimate as a point, and its interval as a bar.

        Args:
            horizontal: Whether the bars lie horizontally. By default, only if names are long.
            ax: Where to draw; by default in a new figure.
        """
        from pybas.plots.intervals import plot_intervals

        return plot_intervals(self, horizontal, ax)


def intervals_table(
    request: IntervalRequest, values: FloatArray, index: pd.Index, estimate_name: str
) -> Intervals:
    """The result of `confint`, which remembers its level and kind in `attrs`."""
    table = Intervals(values, index, _headings(estimate_name).copy())
    table.attrs.update(level=request.level, kind=request.kind)
    return table


@cache
def _headings(estimate_name: str) -> pd.Index:
    return pd.Index(["lower", "upper", estimate_name])
