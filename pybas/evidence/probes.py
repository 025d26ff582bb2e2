"""Models that are too light for a pool to show, but that one row could make matter.

Reweighting cannot reveal them: if one row alone puts a column in, no model of the pool lacks that
column, and all their weights move together. So the neighbours of the best model are tried against
every row, whatever their weight.
"""

from dataclasses import dataclass

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.averaging.average import row_slices
from pybas.averaging.within import BLOCK_SIZE
from pybas.evidence.pool import Pool
from pybas.results.state import FitState
from pybas.space.index_sets import IndexSets
from pybas.space.membership import admits, with_parents
from pybas.space.model_space import ModelSpace

_MAX_ADDED = 128  # units
_SEEN = 20  # a pool shows the odds that are this many times its resolution


@dataclass(frozen=True, eq=False)
class Probes:
    """The best model of a pool, and then its light neighbours."""

    models: IndexSets
    log_weights: FloatArray  # their log posterior probabilities


def probes_of(state: FitState, pool: Pool) -> Probes:
    models = _neighbours(state, pool.models[int(pool.log_weights.argmax())])
    log_weights = state.problem.log_marginals(models)
    log_weights += state.space.log_prior(models) - state.posterior.log_evidence
    is_kept = log_weights - log_weights[0] < np.log(_SEEN * pool.resolution)
    is_kept[0] = True
    return Probes(models.take(np.flatnonzero(is_kept)), log_weights[is_kept])


def _neighbours(state: FitState, best: IntArray) -> IndexSets:
    """The best model first; then the smallest, and those with one unit more, fewer or replaced."""
    space = state.space
    held = np.unique(space.unit_of_column[best])
    held = held[held >= 0].tolist()
    others = _candidates(state, np.setdiff1d(np.arange(space.n_units), held)).tolist()
    smaller = [_dropping(space, best, unit) for unit in held]
    models = [best, space.forced, *smaller]
    models += [np.union1d(best, with_parents(space, unit, best)) for unit in others]
    if space.unit_sizes[held].sum() == space.max_size:  # there is no room but by exchange
        models += [np.union1d(model, space.units[unit]) for model in smaller for unit in others]
    listed = IndexSets.from_lists(dict.fromkeys(tuple(model.tolist()) for model in models))
    return listed.take(np.flatnonzero(admits(space, listed)))


def _dropping(space: ModelSpace, model: IntArray, unit: int) -> IntArray:
    """The model without a unit, and without those that need it."""
    held = set(space.unit_of_column[model].tolist()) - {unit, -1}
    for other in sorted(held):
        if not all(clause & held for clause in space.requirements[other]):
            held.remove(other)
    return np.union1d(space.forced, space.units.take(np.array(sorted(held), dtype=int)).indices)


def _candidates(state: FitState, units: IntArray) -> IntArray:
    """All the units if they are few; otherwise the likeliest, and those that one row dominates."""
    if len(units) <= _MAX_ADDED:
        return units
    x, members = state.design.x, state.space.units.take(units)
    dominance = np.empty(x.shape[1])
    for columns in row_slices(x.shape[1], BLOCK_SIZE // len(x)):
        squares = np.square(x[:, columns] - state.within.means[columns])
        dominance[columns] = squares.max(axis=0) / squares.sum(axis=0).clip(min=1e-300)
    chosen = [
        np.argsort(
            -np.maximum.reduceat(merit[members.indices], members.offsets[:-1]), kind="stable"
        )
        for merit in (dominance, state.posterior.inclusion)
    ]
    return units[np.unique([order[: _MAX_ADDED // 2] for order in chosen])]
