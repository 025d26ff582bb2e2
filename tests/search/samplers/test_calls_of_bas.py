"""Calls that BAS's own tests and demonstrations make."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from tests.cases import quiet_fit

HALD = pybas.datasets.hald()


def test_no_iterations_leave_the_burn_in_as_the_sample():
    plain, adaptive = (
        quiet_fit("Y ~ .", HALD, method=method, burnin_iterations=200, mcmc_iterations=0)
        for method in ("MCMC", "AMCMC")
    )
    assert plain.freq.sum() == 201
    assert_array_equal(adaptive.freq, plain.freq)
    assert quiet_fit("Y ~ .", HALD, method="BAS", mcmc_iterations=0).exact
    with pytest.raises(ValueError, match="mcmc_iterations must be at least 1"):
        quiet_fit("Y ~ .", HALD, method="Gibbs", mcmc_iterations=0)


def test_n_models_does_not_cap_a_chain_and_keep_does():
    whole, small = (quiet_fit("Y ~ .", HALD, method="MCMC", n_models=n) for n in (None, 3))
    assert_array_equal(small.freq, whole.freq)
    assert quiet_fit("Y ~ .", HALD, method="MCMC", keep=3).n_models == 3 < whole.n_models


def test_searches_that_cover_the_space_keep_their_record():
    chances = np.array([0.9, 0.5, 0.2, 0.6])
    fit = quiet_fit("Y ~ .", HALD, method="deterministic", initprobs=chances)
    members = pybas.which_matrix(fit.which, fit.n_vars)[:, 1:]
    assert fit.exact and fit.freq is None
    assert_allclose(fit.sampleprobs, np.where(members, chances, 1 - chances).prod(axis=1))
    fit = quiet_fit("Y ~ .", HALD, method="MCMC+BAS", burnin_iterations=5000)
    assert fit.exact and fit.freq.sum() == 5001
    assert_allclose(fit.freq / 5001, fit.postprobs, atol=0.08)


@pytest.mark.parametrize("method", ["auto", "BAS"])
def test_one_chosen_model_needs_no_warning(method):
    fit = quiet_fit("Y ~ .", HALD, method=method, n_models=1, bestmodel=[1, 0, 0, 1, 0])
    assert not fit.warnings
    assert fit.probne0.tolist() == [1, 0, 0, 1, 0]


# As BAS 2.0.2 prints them.
@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (pybas.uniform(), (0.5,)),
        (pybas.bernoulli([0.3, 0.4]), (0.3, 0.4)),
        (pybas.tr_beta_binomial(1, 2, 3), (1, 2, 3)),
        (pybas.cch(1, 2, 3), {"alpha": 1, "beta": 2, "s": 3}),
        (pybas.hyper_g(3), {"alpha": 1, "beta": 2, "s": 0}),
        (pybas.hyper_g_n(3, 10), {"alpha": 1, "beta": 2, "s": 0, "r": 1.5, "v": 1, "theta": 0.1}),
        (pybas.robust(), {"n": None}),
        (pybas.beta_prime(10), {"n": 10, "alpha": 0.5}),
        (pybas.bic_prior(10), {"penalty": np.log(10), "n": 10}),
    ],
)
def test_hyper_parameters(prior, expected):
    assert prior.hyper_parameters == expected


def test_a_fit_tells_its_prior_the_number_of_rows():
    fit = pybas.bas_glm("type ~ glu", pybas.datasets.pima(), betaprior=pybas.robust())
    assert fit.betaprior == pybas.robust()
    assert fit.betaprior.hyper_parameters["n"] == fit.n
