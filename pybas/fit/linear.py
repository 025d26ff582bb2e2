"""The result of `bas_lm`."""

from functools import cached_property

import numpy as np

from pybas._typing import FloatArray
from pybas.fit.base import Fit
from pybas.likelihoods.linear.likelihood import PRIORS_WITH_ALPHA
from pybas.priors.linear import NAMES
from pybas.results.matrices import Ragged, with_intercept


class LinearFit(Fit):
    """The posterior over linear models. `bas_lm` makes one."""

    @property
    def prior(self) -> str:
        """The name of the prior on the coefficients."""
        return self.coefficient_prior.name

    @property
    def alpha(self) -> float | None:
        """The hyperparameter of that prior."""
        return self.coefficient_prior.alpha

    @property
    def g(self) -> float | None:
        """The g of all models, if the prior has one: EB-global's estimate, for instance."""
        return self.coefficient_prior.g

    @property
    def call(self) -> str:
        """The formula, the priors and the search's arguments, as a call in text."""
        prior = self.prior if self.prior in NAMES else self.coefficient_prior.definition
        alpha = {"alpha": self.alpha} if self.prior in ("g-prior", *PRIORS_WITH_ALPHA) else {}
        return self._call("bas_lm", {"prior": prior, **alpha})

    @cached_property
    def mle(self) -> Ragged:
        """Least-squares coefficients, aligned with `which`. The intercept is the mean response."""
        fits = self.state.stored_fits
        return with_intercept(fits.models, fits.level, fits.slopes)

    @cached_property
    def mle_se(self) -> Ragged:
        """The standard errors of `mle`."""
        fits, scales = self.state.stored_fits, self.state.stored_scales
        slope_errors = np.sqrt(scales.noise[fits.models.owners] * fits.diagonal)
        return with_intercept(fits.models, np.sqrt(scales.level_variance), slope_errors)

    @property
    def mse(self) -> FloatArray:
        """The residual sum of squares over its degrees of freedom; 0 if there are none."""
        return self.state.stored_scales.noise.copy()


def eb_global(
    object: LinearFit, tol: float = 0.1, g_0: float | None = None, max_iterations: int = 100
) -> LinearFit:
    """The fit under the g-prior whose g maximises the marginal likelihood over all models.

    This is `object.update("EB-global")`, and the estimate is the result's `g`. The other arguments
    steer BAS's iteration and have no effect here: the global maximum is found to full precision.

    Examples:
        >>> round(pybas.eb_global(fit).g, 1)
        10.9
    """
    if not isinstance(object, LinearFit):
        raise TypeError(f"object must be a result of bas_lm, not {type(object).__name__}")
    return object.update("EB-global")
