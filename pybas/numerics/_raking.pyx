"""Iterative proportional fitting (Deming and Stephan 1940) of the weights of a list of models.

Each step scales the models that hold one column until their share of the weight is that column's
target. The models are listed by column first, so that a step touches only those.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

cdef enum:
    MAX_PASSES = 12  # targets with errors of their own may have no exact solution

cdef double TOLERANCE = 1e-3  # of the odds


def rake(const int64_t[::1] offsets, const int32_t[::1] indices, weights, const double[::1] odds):
    """New weights that sum to 1, under which each column has these odds, unless they are NaN."""
    cdef Py_ssize_t n_columns = odds.shape[0], model, column, i, _pass
    cdef int64_t[::1] starts = np.append(0, np.bincount(indices, minlength=n_columns).cumsum())
    cdef int64_t[::1] filled = np.array(starts)
    cdef int32_t[::1] holders = np.empty(indices.shape[0], dtype=np.int32)
    cdef double[::1] raked = np.array(weights)
    cdef double total = np.sum(weights), held, factor, largest_change
    with nogil:
        for model in range(raked.shape[0]):
            for i in range(offsets[model], offsets[model + 1]):
                holders[filled[indices[i]]] = <int32_t>model
                filled[indices[i]] += 1
        for _pass in range(MAX_PASSES):
            largest_change = 0
            for column in range(n_columns):
                if not odds[column] > 0:
                    continue
                held = 0
                for i in range(starts[column], starts[column + 1]):
                    held += raked[holders[i]]
                factor = odds[column] * (total - held) / held
                # A sample that lacks one of the two sides cannot be weighed to any target.
                if not (1e-9 * total < held < (1 - 1e-9) * total and 0.1 < factor < 10):
                    continue
                for i in range(starts[column], starts[column + 1]):
                    raked[holders[i]] *= factor
                total += held * (factor - 1)
                largest_change = max(largest_change, fabs(factor - 1))
            if largest_change < TOLERANCE:
                break
    return np.asarray(raked) / np.sum(raked)
