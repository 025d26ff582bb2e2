"""The result of `bas_lm`."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from pybas._typing import FloatArray
from pybas.averaging.average import Average
from pybas.averaging.within import ModelFits
from pybas.fit.base import Fit
from pybas.likelihoods.linear.eb_global import estimate_g
from pybas.likelihoods.linear.enumerator import coefficient_moments, draw_models
from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.likelihoods.linear.within import LinearAverage, LinearWithin
from pybas.priors._bayes_factor import Variance
from pybas.priors.coefficients import CoefficientPrior
from pybas.priors.linear import NAMES, LinearPrior, resolve_linear_prior
from pybas.results.matrices import Ragged, with_intercept
from pybas.results.selection import ModelDrawer, Selection
from pybas.search.samplers.revision import keeps_its_models
from pybas.search.settings import Settings
from pybas.search.summary import PosteriorSummary
from pybas.space.model_space import ModelSpace

_PRIORS_WITH_ALPHA = (
    "hyper-g",
    "hyper-g-laplace",
    "hyper-g-n",
    "hyper-g-n-exact",
    "JZS",
    "intrinsic",
)


class LinearFit(Fit):
    """The posterior over linear models. `bas_lm` makes one."""

    coefficient_prior: LinearPrior
    _TITLE = "Bayesian model averaging: linear regression"
    _CENTERED = True

    @cached_property
    def scorer(self) -> LinearLikelihood:
        return LinearLikelihood(self.design, self.coefficient_prior)

    @cached_property
    def within(self) -> LinearWithin:
        return LinearWithin(self.scorer)

    @property
    def prior(self) -> str:
        """The name of the prior on the coefficients."""
        return self.coefficient_prior.name

    @property
    def alpha(self) -> float | None:
        """Its hyperparameter."""
        return self.coefficient_prior.alpha

    @property
    def g(self) -> float | None:
        """The g of all models, if the prior has one: EB-global's estimate, for instance."""
        return self.coefficient_prior.g

    @property
    def call(self) -> str:
        """The formula, the priors and the search's arguments, as a call in text."""
        prior = self.prior if self.prior in NAMES else self.coefficient_prior.definition
        alpha = {"alpha": self.alpha} if self.prior in ("g-prior", *_PRIORS_WITH_ALPHA) else {}
        return self._call("bas_lm", {"prior": prior, **alpha})

    @cached_property
    def mle(self) -> Ragged:
        """Least-squares coefficients, aligned with `which`. The intercept is the mean response."""
        fits = self._stored_fits
        return with_intercept(fits.models, fits.level, fits.slopes)

    @cached_property
    def mle_se(self) -> Ragged:
        """Their standard errors."""
        fits, scales = self._stored_fits, self._stored_scales
        slope_errors = np.sqrt(scales.noise[fits.models.owners] * fits.diagonal)
        return with_intercept(fits.models, np.sqrt(scales.level_variance), slope_errors)

    @property
    def mse(self) -> FloatArray:
        """The residual sum of squares over its degrees of freedom; 0 if there are none."""
        return self._stored_scales.noise.copy()

    def update(self, newprior: str | CoefficientPrior, alpha: float | None = None) -> Self:
        """The fit under another prior on the coefficients.

        An enumeration, "informed" and "Gibbs" run again, so the result is that of a fresh call.
        After BAS's other searches the stored models are scored again and renormalised, as in BAS.

        Args:
            newprior: As `prior` in `bas_lm`.
            alpha: As in `bas_lm`, with the same defaults.
        """
        prior = resolve_linear_prior(newprior, alpha, self.n, self.n_vars - 1)
        return self.refit(self.scorer.with_prior(prior))

    @classmethod
    def _explore(
        cls,
        scorer: LinearLikelihood,
        space: ModelSpace,
        settings: Settings,
        earlier: PosteriorSummary | None,
    ) -> tuple[LinearLikelihood, PosteriorSummary]:
        scorer.check_space(space)
        if scorer.prior.name != "EB-global":
            return super()._explore(scorer, space, settings, earlier)
        prior = scorer.prior
        local = scorer.with_prior(
            resolve_linear_prior(prior.name, prior.alpha, prior.n, prior.n_columns)
        )
        runner = replace(settings.runner, checkpoint=None)
        pilot = super()._explore(local, space, replace(settings, runner=runner), earlier)[1]
        scorer = scorer.with_prior(prior.with_g(estimate_g(local, space, pilot, runner)))
        return super()._explore(scorer, space, settings, pilot if keeps_its_models(pilot) else None)

    @property
    def _whole_drawer(self) -> ModelDrawer | None:
        if not self.exact or self.coverage == 1:
            return None
        runner = self.settings.runner
        return partial(draw_models, self.scorer, self.space, self.posterior, runner=runner)

    def _average(self, selection: Selection, variance: Variance) -> Average:
        if selection.estimator != "BMA":
            return super()._average(selection, variance)
        runner, sum_over_all = self.settings.runner, None
        if selection.whole is not None and self.exact:
            sum_over_all = partial(
                coefficient_moments, self.scorer, self.space, self.posterior, runner=runner
            )
        return LinearAverage(self.within, selection, variance, runner, sum_over_all=sum_over_all)

    def _explained(self, fits: ModelFits) -> FloatArray:
        return 1 - fits.statistic

    def _describe_prior(self) -> dict[str, str]:
        prior = self.coefficient_prior
        text = prior.name
        if prior.g is not None and prior.name in NAMES:
            text += f", g = {prior.g:.6g}"
        elif prior.name in _PRIORS_WITH_ALPHA:
            text += f", alpha = {prior.alpha:.6g}"
        if prior.approximates:
            text += f': a Laplace approximation to prior="{prior.approximates}", which is exact'
        return {"Prior": text}


def eb_global(
    object: LinearFit, tol: float = 0.1, g_0: float | None = None, max_iterations: int = 100
) -> LinearFit:
    """The fit under the g-prior whose g maximises the marginal likelihood over all models.

    This is `object.update("EB-global")`, and the estimate is the result's `g`. The other arguments
    steer BAS's iteration and have no effect here: the global maximum is found to full precision.
    """
    if not isinstance(object, LinearFit):
        raise TypeError(f"object must be a result of bas_lm, not {type(object).__name__}")
    return object.update("EB-global")
