"""The posterior within generalized linear models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray
from pybas.averaging.average import Average
from pybas.averaging.within import (
    MAX_INFLATION,
    Components,
    ModelFits,
    Scales,
    WithinModels,
    blocks,
)
from pybas.likelihoods.glm._estimates import Detail, Field
from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.priors._bayes_factor import Variance
from pybas.search.summary import WeightedModels
from pybas.space.index_sets import IndexSets

_NEGLIGIBLE_MASS = 1e-14
_MAX_KEPT_ENTRIES = 2**24  # of covariances


@dataclass(frozen=True, kw_only=True, eq=False)
class GlmFits(ModelFits):
    """`ModelFits` whose V holds the dispersion, with all that the kernel found."""

    table: FloatArray  # `Field` x models

    def __getitem__(self, field: Field) -> FloatArray:
        return self.table[field]

    def part(self, block: slice) -> "GlmFits":
        """The fits of consecutive models."""
        offsets = self.models.offsets[block.start : block.stop + 1]
        entries, squares = slice(offsets[0], offsets[-1]), self._covariance_offsets
        matrices = slice(squares[block.start], squares[block.stop])
        return GlmFits(
            models=IndexSets(offsets - offsets[0], self.models.indices[entries]),
            rank=self.rank[block],
            statistic=self.statistic[block],
            level=self.level[block],
            centres=self.centres[entries],
            slopes=self.slopes[entries],
            diagonal=self.diagonal[entries],
            covariances=None if self.covariances is None else self.covariances[matrices],
            factors=None if self.factors is None else self.factors[matrices],
            table=self.table[:, block],
        )

    @cached_property
    def _covariance_offsets(self) -> IntArray:
        return np.append(0, np.cumsum(self.models.sizes**2))


class GlmWithin(WithinModels):
    """Given a model and g, the coefficients are normal, as in the Laplace approximation."""

    def __init__(self, scorer: GlmLikelihood, runner: Runner):
        self.scorer, self.runner = scorer, runner
        self.prior, self.family = scorer.prior, scorer.data.family
        self.means = scorer.data.columns.means

    @property
    def mixes_over_g(self) -> bool:
        return self.prior.is_mixture

    def fit(self, models: IndexSets, *, covariances: bool = False) -> GlmFits:
        detail = Detail.COVARIANCES if covariances else Detail.ESTIMATES
        found = self.scorer.estimate(models, detail, self.runner)
        factors = None
        if covariances:
            inflations = found.variances * self.scorer.data.columns.scales[models.indices] ** 2
            if (inflations > MAX_INFLATION * found[Field.LEVEL_VARIANCE][models.owners]).any():
                factors = self.scorer.estimate(models, Detail.FACTORS, self.runner).covariances
        return GlmFits(
            models=models,
            rank=found[Field.RANK].astype(np.int64),
            statistic=found[Field.WALD],
            level=found[Field.LEVEL],
            centres=found.centres,
            slopes=found.slopes,
            diagonal=found.variances,
            covariances=found.covariances if covariances else None,
            factors=factors,
            table=found.table,
        )

    def moments(self, fits: ModelFits, variance: Variance) -> Scales:
        assert isinstance(fits, GlmFits)
        shrinkage, is_true = 1 - fits[Field.COMPLEMENT], variance == Variance.POSTERIOR
        return Scales(
            shrinkage=shrinkage,
            spread=fits[Field.SPREAD] * is_true,
            slope_scale=shrinkage,
            level_variance=fits[Field.LEVEL_VARIANCE],
            noise=fits[Field.DISPERSION],
            df=np.where(is_true, np.inf, self.prior.bas_df(fits.rank).clip(min=1)),
        )

    def nodes(self, fits: ModelFits) -> Components:
        owners = np.arange(len(fits.rank))
        if not self.prior.is_mixture:
            return Components(owners, np.ones(len(owners)), self.moments(fits, Variance.POSTERIOR))
        posterior = self.prior.shrinkage_posterior(fits.rank, fits.statistic)
        sizes, complement, weights = posterior.complement_nodes()
        owners = np.repeat(owners, sizes)
        return Components(owners, weights, self._given_g(fits, owners, complement))

    def sample(self, fits: ModelFits, owners: IntArray, rng: np.random.Generator) -> Scales:
        if not self.prior.is_mixture:
            return self.moments(fits, Variance.POSTERIOR).take(owners)
        posterior = self.prior.shrinkage_posterior(fits.rank[owners], fits.statistic[owners])
        return self._given_g(fits, owners, posterior.draw_complement(rng))

    def draw_responses(
        self, eta: FloatArray, sigma: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        return self.family.draw(eta, weights, sigma**2, rng)

    def mean_response(self, eta: FloatArray) -> FloatArray:
        return self.family.mean(eta)

    def _given_g(self, fits: ModelFits, owners: IntArray, complement: FloatArray) -> Scales:
        assert isinstance(fits, GlmFits)
        return Scales(
            shrinkage=1 - complement,
            spread=np.zeros(len(owners)),
            slope_scale=1 - complement,
            level_variance=fits[Field.LEVEL_VARIANCE][owners],
            noise=fits[Field.DISPERSION][owners],
            df=np.full(len(owners), np.inf),
        )


@dataclass(eq=False)
class GlmAverage(Average):
    """An average of GLMs. Fits are dear, so it makes them once, and only for models that count."""

    within: GlmWithin

    def summed_blocks(
        self, *, covariances: bool, n_rows: int
    ) -> Iterator[tuple[FloatArray, ModelFits, Scales]]:
        """`fitted_blocks` of the models that the average sums over."""
        return self.fitted_blocks(self._summed, covariances=covariances, n_rows=n_rows)

    def fitted_blocks(
        self, weighted: WeightedModels, *, covariances: bool, n_rows: int = 0
    ) -> Iterator[tuple[FloatArray, ModelFits, Scales]]:
        if weighted is not self._summed or self._summed_fits is None:
            yield from super().fitted_blocks(weighted, covariances=covariances, n_rows=n_rows)
            return
        for block in blocks(weighted.models, n_rows):
            fits = self._summed_fits.part(block)
            fits = fits if covariances else replace(fits, covariances=None)
            yield weighted.weights[block], fits, self.within.moments(fits, self.variance)

    @cached_property
    def _summed(self) -> WeightedModels:
        summed = self.selection.summed
        order = np.argsort(summed.weights, kind="stable")
        counts = np.cumsum(summed.weights[order]) > _NEGLIGIBLE_MASS
        kept = order[counts]
        # Each fit starts from the one before, so neighbours should differ only in weak columns.
        inclusion = summed.models.sum_by_index(summed.weights, len(self.within.means))
        digits = 0.5 ** np.argsort(np.argsort(-inclusion, kind="stable")).clip(max=64)
        kept = kept[np.argsort(summed.models.sum_by_set(digits)[kept], kind="stable")]
        return WeightedModels(summed.models.take(kept), summed.weights[kept])

    @cached_property
    def _summed_fits(self) -> GlmFits | None:
        if np.square(self._summed.models.sizes).sum() > _MAX_KEPT_ENTRIES:
            return None
        return self.within.fit(self._summed.models, covariances=True)
