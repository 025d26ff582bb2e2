import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from pybas.priors.linear import resolve_linear_prior

K, E = [1, 3, 6], [0.9, 0.5, 0.01]


def scores(prior, alpha=None):
    return resolve_linear_prior(prior, alpha, 41, 6).scores(K, E)


@pytest.mark.parametrize(
    ("prior", "name", "alpha"),
    [
        (pybas.g_prior(5), "g-prior", 5),
        (pybas.g_prior(36), "RIC", None),
        (pybas.g_prior(41), "benchmark", None),
        (pybas.hyper_g(), "hyper-g", None),
        (pybas.tg(1), "hyper-g", 3),
        (pybas.tcch(), "hyper-g", 3),
        (pybas.cch(2, 2), "hyper-g", 4),
        (pybas.hyper_g_n(), "hyper-g-n-exact", None),
        (pybas.tcch(1, 2, 0, 1.5, 1, 1 / 41), "hyper-g-n-exact", 3),
        (pybas.hyper_g_n(n=1), "hyper-g", 3),
        (pybas.robust(), "robust", None),
        (pybas.intrinsic(d=2), "intrinsic", 2),
        (pybas.beta_prime(41), "beta-prime", None),
        (pybas.jeffreys(), "Jeffreys", None),
        (pybas.eb_local(), "EB-local", None),
        (pybas.eb_local(), "EB-global", None),
        (pybas.aic_prior(), "AIC", None),
        (pybas.bic_prior(), "BIC", None),
        (pybas.bic_prior(np.exp(2)), "AIC", None),
        (pybas.ic_prior(2), "AIC", None),
    ],
    ids=str,
)
def test_objects_and_names_agree(prior, name, alpha):
    assert_allclose(scores(prior), scores(name, alpha), rtol=1e-13)


def test_eb_global_becomes_a_g_prior_even_at_zero():
    prior = resolve_linear_prior("eb-global", None, 41, 6)
    assert (prior.name, prior.g, prior.with_g(7).g) == ("EB-global", None, 7)
    assert_array_equal(prior.with_g(7).scores(K, E), scores("g-prior", 7))
    assert prior.with_g(7).scores(0, 1)[1] == 7 / 8
    assert not np.any(prior.with_g(0).scores(K, E))


def test_objects_print_as_their_call():
    assert repr(pybas.cch(1, 2.5)) == "cch(alpha=1, beta=2.5, s=0)"
    assert repr(pybas.hyper_g_n()) == "hyper_g_n(alpha=3)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pybas.g_prior(0), "g must be positive"),
        (lambda: pybas.g_prior("n"), "g must be a number"),
        (lambda: pybas.testbf_prior(np.inf), "g must be finite"),
        (lambda: pybas.hyper_g(2), "alpha must exceed 2"),
        (lambda: pybas.cch(1, -1), "beta must be positive"),
        (lambda: pybas.tcch(v=0.5), "v must be at least 1"),
        (lambda: pybas.tcch(theta=0), "theta must be positive"),
        (lambda: pybas.tg(1e9), "alpha must be at most"),
        (lambda: pybas.ic_prior(-1), "penalty must be at least 0"),
        (lambda: pybas.robust(0), "n must be at least 1"),
        (lambda: scores(pybas.robust), r"prior=robust\(...\)"),
        (lambda: scores(pybas.hyper_g(), 4), "alpha goes with a prior's name"),
        (lambda: scores("robust", 4), "alpha has no meaning"),
        (lambda: scores(pybas.testbf_prior(9)), r"use g_prior\(9\)"),
        (lambda: scores(pybas.beta_prime(7)), "must exceed 7.5"),
        (lambda: scores(pybas.uniform()), "prior must be one of"),
    ],
)
def test_bad_priors_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
