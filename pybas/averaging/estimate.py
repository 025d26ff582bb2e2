"""What coefficients and predictions need to know about a posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray
from pybas.averaging.mixtures import IntervalRequest, Mixture, RowMixtures

# A block of rows, and how to work out its mixtures.
RowBlock = tuple[slice, Callable[[], RowMixtures]]


@dataclass(frozen=True, eq=False)
class RowMoments:
    """Posterior moments for some rows. The variances are None unless they were asked for."""

    mean: FloatArray
    variance: FloatArray | None = None
    noise: FloatArray | float | None = None  # what a new response of weight 1 adds to it


class RowAverage:
    """Averages rows' moments over models, block by block.

    It uses Chan's update, which never subtracts large second moments.
    """

    def __init__(self, n_rows: int, with_variance: bool):
        self.with_variance = with_variance
        self.mass, self.mean, self.variance, self.noise = np.zeros((4, n_rows))

    def add(self, rows: slice, weights: FloatArray, models: RowMoments) -> None:
        """Take in moments within models, models x rows. The noise may be one column."""
        share, before = weights.sum(), self.mass[rows].copy()
        self.mass[rows] += share
        block_mean = weights @ models.mean / share
        shift = block_mean - self.mean[rows]
        self.mean[rows] += shift * (share / self.mass[rows])
        if models.variance is not None:
            self.variance[rows] += weights @ (models.variance + (models.mean - block_mean) ** 2)
            self.variance[rows] += shift**2 * (before * share / self.mass[rows])
            self.noise[rows] += weights @ np.asarray(models.noise)

    def result(self) -> RowMoments:
        """The average, once models whose weights sum to 1 have been added for every row."""
        if self.with_variance:
            return RowMoments(self.mean, self.variance, self.noise)
        return RowMoments(self.mean)


class Estimate(ABC):
    """The posterior of an intercept and slopes. Rows `x` are uncentred and have no offset."""

    runner = Runner()

    @abstractmethod
    def slope_moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the standard deviation of each slope."""

    @abstractmethod
    def covariance(self, origin: FloatArray) -> FloatArray:
        """The covariance matrix of the intercept, taken at the row `origin`, and the slopes."""

    @abstractmethod
    def row_moments(self, x: FloatArray, *, variance: bool) -> RowMoments:
        """The linear predictor's moments. NaN for a row that lacks a value which is needed."""

    @abstractmethod
    def slope_mixtures(self, columns: IntArray, nsim: int) -> Iterator[Mixture]:
        """The posterior of each of these slopes, from about `nsim` components at most."""

    @abstractmethod
    def row_blocks(self, x: FloatArray, nsim: int) -> Iterator[RowBlock]:
        """The posterior of the linear predictor, in blocks of bounded size."""

    def slope_mixture(self, column: int, nsim: int) -> Mixture:
        """As `slope_mixtures`, and faithful in shape however rarely the column is included."""
        return next(self.slope_mixtures(np.array([column]), nsim))

    def row_intervals(
        self, x: FloatArray, noise_factors: FloatArray, request: IntervalRequest
    ) -> FloatArray:
        """Rows x 2: intervals for the linear predictor plus each row's multiple of the noise."""

        def solve(block: RowBlock) -> FloatArray:
            rows, mixtures = block
            return mixtures().intervals(noise_factors[rows], request)

        parts = Runner(self.runner.threads).map(solve, self.row_blocks(x, request.nsim))
        return np.concatenate([np.empty((0, 2)), *parts])
