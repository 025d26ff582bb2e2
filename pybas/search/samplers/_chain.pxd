from libc.stdint cimport int64_t

from pybas.numerics._randomness cimport bitgen_t
from pybas.search.samplers._position cimport Position
from pybas.search.samplers._units cimport Units
from pybas.space._model_table cimport ModelTable


cdef class MarkovChain:
    cdef readonly Position position
    cdef Units units
    cdef object generator
    cdef bitgen_t* stream
    cdef bint has_gaps  # some size between the admissible ones is ruled out
    cdef int[::1] changes
    # The chain's target is the posterior cut off at this log height. See plateau.py.
    cdef double ceiling
    cdef public double on_plateau  # the number of records at the ceiling

    # Steps are numbered from 1 after the burn-in, and every `thin`-th is recorded.
    cdef readonly int64_t clock, n_moves
    cdef int64_t thin, recorded_until
    cdef readonly ModelTable best, draws
    cdef double floor, spacing, until_draw
    # By unit, for the steps of the current call to `advance`. `inclusion` and `visits` sum
    # the estimate of the unit's indicator and the indicator itself, and `drift` its expected
    # change. Once the chain is stationary, `drift` and `visits - inclusion` have mean 0.
    cdef double* inclusion
    cdef double* exclusion
    cdef double* drift
    cdef double* visits

    # Take steps until the clock reaches `until` or the cursor's work reaches `work_limit`.
    cdef int run(self, int64_t until, double work_limit) except -1 nogil
    cdef double rise(self, const int* changes, int count) noexcept nogil  # of the log target
    cdef void accumulate(self, double weight) noexcept nogil
    cdef int record(self) except -1 nogil
    cdef int move(self, const int* changes, int count) except -1 nogil

    # Metropolis-Hastings moves. Each returns whether it was accepted.
    cdef int propose(self, const int* changes, int count, double log_ratio) except -1 nogil
    cdef int exchange(self, int n_out, int n_in) except -1 nogil
    cdef int flip_with_ancestors(self) except -1 nogil
    cdef int bridge(self) except -1 nogil
