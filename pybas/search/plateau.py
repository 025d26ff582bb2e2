"""Exact sums over the peak of the posterior, and chains for the rest.

Cut the posterior p off at a ceiling t: p = min(p, t) + max(p - t, 0). The chains sample the first
part, in which the models above the ceiling form a level plateau. They cross it often enough to meet
every one of them, so the second part is a finite sum, and only the first part's share of the mass
has any Monte Carlo error. A chain also wastes no time on the best models, and finds it easier to
leave a mode. Where no model is that likely there is no ceiling, and nothing is lost.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pybas._kernels.model_table import ModelTable
from pybas._typing import FloatArray
from pybas.search.chains import Chains
from pybas.search.convergence import Estimate, estimate
from pybas.search.posterior import WeightedModels
from pybas.search.visits import Visits, log_sum_exp

_VISITS = 6  # that each model of the plateau should get, at least
_MOST_MODELS = 40_000


def choose_ceiling(earlier: Chains, growth: float) -> float:
    """The lowest ceiling for a run `growth` times as long as the earlier one, or infinity."""
    draws, n_records = earlier.log.draws(), earlier.batches.weights.sum()
    log_total = earlier.log.log_evidence(earlier.space.n_units)
    top = min(draws.values.max(), earlier.log.ceiling)
    # The earlier target's mass, in bins of its log height below the top.
    masses = np.bincount((8 * (top - draws.values).clip(0, 100)).astype(int), draws.weights)
    heights = top - np.arange(len(masses)) / 8
    n_moves = min(earlier.n_moves, n_records) + 1
    # Each model above a ceiling holds exp(ceiling) of the mass that the cut leaves.
    counts = np.cumsum(masses * np.exp(top - heights))
    left = counts * np.exp(heights - top) + (1 - np.cumsum(masses)).clip(min=0) + 3 / n_moves
    visits = growth * n_moves * np.exp(np.minimum(heights - log_total, 0)) / left
    is_possible = (visits >= _VISITS) & (counts <= _MOST_MODELS * math.exp(top - log_total))
    ceiling = heights[is_possible].min(initial=math.inf)
    return float(ceiling) if ceiling < top - 0.5 else earlier.log.ceiling


@dataclass(frozen=True, eq=False)
class Peak:
    """What lies above the chains' ceiling."""

    visits: Visits
    masses: FloatArray  # the models' shares of the posterior, for their parts above the ceiling
    log_evidence: float

    @property
    def rest(self) -> float:
        """The share of the posterior that the chains sample."""
        return max(1 - float(self.masses.sum()), 0.0)


def peak_of(chains: Chains) -> Peak:
    ceiling, batches = chains.log.ceiling, chains.batches
    if ceiling == math.inf:
        nothing = Visits.of(ModelTable())
        return Peak(nothing, np.zeros(0), chains.log.log_evidence(chains.space.n_units))
    visits = chains.log.above(ceiling)
    log_excess = visits.values + np.log(-np.expm1(ceiling - visits.values))
    occupancy = max(batches.on_plateau.sum(), 1) / batches.weights.sum()
    log_rest = ceiling + math.log(len(visits) / occupancy)
    log_evidence = float(np.logaddexp(log_rest, log_sum_exp(log_excess)))
    return Peak(visits, np.exp(log_excess - log_evidence), log_evidence)


def whole_estimate(chains: Chains) -> Estimate:
    """The peak's exact part and the chains' estimate together."""
    batches, space = chains.batches, chains.space
    if chains.log.ceiling == math.inf:
        return estimate(batches)
    peak, leaders = peak_of(chains), space.units.indices[space.units.offsets[:-1]]

    def by_unit(masses: FloatArray) -> FloatArray:
        return peak.visits.models.sum_by_index(masses, space.n_columns)[leaders]

    exact = by_unit(peak.masses)
    plain = batches.inclusion.sum(axis=(0, 1)) / batches.weights.sum()
    inclusion = exact + peak.rest * plain
    # The share of the rest comes from the time on the plateau. To first order, its error moves
    # each estimate as much as this term of mean 0 does.
    surplus = batches.weights.sum() / max(batches.on_plateau.sum(), 1) * batches.on_plateau
    surplus = (surplus - batches.weights)[:, :, None] * (plain - inclusion)
    found = estimate(batches, surplus)

    # Known models that the chains did not meet again show how many unknown ones they missed.
    unmet = np.where(peak.visits.weights == 0, peak.masses, 0)
    is_new = np.arange(len(unmet)) >= chains.log.n_recalled_above
    new = np.where(is_new, peak.masses, 0)
    miss_rate = np.count_nonzero(unmet) / max(chains.log.n_recalled_above, 1)
    missed = min(miss_rate, 0.5) * 2 * (by_unit(new) - new.sum() * inclusion)
    return replace(
        found,
        inclusion=(exact + peak.rest * found.inclusion).clip(0, 1),
        error=np.hypot(peak.rest * found.error, missed),
    )


def whole_sample(chains: Chains, peak: Peak) -> WeightedModels:
    draws = chains.log.draws()
    if len(peak.visits):
        table = ModelTable()
        replace(peak.visits, weights=peak.masses).add_to(table)
        replace(draws, weights=peak.rest * draws.weights).add_to(table)
        draws = Visits.of(table)
    return WeightedModels(draws.models, draws.weights / draws.weights.sum())
