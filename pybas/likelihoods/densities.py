"""The predictive density of rows within single models, for new rows and for rows left out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.averaging.within import ModelFits, Scales, predictor_moments
from pybas.design.design import Design, NewRows
from pybas.fit.base import Fit
from pybas.likelihoods.glm.family import Family
from pybas.likelihoods.laplace.densities import log_densities
from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.likelihoods.linear.over_g import Pairs, RuleOverG, exact_version
from pybas.priors._bayes_factor import Variance
from pybas.priors.linear import LinearPrior
from pybas.space.index_sets import IndexSets

_MIN_KEPT = 1e-7  # of a sum of squares when a row leaves it; less has too few digits left
_MAX_GLM_LEVERAGE, _MAX_GLM_SHIFT = 0.3, 0.7  # the shift is in posterior standard deviations
_MIN_DISPERSION_KEPT, _MAX_DISPERSION_EFFECT = 0.5, 0.05  # the effect is on a log density


@dataclass(frozen=True, kw_only=True, eq=False)
class Observed(NewRows):
    """Rows whose responses, offsets and weights are all spelt out."""

    y: FloatArray
    offset: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, rows: Design | NewRows) -> "Observed":
        assert rows.y is not None
        offset = np.zeros(len(rows.y)) if rows.offset is None else rows.offset
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        return cls(x=rows.x, y=rows.y, offset=offset, weights=weights, index=rows.index)

    def take(self, rows: slice | IntArray) -> "Observed":
        return Observed(**{name: values[rows] for name, values in vars(self).items()})


@dataclass(frozen=True, eq=False)
class LeftOut:
    """What becomes of models when one row is left out. Models x rows."""

    log_ratios: FloatArray  # the change in the log marginal, up to a constant for each row
    log_densities: FloatArray  # of the row, given the others
    doubtful: BoolArray  # where those two cannot be trusted


class Densities(ABC):
    """Each method fits some models, and returns a function of rows."""

    nanoseconds: float  # roughly, for one model and one row
    most_doubt: float  # the weight that doubtful models may have in a row's result

    def __init__(self, fit: Fit):
        self.fit = fit

    @abstractmethod
    def of_new_rows(self, models: IndexSets) -> Callable[[Observed], FloatArray]:
        """Log densities, models x rows."""

    @abstractmethod
    def left_out(self, models: IndexSets) -> Callable[[slice], LeftOut]:
        """For rows of the fit."""

    @cached_property
    def rows(self) -> Observed:
        return Observed.of(self.fit.design)


def densities_of(fit: Fit) -> Densities:
    return _Linear(fit) if isinstance(fit.scorer, LinearLikelihood) else _Generalized(fit)


class _Linear(Densities):
    """Given g the density is a t. Leaving out a row is an exact downdate of least squares."""

    nanoseconds, most_doubt = 50.0, 0.0

    def of_new_rows(self, models: IndexSets) -> Callable[[Observed], FloatArray]:
        scorer, fits = self.fit.scorer, self.fit.within.fit(models, covariances=True)
        rule = RuleOverG.of(self._exact, fits.rank, fits.statistic)
        complement = scorer.bayes_factor.model_moments(fits.rank, fits.statistic)[0]
        by_model = [values[:, None] for values in (fits.statistic, complement, rule.mean, rule.sd)]

        def at(rows: Observed) -> FloatArray:
            deviation = rows.y - rows.offset - scorer.y_mean
            variance, ssy = 1 / rows.weights + 1 / self._total, np.full(len(rows.y), scorer.ssy)
            pairs = Pairs._make([*by_model, *fits.project(rows.x), deviation, variance, ssy])
            return rule.log_densities(pairs)

        return at

    def left_out(self, models: IndexSets) -> Callable[[slice], LeftOut]:
        scorer, fits = self.fit.scorer, self.fit.within.fit(models, covariances=True)
        fewer, total = self._fewer, self._total
        log_marginals = scorer.bayes_factor.scores(fits.rank, fits.statistic)[0]
        fits = replace(fits, rank=fits.rank.clip(max=fewer.n - 1))
        rule = RuleOverG.of(self._fewer_exact, fits.rank, fits.statistic)

        def at(rows: slice) -> LeftOut:
            left = self.rows.take(rows)
            w, deviation = left.weights, left.y - left.offset - scorer.y_mean
            e, residual, kept, ssy, doubtful = self._downdate(fits, left)
            rank = np.broadcast_to(fits.rank[:, None], e.shape)
            log_ratios, shrinkage = self._scores(rank, e, left)
            mean, sd = 1 - shrinkage, np.zeros(1)
            if fewer.is_mixture:
                mean, spread = self._fewer_exact.moments(rank, e)[:2]
                sd = np.sqrt(spread)
            deviation *= total / (total - w)
            variance = 1 / w + 1 / (total - w)
            fitted, leverage = deviation - residual, (1 / (w * kept) - variance).clip(min=0)
            log_densities = rule.log_densities(
                Pairs(e, 1 - shrinkage, mean, sd, fitted, leverage, deviation, variance, ssy)
            )
            return LeftOut(log_ratios - log_marginals[:, None], log_densities, doubtful)

        return at

    def _downdate(
        self, fits: ModelFits, rows: Observed
    ) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, BoolArray]:
        """Without each row: 1 - R^2, its residual, 1 - leverage, the sum of squares, and doubt."""
        scorer, w, total = self.fit.scorer, rows.weights, self._total
        deviation = rows.y - rows.offset - scorer.y_mean
        fitted, leverage = fits.project(rows.x)
        assert leverage is not None
        kept = 1 - w / total - w * leverage
        doubtful = kept < _MIN_KEPT
        kept.clip(min=_MIN_KEPT, out=kept)
        residual = (deviation - fitted) / kept
        ssy = scorer.ssy - w * deviation**2 * total / (total - w)
        ssy = ssy.clip(min=_MIN_KEPT * scorer.ssy)
        before = scorer.ssy * fits.statistic[:, None]
        after = before - w * kept * residual**2
        doubtful |= (after * kept < _MIN_KEPT * before) | (ssy <= _MIN_KEPT * scorer.ssy)
        e = (np.maximum(after, _MIN_KEPT * before) / ssy).clip(1e-32, 1)
        return e, residual, kept, ssy, doubtful

    def _scores(
        self, rank: IntArray, e: FloatArray, rows: Observed
    ) -> tuple[FloatArray, FloatArray]:
        if self._fewer.name != "ZS-full":
            return self._fewer.scores(rank, e)
        # Each row has its own full model to score against.
        full_k, full_e = self._full.rank[0], self._downdate(self._full, rows)[0][0]
        by_row = [
            self._fewer.bayes_factor(0.0, full_k, full).scores(rank[:, row], e[:, row], exact=True)
            for row, full in enumerate(full_e)
        ]
        log_marginals, shrinkage = np.stack(by_row, axis=-1)
        return log_marginals, shrinkage

    @cached_property
    def _fewer(self) -> LinearPrior:
        return replace(self.fit.coefficient_prior, n=self.fit.n - 1)

    @cached_property
    def _exact(self) -> LinearPrior:
        return exact_version(self.fit.coefficient_prior)

    @cached_property
    def _fewer_exact(self) -> LinearPrior:
        return exact_version(self._fewer)

    @cached_property
    def _total(self) -> float:
        return self.rows.weights.sum()

    @cached_property
    def _full(self) -> ModelFits:
        every = IndexSets.from_lists([range(self.fit.space.n_columns)])
        return self.fit.within.fit(every, covariances=True)


class _Generalized(Densities):
    """The predictor's posterior is normal. A row is left out by removing its quadratic term."""

    nanoseconds, most_doubt = 1000.0, 0.05

    def __init__(self, fit: Fit):
        super().__init__(fit)
        self._family.check_distribution()

    def of_new_rows(self, models: IndexSets) -> Callable[[Observed], FloatArray]:
        return partial(log_densities, self._family, *self._fit(models))

    def left_out(self, models: IndexSets) -> Callable[[slice], LeftOut]:
        family, (fits, scales) = self._family, self._fit(models)

        def at(rows: slice) -> LeftOut:
            left = self.rows.take(rows)
            values = log_densities(family, fits, scales, left, leave_out=True)
            mean, variance = predictor_moments(fits, scales, left.x)
            assert variance is not None
            precision = left.weights / scales.noise[:, None]
            score, information = family.derivatives(left.y, mean + left.offset)
            doubtful = variance * precision * information > _MAX_GLM_LEVERAGE
            doubtful |= variance * (precision * score) ** 2 > _MAX_GLM_SHIFT**2
            if family.has_own_dispersion:  # Pearson's dispersion loses the row's own term
                df = self.fit.n - 1 - fits.rank[:, None]
                factor = (df - precision * score**2) / np.maximum(df - 1, 0.5)
                doubtful |= factor < _MIN_DISPERSION_KEPT
                factors = np.stack([np.ones_like(factor), factor.clip(min=_MIN_DISPERSION_KEPT)])
                before, after = family.log_density(
                    left.y, mean + left.offset, left.weights, factors * scales.noise[:, None]
                )
                values += after - before
                doubtful |= np.abs(after - before) > _MAX_DISPERSION_EFFECT
            return LeftOut(-values, values, doubtful)

        return at

    def _fit(self, models: IndexSets) -> tuple[ModelFits, Scales]:
        fits = self.fit.within.fit(models, covariances=True)
        return fits, self.fit.within.moments(fits, Variance.POSTERIOR)

    @property
    def _family(self) -> Family:
        return self.fit.scorer.data.family
