"""Linear models under the eleven priors of `bas.lm`."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, softmax

from pybas._typing import FloatArray
from pybas.testing.reference.integrals import integrate, peak, softplus
from pybas.testing.reference.least_squares import LeastSquares
from pybas.testing.reference.problem import Fields, Problem

LAPLACE_PRIORS = ("ZS-null", "ZS-full", "hyper-g-laplace", "hyper-g-n")
_MIXTURES = ("JZS", "ZS-null", "hyper-g", "hyper-g-laplace", "hyper-g-n")
_BATCH = 1024  # models integrated at once


def linear_table(problem: Problem, fits: LeastSquares, priorprobs: FloatArray) -> Fields:
    """BAS's fields for each model."""
    n, k, e = len(problem.y), fits.active.sum(axis=1), fits.unexplained
    ssy = fits.norms[-1] ** 2
    mse = np.where(k < n - 1, e * ssy / np.maximum(n - 1 - k, 1), 0)
    variances = np.column_stack([np.full(len(k), 1 / problem.weights.sum()), fits.variances])
    scores = _scores(problem, k, np.where(k < n - 1, e, 1), ssy, priorprobs)
    return {
        **scores,
        "shrinkage": 1 - scores["complement"],
        "rank": k + 1,
        "r2": 1 - e,
        "mse": mse,
        "centre_variance": mse * variances[:, 0],
        "mle": np.column_stack([np.full(len(k), fits.means[-1]), fits.slopes]),
        "mle_se": np.sqrt(mse[:, None] * variances),
        "df": n - 1 - k * (problem.prior in ("AIC", "BIC")),
    }


def _scores(
    problem: Problem, k: FloatArray, e: FloatArray, ssy: float, priorprobs: FloatArray
) -> Fields:
    """Log marginals, and the complement of the shrinkage, which keeps its digits near 0."""
    n, prior, alpha = len(problem.y), problem.prior, problem.parameters["alpha"]
    zeros = np.zeros(len(k))
    if prior in ("AIC", "BIC"):
        penalty = 2 if prior == "AIC" else math.log(n)
        return {"logmarg": -(n * np.log(e * ssy) + penalty * (k + 1)) / 2, "complement": zeros}
    if prior == "ZS-full":
        return {"logmarg": _against_full_model(problem, k, e), "complement": zeros}
    if prior == "EB-global":
        g = _best_common_g(n, k, e, priorprobs)
        return {"logmarg": _fixed_g(n, k, e, g), "complement": zeros + 1 / (1 + g), "g": g}

    if prior in ("g-prior", "EB-local"):
        local = np.maximum((n - 1 - k) * (1 - e) / (np.maximum(k, 1) * e) - 1, 0)
        gs = local if prior == "EB-local" else zeros + alpha
        logmarg, complement = _fixed_g(n, k, e, gs), 1 / (1 + gs)
    else:
        batches = _batches(len(k))
        scores = [_mixture(prior, alpha, n, k[rows, None], e[rows, None]) for rows in batches]
        logmarg, complement = np.concatenate(scores, axis=1)
    complement[k == 0] = prior == "ZS-null"
    return {"logmarg": np.where((k == 0) | (k == n - 1), 0, logmarg), "complement": complement}


def _fixed_g(n: int, k: FloatArray, e: FloatArray, g: FloatArray | float) -> FloatArray:
    return np.where(k < n - 1, (n - 1 - k) * np.log1p(g) - (n - 1) * np.log1p(e * g), 0) / 2


def _best_common_g(n: int, k: FloatArray, e: FloatArray, priorprobs: FloatArray) -> float:
    def log_weights(x: float) -> FloatArray:
        return np.log(priorprobs) + _fixed_g(n, k, e, math.expm1(x))

    def slope(x: float) -> float:
        by_model = (n - 1 - k) - (n - 1) * e * math.exp(x) / (1 + e * math.expm1(x))
        return softmax(log_weights(x)) @ np.where(k < n - 1, by_model, 0)

    grid = np.arange(0, 60, 0.25)  # of log(1 + g)
    best = grid[np.argmax([logsumexp(log_weights(x)) for x in grid])]
    low = max(best - 0.25, 0)
    return math.expm1(brentq(slope, low, best + 0.25, xtol=1e-14)) if slope(low) > 0 else 0.0


