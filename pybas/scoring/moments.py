"""The posterior mean and covariance of the slopes, averaged over models."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pybas._typing import BoolArray, FloatArray, IntArray


def symmetric(half: FloatArray) -> FloatArray:
    """From a kernel's sums, in which each term went to one of its pair's two places."""
    return half + half.T - np.diag(np.diag(half))


@dataclass(frozen=True, eq=False)
class MomentSums:
    """What a kernel's `MomentStore` holds, for some columns, divided by the total weight."""

    columns: IntArray
    values: FloatArray
    infinite: BoolArray


@dataclass(frozen=True, eq=False)
class Moments:
    """Moments of the slopes, in the data's units. No p x p array is made for a wide design."""

    mean: FloatArray
    noise: float  # E[sigma^2] for a row of weight 1
    infinite: BoolArray  # the columns whose variance is infinite
    _second: Any  # standardised second moments about a centre: dense, or SciPy's sparse array
    _shift: FloatArray  # the standardised mean less that centre
    _units: FloatArray  # of each slope

    @classmethod
    def from_sums(cls, parts: Iterable[MomentSums], centre: FloatArray, scales: FloatArray) -> Self:
        """`scales` are the norms of the centred columns and, last, of the response."""
        p = len(centre)
        noise, shift, infinite = 0.0, np.zeros(p), np.zeros(p, dtype=bool)
        second: Any = None
        entries = []
        for part in parts:
            size = len(part.columns)
            noise += part.values[0]
            shift[part.columns] += part.values[1 : 1 + size]
            infinite[part.columns] |= part.infinite
            block = symmetric(part.values[1 + size :].reshape(size, size))
            if size == p:
                second = block if second is None else second + block
            else:
                rows, columns = np.nonzero(block)
                entries.append((block[rows, columns], part.columns[rows], part.columns[columns]))
        if entries:
            from scipy.sparse import csr_array

            values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
            sparse = csr_array((values, (rows, columns)), shape=(p, p))
            second = sparse if second is None else second + sparse
        units = scales[-1] / scales[:-1]
        return cls(
            (centre + shift) * units, noise * scales[-1] ** 2, infinite, second, shift, units
        )

    @property
    def sd(self) -> FloatArray:
        finite = np.sqrt((self._second.diagonal() - self._shift**2).clip(min=0)) * self._units
        return np.where(self.infinite, np.inf, finite)

    def covariance(self) -> FloatArray:
        """The p x p matrix. Covariances with a column of infinite variance are NaN."""
        second = self._second if isinstance(self._second, np.ndarray) else self._second.toarray()
        covariance = (second - np.outer(self._shift, self._shift)) * self._units
        covariance *= self._units[:, None]
        covariance[self.infinite] = covariance[:, self.infinite] = np.nan
        np.fill_diagonal(covariance, self.sd**2)
        return covariance

    def variance_of(self, centred_rows: FloatArray) -> FloatArray:
        """The variance of each row's product with the slopes."""
        rows = centred_rows * self._units
        variance = np.einsum("ij,ij->i", rows @ self._second, rows) - (rows @ self._shift) ** 2
        unbounded = (rows[:, self.infinite] != 0).any(axis=1) & ~np.isnan(variance)
        return np.where(unbounded, np.inf, variance.clip(min=0))
