"""The products of a GLM without an intercept.

The kernels keep their place for the intercept. Here it has no effect on any row, no score, no
product with any column, and a constant curvature, so it stays out of every other result.
"""

from pybas.likelihoods.glm._rows cimport Column, Products
from pybas.numerics._triangles cimport packed


cdef class ThroughOrigin(Products):
    cdef Products inner
    cdef double curvature  # of the size that the slopes have, since it sets thresholds

    def __init__(self, Products inner, double curvature):
        self.inner, self.curvature = inner, curvature

    cdef void combine(
        self, const Column* columns, int k, double intercept, const double* slopes,
        Py_ssize_t start, Py_ssize_t count, double* out,
    ) noexcept nogil:
        self.inner.combine(columns, k, 0.0, slopes, start, count, out)

    cdef void add_cross_products(
        self, const Column* columns, int k, const double* weights, const double* score,
        Py_ssize_t start, Py_ssize_t count, double* hessian, double* gradient,
    ) noexcept nogil:
        cdef int i
        self.inner.add_cross_products(columns, k, weights, score, start, count, hessian, gradient)
        hessian[0], gradient[0] = self.curvature, 0.0
        for i in range(1, k + 1):
            hessian[packed(i)] = 0

    cdef void add_borders(
        self, const Column* columns, int k, const Column* others, int n_others,
        const double* weights, const double* score, Py_ssize_t start, Py_ssize_t count,
        double* borders,
    ) noexcept nogil:
        cdef int j
        self.inner.add_borders(columns, k, others, n_others, weights, score, start, count, borders)
        for j in range(n_others):
            borders[j * (k + 3)] = 0

    cdef double product(
        self, const double* weights, const double* x, const double* y, double centre,
        Py_ssize_t length,
    ) noexcept nogil:
        return self.inner.product(weights, x, y, centre, length)

    cdef double mean(
        self, const double* weights, const double* x, Py_ssize_t length, double* total
    ) noexcept nogil:
        self.inner.mean(weights, x, length, total)
        return 0.0

    cdef double largest_magnitude(self, const double* x, Py_ssize_t length) noexcept nogil:
        return self.inner.largest_magnitude(x, length)
