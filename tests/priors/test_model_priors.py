import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pybas

SIZES = np.arange(9)


def truncated(mass, normalise=True):
    kept = mass * (SIZES <= 4)
    return kept / kept.sum() if normalise else kept


@pytest.mark.parametrize(
    ("prior", "mass_of_sizes"),
    [
        (pybas.uniform(), special.comb(8, SIZES)),
        (pybas.beta_binomial(), np.full(9, 1 / 9)),
        (pybas.beta_binomial(0.5, 7), stats.betabinom.pmf(SIZES, 8, 0.5, 7)),
        (pybas.tr_beta_binomial(2, 3, 4), truncated(stats.betabinom.pmf(SIZES, 8, 2, 3), False)),
        (pybas.tr_poisson(1.5, 4), truncated(stats.poisson.pmf(SIZES, 1.5))),
        (pybas.tr_power_prior(2, 4), truncated(5.0 ** (-2 * SIZES))),
        (pybas.size_prior(lambda size: size, 4), truncated(SIZES)),
        (pybas.size_prior([0, 1, 2, 3, 4]), truncated(SIZES)),
    ],
    ids=lambda value: str(value) if hasattr(value, "name") else "",
)
def test_the_mass_of_each_size(prior, mass_of_sizes):
    assert_allclose(np.exp(prior.log_size_weights(8)) * special.comb(8, SIZES), mass_of_sizes)


@pytest.mark.parametrize("probs", [[0.1, 0.2], [1, 0.1, 0.2]])
def test_bernoulli_probabilities_may_include_the_intercept(probs):
    assert pybas.bernoulli(probs).column_probabilities(2).tolist() == [0.1, 0.2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pybas.bernoulli(1.5), "between 0 and 1"),
        (lambda: pybas.bernoulli([0.1, 0.2]).column_probabilities(5), "2 probabilities for 5"),
        (lambda: pybas.beta_binomial(-1, 1), "shape parameter alpha"),
        (lambda: pybas.tr_beta_binomial(1, 1), "trunc"),
        (lambda: pybas.tr_poisson(0, 3), "lambda_"),
        (lambda: pybas.size_prior([0, 0]), "positive weight"),
    ],
)
def test_bad_model_priors_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
