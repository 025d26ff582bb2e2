"""Exact sums over all the linear models of a space."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from pybas._blas import one_blas_thread
from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray
from pybas.likelihoods.linear import _tree
from pybas.likelihoods.linear.likelihood import MAX_COLUMNS_TO_ENUMERATE, LinearLikelihood
from pybas.likelihoods.linear.moments import NONE, CollinearBasis, Moments, MomentSums, symmetric
from pybas.numerics.simd import fastest
from pybas.priors._bayes_factor import BayesFactor, Variance
from pybas.search._best_models import masks_to_columns
from pybas.search.partial_sums import Best, PartialSums, Task, sum_over_models
from pybas.search.summary import PosteriorSummary
from pybas.space.counting import count_models
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace
from pybas.space.ordering import strongest_first
from pybas.space.splitting import Subtree, split

DEFAULT_SKIP_MASS = 1e-12

_MAX_WITHOUT_SKIPPING = 2**24  # models; smaller spaces take milliseconds anyway
_MIN_WORTH_ORDERING = 2**17
_SMALL_TASK, _LARGE_TASK = 2**20, 2**28  # models
_USUAL_TASKS = 256
_SECONDS_PER_MODEL = 2e-9
_PROFILE_NODES_PER_UNIT = 256
_USUAL_MIN_VARIANCE = 1e-6
_WORK_TO_REFIT = 2**19  # models x squared size; beyond it another walk is quicker


@dataclass(frozen=True, eq=False)
class _Tree:
    """What a worker needs to walk any subtree. Its size does not depend on the number of rows."""

    vectors: FloatArray
    max_rank: int
    bayes_factor: BayesFactor
    space: ModelSpace
    skip_mass: float
    n_models: float
    n_tasks: int

    @property
    def task_seconds(self) -> float:
        return _SECONDS_PER_MODEL * self.n_models / self.n_tasks

    @one_blas_thread
    def walk(self, collector: str, subtree: Subtree, log_known: float, **options: Any) -> Any:
        skipper = fastest(_tree.Skipper)(self.skip_mass, self.n_models, self.n_tasks, log_known)
        walker = fastest(getattr(_tree, collector))(
            self.vectors, self.max_rank, self.bayes_factor, self.space, skipper, **options
        )
        return walker.run(subtree.depth, subtree.units)

    def totals(self, keep: int, task: Task) -> tuple[PartialSums, Best]:
        sums, best = self.walk("Totals", task.subtree, task.log_known, keep=keep, floor=task.floor)
        if self.n_tasks > 1:  # results wait in a queue, and views would hold their whole stores
            best = best[0].copy(), best[1].copy()
        return PartialSums(*sums), best

    def collect(self, collector: str, log_mass: float, task: tuple[Subtree, dict[str, Any]]) -> Any:
        return self.walk(collector, task[0], log_mass, **task[1])


def enumerate_linear(
    scorer: LinearLikelihood,
    space: ModelSpace,
    keep: int,
    runner: Runner,
    skip_mass: float | None = None,
) -> PosteriorSummary:
    """The exact posterior, with its `keep` best models.

    Models that are proved to hold less than `skip_mass` of the posterior in all, and not to be
    among the best, are not scored. By default that is 1e-12 in a large space and 0 in a small one.
    """
    tree, subtrees = _plant(scorer, space, skip_mass)
    problem = [tree.vectors, scorer.prior, scorer.ssy, tree.skip_mass]
    posterior = sum_over_models(
        partial(tree.totals, keep),
        subtrees,
        tree.space,
        keep,
        runner,
        problem,
        tree.task_seconds,
        skip_mass=tree.skip_mass,
    )
    scorer.check_models(IndexSets.from_lists([posterior.details["best_model"]]))
    return posterior


def coefficient_moments(
    scorer: LinearLikelihood,
    space: ModelSpace,
    posterior: PosteriorSummary,
    variance: Variance,
    runner: Runner,
    collinear: IntArray = NONE,
) -> Moments:
    """The mean and covariance of the slopes over all models, with a `CollinearBasis` of the `collinear`."""
    # Coverage rounds to 1 even where the unstored models hold all of some column's moments.
    n_models = posterior.n_visited + posterior.n_skipped
    if n_models <= max(space.n_columns, 64) and n_models == len(posterior.postprobs):
        return scorer.moments(posterior.models, posterior.postprobs, variance, collinear)
    best = posterior.details["best_model"]
    centre = scorer.standardised_means(best)
    basis, every = CollinearBasis.of(scorer.data.vectors, collinear), np.arange(space.n_columns)
    options = {"gram": scorer.gram, "variance": variance, "centre": centre}
    options["combinations"] = basis.combinations(every)
    # A variance is of the order of its column's probability times (1 - R^2) / n. Where that is
    # tiny, a mass that is negligible as a probability is not negligible beside it.
    least_variance = (
        posterior.inclusion[space.units.indices].min(initial=1)
        * scorer.fit_models(IndexSets.from_lists([best])).unexplained[0]
        / scorer.max_rank
        if posterior.n_skipped
        else 1.0
    )
    strictness = min(least_variance / _USUAL_MIN_VARIANCE, 1.0)
    parts = _another_pass(
        "CoefficientMoments", scorer, space, posterior, runner, lambda: options, strictness
    )
    values, infinite = reduce(lambda a, b: (a[0] + b[0], a[1] | b[1]), parts)
    sums = MomentSums(every, values, infinite)
    return Moments.from_sums([sums], centre, scorer.data.scales, basis)


def joint_inclusion(
    scorer: LinearLikelihood, space: ModelSpace, posterior: PosteriorSummary, runner: Runner
) -> FloatArray:
    """The probability that a model holds both of two columns, over all models."""
    half = reduce(np.add, _another_pass("JointInclusion", scorer, space, posterior, runner, dict))
    return symmetric(half).clip(0, 1)


def draw_models(
    scorer: LinearLikelihood,
    space: ModelSpace,
    posterior: PosteriorSummary,
    count: int,
    rng: np.random.Generator,
    runner: Runner,
) -> IndexSets:
    """Independent draws from the whole posterior."""
    if posterior.coverage > 1 - 1e-9:
        chances = posterior.postprobs / posterior.postprobs.sum()
        return posterior.models.take(rng.choice(len(chances), count, p=chances))

    # Given how many it has, the points of a Poisson process are independent draws.
    def options() -> dict[str, Any]:
        bit_generator = np.random.PCG64(rng.integers(2**63, size=2))
        return {"rate": count + 6 * math.sqrt(count) + 20, "bit_generator": bit_generator}

    while True:
        masks = np.vstack(
            list(_another_pass("DrawnModels", scorer, space, posterior, runner, options))
        )
        if len(masks) >= count:
            return IndexSets(*masks_to_columns(masks[rng.permutation(len(masks))[:count]]))


def fit_profile(
    scorer: LinearLikelihood, space: ModelSpace, posterior: PosteriorSummary, runner: Runner
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Ranks, values of 1 - R^2 and weights that give posterior means of functions of the two.

    For an enumeration that is large, or stored only some models, these are the nodes of a rule over
    all of them, good to about 1e-10 for smooth functions. Some of its weights may be negative.
    """
    if posterior.sample is not None:
        fits, weights = scorer.fit_models(posterior.sample.models), posterior.sample.weights
        return fits.rank, fits.unexplained, weights
    usual_size = len(space.forced) + space.max_width / 2
    is_quick = posterior.coverage == 1 and posterior.n_visited * usual_size**2 < _WORK_TO_REFIT
    if not posterior.exact or is_quick:
        fits, weights = scorer.fit_models(posterior.models), posterior.postprobs
        return fits.rank, fits.unexplained, weights / weights.sum()
    options = {"nodes_per_unit": _PROFILE_NODES_PER_UNIT}
    by_node = np.zeros((0, 0))
    for ranks, nodes, weights in _another_pass(
        "Profile", scorer, space, posterior, runner, lambda: options
    ):
        shape = np.array([ranks.max(initial=0), nodes.max(initial=0)]) + 1
        if (growth := (shape - by_node.shape).clip(min=0)).any():
            by_node = np.pad(by_node, [(0, extra) for extra in growth])
        by_node[ranks, nodes] += weights
    ranks, nodes = np.nonzero(by_node)
    unexplained = 1 / (1 + np.expm1(nodes / _PROFILE_NODES_PER_UNIT) / scorer.max_rank)
    return ranks, unexplained.clip(min=1e-32), by_node[ranks, nodes]


