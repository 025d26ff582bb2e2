"""What every search returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pybas._typing import FloatArray, IntArray
from pybas.space.index_sets import IndexSets

T = TypeVar("T")


class Deferrable(Generic[T]):
    """A field that may be given a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            raise AttributeError(self._name)  # tells `dataclass` that there is no default
        value = vars(instance)[self._name]
        if callable(value):
            value = vars(instance)[self._name] = value()
        return value

    def __set__(self, instance: object, value: T | Callable[[], T]) -> None:
        vars(instance)[self._name] = value


@dataclass(frozen=True, eq=False)
class WeightedModels:
    """Models with weights that sum to 1."""

    models: IndexSets
    weights: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class PosteriorSummary:
    """The posterior on models: its best members, and summaries of all of it.

    The whole posterior is described by `sample` if there is one; otherwise, if the search was
    exact and did not store everything, by another pass of the enumeration; otherwise by the
    stored models.
    """

    method: str  # the search that ran
    exact: bool

    # The stored models, the most probable first.
    models: Deferrable[IndexSets] = Deferrable()
    logmarg: Deferrable[FloatArray] = Deferrable()
    log_prior: Deferrable[FloatArray] = Deferrable()
    postprobs: Deferrable[FloatArray] = Deferrable()
    coverage: float  # their posterior mass; an estimate unless exact
    search_order: IntArray | None = None  # their positions, in order of discovery

    inclusion: FloatArray  # by column
    exclusion: FloatArray  # 1 - inclusion, summed apart so that it keeps its digits
    inclusion_se: FloatArray  # Monte Carlo error
    size_probs: FloatArray  # by size, with the space's `forced_size`
    log_evidence: float  # log of the sum of prior x marginal; an estimate unless exact

    n_visited: int  # models scored
    n_skipped: int = 0  # models that an enumeration proved negligible
    skipped_mass: float = 0.0  # an upper bound on their posterior mass

    sample: WeightedModels | None = None  # a chain's draws, or a GLM enumeration's bulk
    details: Mapping[str, Any] = field(default_factory=dict)  # the search's own arrays and numbers
