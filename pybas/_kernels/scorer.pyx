"""The base class of every likelihood that a search can run on. See scorer.pxd."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef class KernelScorer:
    def __init__(self, int n_columns, double cost):
        self.n_columns = n_columns
        self.cost = cost

    cdef double score(self, const int* columns, int size) noexcept nogil:
        return -INFINITY

    cdef void estimate_flips(self, const int* columns, int size, double* gains) noexcept nogil:
        cdef int j
        for j in range(self.n_columns):
            gains[j] = 0.0

    cdef void score_many(
        self, const int64_t* offsets, const int* columns, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = self.score(columns + offsets[i], <int> (offsets[i + 1] - offsets[i]))

    def cursor(self):
        """A `Cursor` for a chain. A scorer that can update its fits returns its own kind."""
        from pybas._kernels.cursor import CachingCursor  # which imports this module

        return CachingCursor(self)

    def score_models(self, const int64_t[::1] offsets, const int[::1] columns):
        """The log marginal likelihoods of the models in the two arrays of an IndexSets."""
        cdef double[::1] out = np.empty(len(offsets) - 1)
        cdef const int* first = &columns[0] if len(columns) else NULL
        if out.shape[0]:
            with nogil:
                self.score_many(&offsets[0], first, out.shape[0], &out[0])
        return out.base

    def flip_estimates(self, const int[::1] columns):
        """`estimate_flips` for one model."""
        cdef double[::1] gains = np.empty(self.n_columns)
        self.estimate_flips(&columns[0] if len(columns) else NULL, len(columns), &gains[0])
        return gains.base
