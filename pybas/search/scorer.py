"""What a search needs of a likelihood and its coefficient prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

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
_WORK_PER_TASK = 3e7  # in the kernels' rough nanoseconds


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
        """The enumerator that sums over all the models of the space."""

    @abstractmethod
    def linear_approximation(self) -> LinearApproximation:
        """A stand-in for the mode search. A poor one slows the search, and biases nothing."""

    @abstractmethod
    def p_values(self) -> FloatArray:
        """Each column's p-value in the full model. A ValueError if that model has none."""

    @property
    @abstractmethod
    def identity(self) -> list[Any]:
        """The arrays and plain values that determine every score, for a checkpoint to recognise."""

    @property
    def enumeration_limit(self) -> int:
        """The largest number of models that `method="auto"` enumerates."""
        return max(_ENUMERATION_WORK // (len(self.design.y) + _OVERHEAD_IN_ROWS), 256)

    def kernel_maker(self) -> Callable[[], KernelScorer]:
        """A function like `kernel`, which pickles with as little of the data as it can."""
        return self.kernel

    def log_marginals(self, models: IndexSets, runner: Runner) -> FloatArray:
        """The log marginal likelihood of each model. A long list is cut into tasks."""
        kernel = self.kernel()
        step = max(int(_WORK_PER_TASK / kernel.cost), 1)
        if len(models) <= step:
            return kernel.score_models(models.offsets, models.indices)
        tasks = (models.view(slice(first, first + step)) for first in range(0, len(models), step))
        return np.concatenate(list(runner.map(partial(_score, self.kernel_maker()), tasks)))

    def strengths(self, forced: IntArray) -> FloatArray:
        """A score for each column: larger if it improves the model of the `forced` ones more."""
        return self.kernel().flip_estimates(forced)

    def check_space(self, space: ModelSpace) -> None:  # noqa: B027
        """Refuse a space in which some model is known to have no marginal likelihood."""

    def check_models(self, models: IndexSets, n_flagged: int = 0) -> None:  # noqa: B027
        """Raise or warn about the best models that a search found: exact fits, say.

        `n_flagged` is the number in the whole space that had no ordinary fit, if that is known.
        """


def _score(make_kernel: Callable[[], KernelScorer], models: IndexSets) -> FloatArray:
    return make_kernel().score_models(models.offsets, models.indices)


def fitting_cost(n_rows: int, size: float) -> float:
    """Rough nanoseconds to maximise a likelihood over `size` columns. It sizes the tasks."""
    return (n_rows + _OVERHEAD_IN_ROWS) * (3 + 0.25 * size + 0.02 * size**2)
