"""A list of models, fitted and averaged."""

from functools import cached_property

import numpy as np
from scipy.special import softmax, stdtrit

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.testing.reference.glm import glm_table, inverse_link
from pybas.testing.reference.least_squares import LeastSquares
from pybas.testing.reference.linear import linear_table
from pybas.testing.reference.problem import Fields, Problem


class Reference:
    """The posterior on the models that the rows of `which` mark. All is computed when read."""

    def __init__(self, problem: Problem, which: BoolArray, priorprobs: FloatArray):
        self.problem, self.which, self.priorprobs = problem, which, priorprobs

    @cached_property
    def fits(self) -> LeastSquares:
        return LeastSquares(self.problem.x, self.problem.y, self.problem.weights, self.which)

    @cached_property
    def models(self) -> Fields:
        if self.problem.is_linear:
            table = linear_table(self.problem, self.fits, self.priorprobs)
        else:
            table = glm_table(self.problem, self.fits.active)
        table["size"] = self.which.sum(axis=1) + 1
        table["postprobs"] = softmax(table["logmarg"] + np.log(self.priorprobs))
        return table

    @cached_property
    def probne0(self) -> FloatArray:
        return np.append(1, self.models["postprobs"] @ self.which)

    @cached_property
    def residual_shares(self) -> FloatArray:
        """1 - shrinkage x R^2, for linear models."""
        return self.fits.unexplained + self.models["complement"] * self.models["r2"]

    def select(self, estimator: str, top: int | None, x: FloatArray) -> tuple[IntArray, FloatArray]:
        """The models that an estimator uses for the rows x, and their weights."""
        chosen = np.argsort(-self.models["postprobs"], kind="stable")[:top]
        weights = self.models["postprobs"][chosen] / self.models["postprobs"][chosen].sum()
        if estimator == "BMA":
            return chosen, weights
        if estimator == "MPM":
            chosen = np.flatnonzero((self.which == (self.probne0[1:] > 0.5)).all(axis=1))
        if estimator == "BPM":
            eta = self.linear_predictors(chosen, x)
            chosen = chosen[np.argsort(np.sum((eta - weights @ eta) ** 2, axis=1), kind="stable")]
        return chosen[:1], np.ones(len(chosen[:1]))

    def coef(self, chosen: IntArray, weights: FloatArray) -> Fields:
        """The fields of BAS's `coef`, with the intercept that goes with the shrunken slopes."""
        shrinkage = self.models["shrinkage"][chosen, None]
        means = self.coefficients(chosen)
        # The fit at the centre of the columns is not shrunk; a GLM's intercept lies elsewhere.
        variances = shrinkage * self.models["mle_se"][chosen] ** 2
        variances[:, 0] += (1 - shrinkage[:, 0]) * self.models["centre_variance"][chosen]
        postmean, postsd = mixture(weights, means, variances)
        return {
            "postmean": postmean,
            "postsd": postsd,
            "conditionalmeans": means,
            "conditionalsd": np.sqrt(variances),
            "interval": self._interval(chosen, postmean, postsd),
        }

    def predict(
        self, chosen: IntArray, weights: FloatArray, x: FloatArray, offset: FloatArray, scale: str
    ) -> Fields:
        """The point predictions of BAS's `predict`, on the scale "link" or "response"."""
        eta = self.linear_predictors(chosen, x) + offset
        on_link_scale = self.problem.is_linear or scale == "link"
        means = eta if on_link_scale else inverse_link(self.problem.family, eta)
        return {"fit": weights @ means, "ypred": eta}

    def prediction_errors(
        self, chosen: IntArray, weights: FloatArray, x: FloatArray, row_weights: FloatArray
    ) -> Fields:
        """The standard errors and intervals of BAS's `predict`, for a linear model."""
        s, df = self.models["shrinkage"][chosen, None], self.models["df"][chosen, None]
        noise = self.fits.norms[-1] ** 2 * self.residual_shares[chosen, None] / df
        of_mean = noise * (1 / self.problem.weights.sum() + s * self.fits.leverages(chosen, x))
        of_response = of_mean + noise / row_weights
        effects = self.coefficients(chosen)[:, 1:] @ (x - self.fits.means[:-1]).T
        effect, se_bma_fit = mixture(weights, effects, of_mean)
        _, se_bma_pred = mixture(weights, effects, of_response)
        fit = self.fits.means[-1] + effect
        return {
            "se_fit": np.sqrt(of_mean),
            "se_pred": np.sqrt(of_response),
            "se_bma_fit": se_bma_fit,
            "se_bma_pred": se_bma_pred,
            "interval": self._interval(chosen, fit, se_bma_pred),
            "mean_interval": self._interval(chosen, fit, se_bma_fit),
        }

    def coefficients(self, chosen: IntArray) -> FloatArray:
        """Models x coefficients: the posterior means."""
        mle, shrinkage = self.models["mle"][chosen], self.models["shrinkage"][chosen, None]
        intercept = mle[:, 0] if self.problem.is_linear else self.models["intercept"][chosen]
        return np.column_stack([intercept, shrinkage * mle[:, 1:]])

    def linear_predictors(self, chosen: IntArray, x: FloatArray) -> FloatArray:
        """Models x rows, without an offset."""
        coefficients = self.coefficients(chosen)
        origin = self.fits.means[:-1] if self.problem.is_linear else 0
        return coefficients[:, :1] + coefficients[:, 1:] @ (x - origin).T

    def _interval(self, chosen: IntArray, centre: FloatArray, scale: FloatArray) -> FloatArray:
        """The 95% t interval of a single model; NaN for several."""
        quantile = stdtrit(self.models["df"][chosen[0]], 0.975) if len(chosen) == 1 else np.nan
        return centre[:, None] + quantile * scale[:, None] * [-1, 1]


def mixture(
    weights: FloatArray, means: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A mixture's mean and standard deviation. The first axis runs over the components."""
    offsets = means - means[:1]  # exactly 0 where the models agree, however large the mean
    variances = np.where(weights[:, None] > 0, variances, 0)  # they can be infinite
    return weights @ means, np.sqrt(weights @ (variances + (offsets - weights @ offsets) ** 2))
