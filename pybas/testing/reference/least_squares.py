"""Least squares by a QR factorisation of each model."""

from collections.abc import Iterator

import numpy as np

from pybas._typing import BoolArray, FloatArray, IntArray

ALIASED = 1e-7  # residual norm of a column, over its centred norm


class LeastSquares:
    """Weighted fits of y on the columns of x that each row of `members` marks.

    Attributes:
        active: `members` without the aliased columns.
        unexplained: 1 - R^2.
        slopes: Models x columns.
        variances: The diagonal of the inverse cross-products of the centred columns.
        inflation: The sum of each model's variance inflation factors.
    """

    def __init__(self, x: FloatArray, y: FloatArray, weights: FloatArray, members: BoolArray):
        columns = np.column_stack([x, y])
        self.means = np.average(columns, axis=0, weights=weights)
        centred = columns - self.means
        centred -= np.average(centred, axis=0, weights=weights)  # what rounding left of the means
        centred *= np.sqrt(weights)[:, None]
        norms = np.linalg.norm(centred, axis=0)
        self.norms = np.where(np.ptp(columns, axis=0) > 0, norms, np.inf)
        padding = np.zeros((len(norms), len(norms)))
        self._factor = triangle(np.vstack([centred / self.norms, padding]))

        self.active = members.copy()
        pending: IntArray = np.arange(len(members))
        while len(pending):
            pending = self._drop_first_aliased(pending)

        self.unexplained = np.ones(len(members))
        slopes, variances = np.zeros((2, *members.shape))
        for models, used, factor in self._factors(np.arange(len(members))):
            inverse = np.linalg.inv(factor[:, :-1, :-1])
            self.unexplained[models] = factor[:, -1, -1] ** 2
            slopes[models[:, None], used] = (inverse @ factor[:, :-1, -1:])[:, :, 0]
            variances[models[:, None], used] = np.sum(inverse**2, axis=2)
        self.slopes = slopes * self.norms[-1] / self.norms[:-1]
        self.variances = variances / self.norms[:-1] ** 2
        self.inflation = variances.sum(axis=1)

    def leverages(self, models: IntArray, x: FloatArray) -> FloatArray:
        """Models x rows: the variance of the slopes' part of each fit, over sigma^2."""
        scaled = (x - self.means[:-1]) / self.norms[:-1]
        leverages = np.zeros((len(self.active), len(x)))
        for batch, used, factor in self._factors(models):
            solved = np.linalg.solve(factor[:, :-1, :-1].mT, scaled.T[used])
            leverages[batch] = np.sum(solved**2, axis=1)
        return leverages[models]

    def _drop_first_aliased(self, models: IntArray) -> IntArray:
        changed = np.zeros(len(self.active), dtype=bool)
        for batch, used, factor in self._factors(models):
            aliased = np.abs(np.diagonal(factor, axis1=1, axis2=2)[:, :-1]) < ALIASED
            self.active[batch[:, None], used] = ~(aliased & (aliased.cumsum(axis=1) == 1))
            changed[batch] = aliased.any(axis=1)
        return np.flatnonzero(changed)

    def _factors(self, models: IntArray) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """For the models of each size: their columns, and the triangles of those columns and y."""
        sizes = self.active[models].sum(axis=1)
        for size in np.unique(sizes[sizes > 0]):
            batch = models[sizes == size]
            used = np.nonzero(self.active[batch])[1].reshape(-1, size)
            with_y = np.column_stack([used, np.full(len(used), -1)])
            yield batch, used, triangle(self._factor.T[with_y].mT)


def triangle(matrices: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.qr(matrices, mode="r"))
