"""Plain, slow references in extended precision."""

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


def log_mixture(density, n, k, e, least_g=0):
    """The log Bayes factor, E[1-u] and Var[u] under a density of g, by mpmath."""
    m, e = mpmath.mpf(n - 1), mpmath.mpf(e)

    def term(x):
        g = least_g + mpmath.exp(x)
        likelihood = (1 + g) ** ((m - k) / 2) * (1 + e * g) ** (-m / 2)
        return likelihood * density(g) * mpmath.exp(x), 1 / (1 + g)

    step = mpmath.mpf(1) / 6
    terms = [term(i * step) for i in range(-500, 900)]
    total = sum(weight for weight, _ in terms)
    mean = sum(weight * value for weight, value in terms) / total
    variance = sum(weight * (value - mean) ** 2 for weight, value in terms) / total
    return float(mpmath.log(total * step)), float(mean), float(variance)


def laplace(log_integrand, in_log_g):
    """Laplace's approximation to the log integral over g > 0, made in g or in log g."""

    def height(x):
        return log_integrand(mpmath.exp(x)) + in_log_g * x

    def slope(x):
        return mpmath.diff(height, x)

    low, high = mpmath.mpf(-20), mpmath.mpf(100)
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
    mode = mpmath.findroot(slope, (low, high), solver="anderson", verify=False)
    width = mpmath.log(-2 * mpmath.pi / mpmath.diff(height, mode, 2)) / 2
    return height(mode) + width + (not in_log_g) * mode


def laplace_scores(name, n, k, e, m=None):
    """The log Bayes factor and the unclipped 1 - shrinkage of a Laplace prior at alpha = 3."""
    with mpmath.workdps(80):
        m, e, n = mpmath.mpf(m or n - 1), mpmath.mpf(e), mpmath.mpf(n)
        log, log1p = mpmath.log, mpmath.log1p
        log_density = {
            "hyper-g-laplace": lambda g: -log(2) - 1.5 * log1p(g),
            "hyper-g-n": lambda g: -log(2 * n) - 1.5 * log1p(g / n),
            "ZS-null": lambda g: log(n / (2 * mpmath.pi)) / 2 - 1.5 * log(g) - n / (2 * g),
        }[name]

        def log_integrand(g):
            return (m - k) / 2 * log1p(g) - m / 2 * log1p(e * g) + log_density(g)

        plain = laplace(log_integrand, name != "ZS-null")
        shrunk = laplace(lambda g: log_integrand(g) - log1p(1 / g), name != "ZS-null")
        return float(plain), float(-mpmath.expm1(shrunk - plain))
