"""Seeded random calls, and what a user reads from their fits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import pybas

NUMERIC = ["a", "b", "c", "d"]
LINEAR_PRIORS = [
    "ZS-null", "g-prior", "JZS", "BIC", "hyper-g", "EB-global", "robust", "EB-local", "ZS-full",
    "hyper-g-n", "Jeffreys", "intrinsic",
]  # fmt: skip
GLMS = {
    "logit": {"family": "binomial"},
    "probit": {"family": "binomial", "link": "probit", "betaprior": pybas.robust()},
    "cloglog": {"family": "binomial", "link": "cloglog", "betaprior": pybas.g_prior(50)},
    "poisson": {"family": "poisson", "betaprior": pybas.bic_prior()},
    "gamma": {"family": "gamma", "betaprior": pybas.hyper_g_n()},
    "negative_binomial": {"family": "negative_binomial", "theta": 3},
}
NAMES = [*LINEAR_PRIORS, *GLMS]


@dataclass(frozen=True)
class Call:
    data: pd.DataFrame
    terms: list
    arguments: dict

    def fit(self, **changes):
        function = pybas.bas_glm if "family" in self.arguments else pybas.bas_lm
        arguments = {"weights": "w", "threads": 1} | self.arguments | changes
        return function(f"y ~ {' + '.join(self.terms)}", self.data, **arguments)

    def with_columns(self, **columns):
        return replace(self, data=self.data.assign(**columns))


def random_call(name):
    """Four correlated numbers and a factor, with a model prior and constraints in rotation."""
    number = NAMES.index(name)
    rng = np.random.default_rng(number)
    n = rng.integers(80, 120) if name in GLMS else rng.integers(12, 40)
    data = pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)), columns=NUMERIC)
    data["f"] = rng.permutation(np.resize(list("uvw"), n))
    data["w"] = rng.integers(1, 4, n) if number % 2 else 1
    eta = 0.5 * data.a - 0.3 * data.c + 0.4 * (data.f == "v")
    arguments = dict(GLMS.get(name, {"prior": name}))
    if "family" not in arguments:
        data["y"] = eta + 0.5 * rng.normal(size=n)
    elif arguments["family"] == "binomial":
        data["y"] = eta > rng.logistic(size=n)
    elif arguments["family"] == "gamma":
        data["y"] = rng.gamma(2, np.exp(eta))
    else:
        data["y"] = rng.poisson(np.exp(eta))
    modelpriors = [None, pybas.uniform(), pybas.tr_poisson(2, 4), pybas.bernoulli(0.3)]
    constraints = [{}, {"groups": True}, {"include_always": ["b"]}, {}, {"groups": [["a", "d"]]}]
    arguments |= {"modelprior": modelpriors[number % 4]} | constraints[number % 5]
    return Call(data, [*NUMERIC, "f"], arguments)


def readings(fit, data):
    """Three tables: of pure numbers, in the units of the coefficients, and in the response's."""
    coef = fit.coef(centered=True)
    prediction = fit.predict(data.loc[:3], se_fit=True, weights="w")
    ends = ["lower", "upper"]
    return (
        fit.probne0.to_frame(),
        coef.to_frame()[["postmean", "postsd"]].join(coef.confint(kind="equal-tailed")[ends]),
        prediction.to_frame().join(prediction.confint("mean", kind="equal-tailed")[ends]),
    )


def assert_same(found, expected, tolerance, interval_tolerance):
    """Errors are relative to the largest entry of each row."""
    for table, truth in zip(found, expected, strict=True):
        errors = (table.loc[truth.index] - truth).div(truth.abs().max(axis=1), axis=0)
        is_end = errors.columns.isin(["lower", "upper"])
        assert_allclose(errors.loc[:, ~is_end], 0, atol=tolerance)
        assert_allclose(errors.loc[:, is_end], 0, atol=interval_tolerance)
