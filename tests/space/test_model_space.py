"""Model priors, constraints, counting and splitting."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pybas
from pybas.space.counting import count_models, prior_summary
from pybas.space.ordering import strongest_first
from pybas.space.splitting import split
from tests.generators.regressions import mixed_units, with_factors
from tests.likelihoods.linear.cases import setup
from tests.space.plain import admissible_models

K = np.arange(5)


def space_of(formula, p=6, **constraints):
    return setup(mixed_units(30, p), formula, **constraints)[1]


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (pybas.uniform(), np.ones(7)),
        (pybas.bernoulli(0.2), 0.2 ** np.arange(7) * 0.8 ** (6 - np.arange(7))),
        (pybas.tr_beta_binomial(2, 3, 4), special.beta(K + 2, 6 - K + 3) / special.beta(2, 3)),
        (
            pybas.tr_poisson(2, 4),
            stats.poisson.pmf(K, 2) / stats.poisson.cdf(4, 2) / special.comb(6, K),
        ),
        (pybas.tr_power_prior(2, 4), 25.0**-K / (25.0**-K).sum() / special.comb(6, K)),
        (pybas.size_prior(lambda k: k + 1, trunc=4), (K + 1) / 15 / special.comb(6, K)),
    ],
)
def test_prior_of_one_model_by_size(prior, expected):
    assert_allclose(
        np.exp(space_of("y ~ .", modelprior=prior).log_size_prior), expected, rtol=1e-13
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pybas.bernoulli(1.5), "probability.*between 0 and 1"),
        (lambda: pybas.beta_binomial(-1, 1), "shape parameter alpha must be positive"),
        (lambda: pybas.tr_beta_binomial(1, 1), "trunc"),
        (lambda: pybas.tr_poisson(1, 2.5), "trunc must be a whole number"),
        (lambda: pybas.size_prior([0, 0]), "positive weight"),
        (lambda: space_of("y ~ .", modelprior=pybas.uniform), "must be a model prior"),
        (
            lambda: space_of("y ~ .", modelprior=pybas.bernoulli([0.1, 0.2])),
            "2 probabilities for 6",
        ),
        (lambda: space_of("y ~ x0", modelprior=pybas.size_prior([0, 0, 1])), "rules out every"),
        (lambda: space_of("y ~ x0 + x0:x1", force_heredity=True), "lacks x1"),
        (lambda: space_of("y ~ .", groups=["x0", "x1"]), r"groups=\[\["),
        (lambda: space_of("y ~ .", include_always=["x1"], excluded=[1]), "x1 is both forced"),
        (
            lambda: space_of("y ~ x0*x1", force_heredity="weak", include_always=["x0:x1"]),
            "x0 or x1",
        ),
        (
            lambda: space_of(
                "y ~ x0*x1 + x2*x3", force_heredity=True, groups=[["x0", "x2:x3"], ["x2", "x0:x1"]]
            ),
            "make them one group",
        ),
    ],
)
def test_bad_priors_and_constraints_name_their_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("formula", "constraints", "count"),
    [
        ("y ~ x0*x1", {"force_heredity": True}, 5),
        ("y ~ (x0+x1+x2)^2", {"force_heredity": True}, 18),
        ("y ~ x0*x1*x2", {"force_heredity": True}, 19),
        ("y ~ x0*x1", {"force_heredity": "weak"}, 7),
        ("y ~ x0*x1", {"modelprior": pybas.bernoulli_heredity()}, 5),
        ("y ~ f*g", {"force_heredity": True}, 5),
        ("y ~ f*g", {"groups": True}, 8),
        ("y ~ x0 + I(x0^2)", {"force_heredity": True}, 4),
        ("y ~ x0*x1 + x2", {"force_heredity": True, "include_always": "~ x1:x0"}, 2),
        ("y ~ x0*x1 + x2", {"force_heredity": True, "excluded": [0]}, 4),
        ("y ~ x0 + x1 + x2", {"modelprior": pybas.bernoulli([1, 0, 0.3])}, 2),
        ("y ~ x0 + x1 + x2 + x3", {"groups": {"a": ["x0", "x1"], "b": ["x1", "x3"]}}, 4),
    ],
)
def test_number_of_admissible_models(formula, constraints, count):
    assert count_models(setup(with_factors(), formula, **constraints)[1]) == count


def test_large_spaces_are_counted_without_listing_them():
    assert count_models(space_of("y ~ .", 41)) == 2**41
    assert count_models(space_of("y ~ .", 2000, modelprior=pybas.tr_poisson(1, 900))) == math.inf
    expected = sum(math.comb(8, k) * 2 ** math.comb(k, 2) for k in range(9))
    assert count_models(space_of("y ~ .^2", 8, force_heredity=True)) == expected


def test_too_many_combinations_of_parents_are_sampled():
    space = space_of("y ~ .^2", 22, force_heredity=True, modelprior=pybas.tr_poisson(5, 12))
    by_size = [
        sum(math.comb(22, k) * math.comb(math.comb(k, 2), size - k) for k in range(size + 1))
        for size in range(13)
    ]
    assert count_models(space) == pytest.approx(sum(by_size), rel=0.02)
    mass, summary = np.exp(space.log_size_prior) * by_size, prior_summary(space)
    assert not summary.exact
    assert_allclose(summary.size_probs[:13], mass / mass.sum(), atol=0.005)


@pytest.mark.parametrize("n_subtrees", [2, 7, 1000])
def test_reordered_subtrees_hold_each_model_once(n_subtrees):
    space = setup(with_factors(), "y ~ f*x0*x1 + x2", force_heredity=True)[1]
    reordered = strongest_first(space, np.random.default_rng(0).random(space.n_columns))
    assert admissible_models(reordered) == admissible_models(space)
    subtrees = split(reordered, n_subtrees)
    for model in admissible_models(space):
        units = set(reordered.unit_of_column[list(model)].tolist())
        assert sum({u for u in units if u < s.depth} == set(s.units) for s in subtrees) == 1