def _another_pass(
    collector: str,
    scorer: LinearLikelihood,
    space: ModelSpace,
    posterior: PosteriorSummary,
    runner: Runner,
    options: Callable[[], dict[str, Any]],
    strictness: float = 1.0,
) -> Iterator[Any]:
    """Each task's result, once the total mass is known. `strictness` scales what is skipped."""
    tree, subtrees = _plant(scorer, space, strictness * posterior.details.get("skip_mass", 0.0))
    tasks = [(subtree, options()) for subtree in subtrees]
    collect = partial(tree.collect, collector, posterior.log_evidence)
    with runner.progress_bar(len(tasks), "tasks") as advance:
        for result in runner.map_batched(collect, tasks, tree.task_seconds):
            advance(1)
            yield result


def _plant(
    scorer: LinearLikelihood, space: ModelSpace, skip_mass: float | None
) -> tuple[_Tree, list[Subtree]]:
    """The tree and its subtrees, the most promising first."""
    n_models = count_models(space)
    if space.n_columns > MAX_COLUMNS_TO_ENUMERATE and n_models > 1:
        raise ValueError(
            f"an enumeration takes at most {MAX_COLUMNS_TO_ENUMERATE:,} columns, not "
            f'{space.n_columns:,}: use method="informed"'
        )
    if skip_mass is None:
        skip_mass = DEFAULT_SKIP_MASS if n_models > _MAX_WITHOUT_SKIPPING else 0.0
    # Past saturation, the columns that get zeros must be the last in formula order.
    can_oversaturate = space.max_columns > scorer.max_rank
    if n_models >= _MIN_WORTH_ORDERING and not can_oversaturate:
        space = strongest_first(space, scorer.strengths(space.forced))
    n_tasks = max(min(n_models // _SMALL_TASK, _USUAL_TASKS), n_models // _LARGE_TASK)
    subtrees = split(space, int(n_tasks))
    if len(subtrees) > 1:
        roots = IndexSets.from_lists(
            [*space.forced, *(column for unit in subtree.units for column in space.units[unit])]
            for subtree in subtrees
        )
        promise = scorer.log_marginals(roots) + space.log_prior(roots)
        subtrees = [subtrees[i] for i in np.argsort(-promise, kind="stable")]
    tree = _Tree(
        scorer.data.vectors,
        scorer.max_rank,
        scorer.bayes_factor,
        space,
        skip_mass,
        n_models,
        len(subtrees),
    )
    return tree, subtrees
