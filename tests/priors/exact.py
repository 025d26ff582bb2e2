"""Slow references in extended precision."""

import mpmath
import numpy as np


def log_integral(a, b, s=0.0, factors=(), c=0.0):
    """log int t^(a-1) (1-t)^(b-1) exp(-s t - c t / (1-t)) prod (1-t + ratio t)^(-power) dt.

    `factors` holds (power, ratio) pairs. This is Gauss-Legendre on short panels of the logit, in
    long double, with each exponential tail added in closed form.
    """
    a, b, s, c = (np.longdouble(value) for value in (a, b, s, c))

    def log_integrand(x):
        log_t, log_rest = -np.logaddexp(0, x), -np.logaddexp(0, -x)
        value = a * log_t + b * log_rest - s * np.exp(log_t) - c * np.exp(-x)
        for power, ratio in factors:
            value -= power * np.logaddexp(log_rest, np.log(np.longdouble(ratio)) + log_t)
        return value

    edges = np.arange(-140, 140.1, 0.5, dtype=np.longdouble)
    nodes, weights = np.polynomial.legendre.leggauss(12)
    left, width = edges[:-1], 0.5
    parts = [log_integrand(edges[-1:]) - np.log(a)]
    if not c:
        parts.append(log_integrand(edges[:1]) - np.log(b))
    while len(left):
        values = log_integrand(left[:, None] + width * (nodes + 1) / 2)
        top, fall = values.max(axis=1), np.ptp(values, axis=1)
        best = max(top.max(), *(part.max(initial=-np.inf) for part in parts))
        steep = (fall > 3) & (top + fall > best - 60) & (width > 1e-6)
        parts.append((values[~steep] + np.log(weights * width / 2)).ravel())
        width /= 2
        left = np.concatenate([left[steep], left[steep] + width])
    terms = np.concatenate(parts)
    return terms.max() + np.log(np.exp(terms - terms.max()).sum())


def laplace(log_integrand, start):
    """Laplace's approximation to the log integral of exp(log_integrand(x)), by mpmath."""
    slope = lambda x: mpmath.diff(log_integrand, x)  # noqa: E731
    mode = mpmath.findroot(slope, start, solver="illinois", tol=1e-40, maxsteps=400)
    return mode, mpmath.diff(log_integrand, mode, 2)
