"""A store of the best models in bounded memory, as bit masks of their columns.

Column j is bit j % 64 of word j // 64. The store fills to 1.5 x `keep`, and is then cut to `keep`.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    N_BINS = 1024

# De Bruijn's multiplication finds the lowest set bit without a processor's own instruction.
cdef uint64_t DE_BRUIJN = 0x03F79D71B4CB0A89ULL
cdef int32_t BIT_POSITION[64]
cdef int _bit
for _bit in range(64):
    BIT_POSITION[(DE_BRUIJN << _bit) >> 58] = _bit


cdef class BestModels:
    """The `keep` models of highest log weight among those added. Of equals, the first stay."""

    def __init__(self, Py_ssize_t keep, Py_ssize_t n_columns, double floor=-INFINITY):
        self.keep = keep
        self.floor = floor if keep else INFINITY
        self.n_words = n_columns // 64 + 1
        self.log_weights = np.empty(keep + keep // 2 + 64)
        self.scratch = np.empty(self.log_weights.shape[0])
        self.masks = np.empty((self.log_weights.shape[0], self.n_words), dtype=np.uint64)

    cdef uint64_t* add(self, double log_weight) noexcept nogil:
        if self.count == self.log_weights.shape[0]:
            self.trim()
        cdef uint64_t* mask = &self.masks[self.count, 0]
        cdef Py_ssize_t word
        mask[0] = 0
        for word in range(1, self.n_words):
            mask[word] = 0
        self.log_weights[self.count] = log_weight
        self.count += 1
        return mask

    cdef void trim(self) noexcept nogil:
        if self.count < self.keep or self.count == 0:
            return
        cdef double* values = &self.log_weights[0]
        cdef uint64_t* masks = &self.masks[0, 0]
        cdef Py_ssize_t i, word, kept = 0, ties = self.keep, n_words = self.n_words
        cdef double value, floor = largest(values, self.count, &ties, &self.scratch[0])
        cdef bint is_kept
        for i in range(self.count):
            value = values[i]
            values[kept] = value
            masks[kept * n_words] = masks[i * n_words]
            for word in range(1, n_words):
                masks[kept * n_words + word] = masks[i * n_words + word]
            is_kept = value > floor
            if value == floor and ties:
                is_kept = True
                ties -= 1
            kept += is_kept
        self.count, self.floor = kept, floor

    def extend(self, const double[::1] log_weights, const uint64_t[:, ::1] masks):
        """Add the models that another store's `contents` gave."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(log_weights.shape[0]):
                if log_weights[i] > self.floor:
                    memcpy(self.add(log_weights[i]), &masks[i, 0], self.n_words * sizeof(uint64_t))

    def contents(self):
        """Log weights and masks, in order of arrival: views that the next addition spoils."""
        with nogil:
            self.trim()
        return np.asarray(self.log_weights)[: self.count], np.asarray(self.masks)[: self.count]


cdef double largest(
    const double* values, Py_ssize_t count, Py_ssize_t* rank, double* scratch
) noexcept nogil:
    """The `rank`-th largest of some finite values; `rank` becomes its rank among its equals.

    Each round keeps one bin of a histogram, which mispredicts far fewer branches than quickselect.
    """
    cdef Py_ssize_t histogram[N_BINS + 1]
    cdef Py_ssize_t i, kept, chosen
    cdef double low, high, scale, value
    while True:
        low = high = values[0]
        for i in range(count):
            low, high = min(low, values[i]), max(high, values[i])
        if low == high:
            return low
        scale = high - low
        for i in range(N_BINS + 1):
            histogram[i] = 0
        for i in range(count):
            histogram[<int>((high - values[i]) / scale * N_BINS)] += 1
        chosen = 0
        while histogram[chosen] < rank[0]:
            rank[0] -= histogram[chosen]
            chosen += 1
        kept = 0
        for i in range(count):
            value = values[i]
            scratch[kept] = value
            kept += <int>((high - value) / scale * N_BINS) == chosen
        values, count = scratch, kept


def masks_to_columns(const uint64_t[:, ::1] masks):
    """The offsets and indices of an `IndexSets`."""
    sizes = np.bitwise_count(masks).sum(axis=1, dtype=np.int64)
    offsets = np.concatenate([np.zeros(1, dtype=np.int64), np.cumsum(sizes)])
    indices = np.empty(offsets[masks.shape[0]], dtype=np.int32)
    cdef int32_t[::1] columns = indices
    cdef Py_ssize_t model, word
    cdef int64_t filled = 0
    cdef uint64_t bits
    with nogil:
        for model in range(masks.shape[0]):
            for word in range(masks.shape[1]):
                bits = masks[model, word]
                while bits:
                    columns[filled] = 64 * word + BIT_POSITION[((bits & -bits) * DE_BRUIJN) >> 58]
                    filled += 1
                    bits &= bits - 1
    return offsets, indices
