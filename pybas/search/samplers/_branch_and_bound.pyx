"""The most probable models under independent inclusion probabilities, by branch and bound.

A branch ends when its log odds, plus the most that later units can add, cannot beat the best kept.
"""

import numpy as np

from libc.math cimport INFINITY

from pybas.numerics._interrupts cimport spend
from pybas.search._best_models cimport BestModels, set_bits
from pybas.search.samplers._proposal cimport Proposal


def most_probable_models(Proposal proposal, Py_ssize_t count):
    """`BestModels.contents` for the admissible models with the largest sums of log odds."""
    cdef int n_units = proposal.units.n_units
    cdef BestModels best = BestModels(count, proposal.units.n_columns)
    log_odds = np.diff(proposal.log_chances, axis=1)[:, 0]
    gains = np.append(log_odds.clip(min=0), 0)[::-1]
    cdef const double[::1] odds = np.ascontiguousarray(log_odds)
    # From each turn on: what all the favoured units add, and the most that one does.
    cdef const double[::1] all_gains = np.cumsum(gains)[::-1].copy()
    cdef const double[::1] top_gain = np.maximum.accumulate(gains)[::-1].copy()
    cdef double[::1] totals = np.zeros(n_units + 1)
    cdef int[::1] sizes = np.zeros(n_units + 1, dtype=np.int32)
    cdef int[::1] tried = np.zeros(n_units + 1, dtype=np.int32)  # branches, the favoured first
    cdef int depth = 0, unit, is_in, room
    cdef double unpolled = 0
    with nogil:
        while depth >= 0:
            spend(&unpolled, 10)
            room = proposal.units.max_size - sizes[depth]
            if (
                tried[depth] == 2
                or totals[depth] + min(all_gains[depth], room * top_gain[depth]) <= best.floor
            ):
                depth -= 1
            elif depth == n_units:
                if proposal.units.size_prior(sizes[depth]) > -INFINITY:
                    set_bits(best.add(totals[depth]), &proposal.columns[0], proposal.list_model())
                depth -= 1
            else:
                unit, is_in = proposal.order[depth], (odds[depth] > 0) ^ tried[depth]
                tried[depth] += 1
                if is_in and not proposal.can_enter(unit, sizes[depth]):
                    continue
                proposal.flags[unit] = is_in
                totals[depth + 1] = totals[depth] + is_in * odds[depth]
                sizes[depth + 1] = sizes[depth] + is_in * proposal.units.sizes[unit]
                depth += 1
                tried[depth] = 0
    return best.contents()
