"""The standard library's pool pickles no lambda, so tasks must travel without the formula."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import pybas
from tests.cluster.cases import weak_effects

pytestmark = pytest.mark.filterwarnings("ignore::pybas.PybasWarning")

SEARCHES = [
    {"method": "enumerate"},
    {"method": "informed", "mc_error": 0.05},
    {"method": "Gibbs", "mcmc_iterations": 20},
    {"method": "MCMC", "mcmc_iterations": 200},
    {"method": "AMCMC", "mcmc_iterations": 200},
    {"method": "MCMC+BAS", "mcmc_iterations": 200, "n_models": 50},
    {"method": "BAS", "n_models": 50},
]


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("search", SEARCHES, ids=lambda search: search["method"])
@pytest.mark.parametrize(("fitter", "n_columns"), [(pybas.bas_glm, 10), (pybas.bas_lm, 21)])
def test_a_lambda_in_env(pool, fitter, n_columns, search):
    arguments = "I(y > 0) ~ . + square(x0)", weak_effects(200, n_columns)
    options = {"env": {"square": lambda x: x**2}, "seed": 1, "keep": 10, **search}
    fit = fitter(*arguments, executor=pool, **options)
    np.testing.assert_array_equal(fit.probne0, fitter(*arguments, **options).probne0)
