from pybas.search._scorer cimport Cursor
from pybas.search.samplers._units cimport Units


cdef class Position:
    cdef readonly Cursor cursor
    cdef readonly Units units
    cdef readonly double log_posterior  # up to the evidence
    cdef readonly long long n_scored
    cdef int[::1] changed_columns
    cdef double[::1] by_column

    # `changes` are distinct units, each of which joins or leaves.
    cdef double peek(self, const int* changes, int count) noexcept nogil
    cdef int move(self, const int* changes, int count) except -1 nogil

    # OUT out, by unit, with room for `padded(n_columns + 1)`: the log posterior after that unit's
    # flip, or after it takes the place of `unit`. As exact as the cursor; -inf if not admissible.
    cdef int neighbours(self, double* out) except -1 nogil
    # Only units of one column replace each other. Returns 0 if none can replace this one.
    cdef int replacements(self, int unit, double* out) except -1 nogil
