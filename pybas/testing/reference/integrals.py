"""Integrals over the real line, one for each model. Arrays are models x nodes."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp

from pybas._typing import FloatArray

Curve: TypeAlias = Callable[[FloatArray], FloatArray]

_STEP = 0.025
_GRID = np.arange(-6.5, 6.5, _STEP)


def softplus(x: FloatArray) -> FloatArray:
    return np.logaddexp(0, x)


def peak(slope: Curve, halvings: int = 56) -> FloatArray:
    """Where a curve that rises and then falls has zero slope, by bisection."""
    x, width = np.full((1, 1), 30.0), 50.0
    for _ in range(halvings):
        x = x + np.where(slope(x) > 0, width, -width)
        width /= 2
    return x


def integrate(log_f: Curve, averaged: Curve) -> tuple[FloatArray, FloatArray]:
    """The log integral of f, and the mean of `averaged` under f.

    The trapezoid rule in asinh(x - mode) is fine at the mode and reaches far into the tails.
    """
    x = peak(lambda x: log_f(x + 0.01) - log_f(x - 0.01), halvings=12) + np.sinh(_GRID)
    log_terms = log_f(x) + np.log(_STEP * np.cosh(_GRID))
    log_integral = logsumexp(log_terms, axis=1, keepdims=True)
    return log_integral[:, 0], np.sum(np.exp(log_terms - log_integral) * averaged(x), axis=-1)
