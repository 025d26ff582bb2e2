"""The enumerator for any likelihood: it scores every model, each next to the one before it."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.search._best_models import BestModels
from pybas.search._walk import SubtreeWalk, log_uniform_keys
from pybas.search.enumerator import MIN_BY_SUBTRACTION, EnumeratedModels, Enumerator
from pybas.search.partial_sums import Best, PartialSums, Task, sum_over_models
from pybas.search.scorer import Scorer, fitting_cost
from pybas.search.summary import PosteriorSummary, WeightedModels
from pybas.space.counting import count_models
from pybas.space.model_space import ModelSpace
from pybas.space.ordering import strongest_first
from pybas.space.splitting import split

PRIORITY_SAMPLE_SIZE = 2**18  # the models in a priority sample

_SET_UP, _SMALL_TASK, _LARGE_TASK = 2e5, 2e6, 2e8  # nanoseconds
_MIN_IN_A_TASK = 16  # models, since a task's first fit has no neighbour to start from
_MAX_TASKS = 2**16
_USUAL_SIZE = 32  # columns
_NEGLIGIBLE_MASS = 1e-12


def _walk_subtree(
    scorer: Scorer, space: ModelSpace, keep: int, by_priority: bool, task: Task
) -> tuple[PartialSums, Best]:
    best = BestModels(keep, space.n_columns, task.floor)
    walk = SubtreeWalk(kernel := scorer.kernel(), space, best, by_priority)
    log_in, log_out, log_by_size = walk.run(task.subtree.depth, task.subtree.units)
    log_scale = float(log_by_size.max())
    shift = log_scale if log_scale > -math.inf else 0.0
    size_mass = np.zeros(space.n_columns + 1)
    size_mass[space.forced_size :][: len(log_by_size)] = np.exp(log_by_size - shift)
    inclusion = space.by_column(np.exp(log_in - shift), forced=size_mass.sum())
    exclusion = space.by_column(np.exp(log_out - shift), forced=0, excluded=size_mass.sum())
    sums = PartialSums(
        log_scale, inclusion, exclusion, size_mass, walk.n_scored, n_flagged=kernel.n_flagged
    )
    return sums, best.contents()


@dataclass(frozen=True, eq=False)
class WalkEnumerator(Enumerator):
    """An enumerator that needs only a kernel to score models, and skips none."""

    scorer: Scorer

    def totals(self, keep: int) -> PosteriorSummary:
        posterior = self.walk(keep, by_priority=False)
        if n_flagged := posterior.diagnostics.n_flagged:
            self.scorer.check_models(posterior.models, n_flagged)
        return posterior

    def model_posterior(self, summary: PosteriorSummary) -> EnumeratedModels:
        return WalkedModels(summary, self.space, self)

    @property
    def effort(self) -> float:
        return max(self.space.usual_columns / _USUAL_SIZE, 1.0) ** 2

    def walk(self, keep: int, by_priority: bool) -> PosteriorSummary:
        scorer, space = self.scorer, self.space
        n_models = count_models(space)
        usual_size = len(space.forced) + min(space.max_width, len(space.units.indices) / 2)
        time = n_models * fitting_cost(len(scorer.design.y), usual_size)
        # A square root balances set-up, which holds the GIL, against the wait for the last task.
        n_tasks = max(math.sqrt(time / _SET_UP), time / _LARGE_TASK)
        n_tasks = int(min(n_tasks, time / _SMALL_TASK, n_models / _MIN_IN_A_TASK, _MAX_TASKS))
        if n_tasks > 1:  # a fit is quickest from a neighbour that differs in a weak column
            space = strongest_first(space, scorer.strengths(space.forced))
        # A power of two gives subtrees of equal size.
        subtrees = split(space, 2 ** max(n_tasks.bit_length() - 1, 0))[::-1]
        walker = partial(_walk_subtree, scorer, space, min(keep, int(n_models)), by_priority)
        seconds = 1e-9 * time / len(subtrees)
        return sum_over_models(walker, subtrees, space, keep, self.runner, scorer.identity, seconds)


@dataclass(frozen=True, eq=False)
class WalkedModels(EnumeratedModels):
    """Sums are over the stored models or, if those leave out some mass, over a longer list."""

    enumerator: WalkEnumerator

    @cached_property
    def summed(self) -> WeightedModels:
        return self._priority_sample[0]

    @property
    def n_draws(self) -> float:
        return math.nan if self._priority_sample[1] else math.inf

    def joint_inclusion(self, columns: IntArray) -> tuple[FloatArray, FloatArray | float]:
        cells, smallest = super().joint_inclusion(columns)
        return cells, smallest if self.summary.stores_everything else MIN_BY_SUBTRACTION

    def describe(self) -> str:
        if self._priority_sample[1]:
            return f"over {len(self.summed.weights):,} heavy and drawn models that stand for all"
        return super().describe()

    @cached_property
    def _priority_sample(self) -> tuple[WeightedModels, bool]:
        """Models that stand for the whole posterior, and whether some of them were drawn.

        Beyond a fixed size, this is priority sampling (Duffield, Lund and Thorup 2007), which
        unlike `thin` needs no list of them all: large weights are kept, and the other models are
        drawn in proportion to theirs, by a uniform number that is fixed for each model.
        """
        if self.summary.coverage >= 1 - _NEGLIGIBLE_MASS:
            return self.listed.normalised(), False
        ranked = self.enumerator.walk(PRIORITY_SAMPLE_SIZE + 1, by_priority=True)
        priorities = ranked.logmarg + ranked.log_prior
        log_weights = priorities + log_uniform_keys(ranked.models.offsets, ranked.models.indices)
        threshold = (
            priorities[PRIORITY_SAMPLE_SIZE]
            if len(priorities) > PRIORITY_SAMPLE_SIZE
            else -math.inf
        )
        log_weights = np.maximum(log_weights[:PRIORITY_SAMPLE_SIZE], threshold)
        weights = np.exp(log_weights - log_weights.max())
        is_drawn = weights[log_weights == threshold].sum() > _NEGLIGIBLE_MASS * weights.sum()
        sample = WeightedModels(
            ranked.models.take(slice(PRIORITY_SAMPLE_SIZE)), weights / weights.sum()
        )
        return sample, bool(is_drawn)
