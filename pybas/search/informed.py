"""The samplers that sweep through the units: "informed", and plain "Gibbs"."""

from dataclasses import dataclass, replace

import numpy as np

from pybas import _kernels
from pybas._kernels.position import Position
from pybas._kernels.scorer import KernelScorer
from pybas._kernels.walk import Walk
from pybas._typing import FloatArray, IntArray
from pybas.scoring.base import Scorer
from pybas.search.chains import Chains
from pybas.search.convergence import estimate
from pybas.search.modes import survey
from pybas.search.options import SearchOptions
from pybas.search.posterior import Posterior
from pybas.search.runner import Runner
from pybas.search.starts import dispersed_starts, first_start
from pybas.search.stopping import DEFAULT_WORK, Length, finish, most_batches
from pybas.search.visits import VisitLog
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace

_GIBBS_BURN_IN, _GIBBS_SWEEPS = 100, 10_000
# Sweeps of each chain: the first number, unless fewer take the given work; but at least the last.
_PILOT = (256, 1e8, 16)
_SHORTEST_RUN = (4096, 5e8, 128)
_EAGERNESS = 0.8  # 1 would be quicker still, but goes round in circles where the odds are even
_MOST_TRACKED = 96


@dataclass(frozen=True, eq=False)
class Sweeps:
    """The arguments of the `Sweeper` kernel."""

    eagerness: float
    swap_rates: FloatArray
    jumps: IndexSets
    jump_rates: FloatArray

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
    ) -> Walk:
        position = Position(kernel.cursor(), space, start)
        return _kernels.load("sweeps").Sweeper(position, generator, clock, **vars(self))


def informed(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, keep: int, runner: Runner
) -> Posterior:
    rng, *streams = (options.generator(i) for i in range(options.chains + 1))
    landscape = survey(scorer, space, first_start(space, options, rng), options.chains, rng)
    moves = Sweeps(_EAGERNESS, np.ones(space.n_units), landscape.jumps, landscape.jump_rates)

    # The burn-in doubles as a pilot, which shows what a sweep costs and which units are in doubt.
    pilot = Chains(scorer, space, runner, moves, VisitLog(1, rng), landscape.starts, streams)
    n_sweeps = _run_pilot(pilot)
    inclusion = estimate(pilot.batches).inclusion
    n_tracked = min(
        _MOST_TRACKED, options.chains * most_batches(options.chains, space.n_units) // 8
    )
    tracked = np.argsort(-inclusion * (1 - inclusion), kind="stable")[:n_tracked]
    moves = replace(moves, swap_rates=(10 * (1 - inclusion)).clip(0.1, 1))

    log = VisitLog(keep, rng)
    chains = Chains(scorer, space, runner, moves, log, pilot.models, pilot.streams, tracked=tracked)
    chains.burn_in((options.burnin_iterations or 0) * space.n_units)
    chains.n_scored += landscape.n_scored + pilot.n_scored
    length = Length(
        first=options.chains * _affordable(_SHORTEST_RUN, pilot.work, n_sweeps),
        mc_error=options.mc_error or scorer.default_mc_error,
        most=options.mcmc_iterations,
        grain=space.n_units,
    )
    return finish(chains, length, "informed")


def gibbs(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, keep: int, runner: Runner
) -> Posterior:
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
        pilot.run(ends, lambda steps: None, DEFAULT_WORK / 4)

    run_to(least := _PILOT[2])
    if (n_sweeps := _affordable(_PILOT, pilot.work, least)) > least:
        run_to(n_sweeps)
    return n_sweeps


def _affordable(sweeps: tuple[int, float, int], work: float, n_done: int) -> int:
    """For each chain, given the work that all of them needed for `n_done` sweeps each."""
    most, budget, least = sweeps
    return int(np.clip(budget * n_done / work, least, most))
