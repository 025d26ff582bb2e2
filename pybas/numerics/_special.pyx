# pybas: vectorised
"""Logs of hypergeometric functions, by series with positive terms or by Euler's integrals.

See the NIST DLMF, sections 13.4, 15.6 and 16.15. `pybas.special` checks the domains.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_LN2, NAN, fabs, isnan, lgamma, log, log1p

from pybas.numerics._integrand cimport Factor, Integrand
from pybas.numerics._integrand_mode cimport exact_mode, log_laplace
from pybas.numerics._quadrature cimport beta_integrand, integrate, linear_factor, tcch_integrand
from pybas.numerics._vector_math cimport LANES

cdef enum:
    SHORT_SERIES = 400  # terms that cost about as much as a quadrature
    LONG_SERIES = 1000000000

ctypedef double (*Function)(const double* arguments) noexcept nogil


def log_2f1(arguments, bint laplace):
    return _each(_laplace_2f1 if laplace else _log_2f1, arguments)


def log_1f1(arguments, bint laplace):
    return _each(_laplace_1f1 if laplace else _log_1f1, arguments)


def log_appell_f1(arguments):
    return _each(_log_appell_f1, arguments)


def log_phi1(arguments):
    return _each(_log_phi1, arguments)


def log_trcch(arguments):
    return _each(_log_trcch, arguments)


cdef _each(Function function, arguments):
    cdef const double[:, ::1] rows = np.stack(arguments, axis=-1).reshape(-1, len(arguments))
    result = np.empty(rows.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t start, i
    for start in range(0, rows.shape[0], 64):
        with nogil:
            for i in range(start, min(start + 64, rows.shape[0])):
                out[i] = function(&rows[i, 0])
        PyErr_CheckSignals()
    return result.reshape(arguments[0].shape)


cdef double _log_series(
    double a, double b, double b_step, double c, double z, Py_ssize_t max_terms
) noexcept nogil:
    """log 2F1(a, b; c; z), or with b = 1 and `b_step` = 0 log 1F1(a; c; z), for a, b, z >= 0.

    NaN if `max_terms` terms do not suffice.
    """
    cdef double ratios[LANES]
    cdef double term = 1.0, total = 1.0, j = 0.0, halvings = 0.0, bound
    cdef int i
    while j < max_terms:
        for i in range(LANES):
            ratios[i] = (a + (j + i)) * (b + b_step * (j + i)) * z / ((c + (j + i)) * (j + i + 1))
        for i in range(LANES):
            term *= ratios[i]
            total += term
        j += LANES
        while total > 2.0**256:
            term, total, halvings = term * 2.0**-256, total * 2.0**-256, halvings + 256
        if term < 1e-17 * total:
            # No later ratio exceeds this, since each of its two fractions is monotone in j.
            bound = z * max((a + j) / (c + j), 1.0) * max((b + b_step * j) / (j + 1), b_step)
            if term * bound <= 1e-17 * total * (1 - bound):
                return log(total) + halvings * M_LN2
    return NAN


cdef double _log_integral(Integrand f) noexcept nogil:
    """A growing exponential is turned into a falling one by t -> 1 - t, to keep the rule short."""
    cdef double constant = 0.0
    cdef Factor factor
    cdef int j
    if f.s < 0:
        constant, f.a, f.b, f.s = -f.s, f.b, f.a, -f.s
        for j in range(2):
            factor = f.factors[j]
            constant -= factor.power * (
                log1p(factor.z) if fabs(factor.z) < 0.5 else log(factor.at_one)
            )
            f.factors[j] = Factor(factor.power, -factor.z / factor.at_one, 1 / factor.at_one)
    return constant + integrate(&f).log_value


cdef double _log_beta(double a, double b) noexcept nogil:
    if a + b < 200:
        return lgamma(a) + lgamma(b) - lgamma(a + b)
    return _log_integral(beta_integrand(a, b))  # where the log gammas would cancel


cdef double _log_euler(Integrand f) noexcept nogil:
    return _log_integral(f) - _log_beta(f.a, f.b)


cdef double _laplace_euler(Integrand f) noexcept nogil:
    return log_laplace(&f, exact_mode(&f, 0.0)) - _log_beta(f.a, f.b)


cdef Integrand _gauss_integrand(double a, double b, double c, double z) noexcept nogil:
    cdef Integrand f = beta_integrand(b, c - b)
    f.factors[0] = linear_factor(a, -z, 1 - z)
    return f


cdef Integrand _kummer_integrand(double a, double b, double x) noexcept nogil:
    cdef Integrand f = beta_integrand(a, b - a)
    f.s = -x
    return f


cdef double _log_2f1(const double* arguments) noexcept nogil:
    cdef double a = arguments[0], b = arguments[1], c = arguments[2], z = arguments[3], value
    if a == 0 or b == 0 or z == 0:
        return 0.0
    if not 0 < b <= c:
        a, b = b, a
    if b == c:
        return -a * log1p(-z)
    if z == 1:
        return _log_beta(b, c - b - a) - _log_beta(b, c - b) if c - b > a else INFINITY
    if b > c:
        return _log_series(a, b, 1, c, z, LONG_SERIES)
    if a > 0 and z > 0 and (a + b + 40) * z < SHORT_SERIES * (1 - z):
        value = _log_series(a, b, 1, c, z, SHORT_SERIES)
        if not isnan(value):
            return value
    return _log_euler(_gauss_integrand(a, b, c, z))


cdef double _laplace_2f1(const double* arguments) noexcept nogil:
    if arguments[3] == 1:
        return _log_2f1(arguments)
    return _laplace_euler(_gauss_integrand(arguments[0], arguments[1], arguments[2], arguments[3]))


cdef double _log_1f1(const double* arguments) noexcept nogil:
    cdef double a = arguments[0], b = arguments[1], x = arguments[2], value = NAN
    if a == 0 or x == 0:
        return 0.0
    if a == b:
        return x
    cdef bint has_integral = 0 < a < b
    if not has_integral or fabs(x) < SHORT_SERIES / 2:
        # Kummer's transformation makes the terms positive for x < 0.
        value = min(x, 0.0) + _log_series(
            a if x > 0 else b - a, 1, 0, b, fabs(x), SHORT_SERIES if has_integral else LONG_SERIES
        )
    return _log_euler(_kummer_integrand(a, b, x)) if isnan(value) else value


cdef double _laplace_1f1(const double* arguments) noexcept nogil:
    if arguments[2] == 0:
        return 0.0
    return _laplace_euler(_kummer_integrand(arguments[0], arguments[1], arguments[2]))


cdef double _log_appell_f1(const double* arguments) noexcept nogil:
    cdef Integrand f = _gauss_integrand(arguments[1], arguments[0], arguments[3], arguments[4])
    f.factors[1] = linear_factor(arguments[2], -arguments[5], 1 - arguments[5])
    return _log_euler(f)


cdef double _log_phi1(const double* arguments) noexcept nogil:
    cdef Integrand f = _gauss_integrand(arguments[1], arguments[0], arguments[2], arguments[4])
    f.s = -arguments[3]
    return _log_euler(f)


cdef double _log_trcch(const double* arguments) noexcept nogil:
    cdef double a = arguments[0], b = arguments[1], r = arguments[2], s = arguments[3]
    cdef double v = arguments[4], k = arguments[5]
    return _log_integral(tcch_integrand(2 * a, 2 * b, r, 2 * s, v, k)) - a * log(v) - r * log(k)
