"""The posterior within linear models, and their averages from the moments of the slopes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pybas._blas import one_blas_thread
from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.averaging.average import Average, row_slices
from pybas.averaging.estimate import RowMoments
from pybas.averaging.within import MAX_INFLATION, Components, ModelFits, Scales, WithinModels
from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.likelihoods.linear.moments import NONE, Moments
from pybas.priors._bayes_factor import Variance
from pybas.priors.shrinkage import ShrinkagePosterior
from pybas.space.index_sets import IndexSets

_ENTRIES_IN_CACHE = 2**16
_MAX_COLLINEAR = 256
_MAX_TO_BOUND = 200  # columns, for which a few decompositions cost less than fitting the models
_Nodes = tuple[IntArray, FloatArray, FloatArray]  # as `complement_nodes` gives them


class LinearWithin(WithinModels):
    """Given a model and g, the coefficients are t with n - 1 degrees of freedom.

    Under a flat prior they are t with the residual degrees of freedom.
    """

    def __init__(self, scorer: LinearLikelihood):
        self.scorer, self.prior, self.means = scorer, scorer.prior, scorer.means
        weights = scorer.design.weights
        self.total_weight = len(scorer.design.y) if weights is None else weights.sum()

    @property
    def mixes_over_g(self) -> bool:
        return self.prior.is_mixture

    def fit(self, models: IndexSets, *, covariances: bool = False) -> ModelFits:
        fits = self.scorer.fit_models(models, covariances)
        inflations = fits.inverse_diagonal * self.scorer.data.scales[models.indices] ** 2
        needs_factors = covariances and inflations.max(initial=0) > MAX_INFLATION
        return ModelFits(
            models=models,
            rank=fits.rank,
            statistic=fits.unexplained,
            level=np.full(len(models), self.scorer.y_mean),
            centres=self.means[models.indices],
            slopes=fits.slopes,
            diagonal=fits.inverse_diagonal,
            covariances=fits.inverses if covariances else None,
            factors=self.scorer.inverse_factors(models) if needs_factors else None,
        )

    def moments(self, fits: ModelFits, variance: Variance) -> Scales:
        complement, spread, slope_scale, noise = self.scorer.bayes_factor.model_moments(
            fits.rank, fits.statistic, variance
        )
        noise = noise * self.scorer.ssy
        return Scales(
            shrinkage=1 - complement,
            spread=spread,
            slope_scale=slope_scale * self.scorer.ssy,
            level_variance=noise / self.total_weight,
            noise=noise,
            df=self.prior.df(fits.rank, bas=variance != Variance.POSTERIOR).astype(float),
        )

    def nodes(self, fits: ModelFits) -> Components:
        owners = np.arange(len(fits.rank))
        if not self.prior.is_mixture:
            return Components(owners, np.ones(len(owners)), self._given_fixed_g(fits, owners))
        nodes = sizes, complement, weights = self._shrinkage(fits, owners).complement_nodes()
        owners = np.repeat(owners, sizes)
        return Components(owners, weights, self._given_g(fits, owners, complement, nodes))

    def sample(self, fits: ModelFits, owners: IntArray, rng: np.random.Generator) -> Scales:
        if not self.prior.is_mixture:
            return self._given_fixed_g(fits, owners)
        return self._given_g(fits, owners, self._shrinkage(fits, owners).draw_complement(rng))

    def draw_responses(
        self, eta: FloatArray, sigma: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        return eta + rng.standard_normal(eta.shape) * sigma / np.sqrt(weights)

    def _shrinkage(self, fits: ModelFits, owners: IntArray) -> ShrinkagePosterior:
        kernel = self.scorer.bayes_factor
        return ShrinkagePosterior.of_linear_models(
            kernel, fits.rank[owners], fits.statistic[owners]
        )

    def _given_fixed_g(self, fits: ModelFits, owners: IntArray) -> Scales:
        complement = self.scorer.bayes_factor.model_moments(fits.rank, fits.statistic)[0]
        return self._given_g(fits, owners, complement[owners])

    def _given_g(
        self, fits: ModelFits, owners: IntArray, complement: FloatArray, nodes: _Nodes | None = None
    ) -> Scales:
        """The squared t scales, where 1 / (1 + g) is `complement`."""
        e, df = fits.statistic[owners], self.prior.df(fits.rank).astype(float)[owners]
        noise = self.scorer.ssy * (e + (1 - e) * complement) / df
        shrinkage = 1 - complement
        return Scales(
            shrinkage=shrinkage + self._laplace_shift(fits, nodes)[owners],
            spread=np.zeros(len(owners)),
            slope_scale=shrinkage * noise,
            level_variance=noise / self.total_weight,
            noise=noise,
            df=df,
        )

    def _laplace_shift(self, fits: ModelFits, nodes: _Nodes | None) -> FloatArray:
        """What recentres the exact mixture on a Laplace prior's mean."""
        if not (self.prior.is_mixture and self.prior.approximates):
            return np.zeros(len(fits.rank))
        # The Laplace approximation costs less than building tables of it.
        reported = 1 - self.scorer.bayes_factor.scores(fits.rank, fits.statistic, exact=True)[1]
        every = np.arange(len(reported))
        sizes, complement, weights = nodes or self._shrinkage(fits, every).complement_nodes()
        return np.add.reduceat(complement * weights, np.cumsum(sizes) - sizes) - reported


