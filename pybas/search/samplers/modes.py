"""A hunt for the posterior's modes, which gives the chains their starts and their jumps.

Chains that change a column or two at a time never cross between distant modes, and all of them can
agree on the same wrong one. So the hunt climbs from `candidate_modes` and from random models,
then bans the columns of each good mode, singly and together, to see what takes their place.
Flipping the difference of two modes is a symmetric proposal, which weighs one against the other.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.search.samplers._hill_climbing import HillClimber
from pybas.search.samplers._position import Position
from pybas.search.samplers.candidates import candidate_modes
from pybas.search.samplers.starts import random_start
from pybas.search.scorer import Scorer
from pybas.space.index_sets import IndexSets
from pybas.space.model_space import ModelSpace

Mode = frozenset[int]

# Work, in the kernels' rough nanoseconds.
_WORK, _WORK_PER_PROBING = 4e9, 2e8
_BRIEF_EFFORT = 0.1  # of that which a survey spends on candidates
_MARGIN = 12.0  # how far below the best, in log posterior, a mode may still hold some mass
_MAX_EXPLORED, _MAX_PROBES_CLIMBED, _MAX_PAIRED, _MAX_JUMPS = 6, 6, 8, 64
_JUMPS_PER_SWEEP = 2.0
_BARRIER = 3.0  # a dip in log posterior that the chains cross without help


@dataclass(frozen=True, eq=False)
class Landscape:
    starts: list[IntArray]  # good modes, each as far as can be from those before it
    jumps: IndexSets  # of units
    jump_rates: FloatArray
    n_scored: int
    height: float  # the log posterior of the first start, which is the highest


def survey(
    scorer: Scorer,
    space: ModelSpace,
    known: list[IntArray],
    n_starts: int,
    rng: np.random.Generator,
) -> Landscape:
    hunt = _begin_hunt(scorer, space, known, _WORK, 1.0, rng)
    affordable = int(np.clip(1e8 / (scorer.kernel().cost * space.n_units), 4, 100))
    largest = min(affordable, max((len(scorer.design.y) - len(space.forced)) // 2, 1))
    for size in [largest, largest // 2, largest // 4, 3]:
        if not hunt.climber.is_spent:
            hunt.position.go_to(random_start(space, size, rng))
            hunt.settle()

    explored: set[Mode] = set()
    while len(explored) < _MAX_EXPLORED and not hunt.climber.is_spent:
        mode = next((mode for mode in hunt.good_modes() if mode not in explored), None)
        if mode is None:
            break
        hunt.explore(mode, thoroughly=all(hunt.heights[mode] > hunt.heights[m] for m in explored))
        explored.add(mode)
    height = max(hunt.heights.values())
    return Landscape(hunt.starts(n_starts), *hunt.jumps(), hunt.position.n_scored, height)


def highest_mode(
    scorer: Scorer, space: ModelSpace, known: IntArray, work: float, rng: np.random.Generator
) -> IntArray:
    """The best that a brief hunt finds, with about so much work for its climbs."""
    return _begin_hunt(scorer, space, [known], work, _BRIEF_EFFORT, rng).starts(1)[0]


def _begin_hunt(
    scorer: Scorer,
    space: ModelSpace,
    known: list[IntArray],
    work: float,
    effort: float,
    rng: np.random.Generator,
) -> "_Hunt":
    """Climb from the known models and from the candidates, and then past the best mode."""
    hunt = _Hunt(HillClimber(Position(scorer.kernel().cursor(), space, known[0]), work))
    hunt.settle_from(known)
    hunt.settle_from(candidate_modes(scorer, space, sorted(hunt.good_modes()[0]), effort, rng))
    hunt.overshoot(room=len(scorer.design.y) // 2 - len(space.forced))
    return hunt


class _Hunt:
    def __init__(self, climber: HillClimber) -> None:
        self.climber, self.position = climber, climber.position
        self.heights: dict[Mode, float] = {}
        self.links: list[tuple[Mode, Mode]] = []  # a mode, and one that was reached from it

    def settle(self, origin: Mode | None = None) -> None:
        """Climb to a mode under the present ban, and from there to one without it."""
        self.climber.climb()
        if self.climber.has_ban:
            self.climber.ban([])
            self.climber.climb()
        mode = frozenset(self.position.units.held_units().tolist())
        self.heights.setdefault(mode, self.position.log_posterior)
        if origin is not None and mode != origin:
            self.links.append((origin, mode))

    def settle_from(self, starts: Iterable[IntArray | list[int]]) -> None:
        for units in starts:
            self.position.go_to(units)
            self.settle()

    def overshoot(self, room: int) -> None:
        """Grow the best mode regardless and climb back, while that leads to a better one."""
        tried = None
        while tried != (mode := self.good_modes()[0]) and not self.climber.is_spent:
            tried = mode
            for count in (len(mode) // 2 + 2, 3 * len(mode) // 2 + 4):
                self.position.go_to(sorted(mode))
                self.climber.overshoot(min(count, room - len(mode)))
                self.settle()

    def explore(self, mode: Mode, thoroughly: bool) -> None:
        units = sorted(mode)
        for banned in [units, *([unit] for unit in units)]:
            if not self.climber.is_spent:
                self.position.go_to(units)
                self.climber.ban(banned)
                self.settle(mode)
        for banned in [[], units][: 1 + bool(units)] if thoroughly else []:
            self.probe(mode, banned)

    def probe(self, mode: Mode, banned: list[int]) -> None:
        """Look for units that pay only together, beside the mode or in its place."""
        if self.climber.is_spent:
            return
        self.position.go_to(sorted(mode))
        self.climber.ban(banned)
        self.climber.climb()
        base, level = self.position.units.held_units(), self.position.log_posterior
        units, heights, followers = self.climber.probe(_WORK_PER_PROBING)
        for i in np.argsort(-heights, kind="stable")[:_MAX_PROBES_CLIMBED]:
            if heights[i] > level - _MARGIN / 2 and not self.climber.is_spent:
                self.position.go_to(base)
                self.climber.ban(banned)
                for unit in [units[i], *followers[i][followers[i] >= 0]]:
                    self.climber.add(unit)
                self.settle(mode)
        self.climber.ban([])

    def good_modes(self) -> list[Mode]:
        """The highest first."""
        ranked = sorted(self.heights, key=self.heights.__getitem__, reverse=True)
        return [mode for mode in ranked if self.heights[mode] >= self.heights[ranked[0]] - _MARGIN]

    def starts(self, count: int) -> list[IntArray]:
        modes = self.good_modes()[:_MAX_PAIRED]
        chosen = modes[:1]
        while len(chosen) < min(count, len(modes)):
            chosen.append(max(modes, key=lambda mode: min(len(mode ^ other) for other in chosen)))
        return [np.array(sorted(chosen[i % len(chosen)]), dtype=np.int32) for i in range(count)]

    def jumps(self) -> tuple[IndexSets, FloatArray]:
        modes = self.good_modes()
        pairs = [
            *((modes[0], mode) for mode in modes[1:]),
            *(link for link in self.links if link[1] in modes),
            *combinations(modes[1:_MAX_PAIRED], 2),
        ]
        # Jumps that flips and swaps can make anyway only cost time, and undo each other's work.
        rates: dict[Mode, float] = {}
        for a, b in pairs:
            if len(a ^ b) > 1 and a ^ b not in rates and len(rates) < _MAX_JUMPS:
                lower = min(self.heights[a], self.heights[b])
                self.position.go_to(sorted(a))
                is_needed = not self.climber.has_path(sorted(a ^ b), lower - _BARRIER)
                rates[a ^ b] = is_needed * max(np.exp((lower - self.heights[modes[0]]) / 4), 0.1)
        jumps = [jump for jump, rate in rates.items() if rate]
        chances = np.array([rates[jump] for jump in jumps])
        return IndexSets.from_lists(jumps), chances / max(chances.sum() / _JUMPS_PER_SWEEP, 1)
