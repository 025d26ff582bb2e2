"""What a search needs of a likelihood and its coefficient prior."""

from collections.abc import Callable
from typing import Protocol

from pybas._typing import FloatArray
from pybas.design.design import Design
from pybas.search._scorer import KernelScorer
from pybas.space.index_sets import IndexSets


class Scorer(Protocol):
    """Gives models their log marginal likelihoods. It pickles, and threads may share it."""

    @property
    def design(self) -> Design: ...

    @property
    def enumeration_limit(self) -> int:
        """The most models that `method="auto"` enumerates."""

    @property
    def default_mc_error(self) -> float:
        """Where `method="informed"` stops."""

    def kernel(self) -> KernelScorer:
        """A fresh kernel for one task, which is not shared between threads."""

    def kernel_maker(self) -> Callable[[], KernelScorer]:
        """`kernel` for tasks to carry: it pickles with as little of the data as it can."""

    def p_values(self) -> FloatArray:
        """Each column's p-value in the full model. A ValueError if that model has none."""

    def check_models(self, models: IndexSets) -> None:
        """Raise or warn about the best models that a partial search found: exact fits, say."""
