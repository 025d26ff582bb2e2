from libc.stdint cimport uint64_t

from pybas.numerics._randomness cimport bitgen_t
from pybas.search.samplers._units cimport Units


cdef class Proposal:
    cdef Units units  # only its `held` flags follow the model
    cdef const int[::1] order  # parents come first
    cdef const double[::1] chances  # by turn, given that no earlier unit is held
    cdef const double[:, ::1] slopes  # what holding one turn's unit adds to the later chances
    cdef bint has_slopes, is_free
    cdef double min_chance
    cdef double[::1] shifted_chances
    cdef double[:, ::1] log_chances  # by turn: out, in
    cdef uint64_t[::1] thresholds  # the chances, times 2^32
    cdef int[::1] columns, owners
    cdef unsigned char[::1] flags

    cdef bint can_enter(self, int unit, int size) noexcept nogil
    # Draw the units from turn `first` on, where the earlier ones make up `size`; or, with no
    # stream, follow the held flags. Returns the log probability of those turns.
    cdef double complete(self, int first, int size, bitgen_t* stream) noexcept nogil
    # Write the held model to `columns`, and return their number.
    cdef int list_model(self) noexcept nogil
