# pybas: vectorised
"""The predictive density of responses in linear models: a mixture over g of t densities.

Given the shrinkage u, the t has location u z'b and squared scale
ssy (1 - u R^2) (variance + u z'Vz) / df. Arrays are models x rows, with one row in each lane.
"""

import numpy as np

from libc.math cimport log

from pybas.numerics._vector_math cimport Input, Output, vector_exp, vector_log


cdef struct Rows:
    const double* unexplained
    const double* reported
    const double* mean
    const double* sd
    const double* fitted
    const double* leverage
    const double* deviation
    const double* variance
    const double* ssy


cdef inline void _begin(Rows rows, Py_ssize_t count, Output errors, Output peak) noexcept nogil:
    cdef Input e = rows.unexplained, mean = rows.mean, ssy = rows.ssy, fitted = rows.fitted
    cdef Input leverage = rows.leverage, deviation = rows.deviation, variance = rows.variance
    cdef double error, width
    cdef Py_ssize_t i
    for i in range(count):
        error = deviation[i] - (1 - mean[i]) * fitted[i]
        width = (e[i] + (1 - e[i]) * mean[i]) * (variance[i] + (1 - mean[i]) * leverage[i])
        errors[i], peak[i] = error * error / (ssy[i] * width), -1e300


cdef inline void _add_node(
    Rows rows, double node, double log_weight, double power, Py_ssize_t count, Output term,
    Output peak,
) noexcept nogil:
    cdef Input e = rows.unexplained, reported = rows.reported, mean = rows.mean, sd = rows.sd
    cdef Input fitted = rows.fitted, leverage = rows.leverage, deviation = rows.deviation
    cdef Input variance = rows.variance, ssy = rows.ssy
    cdef double complement, error, width, value
    cdef Py_ssize_t i
    for i in range(count):
        complement = mean[i] + sd[i] * node
        complement = 0.0 if complement < 0 else complement
        complement = 1.0 if complement > 1 else complement
        error = deviation[i] - (1 - complement + mean[i] - reported[i]) * fitted[i]
        width = (e[i] + (1 - e[i]) * complement) * (variance[i] + (1 - complement) * leverage[i])
        value = log_weight - 0.5 * vector_log(width)
        value -= power * vector_log(1 + error * error / (ssy[i] * width))
        term[i] = value + 0 * error  # the logarithms would not pass on a missing value
        peak[i] = value if value > peak[i] else peak[i]


cdef inline void _log_sum(
    Input terms, Input peak, Py_ssize_t n_terms, Py_ssize_t count, Input ssy, Output out
) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(n_terms):
        for i in range(count):
            out[i] += vector_exp(terms[j * count + i] - peak[i])
    for i in range(count):
        out[i] = peak[i] + vector_log(out[i]) - 0.5 * vector_log(ssy[i]) + 0 * terms[i]


def log_t_mixtures(
    const double[:, ::1] nodes,
    const double[:, ::1] weights,
    const double[::1] df,
    const double[:, ::1] unexplained,
    const double[:, ::1] reported,
    const double[:, ::1] mean,
    const double[:, ::1] sd,
    const double[:, ::1] fitted,
    const double[:, ::1] leverage,
    const double[::1] deviation,
    const double[::1] variance,
    const double[::1] ssy,
):
    """Log densities without the constant -log B(1/2, df/2), and errors. Both are models x rows.

    An error is the row's squared standardised residual, over df. The first three arguments are by
    model, with nodes for 1 - u in standard units; the others are the fields of `over_g.Pairs`.
    """
    cdef Py_ssize_t n_nodes = nodes.shape[1], count = fitted.shape[1], model, j, used
    result = np.zeros((2, fitted.shape[0], count))
    cdef double[:, ::1] out = result[0], errors = result[1], terms = np.empty((n_nodes, count))
    cdef double[::1] peak = np.empty(count)
    cdef Rows rows
    with nogil:
        for model in range(fitted.shape[0] if count else 0):
            rows = Rows(
                &unexplained[model, 0], &reported[model, 0], &mean[model, 0], &sd[model, 0],
                &fitted[model, 0], &leverage[model, 0], &deviation[0], &variance[0], &ssy[0],
            )
            _begin(rows, count, &errors[model, 0], &peak[0])
            used = 0
            for j in range(n_nodes):
                if weights[model, j] > 0:
                    _add_node(
                        rows, nodes[model, j], log(weights[model, j]), (df[model] + 1) / 2, count,
                        &terms[used, 0], &peak[0],
                    )
                    used += 1
            _log_sum(&terms[0, 0], &peak[0], used, count, &ssy[0], &out[model, 0])
    return result
