# A chain's current model, and the scores of the models near it.

from libc.stdint cimport int64_t, uint64_t

from pybas._kernels.scorer cimport KernelScorer


cdef class Cursor:
    cdef KernelScorer scorer
    cdef readonly bint exact  # whether `neighbours` and `replacements` are
    cdef public double work  # rough nanoseconds spent, by a count that the clock does not enter
    cdef int n_columns, size
    cdef uint64_t key
    cdef int[::1] columns, spare_list  # the model, ascending; and room for another
    cdef unsigned char[::1] held

    # `changes` are distinct columns, each of which joins or leaves.
    cdef double score(self) noexcept nogil
    cdef double peek(self, const int* changes, int count) noexcept nogil
    cdef int move(self, const int* changes, int count) except -1 nogil

    # OUT out, by column, with room for `padded(n_columns + 1)`: the score after that one change.
    cdef int neighbours(self, double* out) except -1 nogil
    # The same for the model without `column`, but only where the change is an addition.
    cdef int replacements(self, int column, double* out) except -1 nogil

    cdef void toggle(self, int column) noexcept nogil
    cdef double score_afresh(self, const int* changes, int count) noexcept nogil


cdef class CachingCursor(Cursor):
    cdef uint64_t[::1] score_keys, gain_keys
    cdef double[::1] scores
    cdef double[:, ::1] gains

    cdef bint knows(self, const int* columns, int size) noexcept nogil
    # Score together, and remember, models that are laid out as in IndexSets. OUT scores.
    cdef void learn(
        self, const int64_t* offsets, const int* columns, int count, double* scores
    ) noexcept nogil
