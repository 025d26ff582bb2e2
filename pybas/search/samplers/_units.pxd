from libc.stdint cimport int64_t

from pybas.space._heredity cimport Clauses


cdef class Units:
    cdef readonly int n_units
    cdef int n_columns, max_size
    cdef bint has_clauses, has_groups
    cdef bint is_plain  # unit u is column u
    cdef const int64_t[::1] column_starts
    cdef const int[::1] columns, forced, widths, sizes
    cdef const double[::1] log_size_prior, log_odds
    cdef Clauses clauses
    cdef object clause_memory

    cdef unsigned char[::1] held
    cdef int[::1] members, place  # the held units and then the others; and each one's position
    cdef int n_held, size  # the number of units, and the model's size
    cdef double total_log_odds

    cdef void toggle(self, int unit) noexcept nogil
    cdef int64_t unmet_clause(self, int unit) noexcept nogil  # see _heredity.pxd
    cdef bint meets_clauses(self) noexcept nogil
    cdef double size_prior(self, int size) noexcept nogil
    cdef double log_prior(self) noexcept nogil  # -inf if the set is not admissible
    # IN scores, by unit: the log marginal after that unit's flip. OUT: plus the log prior.
    cdef void add_neighbour_priors(self, double* scores) noexcept nogil
    # OUT out: the columns of the given units. Returns their number.
    cdef int list_columns(self, const int* units, int count, int* out) noexcept nogil
