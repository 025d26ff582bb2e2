"""Partial searches. The random streams differ, but a model that both find has the same values."""

import numpy as np
import pytest

import pybas
from parity.cases import fit_quietly, in_both, seeded, values
from parity.runs import compare
from pybas.testing.bas import run_bas
from pybas.testing.quantities import model_matrix, shared_models
from pybas.testing.translation import problem_of

DATA = {"bas_lm": seeded(80, 12), "bas_glm": seeded(150, 9, family="binomial")}
PRIORS = {
    "bas_lm": {"prior": "hyper-g"},
    "bas_glm": {"family": "binomial", "betaprior": pybas.robust()},
}
SEARCHES = {
    "BAS": {"n_models": 120, "initprobs": "eplogp"},
    "MCMC": {"mcmc_iterations": 1500},
    "MCMC+BAS": {"n_models": 120, "burnin_iterations": 300},
    "AMCMC": {"burnin_iterations": 600, "mcmc_iterations": 400},
    "informed": {"mc_error": 0.02},
    "Gibbs": {"mcmc_iterations": 1500},
}
OWN_SEARCHES = ("informed", "Gibbs")


@pytest.mark.parametrize("method", SEARCHES)
@pytest.mark.parametrize("fitter", DATA)
def test_models_that_both_samplers_find(check, fitter, method):
    ours = {"method": method, **PRIORS[fitter], **SEARCHES[method]}
    fit = fit_quietly(fitter, "y ~ .", DATA[fitter], seed=1, **ours)
    lacking = method in OWN_SEARCHES or (fitter, method) == ("bas_glm", "AMCMC")
    theirs = {"method": "MCMC", **PRIORS[fitter], **SEARCHES["MCMC"]} if lacking else ours
    run = run_bas(fitter, "y ~ .", DATA[fitter], theirs, seed=1)

    assert not fit.exact
    shared = shared_models(fit, run.which, np.arange(fit.n_vars - 1))[1]
    assert np.isin(shared, run.detailed).sum() >= 10
    check(compare(fit, problem_of(fit), run, same_models=False), may_be_loose=True)


@pytest.mark.parametrize("initprobs", ["given", "eplogp", "marg-eplogp"])
def test_the_deterministic_search_lists_the_same_models_in_the_same_order(check, initprobs):
    # Equal probabilities would leave the order open, so every p-value is between 5e-4 and 1/e.
    data = seeded(60, 6, slopes=[0.2] * 6, seed=69)
    if initprobs == "given":
        initprobs = [0.93, 0.11, 0.42, 0.67, 0.8, 0.29]
    arguments = {"method": "deterministic", "n_models": 20, "initprobs": initprobs}
    fit = fit_quietly("bas_lm", "y ~ .", data, **arguments)
    run = run_bas("bas_lm", "y ~ .", data, arguments)
    check(values(0, order=(model_matrix(fit, np.arange(6))[fit.search_order], run.which)))
    check(in_both("bas_lm", "y ~ .", data, **arguments))


def test_the_deterministic_search_of_a_glm(check):
    arguments = {"n_models": 40, "initprobs": np.sin(np.arange(1, 10)) ** 2, **PRIORS["bas_glm"]}
    check(in_both("bas_glm", "y ~ .", DATA["bas_glm"], [], **arguments))


def test_the_update_of_a_partial_search(check):
    arguments = {"n_models": 50, "initprobs": np.sin(np.arange(1, 13)) ** 2, "prior": "g-prior"}
    then = "update", {"newprior": "hyper-g", "alpha": 3}
    check(in_both("bas_lm", "y ~ .", DATA["bas_lm"], then=then, **arguments))
