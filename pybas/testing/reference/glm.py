"""Generalized linear models under the priors of `bas.glm`, by Newton's method for each model."""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, gammaln, xlogy

from pybas._typing import BoolArray, FloatArray
from pybas.testing.reference.integrals import integrate, softplus
from pybas.testing.reference.problem import Fields, Problem

INFORMATION_CRITERIA = ("aic.prior", "bic.prior", "IC.prior")


def glm_table(problem: Problem, active: BoolArray) -> Fields:
    """BAS's fields for each model, and `separated`. `active` leaves out aliased columns."""
    fits = [_fit(problem, columns) for columns in active]
    table = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
    null = _fit(problem, np.zeros(active.shape[1], dtype=bool))
    null_deviance, separated = null["deviance"], table["separated"]
    # Without a maximum to expand about, the Bayes factor is the one based on the deviance.
    table["q"][separated] = null_deviance - table["deviance"][separated]
    table["information"][separated] = null["information"]
    k = active.sum(axis=1)
    table["rank"] = k + 1
    table["r2"] = 1 - table["deviance"] / null_deviance
    table["df"] = len(problem.y) - 1 - k * (problem.prior in INFORMATION_CRITERIA)
    table["logmarg"], table["shrinkage"] = _scores(problem, table, k, float(null_deviance))
    table["intercept"] = table["mle"][:, 0] + (1 - table["shrinkage"]) * table["at_centre"]
    return table


def inverse_link(family: str, eta: FloatArray) -> FloatArray:
    return expit(eta) if family == "binomial" else np.exp(eta)


