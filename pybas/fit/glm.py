"""The result of `bas_glm`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pybas._checks import check_flag
from pybas._limits import check_table
from pybas._typing import BoolArray, FloatArray
from pybas.averaging import estimators
from pybas.averaging.average import Average
from pybas.averaging.within import ModelFits
from pybas.fit.base import Fit
from pybas.likelihoods.glm._estimates import Field
from pybas.likelihoods.glm.data import Control, GlmData, check_responses
from pybas.likelihoods.glm.family import Family
from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.likelihoods.glm.overdispersion import measure_overdispersion
from pybas.likelihoods.laplace._marginal import Outcome
from pybas.likelihoods.laplace.densities import log_densities, response_weights
from pybas.likelihoods.laplace.within import GlmAverage, GlmFits, GlmWithin
from pybas.priors._bayes_factor import Variance
from pybas.priors.coefficients import CoefficientPrior
from pybas.priors.glm import GlmPrior, resolve_glm_prior
from pybas.results.glm_predictions import GlmPrediction
from pybas.results.matrices import Ragged, with_intercept
from pybas.results.selection import Selection
from pybas.search.settings import Settings
from pybas.search.summary import PosteriorSummary
from pybas.search.walk import find_bulk
from pybas.space.model_space import ModelSpace

_UNSTORED_MASS_IGNORED = 1e-12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GlmFit(Fit):
    """The posterior over generalized linear models. `bas_glm` makes one.

    Attributes:
        family: Its `name` and its `link`; the negative binomial's `theta`, and a quasi family's
            `dispersion`.
        control: When Newton's method stops.
    """

    coefficient_prior: GlmPrior
    family: Family
    control: Control

    _TITLE = "Bayesian model averaging: generalized linear model"
    _CENTERED = False
    _PREDICTION = GlmPrediction

    @cached_property
    def scorer(self) -> GlmLikelihood:
        return GlmLikelihood(
            GlmData(self.design, self.family, self.control), self.coefficient_prior
        )

    @cached_property
    def within(self) -> GlmWithin:
        return GlmWithin(self.scorer, self.settings.runner)

    @property
    def betaprior(self) -> CoefficientPrior:
        """The prior on the coefficients."""
        return self.coefficient_prior.definition.for_rows(self.n)

    @property
    def call(self) -> str:
        """The formula, the family, the priors and the search's arguments, as a call in text."""
        arguments: dict[str, Any] = {"family": self.family.name, "link": self.family.link}
        arguments |= self.family.parameters
        if self.control != Control():
            arguments["control"] = vars(self.control)
        return self._call("bas_glm", arguments | {"betaprior": self.betaprior})

    @property
    def null_deviance(self) -> float:
        """The deviance of the intercept and the offset."""
        return self.scorer.data.null_deviance * (self.family.dispersion or 1)

    @cached_property
    def mle(self) -> Ragged:
        """Unshrunk coefficients of the uncentred columns, aligned with `which`.

        A separated or nearly separated model has Firth's estimates.
        """
        fits = self._stored_fits
        return with_intercept(fits.models, fits.level - self._centre_effects, fits.slopes)

    @cached_property
    def mle_se(self) -> Ragged:
        """Their standard errors."""
        fits, variances = self._stored_fits, self._stored(Field.INTERCEPT_VARIANCE)
        return with_intercept(fits.models, np.sqrt(variances), np.sqrt(fits.diagonal))

    @property
    def intercept(self) -> FloatArray:
        """The intercept that goes with each model's shrunken slopes."""
        return self._stored_fits.level - self.shrinkage * self._centre_effects

    @property
    def deviance(self) -> FloatArray:
        """Residual deviances; for a separated model, the least that it can approach."""
        return self._stored(Field.DEVIANCE)

    @property
    def q(self) -> FloatArray:
        """The Wald statistic of the slopes; for a separated model, its drop in deviance."""
        return self._stored(Field.WALD)

    @property
    def dispersion(self) -> FloatArray:
        """Pearson's estimate in a Gamma model, the shared one of a quasi family, or else 1."""
        return self._stored(Field.DISPERSION)

    @property
    def separated(self) -> BoolArray:
        """Whether a model has no maximum likelihood estimate."""
        return self._stored(Field.OUTCOME) == Outcome.SEPARATED

    @property
    def converged(self) -> BoolArray:
        """Whether Newton's method reached the supremum of a model's likelihood."""
        return self._stored(Field.OUTCOME) != Outcome.UNCONVERGED

    def update(self, newprior: str | CoefficientPrior, alpha: float | None = None) -> Self:
        """The fit under another prior on the coefficients.

        An enumeration, "informed" and "Gibbs" run again, so the result is that of a fresh call.
        After BAS's other searches the stored models are scored again and renormalised.

        Args:
            newprior: As `betaprior` in `bas_glm`.
            alpha: The parameter of a prior that is given by name, as in `bas_lm`.
        """
        prior = resolve_glm_prior(newprior, self.n, self.n_vars - 1, alpha, "newprior")
        return self.refit(GlmLikelihood(self.scorer.data, prior))

    def log_densities(
        self,
        newdata: Any = None,
        *,
        top: int | None = None,
        weights: Any = None,
        offset: Any = None,
        leave_out: bool = False,
    ) -> FloatArray:
        """The log predictive density of each row's response in each stored model, models x rows.

        The coefficients are integrated out. A weight acts as in the fit.

        Args:
            newdata: Rows with their responses. By default, those of the fit.
            top: Use only so many of the most probable models.
            weights: As in `predict`.
            offset: As in `predict`.
            leave_out: Predict each row of the fit from the others, to a quadratic approximation.
        """
        self.family.check_distribution()
        if check_flag("leave_out", leave_out) and newdata is not None:
            raise ValueError("leave_out is for the rows of the fit, so newdata must be None")
        rows: Any = self.design
        if newdata is None and (weights is not None or offset is not None):
            raise ValueError("weights and offset describe newdata; the fit's rows keep their own")
        if newdata is not None:
            rows = self.design.new_rows(newdata, weights=weights, offset=offset, response=True)
            check_responses(self.design.response_name, self.family, rows.y, rows.index)
            if self.family.has_own_dispersion:  # which is in the units of the weights
                rows = replace(rows, weights=response_weights(self.design, rows))
        selection = estimators.most_probable(self.posterior, self._top("top", top) or self.n_models)
        advice = "take fewer rows, or fewer models with top"
        check_table("the densities", len(selection.listed.weights), len(rows.y), advice)
        blocks = self._average(selection, Variance.POSTERIOR).fitted_blocks(
            selection.listed, covariances=True, n_rows=8 * len(rows.y)
        )
        parts = [
            log_densities(self.family, fits, scales, rows, leave_out=leave_out)
            for _, fits, scales in blocks
        ]
        return np.concatenate(parts)

    @classmethod
    def _explore(
        cls,
        scorer: GlmLikelihood,
        space: ModelSpace,
        settings: Settings,
        earlier: PosteriorSummary | None,
    ) -> tuple[GlmLikelihood, PosteriorSummary]:
        scorer.check_space(space)
        return super()._explore(scorer, space, settings, earlier)

    @classmethod
    def _own_state(cls, scorer: GlmLikelihood) -> dict[str, Any]:
        return {"family": scorer.data.family, "control": scorer.data.control}

    def _average(self, selection: Selection, variance: Variance) -> Average:
        return GlmAverage(self.within, selection, variance, self.settings.runner)

    def _select_whole(self) -> Selection:
        posterior = self.posterior
        if posterior.exact and posterior.coverage < 1 - _UNSTORED_MASS_IGNORED:
            bulk, is_drawn = find_bulk(self.scorer, self.space, self.settings.runner)
            posterior = replace(posterior, sample=bulk, details={"bulk_is_sampled": is_drawn})
            return Selection("BMA", whole=posterior)
        return super()._select_whole()

    def _explained(self, fits: ModelFits) -> FloatArray:
        assert isinstance(fits, GlmFits)
        ratio = fits[Field.DEVIANCE] / max(self.null_deviance, np.finfo(float).tiny)
        return np.where(fits.rank == 0, 0, 1 - ratio).clip(0, 1)

    def _describe_prior(self) -> dict[str, str]:
        family = str(self.family)
        if levels := self.design.recipe.response_levels:
            success = repr(levels[1]) if len(levels) == 2 else f"any level but {levels[0]!r}"
            family += f"; success is {success}"
        found = measure_overdispersion(self.scorer, self.posterior.models[0])
        dispersion = {} if found is None else {"Dispersion": str(found)}
        return {"Family": family, **dispersion, "Prior": self.coefficient_prior.name}

    def _stored(self, field: Field) -> FloatArray:
        assert isinstance(self._stored_fits, GlmFits)
        return self._stored_fits[field].copy()

    @cached_property
    def _centre_effects(self) -> FloatArray:
        """What each stored model's unshrunk slopes add to its intercept at the centres."""
        fits = self._stored_fits
        sums = np.bincount(fits.models.owners, fits.centres * fits.slopes, self.n_models)
        return sums.astype(np.float64, copy=False)
