"""The posterior of a conjugate regression: one multivariate t, or normal."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from pybas._blas import one_blas_thread
from pybas._typing import FloatArray, IntArray
from pybas.averaging.average import row_slices
from pybas.averaging.estimate import Estimate, RowBlock, RowMoments
from pybas.averaging.mixtures import Mixture, RowMixtures
from pybas.averaging.within import Components, Scales
from pybas.conjugate.decomposition import axes
from pybas.conjugate.priors import NoisePrior
from pybas.conjugate.standard_form import StandardForm
from pybas.design.limits import check_size


class ConjugatePosterior(Estimate):
    """The posterior at one value of kappa. A model without an intercept has it fixed at 0.

    Attributes:
        df: The degrees of freedom; infinite if the precision is known.
        squared_scale: The factor from a variance per unit of noise to a squared t scale.
        noise_variance: The factor from it to a variance: the posterior mean of 1 / phi.
    """

    def __init__(self, form: StandardForm, noise: NoisePrior, kappa: float):
        form.check_proper(noise, kappa)
        self.form, self.noise, self.kappa = form, noise, kappa
        self.slopes = form.slopes(kappa)
        self.sum_of_squares = noise.ss0 + float(form.sum_of_squares(kappa))
        if noise.phi is None:
            self.df = noise.nu0 + form.n_free
            self.squared_scale = self.sum_of_squares / self.df
            self.noise_variance = self.sum_of_squares / (self.df - 2) if self.df > 2 else math.inf
        else:
            self.df = math.inf
            self.squared_scale = self.noise_variance = 1 / noise.phi

    @cached_property
    def unit_variances(self) -> FloatArray:
        """The slopes' posterior variances, per unit of the noise's variance."""
        return self.form.slope_variances(self.kappa)

    def unit_row_variances(self, x: FloatArray) -> FloatArray:
        """The linear predictor's posterior variances, per unit of the noise's variance."""
        form, variances = self.form, np.empty(len(x))
        for rows in self._slices(len(x)):
            variances[rows] = form.variance_of(x[rows] - form.means, self.kappa)
        return variances + form.level_variance

    def variance(self, unit: FloatArray) -> FloatArray:
        """Scale variances per unit of noise, in place. A zero stays zero however few the rows."""
        return np.multiply(unit, self.noise_variance, out=unit, where=unit != 0)

    def slope_moments(self) -> tuple[FloatArray, FloatArray]:
        return self.slopes, np.sqrt(self.variance(self.unit_variances.copy()))

    @one_blas_thread
    def covariance(self, origin: FloatArray) -> FloatArray:
        form, n_slopes = self.form, len(self.slopes)
        check_size("the covariance matrix", n_slopes, n_slopes)
        matrix = np.empty((n_slopes + 1, n_slopes + 1))
        slopes = matrix[1:, 1:]
        for rows in self._slices(n_slopes):
            block = form.covariance_with(axes(np.arange(n_slopes)[rows], n_slopes), self.kappa)
            block[:, rows] = (block[:, rows] + block[:, rows].T) / 2
            slopes[rows, rows.start :] = block[:, rows.start :]
            slopes[rows.start :, rows] = block[:, rows.start :].T
        matrix[0, 1:] = matrix[1:, 0] = form.covariance_with(origin - form.means, self.kappa)
        matrix[0, :1] = self.unit_row_variances(origin[None])
        return self.variance(matrix)

    @one_blas_thread
    def row_moments(self, x: FloatArray, *, variance: bool) -> RowMoments:
        mean = np.empty(len(x))
        for rows in self._slices(len(x)):
            mean[rows] = (x[rows] - self.form.means) @ self.slopes
        mean += self.form.y_mean
        if not variance:
            return RowMoments(mean)
        return RowMoments(mean, self.variance(self.unit_row_variances(x)), self.noise_variance)

    def slope_mixtures(self, columns: IntArray, nsim: int) -> Iterator[Mixture]:
        scales = np.sqrt(self.squared_scale * self.unit_variances)
        for column in columns:
            yield Mixture(np.ones(1), self.slopes[[column]], scales[[column]], np.full(1, self.df))

    def row_blocks(self, x: FloatArray, nsim: int) -> Iterator[RowBlock]:
        yield slice(len(x)), partial(self._row_mixtures, x)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[FloatArray, ...]:
        """Draws of sigma, of the linear predictor at the columns' means, and of the slopes."""
        check_size("the draws", count, len(self.slopes) + 1)
        sigma = np.full(count, math.sqrt(self.squared_scale))
        if math.isfinite(self.df):
            sigma *= np.sqrt(self.df / rng.chisquare(self.df, count))
        level = rng.normal(self.form.y_mean, sigma * math.sqrt(self.form.level_variance))
        slopes = np.empty((count, len(self.slopes)))
        for rows in self._slices(count):
            errors = self.form.draw_errors(len(sigma[rows]), self.kappa, rng)
            slopes[rows] = self.slopes + sigma[rows, None] * errors
        return sigma, level, slopes

    @one_blas_thread
    def _row_mixtures(self, x: FloatArray) -> RowMixtures:
        one, zero = np.ones(1), np.zeros(1)
        scales = Scales(
            shrinkage=one,
            spread=zero,
            slope_scale=one * self.squared_scale,
            level_variance=zero,
            noise=one * self.squared_scale,
            df=one * self.df,
        )
        return RowMixtures(
            Components(np.zeros(1, dtype=np.intp), one, scales),
            level=zero,
            linear=self.row_moments(x, variance=False).mean[None],
            quadratic=self.unit_row_variances(x)[None],
        )

    def _slices(self, n_rows: int) -> Iterator[slice]:
        return row_slices(n_rows, self.form.rows_in_block(len(self.slopes)))