@dataclass(frozen=True)
class _Integrand:
    """exp(constant - decay / g) g^power prod (1 + g e^shift)^exponent, against x = log g."""

    constant: float
    power: float
    decay: float = 0
    factors: tuple[tuple[FloatArray | float, FloatArray | float], ...] = ()  # shift, exponent

    def times(self, *factors: tuple[FloatArray | float, FloatArray | float], g: int = 0) -> Self:
        return replace(self, factors=self.factors + factors, power=self.power + g)

    def log(self, x: FloatArray) -> FloatArray:
        factors = sum(exponent * softplus(x + shift) for shift, exponent in self.factors)
        return self.constant + self.power * x - self.decay * np.exp(-x) + factors

    def slope(self, x: FloatArray) -> FloatArray:
        factors = sum(exponent * expit(x + shift) for shift, exponent in self.factors)
        return self.power + self.decay * np.exp(-x) + factors

    def laplace(self, *, in_log_g: bool) -> FloatArray:
        """Laplace's approximation to the log integral over g."""
        curve = self.times(g=1) if in_log_g else self
        x = peak(curve.slope)
        bend = sum(c * expit(x + shift) * expit(-x - shift) for shift, c in self.factors)
        curvature = self.decay * np.exp(-x) - bend
        return (self.log(x) + x + np.log(2 * math.pi / curvature) / 2)[:, 0]


def _zellner_siow(scale: float) -> _Integrand:
    return _Integrand(math.log(scale / (2 * math.pi)) / 2, -1.5, decay=scale / 2)


def _posterior(prior: str, alpha: float, n: int, k: FloatArray, e: FloatArray) -> _Integrand:
    """The prior density of g times the Bayes factor."""
    if prior in ("JZS", "ZS-null"):
        density = _zellner_siow(n * alpha if prior == "JZS" else n)
    else:
        scale = n if prior == "hyper-g-n" else 1
        density = _Integrand(math.log((alpha / 2 - 1) / scale), 0)
        density = density.times((-math.log(scale), -alpha / 2))
    exponent = np.where(k < n - 1, -(n - 1) / 2, 0)
    return density.times((0, (n - 1 - k) / 2), (np.log(e), exponent))


def _mixture(
    prior: str, alpha: float, n: int, k: FloatArray, e: FloatArray
) -> tuple[FloatArray, FloatArray]:
    integrand = _posterior(prior, alpha, n, k, e)
    if prior not in LAPLACE_PRIORS:
        return integrate(integrand.times(g=1).log, lambda x: expit(-x))
    in_log_g = prior != "ZS-null"
    logmarg = integrand.laplace(in_log_g=in_log_g)
    complement = -np.expm1(integrand.times((0, -1), g=1).laplace(in_log_g=in_log_g) - logmarg)
    if prior != "hyper-g-n":
        complement[k[:, 0] == n - 1] = 1 if prior == "ZS-null" else alpha / (2 + alpha)
    return logmarg, np.maximum(complement, 0)


def complement_moments(
    problem: Problem, fits: LeastSquares, complement: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The means of 1 / (1 + g) and of its square: under a Laplace prior, the exact mixture's."""
    if problem.prior not in _MIXTURES:
        return complement, complement**2
    n, k = len(problem.y), fits.active.sum(axis=1)[:, None]
    e, moments = np.where(k < n - 1, fits.unexplained[:, None], 1), []
    for rows in _batches(len(k)):
        posterior = _posterior(problem.prior, problem.parameters["alpha"], n, k[rows], e[rows])
        moments.append(
            integrate(posterior.times(g=1).log, lambda x: expit(-x) ** [[[1]], [[2]]])[1]
        )
    mean, square = np.concatenate(moments, axis=1)
    return mean, square


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]


def full_model(problem: Problem) -> LeastSquares:
    everything = np.ones((1, problem.x.shape[1]), dtype=bool)
    return LeastSquares(problem.x, problem.y, problem.weights, everything)


def _against_full_model(problem: Problem, k: FloatArray, e: FloatArray) -> FloatArray:
    full = full_model(problem)
    n, p = len(problem.y), full.active.sum()
    integrand = _zellner_siow(n).times(
        (0, (n - 1 - p) / 2), (np.log(full.unexplained / e)[:, None], -(n - 1 - k[:, None]) / 2)
    )
    return np.where(k < p, -integrand.laplace(in_log_g=False), 0)
