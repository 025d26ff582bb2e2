from libc.stdint cimport int64_t, uint64_t


cdef struct Entry:
    uint64_t key
    double value
    double weight
    int64_t end  # of its columns in the pool


cdef class ModelTable:
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t n_slots, n_indexed, pool_size, pool_capacity
    cdef unsigned int* slots  # 1 + the entry's position under some bits of its key, or 0
    cdef Entry* entries
    cdef int* pool

    # The model's entry, or NULL.
    cdef Entry* find(self, uint64_t key) noexcept nogil
    # Adds `weight` to the model's; the other arguments matter only when it is new.
    cdef int add(
        self, uint64_t key, double value, double weight, const int* columns, int size
    ) except -1 nogil
    # Stores a model that is known to be new. `find` and `add` need an `index_all` after it.
    cdef int append(
        self, uint64_t key, double value, double weight, const int* columns, int size
    ) except -1 nogil
    cdef void index_all(self) noexcept nogil
    cdef int grow(self, Py_ssize_t n_slots) except -1 nogil


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline uint64_t column_key(int column) noexcept nogil:
    """A model's key is the exclusive or of these. Two models share one with a chance of 2^-64."""
    return scramble(<uint64_t>(column + 1) * 0x9E3779B97F4A7C15ULL)


cdef inline uint64_t model_key(const int* columns, Py_ssize_t size) noexcept nogil:
    cdef uint64_t key = 0
    cdef Py_ssize_t i
    for i in range(size):
        key ^= column_key(columns[i])
    return key
