"""The samplers that sweep through the units: "informed", and plain "Gibbs"."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pybas._typing import FloatArray
from pybas.numerics.simd import fastest
from pybas.search.problem import Problem
from pybas.search.samplers._chain import MarkovChain
from pybas.search.samplers._position import Position
from pybas.search.samplers._sweeps import Sweeper
from pybas.search.samplers.chains import Chains, Moves, dispersed_chains
from pybas.search.samplers.modes import find_modes
from pybas.search.samplers.partial import size_probs
from pybas.search.samplers.plateau import choose_ceiling
from pybas.search.samplers.saturation import is_saturated
from pybas.search.samplers.starts import first_start, model_of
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
from pybas.search.summary import PosteriorSummary
from pybas.space._model_table import ModelTable, model_keys
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace

_GIBBS_BURN_IN, _GIBBS_SWEEPS = 100, 10_000
_EAGERNESS = 0.8  # between Gibbs's flips (0) and Metropolis's (1), which cycle at even odds
_MAX_TRACKED = 48
_MISSED_MODE = 3.0  # a log posterior this far above the best known mode's shows a missed one


@dataclass(frozen=True)
class _Budget:
    """How many sweeps each chain makes: as many as `work` pays for, within the limits."""

    min_sweeps: int
    max_sweeps: int
    work: float

    def sweeps(self, work_done: float, n_done: int) -> int:
        """That number, if all the chains together took `work_done` for `n_done` sweeps each."""
        return int(np.clip(self.work * n_done / work_done, self.min_sweeps, self.max_sweeps))


_PILOT, _SHORTEST_RUN = _Budget(16, 256, 3e7), _Budget(64, 2048, 1e8)


@dataclass(frozen=True, eq=False)
class Sweeps(Moves):
    """The arguments of the `Sweeper` kernel."""

    metropolis_share: float
    swap_rates: FloatArray
    jumps: IndexSets
    jump_rates: FloatArray
    ceiling: float = math.inf

    @classmethod
    def without_jumps(
        cls, space: ModelSpace, metropolis_share: float, swap_rate: float
    ) -> "Sweeps":
        swap_rates = np.full(space.n_units, swap_rate)
        return cls(metropolis_share, swap_rates, IndexSets.from_lists([]), np.zeros(0))

    def chain(self, position: Position, generator: np.random.Generator, clock: int) -> MarkovChain:
        return fastest(Sweeper)(position, generator, clock, **vars(self))


def informed(problem: Problem, keep: int) -> PosteriorSummary:
    space, options = problem.space, problem.options
    rng, *streams = (options.generator(i) for i in range(options.chains + 1))
    known, n_scored, max_work = [first_start(problem, rng)], 0, DEFAULT_WORK
    # A chain that finds a higher mode stays there alone, so all begin again, at most twice.
    for margin in (_MISSED_MODE, _MISSED_MODE, math.inf):
        modes = find_modes(problem.scorer, space, known, options.chains, rng)
        moves = Sweeps(_EAGERNESS, np.ones(space.n_units), modes.jumps, modes.jump_rates)
        log = VisitLog(keep, rng)
        _record(log, model_of(space, modes.starts[0]), modes.log_posterior)
        pilot = Chains(problem, moves, log, modes.starts, streams)
        pilot.n_scored = n_scored + modes.n_scored
        chains, length, restart = _prepare(pilot, moves, keep, max_work, rng)
        length = replace(length, max_log_posterior=modes.log_posterior + margin)
        chains, found, is_met = run_chains(chains, length, restart)
        if is_met or not has_split(chains, found, length):
            break
        best = chains.log.best()
        known = [space.units_of(best.models[int(best.values.argmax())]), *modes.starts]
        streams, n_scored = chains.streams, chains.n_scored
        max_work = max(max_work - chains.work, DEFAULT_WORK / 4)
    return conclude(chains, found, is_met, length, "informed")


def _record(log: VisitLog, model: IndexSets, log_posterior: float) -> None:
    """Store a model with no visits, so that the audit sees it even if the chains do not."""
    keys = model_keys(model.offsets, model.indices)
    log.add(Visits(keys, np.array([log_posterior]), np.zeros(1), model), Visits.of(ModelTable()), 0)


def _prepare(
    pilot: Chains, moves: Sweeps, keep: int, max_work: float, rng: np.random.Generator
) -> tuple[Chains, Length, Restart]:
    """Run the burn-in, which doubles as a pilot, and return the arguments of `run_chains`."""
    scorer, space, options = pilot.problem.scorer, pilot.space, pilot.problem.options
    pilot.burn_in((options.burnin_iterations or 0) * space.n_units)
    n_sweeps = _run_pilot(pilot)  # which shows what a sweep costs and which units are in doubt

    def restart(earlier: Chains, growth: float) -> Chains | None:
        ceiling = choose_ceiling(earlier, growth)
        if ceiling == earlier.log.ceiling:
            return None
        return _tuned(earlier, moves, VisitLog(keep, rng, ceiling))

    # A ceiling makes sweeps more expensive, so a run that can afford few does without one.
    max_sweeps = (options.mcmc_iterations or math.inf) / options.chains
    planned = min(_SHORTEST_RUN.sweeps(pilot.work, n_sweeps), max_sweeps)
    is_long = planned > _SHORTEST_RUN.min_sweeps
    ceiling = choose_ceiling(pilot, planned / n_sweeps) if is_long else math.inf
    chains = _tuned(pilot, moves, VisitLog(keep, rng, ceiling))
    if chains.work > pilot.work:
        planned = _SHORTEST_RUN.sweeps(chains.work - pilot.work, _burn_in_sweeps(pilot))

    # Chains crawl among saturated models, and the fit will warn of them: that needs no long wait.
    draws, log_evidence = pilot.log.draws(), pilot.log.log_evidence(space.n_units)
    by_size = size_probs(space, draws.models, draws.weights)
    saturated = is_saturated(scorer, space, by_size, log_evidence)
    length = Length(
        max_work=pilot.work + DEFAULT_WORK / 20 if saturated else max_work,
        first=math.ceil(planned * options.chains),
        mc_error=options.mc_error or scorer.default_mc_error,
        max_total=options.mcmc_iterations,
        grain=space.n_units,
    )
    return chains, length, restart


def _tuned(earlier: Chains, moves: Sweeps, log: VisitLog) -> Chains:
    """Chains that go on from the earlier ones, tuned by their inclusion probabilities."""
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
        chains.burn_in(n_units * _burn_in_sweeps(earlier))
    return chains


def _burn_in_sweeps(earlier: Chains) -> int:
    """How many sweeps of burn-in follow a change of the ceiling."""
    return max(int(earlier.batches.weights[0].sum()) // earlier.space.n_units // 8, 2)


def gibbs(problem: Problem, keep: int) -> PosteriorSummary:
    space, options = problem.space, problem.options
    moves = Sweeps.without_jumps(space, metropolis_share=0, swap_rate=0)
    chains, _ = dispersed_chains(problem, moves, keep)
    burn_in = _GIBBS_BURN_IN if options.burnin_iterations is None else options.burnin_iterations
    chains.burn_in(burn_in * space.n_units)
    length = Length.of(options, _GIBBS_SWEEPS, grain=space.n_units)
    return finish(chains, length, "Gibbs")


def _run_pilot(pilot: Chains) -> int:
    """Returns the number of sweeps that each chain made."""

    def run_to(n_sweeps: int) -> None:
        ends = np.full((len(pilot.edges), 1), n_sweeps * pilot.space.n_units)
        pilot.run(ends, lambda steps: None, DEFAULT_WORK / 10)

    run_to(_PILOT.min_sweeps)
    if (n_sweeps := _PILOT.sweeps(pilot.work, _PILOT.min_sweeps)) > _PILOT.min_sweeps:
        run_to(n_sweeps)
    return n_sweeps
