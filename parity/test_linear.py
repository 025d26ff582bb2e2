"""`bas_lm` beside `bas.lm`, model by model."""

import numpy as np
import pandas as pd
import pytest

import pybas
from parity.cases import COEF, LINEAR_PRIORS, USAIR, in_both, linear_problems, seeded, values
from pybas.testing.bas import Query, run_bas

usair = pybas.datasets.usair()
teeth = pybas.datasets.toothgrowth()

MODEL_PRIORS = {
    "uniform": pybas.uniform(),
    "bernoulli": pybas.bernoulli(0.2),
    "bernoulli_by_column": pybas.bernoulli([0.1, 0.2, 0.3, 0.6, 0.7, 0.9]),
    "beta_binomial": pybas.beta_binomial(2, 5),
    "tr_beta_binomial": pybas.tr_beta_binomial(1, 2, 3),
    "tr_poisson": pybas.tr_poisson(1.5, 4),
    "tr_power_prior": pybas.tr_power_prior(0.5, 3),
}
# Every other pair of data and prior must match BAS outright.
CAUSES = {
    "JZS": ["JZS quadrature"],
    ("Hald", "hyper-g"): ["hyper-g at high R2"],
}


def causes(data, prior):
    return CAUSES.get(prior, []) + CAUSES.get((data, prior), [])


def test_the_usair_example(check):
    arguments = {"prior": "JZS", "alpha": 41, "n_models": 2**6, "modelprior": pybas.uniform()}
    comparison = check(in_both("bas_lm", USAIR, usair, **arguments), "JZS quadrature")
    verdicts = comparison.to_frame()["verdict"]
    assert set(verdicts[["logmarg", "postprobs", "probne0"]]) == {"match"}


@pytest.mark.parametrize("modelprior", MODEL_PRIORS)
@pytest.mark.parametrize("prior", LINEAR_PRIORS)
def test_usair_under_every_pair_of_priors(check, prior, modelprior):
    check(in_both("bas_lm", USAIR, usair, prior=prior, modelprior=MODEL_PRIORS[modelprior]))


@pytest.mark.parametrize("prior", LINEAR_PRIORS)
@pytest.mark.parametrize("data", list(linear_problems())[1:])
def test_other_data(check, data, prior):
    queries = [COEF] if data != "UScrime" or prior == "ZS-null" else []
    check(in_both("bas_lm", *linear_problems()[data], queries, prior=prior), *causes(data, prior))


@pytest.mark.parametrize("modelprior", [name for name in MODEL_PRIORS if "column" not in name])
@pytest.mark.parametrize("data", ["Hald", "Boston", "200x10"])
def test_model_priors_on_other_data(check, data, modelprior):
    formula, frame = linear_problems()[data]
    check(in_both("bas_lm", formula, frame, [], modelprior=MODEL_PRIORS[modelprior]))


@pytest.mark.parametrize(
    ("prior", "alpha"),
    [("g-prior", 5), ("hyper-g", 2.5), ("hyper-g-laplace", 4), ("hyper-g-n", 3.5), ("JZS", 0.5)],
)
def test_alpha(check, prior, alpha):
    check(in_both("bas_lm", USAIR, usair, prior=prior, alpha=alpha), *causes("usair", prior))


@pytest.mark.parametrize(
    ("prior", "of_logmarg", "of_shrinkage"),
    [
        ("g-prior", 1e-10, 1e-12),  # a recording keeps 13 digits
        ("EB-local", 1e-10, 1e-12),
        ("hyper-g", 1e-11, 1e-12),
        ("ZS-null", 1e-9, 1e-9),
        ("hyper-g-laplace", 1e-8, 1e-8),
        ("hyper-g-n", 1e-6, 1e-7),
        ("JZS", 1e-7, 1e-7),
    ],
)
def test_scores_at_the_r2_of_bas(check, prior, of_logmarg, of_shrinkage):
    models = run_bas("bas_lm", USAIR, usair, {"prior": prior, "method": "deterministic"}).models
    logmarg, shrinkage = pybas.log_bayes_factor(prior, 41, models["rank"] - 1, 1 - models["r2"])
    check(values(of_logmarg, logmarg=(logmarg, models["logmarg"])))
    check(values(of_shrinkage, shrinkage=(shrinkage, models["shrinkage"])))


@pytest.mark.parametrize("prior", LINEAR_PRIORS)
def test_weights(check, prior):
    weights = (usair["popn"] / 500).to_numpy()
    queries = [COEF, Query("fitted", ("fit",))]
    comparison = in_both("bas_lm", USAIR, usair, queries, prior=prior, weights=weights)
    check(comparison, *causes("usair", prior))


def test_subset(check):
    check(in_both("bas_lm", USAIR, usair, subset=(usair["temp"] < 62).to_numpy()))


def test_missing_rows(check):
    gaps = usair.assign(wind=usair["wind"].mask(usair.index % 9 == 0), SO2=usair["SO2"].drop(4))
    check(in_both("bas_lm", USAIR, gaps))


@pytest.mark.parametrize("modelprior", MODEL_PRIORS)
def test_forced_columns(check, modelprior):
    arguments = {"include_always": "~ wind + log(popn)", "modelprior": MODEL_PRIORS[modelprior]}
    check(in_both("bas_lm", USAIR, usair, **arguments))


def test_columns_fixed_by_initprobs(check):
    check(in_both("bas_lm", USAIR, usair, initprobs=[0.5, 1, 0.5, 0, 0.5, 0]))


@pytest.mark.parametrize(
    ("formula", "contrasts"),
    [
        ("len ~ supp * dose", None),
        ("len ~ supp * factor(dose)", None),
        ("len ~ supp + ordered(dose)", None),
        ("len ~ supp / poly(dose, 2)", None),
        ("len ~ supp + level", {"level": "contr.sum"}),
    ],
    ids=["numeric", "factor", "ordered", "nested", "sum_contrasts"],
)
def test_factors(check, formula, contrasts):
    data = teeth.assign(level=pd.Categorical(teeth["dose"].astype(str)))
    check(in_both("bas_lm", formula, data, contrasts=contrasts))


@pytest.mark.parametrize("modelprior", ["uniform", "beta_binomial"])
@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("SO2 ~ temp * wind", usair),
        ("SO2 ~ (temp + wind + precip)^2", usair),
        ("SO2 ~ temp * wind * precip", usair),
        ("len ~ supp * factor(dose)", teeth),
    ],
    ids=["pair", "all_pairs", "triple", "factors"],
)
def test_heredity(check, formula, data, modelprior):
    # Of BAS's searches, only this one enumerates under heredity.
    arguments = {"force_heredity": True, "method": "BAS", "modelprior": MODEL_PRIORS[modelprior]}
    check(in_both("bas_lm", formula, data, prior="g-prior", **arguments))


@pytest.mark.parametrize("prior", ["g-prior", "hyper-g", "ZS-null", "BIC"])
def test_a_column_that_is_the_sum_of_two(check, prior):
    data = seeded(40, 4).assign(x5=lambda frame: frame["x1"] + frame["x3"])
    comparison = in_both("bas_lm", "y ~ .", data, [Query("fitted", ("fit",))], prior=prior)
    check(comparison, "aliased columns")


def test_more_columns_than_rows(check):
    arguments = {"prior": "g-prior", "modelprior": pybas.tr_beta_binomial(1, 1, 4)}
    check(in_both("bas_lm", "y ~ .", seeded(9, 10, slopes=np.ones(2)), **arguments))
