"""One estimate of the negative binomial's theta, which all models then share."""

import math
from dataclasses import replace

import numpy as np

from pybas._kernels.glm_estimates import Detail, Field
from pybas._warnings import warn
from pybas.design.design import Design
from pybas.priors.coefficients import aic_prior
from pybas.priors.glm import GlmPrior
from pybas.scoring.glm import GlmScorer
from pybas.scoring.glm_data import Control, GlmColumns, GlmData
from pybas.scoring.glm_family import LARGEST_THETA, SMALLEST_THETA, Family

_POISSON_THETA = 1e4  # times the mean count: beyond it, the extra variance is under 0.01%


def estimate_theta(design: Design, family: Family, columns: GlmColumns) -> Family:
    """The family with the theta of maximum likelihood in the model that has every column."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    y, (n_rows, n_columns) = design.y, design.x.shape
    if 2 * (n_columns + 1) > n_rows:
        raise ValueError(
            f"theta is estimated in the model with all {n_columns} columns, which {n_rows} rows "
            "are too few for: give dispersion or theta"
        )
    weights = 1.0 if design.weights is None else design.weights
    offset = 0.0 if design.offset is None else design.offset

    def profile_slope(log_theta: float) -> float:
        """At the best coefficients for a theta, their own derivatives vanish."""
        theta = math.exp(log_theta)
        data = GlmData(design, replace(family, theta=theta), Control(), columns)
        scorer = GlmScorer(data, GlmPrior(aic_prior(), n_rows))
        fit = scorer.estimate_one(np.arange(n_columns), Detail.ESTIMATES)
        slopes = np.einsum("ij,j->i", design.x - fit.centres, fit.slopes)
        mean = family.mean(fit[Field.LEVEL] + slopes + offset)
        terms = digamma(y + theta) - digamma(theta) - np.log1p(mean / theta)
        return theta * float(np.sum(weights * (terms + (mean - y) / (mean + theta))))

    largest = min(_POISSON_THETA * max(y.mean(), 1.0), LARGEST_THETA)
    low, high = math.log(SMALLEST_THETA), math.log(largest)
    if profile_slope(high) >= 0:
        warn(
            f"the counts vary no more than Poisson's would, so theta is set to {largest:.3g}: "
            'family="poisson" gives the same results'
        )
        return replace(family, theta=float(largest))
    log_theta = low if profile_slope(low) <= 0 else brentq(profile_slope, low, high, xtol=1e-11)
    return replace(family, theta=max(math.exp(log_theta), SMALLEST_THETA))
