"""The models that an estimator averages over."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybas._typing import IntArray
from pybas.search.samplers.calibration import Calibration
from pybas.search.summary import PosteriorSummary, WeightedModels
from pybas.space.index_sets import IndexSets

ModelDrawer = Callable[[int, np.random.Generator], IndexSets]

_UNSTORED_MASS_IGNORED = 1e-7


@dataclass(frozen=True, eq=False)
class Selection:
    """Some models with their weights, or else the whole posterior."""

    estimator: str
    chosen: WeightedModels | None = None
    chosen_positions: IntArray | None = None  # among the fit's stored models
    whole: PosteriorSummary | None = None
    draw_whole: ModelDrawer | None = None  # set if only another enumeration can reach all of it
    calibration: Calibration | None = None  # set if chains sampled it

    @property
    def listed(self) -> WeightedModels:
        """The models that per-model fields describe: for the whole posterior, the stored ones."""
        if self.whole is not None:
            return WeightedModels(self.whole.models, self.whole.postprobs)
        assert self.chosen is not None
        return self.chosen

    @property
    def positions(self) -> IntArray | None:
        """Their places among the fit's stored models."""
        return self.chosen_positions if self.whole is None else np.arange(len(self.listed.weights))

    @cached_property
    def summed(self) -> WeightedModels:
        """The models to sum over, as far as a list can hold them."""
        if self.calibration is not None:
            return self.calibration.sample
        if self.whole is not None and self.whole.sample is not None:
            return self.whole.sample
        listed = self.listed
        return WeightedModels(listed.models, listed.weights / listed.weights.sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[IndexSets, IntArray]:
        """Some models, and the position among them of each of `count` independent draws."""
        if self.draw_whole is not None:
            return self.draw_whole(count, rng), np.arange(count)
        summed = self.summed
        return summed.models, rng.choice(len(summed.models), count, p=summed.weights)

    def representatives(self, n_draws: int) -> WeightedModels:
        """The stored models, and fixed draws that stand for the posterior mass beyond them."""
        stored = self.listed
        missing = 1 - stored.weights.sum()
        if self.draw_whole is None or missing < _UNSTORED_MASS_IGNORED:
            return self.summed
        rng = np.random.default_rng(0)
        drawn = self.draw_whole(n_draws, rng)
        # Sums of random numbers tell models apart.
        keys = rng.random(1 + max(one.indices.max(initial=0) for one in (drawn, stored.models)))
        sums, first, counts = np.unique(
            drawn.sum_by_set(keys), return_index=True, return_counts=True
        )
        is_new = ~np.isin(sums, stored.models.sum_by_set(keys))
        if not is_new.any():
            return self.summed
        return WeightedModels(
            IndexSets.concatenate([stored.models, drawn.take(first[is_new])]),
            np.append(stored.weights, missing * counts[is_new] / counts[is_new].sum()),
        )
