"""The density of rows' responses within each GLM, with the coefficients integrated out."""

from functools import cache

import numpy as np

from pybas._typing import FloatArray
from pybas.averaging.within import ModelFits, Scales, predictor_moments
from pybas.design.design import Design, NewRows
from pybas.likelihoods.glm.family import Family
from pybas.results.predictions import Rows

_N_NODES = 20
_MAX_STEPS = 50
_MIN_KEPT_PRECISION = 1e-6  # of a row's predictor, once the row itself is left out


def log_densities(
    family: Family,
    fits: ModelFits,
    scales: Scales,
    rows: Design | NewRows,
    *,
    leave_out: bool = False,
) -> FloatArray:
    """log p(y | model, data) for some rows, models x rows. `fits` must have covariances.

    With `leave_out`, the rows are among those of the fit, and each is predicted from the others:
    its own quadratic term is taken out of the normal posterior of its linear predictor.
    """
    x, y = rows.x, rows.y
    assert y is not None
    offset = 0.0 if rows.offset is None else rows.offset
    weights = np.ones(len(y)) if rows.weights is None else rows.weights
    mean, variance = predictor_moments(fits, scales, x)
    assert variance is not None
    mean += offset
    dispersion = scales.noise[:, None]
    precision = weights / dispersion
    if leave_out:
        fitted = fits.project(x)[0] + fits.level[:, None] + offset
        score, information = (precision * part for part in family.derivatives(y, fitted))
        kept = (1 - variance * information).clip(min=_MIN_KEPT_PRECISION)
        variance = variance / kept
        mean -= variance * (score + information * (fitted - mean))

    # Gauss and Hermite's rule about the mode of the integrand, which can be far narrower than
    # the predictor's own distribution.
    mode = mean.copy()
    for _ in range(_MAX_STEPS):
        score, information = (precision * part for part in family.derivatives(y, mode))
        width = np.sqrt(1 / (information + 1 / variance))
        step = width**2 * (score - (mode - mean) / variance)
        mode += np.arcsinh(step)  # a long step would overshoot an exponential mean
        if not (np.abs(step) > 0.1 * width).any():
            break
    total = np.full(mean.shape, -np.inf)
    with np.errstate(invalid="ignore"):  # a missing value stays NaN
        for node, log_weight in zip(*_hermite_rule(), strict=True):
            eta = mode + node * width
            log_term = family.log_density(y, eta, weights, dispersion)
            np.logaddexp(total, log_term - (eta - mean) ** 2 / (2 * variance) + log_weight, total)
    return total + np.log(width / np.sqrt(variance))


def response_weights(design: Design, new: NewRows) -> FloatArray:
    """Those of new rows, as `predict` takes them: NaN for 0, and 1 with a warning if they lack."""
    lacks_weights = new.weights is None and design.weights is not None
    rows = Rows(
        x=new.x, offset=0.0, weights=new.weights, index=new.index, lacks_weights=lacks_weights
    )
    return rows.response_weights()


@cache
def _hermite_rule() -> tuple[FloatArray, FloatArray]:
    """Nodes and log weights for the integral of a function over sqrt(2 pi)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_N_NODES)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2
