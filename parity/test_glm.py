"""`bas_glm` beside `bas.glm`, model by model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import pybas
from parity.cases import COEF, glm, in_both, seeded, values
from pybas.testing import compare_with_r, session
from pybas.testing.bas import Query
from tests.public_data import load

pima, insurance, menarche = pybas.datasets.pima(), load("insurance"), load("menarche")

PRIORS = {
    "default": None,
    "aic": pybas.aic_prior(),
    "bic": pybas.bic_prior(),
    "ic": pybas.ic_prior(3),
    "g": pybas.g_prior(100),
    "testbf": pybas.testbf_prior(100),
    "eb_local": pybas.eb_local(),
    "cch": pybas.cch(1, 50, 2),
    "cch_b_2": pybas.cch(1, 2),
    "hyper_g": pybas.hyper_g(),
    "hyper_g_n": pybas.hyper_g_n(),
    "beta_prime": pybas.beta_prime(),
    "jeffreys": pybas.jeffreys(),
    "tg": pybas.tg(),
    "robust": pybas.robust(),
    "intrinsic": pybas.intrinsic(),
    "tcch": pybas.tcch(1, 2, 1, 1.5, 2, 0.5),
}
CAUSES = {
    "eb_local": ["EB.local at g = 0"],
    "cch_b_2": ["1F1 at b = 2"],
    "hyper_g": ["1F1 at b = 2"],
    "jeffreys": ["1F1 at b = 2", "another model's intercept"],
    **{name: ["tCCH quadrature"] for name in ("hyper_g_n", "intrinsic", "tcch")},
}
FLAT = ("aic", "bic", "ic")
AVERAGES = [Query("fitted", ("fit",), type=scale) for scale in ("link", "response")]


@cache
def problems():
    coded = insurance.assign(
        **{name: insurance[name].cat.codes + 1.0 for name in ("District", "Group", "Age")}
    )
    births = "low ~ age + lwt + factor(race) + smoke + ht + ui"
    return {
        "Pima": ("type ~ .", pima, "binomial"),
        "Insurance": ("Claims ~ District + Group + Age + offset(log(Holders))", coded, "poisson"),
        "birthwt": (births, load("birthwt"), "binomial"),
        "logistic": ("y ~ .", seeded(300, 5, family="binomial"), "binomial"),
        "Poisson": ("y ~ .", seeded(100, 5, family="poisson"), "poisson"),
    }


def glms(formula, data, family="binomial", queries=(), **arguments):
    return in_both("bas_glm", formula, data, queries, family=family, **arguments)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("data", list(problems()))
def test_every_prior(check, data, prior):
    check(glms(*problems()[data], betaprior=PRIORS[prior]), *CAUSES.get(prior, []))


@pytest.mark.parametrize("prior", ["default", "bic", "g", "robust"])
def test_coefficients_and_predictions(check, prior):
    new = pybas.datasets.pima("test").iloc[:6]
    queries = [
        *(COEF, *AVERAGES, Query("coef", (*COEF.fields, "interval"), "HPM")),
        Query("coef", (*COEF.fields, "conditionalmeans", "conditionalsd"), top=4),
        Query("predict", ("fit", "ypred"), top=4, newdata=new),
        *(
            Query("predict", ("fit",), estimator, type=scale, newdata=new)
            for estimator in ("BMA", "HPM", "BPM")
            for scale in ("link", "response")
        ),
    ]
    comparison = glms("type ~ .", pima, queries=queries, betaprior=PRIORS[prior])
    check(comparison, *["unshrunk intercept"] * (prior not in FLAT))


def test_poisson_predictions(check):
    check(glms(*problems()["Poisson"], AVERAGES))


@pytest.mark.parametrize(
    "modelprior",
    [pybas.uniform(), pybas.bernoulli(0.2), pybas.beta_binomial(2, 5)],
    ids=lambda prior: prior.name,
)
def test_model_priors_and_forced_columns(check, modelprior):
    check(glms("type ~ .", pima, modelprior=modelprior, include_always="~ glu + bp"))


@pytest.mark.parametrize(
    "modelprior",
    [pybas.tr_beta_binomial(1, 1, 2), pybas.tr_poisson(2, 3), pybas.tr_power_prior(1, 3)],
    ids=lambda prior: prior.name,
)
def test_truncated_model_priors(check, modelprior):
    comparison = glms("type ~ .", pima, queries=AVERAGES[:1], modelprior=modelprior)
    check(comparison, "another model's intercept")


def test_heredity(check):
    # Unless n.models is the number of admissible models, all of BAS's postprobs are 0.
    arguments = {"force_heredity": True, "method": "BAS", "n_models": 10}
    check(glms("type ~ bp * skin + ped", pima, queries=AVERAGES, **arguments))


def test_ordered_factors_and_an_offset_argument(check):
    offset = np.log(insurance["Holders"].to_numpy())
    check(glms("Claims ~ Group + Age", insurance, "poisson", offset=offset))


def test_weights(check):
    weights = np.resize([1, 2, 0.5, 1.5], len(insurance))
    comparison = glms(*problems()["Insurance"], weights=weights, betaprior=pybas.robust())
    check(comparison, "null deviance ignores weights")


@pytest.mark.parametrize("prior", ["bic", "g", "testbf", "robust"])
def test_successes_and_failures(check, prior):
    formula = "cbind(Menarche, Total - Menarche) ~ Age + log(Age)"
    check(glms(formula, menarche, betaprior=PRIORS[prior]))


STEP = pd.DataFrame({"x": np.arange(1.0, 9), "z": [1, 2, 3, 4, 5, 6, 3, 6]})
DEFECTS = {
    "1F1 series cut short": lambda: glm(
        "y ~ lbase + trt + lage + V4", load("epil"), family="poisson"
    ),
    "1F1 at b = 2": lambda: glm("type ~ bp + ped", pima, betaprior=pybas.hyper_g()),
    "tCCH quadrature": lambda: glm("type ~ glu + bmi + age", pima, betaprior=pybas.intrinsic()),
    "Gamma likelihood": lambda: glm("Hwt ~ Bwt + Sex", load("cats"), family="gamma"),
    "predictions drop the offset": lambda: glm(*problems()["Insurance"][:2], family="poisson"),
    "null deviance ignores weights": lambda: glm(
        "Menarche / Total ~ Age", menarche, weights="Total", betaprior=pybas.testbf_prior(25)
    ),
    "iteration diverges": lambda: glm(
        "cbind(Menarche, Total - Menarche) ~ sin(Age)", menarche, betaprior=pybas.bic_prior()
    ),
    "n is ignored": lambda: glm("type ~ glu + bp", pima, betaprior=pybas.robust(10)),
    "aliased columns": lambda: glm("type ~ glu + bp + I(2 * glu)", pima),
    "separation": lambda: glm("y ~ x + z", STEP.assign(y=[0, 0, 0, 0, 1, 1, 1, 1])),
    "EB.local at g = 0": lambda: glm(
        "y ~ z", STEP.assign(y=[0, 1, 0, 0, 1, 0, 1, 1]), betaprior=pybas.eb_local()
    ),
    "Q = 0": lambda: glm("y ~ I(x > 4)", STEP.assign(y=[0, 1] * 4), betaprior=pybas.robust()),
    "unshrunk intercept": lambda: glm("type ~ glu + bp", pima, betaprior=pybas.g_prior(10)),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_compare_with_r_names_a_defect(check, defect):
    usual = "unshrunk intercept", "GLM stopping rule", "null deviance ignores weights"
    assert defect in check(compare_with_r(DEFECTS[defect]()), defect, *usual).causes


def test_compare_with_r_on_a_weighted_gamma_model(check):
    fit = glm("Hwt ~ Bwt + Sex", load("cats"), family="gamma", weights="Bwt")
    usual = "unshrunk intercept", "GLM stopping rule", "null deviance ignores weights"
    assert check(compare_with_r(fit), "Gamma likelihood", *usual).complete


def test_compare_with_r_on_more_models_than_bas_can_enumerate(check):
    data, sparse = seeded(120, 20, family="binomial"), pybas.tr_beta_binomial(1, 1, 3)
    fit = glm("y ~ .", data, modelprior=sparse, betaprior=pybas.bic_prior())
    check(compare_with_r(fit, n_models=10))


def test_compare_with_r_refuses_what_bas_lacks():
    with pytest.raises(ValueError, match=r"BAS has no family binomial \(probit\)"):
        compare_with_r(glm("type ~ glu", pima, link="probit"))
    with pytest.raises(ValueError, match="BAS has no family quasibinomial"):
        compare_with_r(glm("type ~ glu", pima, family="quasibinomial"))
    with pytest.raises(ValueError, match="d = 1"):
        compare_with_r(glm("type ~ glu", pima, betaprior=pybas.intrinsic(d=2)))


def test_bayesglm_fit(check):
    x = np.column_stack([np.ones(len(pima)), pima[["glu", "bmi"]]])
    y = (pima["type"] == "Yes").to_numpy(float)
    theirs = session.call("function(x, y) BAS::bayesglm.fit(x, y)", x, y)
    ours = pybas.bayesglm_fit(x, y)
    fields = "coefficients", "mu", "deviance", "rank", "g", "shrinkage", "logmarglik"
    check(values(1e-7, **{name: (getattr(ours, name), theirs[name]) for name in fields}))
    check(values(2e-4, relative=True, se=(ours.se, theirs["se"])))
