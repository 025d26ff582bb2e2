"""BAS's two Metropolis-Hastings chains: flips and swaps, and independent proposals."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

from pybas._kernels.proposal cimport Proposal
from pybas._kernels.randomness cimport below, uniform
from pybas._kernels.walk cimport Walk

# The share of steps that make `bridge` moves, in a space that needs them.
cdef double BRIDGE_SHARE = 0.2


cdef class FlipAndSwap(Walk):
    """Flips one unit with chance `prob_rw`, and otherwise swaps a held unit for another."""

    cdef double prob_rw, log_prob_rw

    def __init__(self, position, generator, clock, thin, double prob_rw):
        super().__init__(position, generator, clock, thin)
        self.prob_rw, self.log_prob_rw = prob_rw, log(prob_rw)

    cdef int run(self, int64_t until, double work_limit) except -1 nogil:
        cdef bint needs_bridges = self.has_gaps or self.units.has_clauses
        cdef int n_units = self.units.n_units, n_held
        cdef int changes[2]
        while self.clock < until and self.position.cursor.work < work_limit:
            n_held = self.units.n_held
            if needs_bridges and uniform(self.stream) < BRIDGE_SHARE:
                self.bridge()
            elif self.cannot_swap(n_held) or uniform(self.stream) < self.prob_rw:
                changes[0] = below(self.stream, n_units)
                self.propose(changes, 1, self.log_prob_rw * (
                    self.cannot_swap(n_held)
                    - self.cannot_swap(n_held + 1 - 2 * self.units.held[changes[0]])
                ))
            else:
                changes[0] = self.units.members[below(self.stream, n_held)]
                changes[1] = self.units.members[n_held + below(self.stream, n_units - n_held)]
                self.propose(changes, 2, 0)
            self.clock += 1
            self.position.cursor.work += 10
        return 0

    cdef inline int cannot_swap(self, int n_held) noexcept nogil:
        return n_held == 0 or n_held == self.units.n_units


cdef class Independence(Walk):
    """Proposes every model afresh from one distribution."""

    cdef Proposal proposal

    def __init__(self, position, generator, clock, thin, Proposal proposal):
        super().__init__(position, generator, clock, thin)
        self.proposal = proposal

    cdef int run(self, int64_t until, double work_limit) except -1 nogil:
        cdef unsigned char* proposed = &self.proposal.units.held[0]
        cdef int unit, count
        for unit in range(self.units.n_units):
            proposed[unit] = self.units.held[unit]
        cdef double current = self.proposal.complete(0, 0, NULL), candidate
        while self.clock < until and self.position.cursor.work < work_limit:
            candidate = self.proposal.complete(0, 0, self.stream)
            count = 0
            for unit in range(self.units.n_units):
                self.changes[count] = unit
                count += proposed[unit] != self.units.held[unit]
            if candidate > -INFINITY and self.propose(&self.changes[0], count, current - candidate):
                current = candidate
            self.clock += 1
            self.position.cursor.work += self.units.n_units * (5 + 0.1 * self.units.n_held)
        return 0
