"""Plain, slow references for GLMs: statsmodels for each fit, and the priors' formulas."""

import warnings
from dataclasses import dataclass

import numpy as np
import statsmodels.api as sm
from scipy import integrate, special, stats

from pybas.priors import coefficients
from tests.space.plain import admissible_models

FAMILIES = {
    "logit": {"family": "binomial"},
    "probit": {"family": "binomial", "link": "probit"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "poisson": {"family": "poisson"},
    "gamma": {"family": "gamma"},
    "negative_binomial": {"family": "negative_binomial", "theta": 2.5},
}


def statsmodels_family(family):
    links = sm.families.links
    link = {"logit": links.Logit, "probit": links.Probit, "cloglog": links.CLogLog}.get(
        family.link, links.Log
    )()
    if family.name == "negative_binomial":
        return sm.families.NegativeBinomial(link, alpha=1 / family.theta)
    kinds = sm.families
    return {"binomial": kinds.Binomial, "poisson": kinds.Poisson, "gamma": kinds.Gamma}[
        family.name
    ](link)


@dataclass
class Single:
    coefficients: np.ndarray
    covariance: np.ndarray
    deviance: float
    log_likelihood: float
    information: float
    wald: float
    centres: np.ndarray
    dispersion: float


def fit_one(design, family, columns):
    y, x = design.y, design.x[:, list(columns)]
    w = np.ones(len(y)) if design.weights is None else design.weights
    matrix, kind = np.column_stack([np.ones(len(y)), x]), statsmodels_family(family)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = sm.GLM(y, matrix, kind, offset=design.offset, var_weights=w).fit(
            tol=1e-12, tol_criterion="params", maxiter=100
        )
    mu, rows = fit.mu, w * kind.weights(fit.mu)
    dispersion = fit.scale if family.name == "gamma" else 1.0
    covariance = dispersion * np.linalg.inv(matrix.T * rows @ matrix)
    if family.name == "binomial":
        terms = special.xlogy(y, mu) + special.xlog1py(1 - y, -mu)
    elif family.name == "poisson":
        terms = stats.poisson.logpmf(y, mu)
    elif family.name == "gamma":
        phi = fit.deviance / len(y)
        terms, rows = stats.gamma.logpdf(y, w / phi, scale=mu * phi / w) / w, rows / phi
    else:
        terms = stats.nbinom.logpmf(y, family.theta, family.theta / (family.theta + mu))
    centres = rows @ x / rows.sum()
    wald = rows @ ((x - centres) @ fit.params[1:]) ** 2
    return Single(
        fit.params, covariance, fit.deviance, w @ terms, rows.sum(), wald, centres, dispersion
    )


def log_t(a, b, r, s, v, theta):
    """The log of the tCCH integral, by adaptive quadrature in the logit of v u."""

    def log_term(z):
        t, log_t, log_rest = special.expit(z), special.log_expit(z), special.log_expit(-z)
        linear = theta * special.expit(-z) + t
        return a / 2 * log_t + b / 2 * log_rest - r * np.log(linear) - s * t / (2 * v)

    grid = np.linspace(-60, 60, 1201)
    top = grid[log_term(grid).argmax()]
    z = np.linspace(top - 200, top + 100, 6001)
    return (
        np.log(integrate.trapezoid(np.exp(log_term(z) - log_term(top)), z))
        + log_term(top)
        - a / 2 * np.log(v)
    )


def shrink(prior, n, k, wald):
    """log E[u^(k/2) exp(-Q u / 2)], then the posterior mean and variance of 1 - u."""
    if k == 0:
        return 0.0, 0.0 if isinstance(prior, coefficients.GPrior) else 1.0, 0.0
    if not isinstance(prior, coefficients.MixtureOfG):
        g = prior.g if isinstance(prior, coefficients.GPrior) else max(wald / k - 1, 0)
        return -k / 2 * np.log1p(g) - wald / (2 * (1 + g)), g / (1 + g), 0.0
    a, b, r, s, v, theta = prior.tcch(n, k)
    logs = [log_t(a + k + 2 * j, b, r, s + wald, v, theta) for j in range(3)]
    first, second = np.exp(logs[1] - logs[0]), np.exp(logs[2] - logs[0])
    constant = log_t(a, b, r, s, v, theta) if prior.proper else 0
    return logs[0] - constant, 1 - first, second - first**2


def score(prior, n, fit, null):
    """The log marginal, and the mean and the variance of the shrinkage."""
    k = len(fit.centres)
    if isinstance(prior, coefficients.InformationCriterion):
        return fit.log_likelihood - prior.penalty_at(n) * k / 2, 1.0, 0.0
    if isinstance(prior, coefficients.TestBFPrior):
        factor = prior.g / (1 + prior.g)
        value = (fit.log_likelihood + null.deviance / 2) * factor - k / 2 * np.log1p(prior.g)
        return value, factor if k else 0.0, 0.0
    log_factor, mean, variance = shrink(prior, n, k, fit.wald)
    laplace = fit.log_likelihood + np.log(2 * np.pi / fit.information) / 2
    return laplace + log_factor, mean, variance


@dataclass
class Within:
    """One model's posterior, over the intercept at x = 0 and all the slopes."""

    fit: Single
    logmarg: float
    shrinkage: float
    mean: np.ndarray
    covariance: np.ndarray


def posterior(result):
    """For the problem of a `bas_glm` result: each model's `Within`, and the models' weights."""
    design, found = result.design, {}
    null = fit_one(design, result.family, [])
    log_priors = admissible_models(result.space)
    for model in log_priors:
        fit = fit_one(design, result.family, model)
        logmarg, shrinkage, spread = score(result.betaprior, result.n, fit, null)
        slopes, size = fit.coefficients[1:], len(model) + 1
        to_centred = np.eye(size)
        to_centred[0, 1:] = fit.centres
        centred = to_centred @ fit.covariance @ to_centred.T
        centred[1:, 1:] = shrinkage * centred[1:, 1:] + spread * np.outer(slopes, slopes)
        back = np.eye(result.n_vars)[:, [0, *(j + 1 for j in model)]] @ np.linalg.inv(to_centred)
        mean = back @ np.append((to_centred @ fit.coefficients)[0], shrinkage * slopes)
        found[model] = Within(fit, logmarg, shrinkage, mean, back @ centred @ back.T)
    weights = special.softmax([found[m].logmarg + log_priors[m] for m in found])
    return found, dict(zip(found, weights, strict=True))


def stored_models(result):
    return [tuple(model.tolist()) for model in result.posterior.models]
