"""The samplers that sweep through the units: "informed", and plain "Gibbs"."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray
from pybas.numerics.simd import fastest
from pybas.search._scorer import KernelScorer
from pybas.search.options import SearchOptions
from pybas.search.samplers._chain import MarkovChain
from pybas.search.samplers._position import Position
from pybas.search.samplers._sweeps import Sweeper
from pybas.search.samplers.chains import Chains
from pybas.search.samplers.modes import survey
from pybas.search.samplers.partial import size_probs
from pybas.search.samplers.plateau import choose_ceiling
from pybas.search.samplers.saturation import is_saturated
from pybas.search.samplers.starts import dispersed_starts, first_start, model_of
from pybas.search.samplers.stopping import (
    DEFAULT_WORK,
    Length,
    Restart,
    conclude,
    finish,
    has_split,
    max_batches,
    run_chains,
)
from pybas.search.samplers.visits import VisitLog, Visits
from pybas.search.scorer import Scorer
from pybas.search.summary import PosteriorSummary
from pybas.space._model_table import ModelTable, model_keys
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace

_GIBBS_BURN_IN, _GIBBS_SWEEPS = 100, 10_000
# Sweeps of each chain: the first number, unless fewer take the given work; but at least the last.
_PILOT = (256, 3e7, 16)
_SHORTEST_RUN = (2048, 1e8, 64)
_EAGERNESS = 0.8  # 1 would be quicker still, but goes round in circles where the odds are even
_MAX_TRACKED = 48
_SURPRISE = 3.0  # how far above the survey's best, in log posterior, a model shows a missed mode


@dataclass(frozen=True, eq=False)
class Sweeps:
    """The arguments of the `Sweeper` kernel."""

    eagerness: float
    swap_rates: FloatArray
    jumps: IndexSets
    jump_rates: FloatArray
    ceiling: float = math.inf

    @classmethod
    def without_jumps(cls, space: ModelSpace, eagerness: float, swap_rate: float) -> "Sweeps":
        swap_rates = np.full(space.n_units, swap_rate)
        return cls(eagerness, swap_rates, IndexSets.from_lists([]), np.zeros(0))

    def walk(
        self,
        kernel: KernelScorer,
        space: ModelSpace,
        start: IntArray,
        generator: np.random.Generator,
        clock: int,
    ) -> MarkovChain:
        position = Position(kernel.cursor(), space, start)
        return fastest(Sweeper)(position, generator, clock, **vars(self))


def informed(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, keep: int, runner: Runner
) -> PosteriorSummary:
    rng, *streams = (options.generator(i) for i in range(options.chains + 1))
    known, n_scored, max_work = [first_start(space, options, rng)], 0, DEFAULT_WORK
    # A chain that finds a higher mode stays there alone, so all begin again, at most twice.
    for margin in (_SURPRISE, _SURPRISE, math.inf):
        landscape = survey(scorer, space, known, options.chains, rng)
        moves = Sweeps(_EAGERNESS, np.ones(space.n_units), landscape.jumps, landscape.jump_rates)
        log = VisitLog(keep, rng)
        _record(log, model_of(space, landscape.starts[0]), landscape.height)
        pilot = Chains(scorer, space, runner, moves, log, landscape.starts, streams)
        pilot.n_scored = n_scored + landscape.n_scored
        chains, length, restart = _prepare(pilot, moves, options, keep, max_work, rng)
        length = replace(length, max_height=landscape.height + margin)
        chains, found, is_met = run_chains(chains, length, restart)
        if is_met or not has_split(chains, found, length):
            break
        best = chains.log.best()
        known = [units_of(space, best.models[int(best.values.argmax())]), *landscape.starts]
        streams, n_scored = chains.streams, chains.n_scored
        max_work = max(max_work - chains.work, DEFAULT_WORK / 4)
    return conclude(chains, found, is_met, length, "informed")


def units_of(space: ModelSpace, model: IntArray) -> IntArray:
    return np.setdiff1d(space.unit_of_column[model], -1)


def _record(log: VisitLog, model: IndexSets, log_posterior: float) -> None:
    """Store a model with no visits, so that the audit sees it even if the chains do not."""
    keys = model_keys(model.offsets, model.indices)
    log.add(Visits(keys, np.array([log_posterior]), np.zeros(1), model), Visits.of(ModelTable()), 0)


def _prepare(
    pilot: Chains,
    moves: Sweeps,
    options: SearchOptions,
    keep: int,
    max_work: float,
    rng: np.random.Generator,
) -> tuple[Chains, Length, Restart]:
    """Run the burn-in, which doubles as a pilot, and return the arguments of `run_chains`."""
    scorer, space = pilot.scorer, pilot.space
    pilot.burn_in((options.burnin_iterations or 0) * space.n_units)
    n_sweeps = _run_pilot(pilot)  # which shows what a sweep costs and which units are in doubt

    def restart(earlier: Chains, growth: float) -> Chains | None:
        ceiling = choose_ceiling(earlier, growth)
        if ceiling == earlier.log.ceiling:
            return None
        return _tuned(earlier, moves, VisitLog(keep, rng, ceiling))

    # A ceiling makes sweeps dearer, so a run that is short for their cost does without one.
    planned = min(
        _affordable(_SHORTEST_RUN, pilot.work, n_sweeps),
        (options.mcmc_iterations or math.inf) / options.chains,
    )
    ceiling = choose_ceiling(pilot, planned / n_sweeps) if planned > _SHORTEST_RUN[2] else math.inf
    chains = _tuned(pilot, moves, VisitLog(keep, rng, ceiling))
    if chains.work > pilot.work:
        planned = _affordable(_SHORTEST_RUN, chains.work - pilot.work, _settling_sweeps(pilot))

    # Chains crawl among saturated models, and the fit will warn of them: that needs no long wait.
    draws, log_evidence = pilot.log.draws(), pilot.log.log_evidence(space.n_units)
    saturated = is_saturated(
        scorer, space, size_probs(space, draws.models, draws.weights), log_evidence
    )
    length = Length(
        max_work=pilot.work + DEFAULT_WORK / 20 if saturated else max_work,
        first=math.ceil(planned * options.chains),
        mc_error=options.mc_error or scorer.default_mc_error,
        most=options.mcmc_iterations,
        grain=space.n_units,
    )
    return chains, length, restart


def _tuned(earlier: Chains, moves: Sweeps, log: VisitLog) -> Chains:
    """Chains that go on from the earlier ones, with what those have shown."""
    n_chains, n_units, batches = len(earlier.edges), earlier.space.n_units, earlier.batches
    inclusion = (batches.inclusion.sum(axis=(0, 1)) / batches.weights.sum()).clip(0, 1)
    n_tracked = min(_MAX_TRACKED, n_chains * max_batches(n_chains, n_units) // 16)
    log.recall(earlier.log)
    chains = replace(
        earlier,
        moves=replace(moves, swap_rates=(10 * (1 - inclusion)).clip(0.1, 1), ceiling=log.ceiling),
        log=log,
        starts=earlier.models,
        generators=earlier.streams,
        tracked=np.argsort(-inclusion * (1 - inclusion), kind="stable")[:n_tracked],
    )
    chains.work, chains.n_scored = earlier.work, earlier.n_scored
    if log.ceiling != earlier.log.ceiling:
        chains.burn_in(n_units * _settling_sweeps(earlier))
    return chains


def _settling_sweeps(earlier: Chains) -> int:
    """The burn-in under a new ceiling."""
    return max(int(earlier.batches.weights[0].sum()) // earlier.space.n_units // 8, 2)


def gibbs(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, keep: int, runner: Runner
) -> PosteriorSummary:
    rng, *streams = (options.generator(i) for i in range(options.chains + 1))
    starts = dispersed_starts(space, options, len(scorer.design.y), rng)
    moves = Sweeps.without_jumps(space, eagerness=0, swap_rate=0)
    chains = Chains(scorer, space, runner, moves, VisitLog(keep, rng), starts, streams)
    burn_in = _GIBBS_BURN_IN if options.burnin_iterations is None else options.burnin_iterations
    chains.burn_in(burn_in * space.n_units)
    length = Length.of(options, _GIBBS_SWEEPS, grain=space.n_units)
    return finish(chains, length, "Gibbs")


def _run_pilot(pilot: Chains) -> int:
    """Returns the number of sweeps that each chain made."""

    def run_to(n_sweeps: int) -> None:
        ends = np.full((len(pilot.edges), 1), n_sweeps * pilot.space.n_units)
        pilot.run(ends, lambda steps: None, DEFAULT_WORK / 10)

    run_to(least := _PILOT[2])
    if (n_sweeps := _affordable(_PILOT, pilot.work, least)) > least:
        run_to(n_sweeps)
    return n_sweeps


def _affordable(sweeps: tuple[int, float, int], work: float, n_done: int) -> int:
    """For each chain, given the work that all of them needed for `n_done` sweeps each."""
    most, budget, least = sweeps
    return int(np.clip(budget * n_done / work, least, most))
