"""Fits of every kind, and everything that can be read off one."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd

import pybas
from pybas.likelihoods.base import Likelihood
from tests.cases import quietly
from tests.generators.waves import labelled_waves


def linear(formula="y ~ a + b + c + d + f", data=None, **options):
    data = labelled_waves() if data is None else data
    return quietly(pybas.bas_lm, formula, data, **{"seed": 1, "threads": 1} | options)


def glm(formula="yes ~ a + b + c + d", data=None, **options):
    data = labelled_waves() if data is None else data
    return quietly(pybas.bas_glm, formula, data, **{"seed": 1, "threads": 1} | options)


def with_gap():
    return labelled_waves().assign(c=lambda data: data.c.where(data.index != "row 7"))


SHORT = {"mcmc_iterations": 400, "burnin_iterations": 100, "chains": 2}
FITS = {
    "enumerated": linear,
    "partly stored": lambda: linear(prior="JZS", keep=5),
    "skipping": lambda: linear(prior="g-prior", keep=3, skip_mass=1e-6),
    "intercept alone": lambda: linear("y ~ 1"),
    "weights and offsets": lambda: linear("y ~ a + c + offset(d)", weights="w", offset="b / 2"),
    "rows dropped": lambda: linear(data=with_gap(), subset="a > -0.9"),
    "bases": lambda: linear("y ~ poly(a, 2) + bs(b, df = 4) + scale(c) + cut(d, 3)", keep=20),
    "contrasts": lambda: linear("y ~ f + grade + I(a > 0)", contrasts={"f": "contr.sum"}),
    "dot": lambda: linear("y ~ . - yes - count - positive", keep=20),
    "values from env": lambda: linear("y ~ I(a * k) + b", env={"k": 3}),
    "heredity": lambda: linear("y ~ a * f + b * c", force_heredity="weak", include_always="~ b"),
    "heredity afterwards": lambda: pybas.force_heredity_bas(linear("y ~ a * b + c")),
    "groups": lambda: linear(
        groups={1: ["a", "b"], "f": "f"}, initprobs=[0.5, 0.5, 1, 0, 0.5, 0.5]
    ),
    "values by name": lambda: linear(
        "y ~ a + b", modelprior=pybas.bernoulli({"b": 0.2, "a": 0.7}), initprobs={"b": 1, "a": 0.5}
    ),
    "aliased": lambda: linear("y ~ a + b + I(a + b)", prior="BIC"),
    "EB-global": lambda: linear(prior="EB-global", keep=5),
    "informed": lambda: linear(method="informed", mc_error=0.02),
    "Gibbs": lambda: linear(method="Gibbs", mcmc_iterations=50),
    "BAS": lambda: linear(method="BAS", n_models=20, bestmodel=[1, 0, 0, 0, 0, 0]),
    "deterministic": lambda: linear(method="deterministic", n_models=20, initprobs="eplogp"),
    "MCMC": lambda: linear(method="MCMC", **SHORT),
    "MCMC renormalised": lambda: linear(method="MCMC", renormalize=True, **SHORT),
    "MCMC updated": lambda: linear(method="MCMC", **SHORT).update("BIC"),
    "MCMC+BAS": lambda: linear(method="MCMC+BAS", n_models=20, fps="Bayes_HT", **SHORT),
    "AMCMC": lambda: linear(method="AMCMC", **SHORT),
    "importance": lambda: linear(method="AMCMC", importance_sampling=True, **SHORT),
    "logistic": glm,
    "probit, partly stored": lambda: glm(link="probit", betaprior=pybas.robust(), keep=3),
    "trials": lambda: glm("cbind(count, w) ~ a + f", betaprior="BIC"),
    "separated": lambda: glm("yes ~ y + c"),
    "poisson": lambda: glm("count ~ a + f + offset(log(w))", family="poisson"),
    "gamma": lambda: glm("positive ~ a + c", family="gamma", weights="w", control={"maxit": 50}),
    "negative binomial": lambda: glm("count ~ a + c", family="negative_binomial"),
    "quasi-Poisson": lambda: glm("positive ~ a + c", family="quasipoisson", weights="w"),
    "quasibinomial": lambda: glm("cbind(count, w) ~ a + f", family="quasibinomial", keep=3),
    "informed GLM": lambda: glm(method="informed", mc_error=0.05),
    "MCMC GLM": lambda: glm(method="MCMC", **SHORT),
    "BAS GLM": lambda: glm(method="BAS", n_models=8),
}


def results(fit, newdata):
    """The numbers that users read, as arrays by name."""
    coefficients, prediction = fit.coef(), fit.predict(newdata, se_fit=True)
    found = {
        "summary": fit.summary(),
        "coefficients": coefficients.to_frame(),
        "coefficient intervals": coefficients.confint(nsim=200),
        "predictions": quietly(prediction.to_frame),
        "prediction intervals": quietly(prediction.confint, nsim=200),
        "fitted": fit.fitted(),
        "draws": fit.draws(20, seed=1).coefficients,
    }
    found |= {name: fit.predict(newdata, estimator=name).fit for name in ("HPM", "MPM", "BPM")}
    return {name: np.asarray(values, dtype=float) for name, values in found.items()}


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name, strict=True)


def assert_same_state(found, expected, place="fit"):
    """Walks the dataclasses, so that a field which the format lacks is noticed."""
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, err_msg=place)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(found, expected, exact=True)
    elif is_dataclass(expected):
        assert type(found) is type(expected), place
        skipped = {"runner", "groups", "recipe", "source"}
        for name in {field.name for field in fields(expected)} - skipped:
            assert_same_state(getattr(found, name), getattr(expected, name), f"{place}.{name}")
    elif isinstance(expected, Likelihood):
        assert type(found) is type(expected), place
        for name in ("design", "prior", "arguments"):
            assert_same_state(getattr(found, name), getattr(expected, name), f"{place}.{name}")
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for name, value in expected.items():
            assert_same_state(found[name], value, f"{place}.{name}")
    else:
        assert found == expected or (found != found and expected != expected), place
