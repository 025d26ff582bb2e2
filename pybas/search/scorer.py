"""What a search needs of a likelihood and its coefficient prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray
from pybas.design.design import Design
from pybas.search._scorer import KernelScorer
from pybas.search.enumerator import Enumerator
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace

# Models x rows that "auto" enumerates: about the time of 2^30 linear models.
_ENUMERATION_WORK = 5 * 2**28
_OVERHEAD_IN_ROWS = 200  # what a model costs besides its rows


class LinearApproximation(NamedTuple):
    """A least-squares problem that stands in for a likelihood while a search looks for modes."""

    vectors: FloatArray  # as in `Standardised`
    kernel: Callable[[], KernelScorer]


class Scorer(ABC):
    """Gives models their log marginal likelihoods. It pickles, and threads may share it."""

    design: Design
    default_mc_error = 0.01  # where "informed" stops

    @abstractmethod
    def kernel(self) -> KernelScorer:
        """A fresh kernel for one task, which is not shared between threads."""

    @abstractmethod
    def enumerator(self, space: ModelSpace, runner: Runner, skip_mass: float | None) -> Enumerator:
        """What sums over all the models of the space."""

    @abstractmethod
    def linear_approximation(self) -> LinearApproximation:
        """Its errors cost only speed."""

    @abstractmethod
    def p_values(self) -> FloatArray:
        """Each column's p-value in the full model. A ValueError if that model has none."""

    @property
    @abstractmethod
    def identity(self) -> list[Any]:
        """The arrays and plain values that determine every score, for a checkpoint to recognise."""

    @property
    def enumeration_limit(self) -> int:
        """The most models that `method="auto"` enumerates."""
        return max(_ENUMERATION_WORK // (len(self.design.y) + _OVERHEAD_IN_ROWS), 256)

    def kernel_maker(self) -> Callable[[], KernelScorer]:
        """`kernel` for tasks to carry: it pickles with as little of the data as it can."""
        return self.kernel

    def strengths(self, forced: IntArray) -> FloatArray:
        """Larger for the columns that improve the smallest model more."""
        return self.kernel().flip_estimates(forced)

    def check_space(self, space: ModelSpace) -> None:  # noqa: B027
        """Refuse a space in which some model is known to have no marginal likelihood."""

    def check_models(self, models: IndexSets, n_flagged: int = 0) -> None:  # noqa: B027
        """Raise or warn about the best models that a search found: exact fits, say.

        `n_flagged` is the number in the whole space that had no ordinary fit, if that is known.
        """


def fitting_cost(n_rows: int, size: float) -> float:
    """Rough nanoseconds to maximise a likelihood over so many columns. It sizes the tasks."""
    return (n_rows + _OVERHEAD_IN_ROWS) * (3 + 0.25 * size + 0.02 * size**2)