def _rows(family: str, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For rows of weight 1: the deviance, the score, and the observed information."""
    mu = inverse_link(family, eta)
    if family == "binomial":
        loss = y * softplus(-eta) + (1 - y) * softplus(eta) + xlogy(y, y) + xlogy(1 - y, 1 - y)
        return 2 * loss, y - mu, mu * expit(-eta)
    if family == "poisson":
        return 2 * (xlogy(y, y) - y * eta - y + mu), y - mu, mu
    return 2 * (eta - np.log(y) + y / mu - 1), y / mu - 1, y / mu


def _fit(problem: Problem, columns: BoolArray) -> Fields:
    family, y, w, x = problem.family, problem.y, problem.weights, problem.x[:, columns]
    n, k = x.shape
    scales = x.std(axis=0)
    z = np.column_stack([np.ones(n), (x - x.mean(axis=0)) / scales])
    to_raw = np.diag(np.append(1, 1 / scales))
    to_raw[0, 1:] = -x.mean(axis=0) / scales

    theta = _maximise(problem, z)
    eta = problem.offset + z @ theta
    deviances, scores, information = (w * part for part in _rows(family, y, eta))
    deviance, pearson = deviances.sum(), 1.0
    if family == "binomial":
        loglik = w @ (xlogy(y, y) + xlogy(1 - y, 1 - y)) - deviance / 2
    elif family == "poisson":
        loglik = w @ (xlogy(y, y) - y - gammaln(y + 1)) - deviance / 2
    else:
        precision = n / deviance
        information = shapes = precision * w
        scaled = shapes * y / np.exp(eta)
        loglik = np.sum(shapes * np.log(scaled) - scaled - np.log(y) - gammaln(shapes))
        pearson = precision * np.sum(scores**2 / w) / (n - k - 1)

    separated = np.abs(eta).max() > 15 and _is_separated(family, y, z)
    if separated:
        theta = _firth(problem, z)
        information = w * _rows(family, y, problem.offset + z @ theta)[2]

    root = to_raw @ np.linalg.pinv(np.sqrt(information)[:, None] * z)
    mle, mle_se = np.zeros((2, len(columns) + 1))
    mle[np.append(True, columns)] = to_raw @ theta
    mle_se[np.append(True, columns)] = math.sqrt(pearson) * np.linalg.norm(root, axis=1)
    linear_part = problem.x @ mle[1:]
    at_centre = np.average(linear_part, weights=information)
    return {
        "mle": mle,
        "mle_se": mle_se,
        "deviance": deviance,
        "loglik": loglik,
        "information": information.sum(),
        "at_centre": at_centre,
        "centre_variance": pearson / information.sum(),
        "q": information @ (linear_part - at_centre) ** 2,
        "separated": separated,
    }


def _maximise(problem: Problem, z: FloatArray) -> FloatArray:
    family, y, w, offset = problem.family, problem.y, problem.weights, problem.offset
    theta = np.zeros(z.shape[1])
    if family != "binomial":
        theta[0] = math.log(np.average(y / np.exp(offset), weights=w))
    for _ in range(100):
        deviances, scores, information = _rows(family, y, offset + z @ theta)
        step = np.linalg.lstsq(z.T * (w * information) @ z, z.T @ (w * scores), rcond=1e-14)[0]
        ceiling = w @ deviances + 1e-9 * (w @ (1 + y))
        while not w @ _rows(family, y, offset + z @ (theta + step))[0] <= ceiling:
            step /= 2
        theta += step
        if np.abs(step).max() < 1e-9 or w @ deviances < 1e-12:
            break
    return theta


def _firth(problem: Problem, z: FloatArray) -> FloatArray:
    """The maximum of the likelihood times the root of the information's determinant."""
    theta = np.zeros(z.shape[1])
    for _ in range(5000):
        eta = problem.offset + z @ theta
        _, scores, information = problem.weights * np.array(_rows(problem.family, problem.y, eta))
        leverages = np.sum(np.linalg.qr(np.sqrt(information)[:, None] * z).Q ** 2, axis=1)
        tilt = 0.5 - expit(eta) if problem.family == "binomial" else 0.5
        damped = z.T * (information * (1 + leverages / problem.weights)) @ z
        step = np.linalg.solve(damped, z.T @ (scores + leverages * tilt))
        theta += step / max(np.abs(z @ step).max(), 1)
        if np.abs(step).max() < 1e-11:
            break
    return theta


def _is_separated(family: str, y: FloatArray, z: FloatArray) -> bool:
    """Whether some direction improves the fit of rows at an end of the range and harms none."""
    signs = np.select([y == 0, (y == 1) & (family == "binomial")], [-1.0, 1.0])
    gains, inside = signs[:, None] * z, z[signs == 0]
    zeros = np.zeros(len(y)), np.zeros(len(inside))
    return -linprog(-gains.sum(axis=0), -gains, zeros[0], inside, zeros[1], (-1, 1)).fun > 1e-7


def _scores(
    problem: Problem, table: Fields, k: FloatArray, null_deviance: float
) -> tuple[FloatArray, FloatArray]:
    prior, given = problem.prior, {"n": len(problem.y), **problem.parameters}
    loglik, q = table["loglik"], table["q"]
    if prior in INFORMATION_CRITERIA:
        penalty = 2 if prior == "aic.prior" else given.get("penalty", math.log(given["n"]))
        return loglik - penalty * k / 2, np.ones(len(k))

    base = loglik + np.log(2 * math.pi / table["information"]) / 2
    if prior in ("g.prior", "testBF.prior", "EB.local"):
        g = given.get("g", np.maximum(q / np.maximum(k, 1) - 1, 0))
        if prior == "testBF.prior":
            unit = problem.weights.mean() if problem.family == "gamma" else 1
            fit = (loglik + null_deviance / unit / 2) * g / (1 + g)
        else:
            fit = base - q / (2 * (1 + g))
        return fit - k * np.log1p(g) / 2, np.where(k > 0, g / (1 + g), prior == "EB.local")

    a, b, s, r, v, theta = tcch_parameters(prior, given, k[:, None])
    log_t, complement = tcch_integral(a + k[:, None], b, s + q[:, None], r, v, theta)
    if prior == "Jeffreys":  # improper, so a model of rank 0 has no marginal and is dropped
        log_t = np.where(k > 0, log_t, -np.inf)
    else:
        log_t = np.where(k > 0, log_t - tcch_integral(a, b, s, r, v, theta)[0], 0)
    return base + log_t, np.where(k > 0, 1 - complement, 1)


def tcch_parameters(prior: str, given: dict[str, float], k: FloatArray) -> list[FloatArray]:
    n, alpha = given["n"], given.get("alpha", math.nan)
    named = [given.get(name, math.nan) for name in ("alpha", "beta", "s", "r", "v", "theta")]
    mixtures: dict[str, list[FloatArray | float]] = {
        "tCCH": [*named],
        "CCH": [*named[:3], 0, 1, 1],
        "hyper.g": [alpha - 2, 2, 0, 0, 1, 1],
        "beta.prime": [0.5, n - k - 1.5, 0, 0, 1, 1],
        "Jeffreys": [0, 2, 0, 0, 1, 1],
        "TG": [alpha, 2, 0, 0, 1, 1],
        "robust": [1, 2, 0, 0, (n + 1) / (k + 1), 1],
        "hyper.g.n": [alpha - 2, 2, 0, alpha / 2, 1, 1 / n],
        "intrinsic": [1, 1, 0, 1, (n + k + 1) / (k + 1), (n + k + 1) / n],
    }
    return [np.broadcast_to(value, k.shape) for value in mixtures[prior]]


def tcch_integral(*parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log of the tCCH integral over u = 1 / (1 + g), and the mean of u. u v = expit(x)."""
    a, b, s, r, v, theta = parameters

    def log_f(x: FloatArray) -> FloatArray:
        beta_kernel = -(a * softplus(-x) + b * softplus(x) + a * np.log(v)) / 2
        return beta_kernel - r * np.log(theta * expit(-x) + expit(x)) - s * expit(x) / (2 * v)

    return integrate(log_f, lambda x: expit(x) / v)
