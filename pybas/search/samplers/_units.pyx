"""A set of a `ModelSpace`'s units that changes one at a time, and its prior.

That is log_size_prior[size] plus the units' log odds, or -inf if the set breaks heredity.
"""

import numpy as np

from libc.math cimport INFINITY

from pybas.space._heredity cimport IN, count_parents, first_unmet_clause, load_clauses


cdef class Units:
    def __init__(self, space):
        self.n_units, self.n_columns, self.max_size = space.n_units, space.n_columns, space.max_size
        self.column_starts, self.columns = space.units.offsets, space.units.indices
        self.forced, self.clause_memory = space.forced, load_clauses(&self.clauses, space)
        self.widths, self.sizes = space.units.sizes.astype(np.int32), space.unit_sizes
        self.log_size_prior = np.ascontiguousarray(space.log_size_prior)
        self.log_odds = np.ascontiguousarray(space.log_odds)
        self.has_clauses = len(space.clauses) > 0
        self.has_groups = len(self.columns) > self.n_units
        self.is_plain = np.array_equal(space.unit_of_column, np.arange(self.n_columns))
        self.held = np.zeros(self.n_units, dtype=np.uint8)
        self.members, self.place = np.tile(np.arange(self.n_units, dtype=np.int32), (2, 1))

    def held_units(self):
        return np.flatnonzero(self.held).astype(np.int32)

    cdef int64_t unmet_clause(self, int unit) noexcept nogil:
        return first_unmet_clause(&self.clauses, unit, &self.held[0])

    cdef void toggle(self, int unit) noexcept nogil:
        cdef int leaves = self.held[unit], sign = 1 - 2 * leaves
        cdef int border = self.n_held - leaves, other = self.members[border]
        self.members[self.place[unit]], self.place[other] = other, self.place[unit]
        self.members[border], self.place[unit] = unit, border
        self.held[unit] ^= 1
        self.n_held += sign
        self.size += sign * self.sizes[unit]
        self.total_log_odds += sign * self.log_odds[unit]

    cdef bint meets_clauses(self) noexcept nogil:
        cdef int i
        for i in range(self.n_held if self.has_clauses else 0):
            if self.unmet_clause(self.members[i]) >= 0:
                return False
        return True

    cdef double size_prior(self, int size) noexcept nogil:
        return self.log_size_prior[size] if size <= self.max_size else -INFINITY

    cdef double log_prior(self) noexcept nogil:
        if not self.meets_clauses():
            return -INFINITY
        return self.size_prior(self.size) + self.total_log_odds

    cdef void add_neighbour_priors(self, double* scores) noexcept nogil:
        cdef const double* log_odds = &self.log_odds[0]
        cdef double base = self.total_log_odds, grown = base + self.size_prior(self.size + 1)
        cdef int unit, i
        if self.has_groups or grown == -INFINITY:
            for i in range(self.n_held, self.n_units):
                unit = self.members[i]
                grown = base + self.size_prior(self.size + self.sizes[unit]) + log_odds[unit]
                # A saturated model beyond the size limit may have an infinite score.
                scores[unit] = scores[unit] + grown if grown > -INFINITY else grown
        else:
            for unit in range(self.n_units):
                scores[unit] += grown + log_odds[unit]
            for i in range(self.n_held):
                scores[self.members[i]] -= grown + log_odds[self.members[i]]
        for i in range(self.n_held):
            unit = self.members[i]
            scores[unit] += base + self.size_prior(self.size - self.sizes[unit]) - log_odds[unit]
        if self.has_clauses:
            _rule_out_broken_clauses(self, scores)

    cdef int list_columns(self, const int* units, int count, int* out) noexcept nogil:
        cdef int i, n_columns = 0
        cdef int64_t j
        for i in range(count):
            for j in range(self.column_starts[units[i]], self.column_starts[units[i] + 1]):
                out[n_columns] = self.columns[j]
                n_columns += 1
        return n_columns


cdef void _rule_out_broken_clauses(Units units, double* scores) noexcept nogil:
    cdef int unit, n_parents, parent = 0
    cdef int64_t clause
    for unit in range(units.n_units):
        for clause in range(units.clauses.starts[unit], units.clauses.starts[unit + 1]):
            n_parents = count_parents(&units.clauses, clause, &units.held[0], IN, &parent)
            if n_parents == units.held[unit]:  # none to let it in, or only one to keep it in
                scores[parent if n_parents else unit] = -INFINITY
