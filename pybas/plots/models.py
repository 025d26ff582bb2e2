"""The arrays of a fit that `plot` and `image` draw."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pybas._checks import check_flag
from pybas._typing import FloatArray, IntArray
from pybas.plots.columns import Shown, choose_columns
from pybas.space.index_sets import IndexSets


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelTables:
    """What a picture needs of a `Fit`. Each field means what it does there."""

    probne0: pd.Series
    include_always: IntArray
    models: IndexSets  # without the intercept
    postprobs: FloatArray
    logmarg: FloatArray
    log_prior: FloatArray
    search_order: IntArray | None
    coverage: float
    n_unique: int

    def columns(self, subset: Any, drop_always_included: bool) -> Shown:
        """As `choose_columns`, from the arguments that BAS's pictures share."""
        drop = check_flag("drop_always_included", drop_always_included)
        dropped = self.include_always if drop else ()
        return choose_columns(self.probne0.index, subset, self.probne0, dropped=dropped)
