from libc.stdint cimport uint64_t


cdef class BestModels:
    # Only a model whose log weight exceeds this can be among the best.
    cdef readonly double floor
    cdef Py_ssize_t keep, count, n_words
    cdef double[::1] log_weights, scratch
    cdef uint64_t[:, ::1] masks

    # Returns the new model's bit mask, cleared: fill it with `set_bits`.
    cdef uint64_t* add(self, double log_weight) noexcept nogil
    cdef void trim(self) noexcept nogil


cdef inline void set_bits(uint64_t* mask, const int* columns, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        mask[columns[i] >> 6] |= (<uint64_t>1) << (columns[i] & 63)
