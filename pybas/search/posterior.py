"""What every search returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pybas._typing import FloatArray, IntArray
from pybas.space.index_sets import IndexSets


@dataclass(frozen=True, eq=False)
class WeightedModels:
    """Models with weights that sum to 1."""

    models: IndexSets
    weights: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Posterior:
    """The posterior on models: its best members, and summaries of all of it.

    The whole posterior is described by `sample` if there is one; otherwise, if the search was
    exact and did not store everything, by another pass of the enumeration; otherwise by the
    stored models.
    """

    method: str  # the search that ran
    exact: bool

    # The stored models, the most probable first.
    models: IndexSets
    logmarg: FloatArray
    log_prior: FloatArray
    postprobs: FloatArray
    coverage: float  # their posterior mass; an estimate unless exact
    search_order: IntArray | None = None  # their positions, in order of discovery

    inclusion: FloatArray  # by column
    exclusion: FloatArray  # 1 - inclusion, summed apart so that it keeps its digits
    inclusion_se: FloatArray  # Monte Carlo error
    size_probs: FloatArray  # by number of columns, the forced ones counted
    log_evidence: float  # log of the sum of prior x marginal; an estimate unless exact

    n_visited: int  # models scored
    n_skipped: int = 0  # models that an enumeration proved negligible
    skipped_mass: float = 0.0  # an upper bound on their posterior mass

    sample: WeightedModels | None = None  # a chain's draws, or a GLM enumeration's bulk
    details: Mapping[str, Any] = field(default_factory=dict)  # the search's own arrays and numbers
