"""Sampling of models with and without replacement, as in Clyde, Ghosh and Littman (2011).

The units are decided in turn, so q(model) is the product of each turn's chance or its complement.
A unit that heredity or the largest size bars is left out for certain.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from pybas.numerics._randomness cimport bitgen_t, exponential, stream_of, uniform
from pybas.space._model_table cimport Entry, ModelTable, model_key

from pybas.space._model_table import model_keys

# A branch that expects more arrivals than this is split.
cdef double SPLIT = 10


cdef class Proposal:
    """With `slopes`, chances are kept `min_chance` away from 0 and 1."""

    def __init__(self, space, order, chances, slopes=None, double min_chance=0):
        self.units = Units(space)
        self.order, self.chances, self.slopes, self.min_chance = order, chances, slopes, min_chance
        self.has_slopes = slopes is not None
        self.is_free = not len(space.clauses) and not space.is_truncated
        self.shifted_chances = np.array(chances)
        if not self.has_slopes:
            self.log_chances = np.column_stack([np.log1p(-chances), np.log(chances)])
            self.thresholds = np.rint(chances * 2**32).clip(1, 2**32 - 1).astype(np.uint64)
        self.columns = np.empty(space.n_columns + 1, dtype=np.int32)
        # Two more flags stand for the columns that are always out and always in.
        self.flags = np.zeros(space.n_units + 2, dtype=np.uint8)
        self.flags[self.units.n_units + 1] = 1
        self.units.held = self.flags[: space.n_units]
        owners = np.where(space.unit_of_column < 0, space.n_units, space.unit_of_column)
        owners[space.forced] = space.n_units + 1
        self.owners = owners

    cdef bint can_enter(self, int unit, int size) noexcept nogil:
        return self.is_free or (
            size + self.units.sizes[unit] <= self.units.max_size
            and self.units.unmet_clause(unit) < 0
        )

    cdef double complete(self, int first, int size, bitgen_t* stream) noexcept nogil:
        if self.has_slopes:
            return _complete_with_slopes(self, stream)
        if self.is_free and stream != NULL:
            return _complete_freely(self, first, stream)
        cdef unsigned char* held = &self.flags[0]
        cdef const int* order = &self.order[0]
        cdef const double* chances = &self.chances[0]
        cdef const double* log_chances = &self.log_chances[0, 0]
        cdef double log_probability = 0
        cdef bint is_free = self.is_free
        cdef int turn, unit, is_in
        for turn in range(first, self.units.n_units):
            unit = order[turn]
            if is_free or self.can_enter(unit, size):
                is_in = held[unit] if stream == NULL else uniform(stream) < chances[turn]
                log_probability += log_chances[2 * turn + is_in]
            else:
                is_in = False
            held[unit] = is_in
            size += is_in * self.units.sizes[unit]
        return log_probability

    cdef int list_model(self) noexcept nogil:
        cdef int* columns = &self.columns[0]
        cdef const int* owners = &self.owners[0]
        cdef const unsigned char* flags = &self.flags[0]
        cdef int column, size = 0
        for column in range(self.units.n_columns):
            columns[size] = column
            size += flags[owners[column]]
        return size

    def log_probabilities(self, const int64_t[::1] offsets, const int[::1] columns):
        """Of the admissible models in the two arrays of an IndexSets."""
        cdef double[::1] out = np.empty(len(offsets) - 1)
        cdef Py_ssize_t model, i
        cdef double total, empty
        cdef double[::1] log_odds  # by column
        if self.is_free and not (self.has_slopes or self.units.has_groups):
            by_unit = np.zeros(len(self.flags))
            by_unit[self.order] = np.diff(self.log_chances, axis=1)[:, 0]
            log_odds, empty = by_unit[self.owners], np.sum(self.log_chances[:, 0])
            for model in range(out.shape[0]):
                total = empty
                for i in range(offsets[model], offsets[model + 1]):
                    total += log_odds[columns[i]]
                out[model] = total
            return out.base
        with nogil:
            for model in range(out.shape[0]):
                self.flags[: self.units.n_units] = 0
                for i in range(offsets[model], offsets[model + 1]):
                    self.flags[self.owners[columns[i]]] = 1
                out[model] = self.complete(0, 0, NULL)
        return out.base

    def draw(self, Py_ssize_t count, generator, ModelTable table):
        """Add `count` independent draws to the table, each with its log probability."""
        cdef bitgen_t* stream = stream_of(generator.bit_generator)
        cdef const int* columns = &self.columns[0]
        cdef double log_probability
        cdef Py_ssize_t _draw
        cdef int size
        with nogil:
            for _draw in range(count):
                log_probability = self.complete(0, 0, stream)
                size = self.list_model()
                table.add(model_key(columns, size), log_probability, 1, columns, size)

    def draw_without_replacement(
        self, double start, double horizon, generator, ModelTable seen, ModelTable arrivals
    ):
        """Sample without replacement, as a race: each model arrives at a rate of its probability.

        Admissible models with no weight in `seen` that arrive within `horizon` get weight 1 there.
        They join `arrivals`, which serves as a list and can no longer be searched, with the log
        probability as value and `start` plus the time as weight.
        In order of time they are successive draws from the models that remain. The times are
        memoryless, so another race continues this one. Branches that expect many arrivals are
        split and not sampled, so a few likely models do not crowd out the rest.
        """
        cdef _Race race = _Race(self, start, horizon, generator, seen, arrivals)
        with nogil:
            race.run()


cdef double _complete_freely(Proposal self, int first, bitgen_t* stream) noexcept nogil:
    """With no constraint to check, and two turns to a random word."""
    cdef unsigned char* held = &self.flags[0]
    cdef const int* order = &self.order[0]
    cdef const uint64_t* thresholds = &self.thresholds[0]
    cdef const double* log_chances = &self.log_chances[0, 0]
    cdef double even = 0, odd = 0
    cdef int last = self.units.n_units - 1, turn, is_in
    cdef uint64_t word
    for turn in range(first, last + 1, 2):
        word = stream.next_uint64(stream.state)
        is_in = (word >> 32) < thresholds[turn]
        held[order[turn]] = is_in
        even += log_chances[2 * turn + is_in]
        if turn < last:
            is_in = (word & 0xFFFFFFFFULL) < thresholds[turn + 1]
            held[order[turn + 1]] = is_in
            odd += log_chances[2 * turn + 2 + is_in]
    return even + odd


cdef double _complete_with_slopes(Proposal self, bitgen_t* stream) noexcept nogil:
    cdef double* chances = &self.shifted_chances[0]
    cdef unsigned char* held = &self.flags[0]
    cdef const int* order = &self.order[0]
    cdef const double* slopes
    cdef double min_chance = self.min_chance, chance, probability = 1, log_probability = 0
    cdef int n_units = self.units.n_units, turn, later, unit, size = 0
    cdef bint is_free = self.is_free, is_in
    memcpy(chances, &self.chances[0], n_units * sizeof(double))
    for turn in range(n_units):
        unit = order[turn]
        chance = min(max(chances[turn], min_chance), 1 - min_chance)
        if not (is_free or self.can_enter(unit, size)):
            chance = 0
        is_in = held[unit] if stream == NULL else uniform(stream) < chance
        held[unit] = is_in
        probability *= chance if is_in else 1 - chance
        if probability < 1e-100:
            probability, log_probability = 1, log_probability + log(probability)
        if is_in:
            size += self.units.sizes[unit]
            slopes = &self.slopes[turn, 0]
            for later in range(turn + 1, n_units):
                chances[later] += slopes[later]
    return log_probability + log(probability)


@cython.final
cdef class _Race:
    cdef Proposal proposal
    cdef ModelTable seen, arrivals
    cdef bitgen_t* stream
    cdef double start, horizon
    # By depth: the probability of the path, its log, its size and the key of its columns.
    cdef double[::1] masses, log_masses
    cdef int[::1] sizes
    cdef uint64_t[::1] keys, turn_keys

    def __init__(self, Proposal proposal, start, horizon, generator, seen, arrivals):
        self.proposal, self.stream = proposal, stream_of(generator.bit_generator)
        self.start, self.horizon, self.seen, self.arrivals = start, horizon, seen, arrivals
        self.masses = np.ones(proposal.units.n_units + 1)
        self.log_masses = np.zeros(proposal.units.n_units + 1)
        self.sizes = np.zeros(proposal.units.n_units + 1, dtype=np.int32)
        self.keys = np.repeat(
            model_keys(np.array([0, len(proposal.units.forced)]), proposal.units.forced),
            len(self.sizes),
        )
        unit_keys = model_keys(proposal.units.column_starts, proposal.units.columns)
        self.turn_keys = unit_keys[proposal.order]

    cdef int run(self) except -1 nogil:
        cdef int depth = 0, n_units = self.proposal.units.n_units
        while True:
            while depth < n_units and self.masses[depth] * self.horizon > SPLIT:
                self.branch(depth, self.proposal.can_enter(
                    self.proposal.order[depth], self.sizes[depth]
                ))
                depth += 1
            self.sample(depth)
            while depth and not self.proposal.flags[self.proposal.order[depth - 1]]:
                depth -= 1
            if depth == 0:
                return 0
            self.branch(depth - 1, False)

    cdef void branch(self, int turn, bint is_in) noexcept nogil:
        cdef int unit = self.proposal.order[turn]
        cdef double chance = self.proposal.chances[turn]
        cdef bint is_open = self.proposal.is_free or self.proposal.can_enter(unit, self.sizes[turn])
        self.proposal.flags[unit] = is_in
        self.sizes[turn + 1] = self.sizes[turn] + is_in * self.proposal.units.sizes[unit]
        self.keys[turn + 1] = self.keys[turn] ^ is_in * self.turn_keys[turn]
        self.masses[turn + 1] = self.masses[turn] * (chance if is_in else 1 - is_open * chance)
        self.log_masses[turn + 1] = (
            self.log_masses[turn] + is_open * self.proposal.log_chances[turn, is_in]
        )

    cdef inline int size_held(self, int n_columns) noexcept nogil:
        """Of the held model, which has so many columns."""
        cdef int unit, size = 0
        if not self.proposal.units.has_groups:
            return n_columns - self.proposal.units.forced.shape[0]
        for unit in range(self.proposal.units.n_units):
            size += self.proposal.flags[unit] * self.proposal.units.sizes[unit]
        return size

    cdef int sample(self, int depth) except -1 nogil:
        """The arrivals below the current path."""
        cdef const int* columns = &self.proposal.columns[0]
        cdef int turn, width
        cdef double chance = uniform(self.stream)
        if chance >= self.masses[depth] * self.horizon:  # -log(1 - chance) is larger still
            return 0
        cdef double log_probability, time = -log(1 - chance) / self.masses[depth]
        cdef uint64_t key
        cdef Entry* known
        while time < self.horizon:
            log_probability = self.log_masses[depth] + self.proposal.complete(
                depth, self.sizes[depth], self.stream
            )
            key = self.keys[depth]
            for turn in range(depth, self.proposal.units.n_units):
                key ^= self.turn_keys[turn] * self.proposal.flags[self.proposal.order[turn]]
            known = self.seen.find(key)
            if known == NULL or known.weight == 0:
                width = self.proposal.list_model()
                if self.proposal.units.size_prior(self.size_held(width)) > -INFINITY:
                    self.seen.add(key, 0, 1, NULL, 0)
                    self.arrivals.append(key, log_probability, self.start + time, columns, width)
            if depth == self.proposal.units.n_units:
                break
            time += exponential(self.stream) / self.masses[depth]
        return 0
