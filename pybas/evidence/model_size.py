"""The prior and the posterior of the number of coefficients."""

from typing import TYPE_CHECKING

import pandas as pd

from pybas.evidence.tables import PlottableFrame
from pybas.fit.base import Fit
from pybas.space.counting import prior_summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ModelSize(PlottableFrame):
    """What `Fit.model_size` returns: a data frame whose `plot` draws it."""

    _NEEDED = frozenset(["prior", "posterior"])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw both distributions, and give their means."""
        from pybas.plots.evidence import plot_model_size

        return plot_model_size(self, ax)


def model_size_table(fit: Fit) -> ModelSize:
    """See `Fit.model_size`."""
    smallest = fit.space.forced_size
    sizes = slice(smallest, smallest + fit.space.max_size + 1)
    table = {
        "prior": prior_summary(fit.space).size_probs[sizes],
        "posterior": fit.posterior.size_probs[sizes],
    }
    return ModelSize(table, pd.RangeIndex(sizes.start + 1, sizes.stop + 1, name="size"))
