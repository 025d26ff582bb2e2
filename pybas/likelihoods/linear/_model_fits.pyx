# pybas: vectorised
"""Least squares (_least_squares.pxd) and moments (_moment_sums.pxd) of listed linear models."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from pybas.likelihoods.linear._moment_sums cimport ModelBatch
from pybas.numerics._interrupts cimport spend
from pybas.numerics._least_squares cimport clamp_unexplained, solve
from pybas.priors._bayes_factor cimport BayesFactor, ModelMoments, Variance

include "pybas/likelihoods/linear/_workspaces.pxi"


cdef class ModelSolver(Solver):
    """Solves models that are given as the offsets and indices of an `IndexSets`.

    `gram` and `is_swept` are as `sweep_shared` returns them for those models.
    """

    cdef const unsigned char[::1] is_swept
    cdef double unpolled

    def __init__(self, vectors, gram, is_swept, int max_rank, Py_ssize_t capacity):
        super().__init__(vectors, gram, max_rank, capacity)
        if is_swept is not None:
            self.is_swept = is_swept.view(np.uint8)
            self.fit.is_swept = &self.is_swept[0]

    cdef inline int load(self, const int32_t* columns, int k) except -1 nogil:
        cdef int i
        spend(&self.unpolled, 100 + 0.5 * k * k * k)
        for i in range(k):
            self.variables[i] = columns[i]
        self.variables[k] = self.fit.n_variables - 1
        return solve(&self.fit, &self.variables[0], k, k + 1)

    def least_squares(
        self, const int64_t[::1] offsets, indices, const double[::1] scales, bint whole_inverse
    ):
        """By model, the rank and 1 - R^2; by entry, the slope and the diagonal of (X'X)^-1; and, if
        asked for, each whole inverse. `scales` are the norms that the variables were divided by."""
        cdef const int32_t[::1] columns = np.append(indices, np.int32(0))
        cdef Py_ssize_t n_models = offsets.shape[0] - 1, model, start, filled = 0
        results = (
            np.empty(n_models, dtype=np.int64), np.empty(n_models), *np.empty((2, len(indices))),
            np.empty(np.square(np.diff(offsets)).sum() if whole_inverse else 0),
        )
        cdef int64_t[::1] rank = results[0]
        cdef double[::1] unexplained = results[1], slopes = results[2], diagonal = results[3]
        cdef double[::1] inverses = results[4], units = np.reciprocal(scales)
        cdef double unit, response_scale = scales[scales.shape[0] - 1]
        cdef const double* row
        cdef int k, i, j
        with nogil:
            for model in range(n_models):
                start, k = offsets[model], offsets[model + 1] - offsets[model]
                rank[model] = self.load(&columns[start], k)
                unexplained[model] = clamp_unexplained(self.fit.unexplained) if rank[model] else 1
                for i in range(k):
                    row, unit = self.fit.solution + i * self.fit.stride, units[columns[start + i]]
                    slopes[start + i] = row[k] * response_scale * unit
                    diagonal[start + i] = row[i] * unit * unit
                    for j in range(k if whole_inverse else 0):
                        inverses[filled] = row[j] * unit * units[columns[start + j]]
                        filled += 1
        return results

    def inverse_factors(self, const int64_t[::1] offsets, indices, const double[::1] scales):
        """For each model, a k x k matrix U for which (X'X)^-1 = U'U, end to end."""
        cdef const int32_t[::1] columns = np.append(indices, np.int32(0))
        cdef double[::1] out = np.zeros(np.square(np.diff(offsets)).sum())
        cdef Py_ssize_t model, start, filled = 0
        cdef int k, row, j
        self.fit.needs_factor = True
        with nogil:
            for model in range(offsets.shape[0] - 1):
                start, k = offsets[model], offsets[model + 1] - offsets[model]
                for row in range(self.load(&columns[start], k)):
                    for j in range(k):
                        out[filled + row * k + j] = (
                            self.fit.factor[row * k + j] / scales[columns[start + j]]
                        )
                filled += <Py_ssize_t>k * k
        self.fit.needs_factor = False
        return out.base

    def moment_sums(
        self,
        const int64_t[::1] offsets,
        indices,
        const double[::1] weights,
        BayesFactor bayes_factor,
        Variance variance,
        centre,
        combinations,
    ):
        """The `MomentStore.contents` of the weighted models."""
        cdef const int32_t[::1] columns = np.append(indices, np.int32(0))
        cdef MomentStore store = MomentStore(centre, combinations)
        self.fit.needs_factor = len(combinations) > 0
        cdef double e, minus_shrinkage, complement, spread, noise
        cdef ModelBatch batch = ModelBatch(
            &self.variables[0], 0, 0, 0, &minus_shrinkage, &spread, 0, NULL, NULL
        )
        cdef ModelMoments out = ModelMoments(&complement, &spread, &batch.slope_scale, &noise)
        cdef Py_ssize_t model
        cdef int rank
        with nogil:
            for model in range(weights.shape[0]):
                if weights[model] == 0:
                    continue
                batch.k, batch.weight = offsets[model + 1] - offsets[model], weights[model]
                rank = self.load(&columns[offsets[model]], batch.k)
                e = clamp_unexplained(self.fit.unexplained) if rank else 1
                bayes_factor.moments(rank, &e, 1, e, e, variance, out)
                minus_shrinkage = complement - 1
                store.add(&self.fit, rank, &batch)
                store.values[0] += batch.weight * noise
        return store.contents()