@dataclass(eq=False)
class LinearAverage(Average):
    """An average of many linear models. Its moments for rows need no loop over them."""

    within: LinearWithin
    sum_over_all: Callable[..., Moments] | None = field(default=None, kw_only=True)

    @cached_property
    def moments(self) -> Moments:
        return self._sum_moments(NONE)

    @cached_property
    def _moments_for_rows(self) -> Moments:
        """Summed again in a better basis, if some slopes vary far more than a prediction can."""
        moments, scales = self.moments, self.within.scorer.data.scales[:-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            inflations = np.nan_to_num((moments.sd * scales) ** 2 / moments.noise, posinf=0)
        if inflations.max(initial=0) < 10 * MAX_INFLATION:
            return moments
        worst = np.argsort(-inflations, kind="stable")[:_MAX_COLLINEAR]
        return self._sum_moments(np.sort(worst[inflations[worst] > MAX_INFLATION / 100]))

    def _sum_moments(self, collinear: IntArray) -> Moments:
        if self.sum_over_all is not None:
            return self.sum_over_all(self.variance, collinear=collinear)
        summed = self.selection.summed
        return self.within.scorer.moments(summed.models, summed.weights, self.variance, collinear)

    @cached_property
    def _summed_slope_moments(self) -> tuple[FloatArray, FloatArray]:
        return self.moments.mean, self.moments.sd

    @one_blas_thread
    def _summed_covariance(self, origin: FloatArray) -> FloatArray:
        covariance = np.pad(self.moments.covariance(), (1, 0))
        lever = origin - self.within.means
        if lever.any():
            covariance[0, 1:] = covariance[1:, 0] = covariance[1:, 1:] @ lever
        covariance[0, :1] = self._summed_row_moments(origin[None], variance=True).variance
        return covariance

    def _summed_row_moments(self, x: FloatArray, *, variance: bool) -> RowMoments:
        moments = self.moments
        mean, spread = np.empty(len(x)), np.empty(len(x) if variance else 0)
        for rows in row_slices(len(x), max(_ENTRIES_IN_CACHE // (x.shape[1] + 1), 16)):
            centred = x[rows] - self.within.means
            centred[:, self._unused] = 0
            mean[rows] = centred @ moments.mean
            if variance:
                spread[rows] = self._variance_of(centred)
        mean += self.within.scorer.y_mean
        if not variance:
            return RowMoments(mean)
        return RowMoments(mean, spread + moments.noise / self.within.total_weight, moments.noise)

    def _variance_of(self, centred: FloatArray) -> FloatArray:
        is_at_means = not centred.any()  # as the intercept is, which needs no further pass
        return (self.moments if is_at_means else self._moments_for_rows).variance_of(centred)

    def too_far(self, held: BoolArray, factor: FloatArray, distance: float) -> BoolArray:
        """Those that explain too much, which their log marginals show.

        Beyond the held columns, a model's fitted values have length u sqrt(e_held - e). That can
        exceed the length of the average's by no more than the distance allows.
        """
        scorer, whole, p = self.within.scorer, self.selection.whole, len(held)
        if whole is None or factor.shape != (p, p) or p >= min(scorer.max_rank, _MAX_TO_BOUND):
            return super().too_far(held, factor, distance)
        if np.linalg.eigvalsh(scorer.gram[:p, :p])[0] < 1e-6:  # a rank may differ from its size
            return super().too_far(held, factor, distance)
        order, n_held = np.argsort(~held, kind="stable"), np.count_nonzero(held)
        root = np.asarray(np.linalg.qr(scorer.data.vectors[[*order, p]].T, mode="r"))
        units = (scorer.data.scales[p] / scorer.data.scales[:p])[order]
        average = np.linalg.norm(root[n_held:p, :p] @ (self.moments.mean[order] / units))
        # The least ratio of a length on the rows being predicted to that on the rows of the fit.
        stretch = np.linalg.norm(np.linalg.solve(root[:p, :p].T, (factor[:, order] * units).T), -2)
        e_held, ranks = np.square(root[n_held:, p]).sum().clip(1e-32, 1), np.arange(p + 1)
        # Shrinkage grows as e falls; the margin allows for the Laplace approximations.
        shrinkage = 0.9 * scorer.bayes_factor.scores(ranks, e_held)[1]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            least_e = e_held - ((average + np.sqrt(distance) / stretch) / shrinkage) ** 2
        bounded = (least_e > 1e-32) & (ranks > 0)
        most = np.full(p + 1, np.inf)
        most[bounded] = scorer.bayes_factor.scores(ranks[bounded], least_e[bounded])[0]
        return whole.logmarg > (most + 1e-6 * (1 + np.abs(most)))[whole.models.sizes]

    @cached_property
    def _unused(self) -> IntArray:
        """The columns that no model holds, in which a missing value does no harm."""
        if self.sum_over_all is not None and self.selection.whole is not None:
            return np.flatnonzero(self.selection.whole.inclusion == 0)
        summed = self.selection.summed
        inclusion = summed.models.sum_by_index(summed.weights, len(self.within.means))
        return np.flatnonzero(inclusion == 0)
