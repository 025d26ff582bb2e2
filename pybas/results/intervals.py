"""The table that `confint` returns."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from pybas._typing import FloatArray
from pybas.averaging.mixtures import IntervalRequest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LAYOUTS = [["lower", "upper", estimate] for estimate in ("beta", "pred", "mean")]


class Intervals(pd.DataFrame):
    """A data frame of credible intervals, whose `plot` draws them.

    Selecting, sorting or rescaling rows keeps that method. A result with other columns is a plain
    data frame.
    """

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        return _intervals_or_frame

    def plot(self, horizontal: bool | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each estimate as a point, and its interval as a bar.

        Args:
            horizontal: Whether the bars lie horizontally. By default, only if names are long.
            ax: Where to draw; by default in a new figure.
        """
        from pybas.plots.intervals import plot_intervals

        return plot_intervals(self, horizontal, ax)


def _intervals_or_frame(*args: Any, **kwargs: Any) -> pd.DataFrame:
    table = pd.DataFrame(*args, **kwargs)
    return Intervals(table) if list(table.columns) in _LAYOUTS else table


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
