"""Orthogonal polynomials on a set of points, for `poly` and `contr.poly`.

The monic ones follow p[k+1] = (x - alpha[k]) p[k] - norms[k] / norms[k-1] p[k-1], where norms[k] is
the sum of p[k]^2 over the points and alpha[k] is the mean of x under those weights.
"""

import numpy as np

from pybas._typing import FloatArray


def recurrence(x: FloatArray, degree: int) -> tuple[FloatArray, FloatArray]:
    """`alpha` and `norms` for the points x, by Stieltjes' procedure."""
    alpha, norms = np.empty(degree), np.full(degree + 1, float(len(x)))
    previous, current = np.zeros_like(x), np.ones_like(x)
    for k in range(degree):
        alpha[k] = np.sum(x * current**2) / norms[k]
        previous, current = current, _next(x, k, current, previous, alpha, norms)
        norms[k + 1] = np.sum(current**2)
    return alpha, norms


def evaluate(x: FloatArray, alpha: FloatArray, norms: FloatArray) -> FloatArray:
    """A column for each degree from 1, scaled to have length 1 on the recurrence's own points."""
    basis = np.empty((len(x), len(alpha)), order="F")
    previous, current = np.zeros_like(x), np.ones_like(x)
    for k in range(len(alpha)):
        previous, current = current, _next(x, k, current, previous, alpha, norms)
        basis[:, k] = current / np.sqrt(norms[k + 1])
    return basis


def _next(
    x: FloatArray,
    k: int,
    current: FloatArray,
    previous: FloatArray,
    alpha: FloatArray,
    norms: FloatArray,
) -> FloatArray:
    return (x - alpha[k]) * current - (norms[k] / norms[k - 1] if k else 0) * previous


def on_even_grid(n_points: int) -> FloatArray:
    """The orthonormal polynomials of degrees 1 to n - 1 at n equally spaced points.

    The recurrence loses every digit by 60 points, so each column is made orthogonal to all the
    earlier ones, twice (Lanczos with full reorthogonalisation).
    """
    x = np.arange(n_points) - (n_points - 1) / 2
    basis = np.full((n_points, n_points), n_points**-0.5)
    for k in range(1, n_points):
        column = x * basis[k - 1]
        for _ in range(2):
            column -= np.sum(np.sum(basis[:k] * column, axis=1)[:, None] * basis[:k], axis=0)
        basis[k] = column / np.sqrt(np.sum(column**2))
    return basis[1:].T
