"""Exact sums over all the generalized linear models of a space."""

import math
from dataclasses import dataclass

import numpy as np

from pybas._runner import Runner
from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.search._best_models import BestModels
from pybas.search._walk import SubtreeWalk, log_uniforms
from pybas.search.partial_sums import Best, PartialSums, Task, sum_over_models
from pybas.search.summary import PosteriorSummary, WeightedModels
from pybas.space.counting import count_models
from pybas.space.model_space import ModelSpace
from pybas.space.ordering import strongest_first
from pybas.space.splitting import split

BULK_SIZE = 2**18  # models

_SET_UP, _SMALL_TASK, _LARGE_TASK = 2e5, 2e6, 2e8  # nanoseconds
_MIN_IN_A_TASK = 16  # models: the first has no fit to start from
_MAX_TASKS = 2**16


@dataclass(frozen=True, eq=False)
class _Walker:
    """What a worker needs to walk any subtree."""

    scorer: GlmLikelihood
    space: ModelSpace
    keep: int
    by_priority: bool

    def __call__(self, task: Task) -> tuple[PartialSums, Best]:
        space = self.space
        best = BestModels(self.keep, space.n_columns, task.floor)
        walk = SubtreeWalk(kernel := self.scorer.kernel(), space, best, self.by_priority)
        log_in, log_out, log_by_size = walk.run(task.subtree.depth, task.subtree.units)
        log_scale = float(log_by_size.max())
        shift = log_scale if log_scale > -math.inf else 0.0
        size_mass = np.zeros(space.n_columns + 1)
        size_mass[space.forced_size :][: len(log_by_size)] = np.exp(log_by_size - shift)
        inclusion, exclusion = np.zeros(space.n_columns), np.full(space.n_columns, size_mass.sum())
        inclusion[space.forced], exclusion[space.forced] = size_mass.sum(), 0
        owners = space.units.owners
        inclusion[space.units.indices] = np.exp(log_in - shift)[owners]
        exclusion[space.units.indices] = np.exp(log_out - shift)[owners]
        tally = PartialSums(
            log_scale, inclusion, exclusion, size_mass, walk.n_scored, n_flagged=kernel.n_flagged
        )
        return tally, best.contents()


def enumerate_glm(
    scorer: GlmLikelihood, space: ModelSpace, keep: int, runner: Runner
) -> PosteriorSummary:
    """The exact posterior, with its `keep` best models."""
    posterior = _sum_over_models(scorer, space, keep, runner, by_priority=False)
    if n_flagged := posterior.details.get("n_flagged", 0):
        scorer.check_models(posterior.models, n_flagged)
    return posterior


def find_bulk(
    scorer: GlmLikelihood, space: ModelSpace, runner: Runner
) -> tuple[WeightedModels, bool]:
    """Weighted models that stand for the whole posterior, and whether some of them were drawn.

    This is another pass over all models. Beyond `BULK_SIZE` of them it is priority sampling
    (Duffield, Lund and Thorup 2007): heavy models keep their weights, and light ones are drawn in
    proportion to theirs, by lots that are fixed for each model.
    """
    ranked = _sum_over_models(scorer, space, BULK_SIZE + 1, runner, by_priority=True)
    priorities = ranked.logmarg + ranked.log_prior
    log_weights = priorities + log_uniforms(ranked.models.offsets, ranked.models.indices)
    threshold = priorities[BULK_SIZE] if len(priorities) > BULK_SIZE else -math.inf
    log_weights = np.maximum(log_weights[:BULK_SIZE], threshold)
    weights = np.exp(log_weights - log_weights.max())
    is_drawn = weights[log_weights == threshold].sum() > 1e-12 * weights.sum()
    bulk = WeightedModels(ranked.models.take(slice(BULK_SIZE)), weights / weights.sum())
    return bulk, bool(is_drawn)


def _sum_over_models(
    scorer: GlmLikelihood, space: ModelSpace, keep: int, runner: Runner, by_priority: bool
) -> PosteriorSummary:
    n_models = count_models(space)
    usual_size = len(space.forced) + min(space.max_width, len(space.units.indices) / 2)
    time = n_models * scorer.cost(usual_size)
    # The root balances the tasks' set-up, which holds the GIL, against the wait for the last one.
    n_tasks = max(math.sqrt(time / _SET_UP), time / _LARGE_TASK)
    n_tasks = int(min(n_tasks, time / _SMALL_TASK, n_models / _MIN_IN_A_TASK, _MAX_TASKS))
    if n_tasks > 1:  # a fit takes fewest steps from its neighbour if they differ in a weak column
        space = strongest_first(space, scorer.strengths(space.forced))
    # A power of two gives subtrees of equal size.
    subtrees = split(space, 2 ** max(n_tasks.bit_length() - 1, 0))[::-1]
    data, design = scorer.data, scorer.design
    problem = [design.x, design.y, design.weights, design.offset, data.family, data.control]
    walker = _Walker(scorer, space, min(keep, int(n_models)), by_priority)
    seconds = 1e-9 * time / len(subtrees)
    return sum_over_models(walker, subtrees, space, keep, runner, [*problem, scorer.prior], seconds)
