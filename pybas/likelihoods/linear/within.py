"""The posterior within linear models."""

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.averaging.response import Normal
from pybas.averaging.within import MAX_INFLATION, Components, ModelFits, Scales, WithinModels
from pybas.likelihoods.linear.solver import LinearSolver
from pybas.priors._bayes_factor import Variance
from pybas.priors.shrinkage import ShrinkagePosterior
from pybas.space.index_sets import IndexSets

_Nodes = tuple[IntArray, FloatArray, FloatArray]  # as `complement_nodes` gives them


class LinearWithin(WithinModels):
    """Given a model and g, the coefficients are t with n - 1 degrees of freedom.

    Under a flat prior they are t with the residual degrees of freedom.
    """

    response = Normal()

    def __init__(self, solver: LinearSolver):
        self.solver, self.prior, self.means = solver, solver.prior, solver.means
        weights = solver.design.weights
        self.total_weight = len(solver.design.y) if weights is None else weights.sum()

    @property
    def mixes_over_g(self) -> bool:
        return self.prior.is_mixture

    def fit(self, models: IndexSets, *, covariances: bool = False) -> ModelFits:
        fits = self.solver.fit_models(models, covariances)
        inflations = fits.inverse_diagonal * self.solver.data.scales[models.indices] ** 2
        needs_factors = covariances and inflations.max(initial=0) > MAX_INFLATION
        return ModelFits(
            models=models,
            rank=fits.rank,
            statistic=fits.unexplained,
            level=np.full(len(models), self.solver.y_mean),
            centres=self.means[models.indices],
            slopes=fits.slopes,
            diagonal=fits.inverse_diagonal,
            covariances=fits.inverses if covariances else None,
            factors=self.solver.inverse_factors(models) if needs_factors else None,
        )

    def moments(self, fits: ModelFits, variance: Variance) -> Scales:
        complement, spread, slope_scale, noise = self.solver.bayes_factor.model_moments(
            fits.rank, fits.statistic, variance
        )
        noise = noise * self.solver.ssy
        return Scales(
            shrinkage=1 - complement,
            spread=spread,
            slope_scale=slope_scale * self.solver.ssy,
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

    def _shrinkage(self, fits: ModelFits, owners: IntArray) -> ShrinkagePosterior:
        kernel = self.solver.bayes_factor
        return ShrinkagePosterior.of_linear_models(
            kernel, fits.rank[owners], fits.statistic[owners]
        )

    def _given_fixed_g(self, fits: ModelFits, owners: IntArray) -> Scales:
        complement = self.solver.bayes_factor.model_moments(fits.rank, fits.statistic)[0]
        return self._given_g(fits, owners, complement[owners])

    def _given_g(
        self, fits: ModelFits, owners: IntArray, complement: FloatArray, nodes: _Nodes | None = None
    ) -> Scales:
        """The squared t scales, where 1 / (1 + g) is `complement`."""
        e, df = fits.statistic[owners], self.prior.df(fits.rank).astype(float)[owners]
        noise = self.solver.ssy * (e + (1 - e) * complement) / df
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
        reported = 1 - self.solver.bayes_factor.scores(fits.rank, fits.statistic, exact=True)[1]
        every = np.arange(len(reported))
        sizes, complement, weights = nodes or self._shrinkage(fits, every).complement_nodes()
        return np.add.reduceat(complement * weights, np.cumsum(sizes) - sizes) - reported
