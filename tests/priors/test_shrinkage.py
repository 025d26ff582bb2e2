"""Draws, nodes, densities and variances within a model."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import pybas
from pybas.priors._bayes_factor import Variance
from pybas.priors.linear import resolve_linear_prior
from pybas.priors.shrinkage import ShrinkagePosterior

MIXTURES = ["JZS", "hyper-g", "hyper-g-n-exact", "robust", "intrinsic", "beta-prime"]
K, E = np.array([1, 4, 4, 17, 19]), np.array([0.99, 0.4, 1e-9, 1e-6, 1e-32])


def prior_of(name, n=20):
    return resolve_linear_prior(name, None, n, 19)


@pytest.mark.parametrize("name", MIXTURES)
def test_nodes_reproduce_the_moments(name):
    mean, variance = prior_of(name).moments(K, E)[:2]
    sizes, nodes, weights = prior_of(name).shrinkage_posterior(K, E).complement_nodes(min_share=0)
    owners = np.repeat(np.arange(len(K)), sizes)
    assert_allclose(np.bincount(owners, weights), 1)
    assert_allclose(np.bincount(owners, weights * nodes), mean, rtol=1e-12)
    assert_allclose(np.bincount(owners, weights * (nodes - mean[owners]) ** 2), variance, 1e-10)


@pytest.mark.parametrize("name", MIXTURES)
def test_gauss_rules_reproduce_the_moments(name):
    mean, variance = prior_of(name).moments(K, E)[:2]
    nodes, weights = prior_of(name).shrinkage_posterior(K, E).complement_rule(4)
    assert_allclose((weights * nodes).sum(axis=1), mean, rtol=1e-9)
    assert_allclose((weights * (nodes - mean[:, None]) ** 2).sum(axis=1), variance, rtol=1e-9)


@pytest.mark.parametrize("name", MIXTURES)
def test_draws_follow_the_density(name):
    posterior = prior_of(name).shrinkage_posterior(4, 0.4)
    rng = np.random.default_rng(1)
    draws = 1 - prior_of(name).shrinkage_posterior(np.full(40_000, 4), 0.4).draw_complement(rng)
    edges = np.quantile(draws, [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])
    tails = [integrate.quad(lambda u: posterior.density(u).item(), edge, 1)[0] for edge in edges]
    expected = -np.diff([1, *tails[:-1], 0]) * len(draws)
    assert stats.chisquare(np.histogram(draws, [0, *edges])[0], expected).pvalue > 1e-3


@pytest.mark.parametrize(("a", "b"), [(0.05, 0.3), (1, 2), (7, 0.5), (4000, 9000)])
def test_draws_of_a_beta_distribution(a, b):
    posterior = ShrinkagePosterior.of_tcch(pybas.tcch(a, b, r=0, v=3).tcch(9, np.ones(50_000)))
    draws = 3 * posterior.draw_complement(np.random.default_rng(2))
    assert stats.kstest(draws, stats.beta(a / 2, b / 2).cdf).pvalue > 1e-3


def test_interleaved_models_get_their_own_draws():
    prior, repeats = prior_of("JZS"), 4000
    k, e = np.tile(K, (repeats, 1)), np.tile(E, (repeats, 1))
    draws = prior.shrinkage_posterior(k, e).draw_complement(np.random.default_rng(3))
    mean, variance = prior.moments(K, E)[:2]
    assert (np.abs(draws.mean(axis=0) - mean) < 4 * np.sqrt(variance / repeats)).all()
    assert_array_equal(
        draws, prior.shrinkage_posterior(k, e).draw_complement(np.random.default_rng(3))
    )


def test_a_laplace_prior_draws_from_the_exact_mixture():
    laplace, exact = (
        prior_of(name).shrinkage_posterior(K, E).draw_complement(np.random.default_rng(4))
        for name in ("ZS-null", "JZS")
    )
    assert_array_equal(laplace, exact)


@pytest.mark.parametrize(("name", "complement"), [("g-prior", 1 / 21), ("BIC", 0)])
def test_a_certain_shrinkage_has_one_node(name, complement):
    posterior = prior_of(name).shrinkage_posterior([2, 3], 0.5)
    assert_allclose(posterior.draw_complement(np.random.default_rng(5)), complement)
    assert_allclose(posterior.complement_nodes(), [[1, 1], [complement] * 2, [1, 1]])
    assert not posterior.density([0.5, 0.9]).any()


@pytest.mark.parametrize("name", ["g-prior", "JZS", "ZS-null", "EB-local", "BIC", "ZS-full"])
def test_plug_in_variances_are_those_of_bas(name):
    prior, k, e = prior_of(name), 4, 0.4
    s = prior.scores(k, e)[1]
    mse, v = e / 15, (1 - s * (1 - e)) / (15 if name == "BIC" else 19)
    assert_allclose(prior.moments(k, e, Variance.BAS_COEF), [1 - s, 0, s * mse, mse])
    assert_allclose(prior.moments(k, e, Variance.BAS_PREDICT), [1 - s, 0, s * v, v])
    assert prior.df(k, bas=True) == (15 if name == "BIC" else 19)


@pytest.mark.parametrize("name", ["AIC", "BIC", "ZS-full"])
def test_flat_priors_give_the_variance_of_a_t(name):
    prior = prior_of(name)
    assert prior.df([4, 17]).tolist() == [15, 2]
    assert_allclose(prior.moments(4, 0.4), [0, 0, 0.4 / 13, 0.4 / 13])
    assert prior.moments(17, 0.4).tolist() == [0, 0, np.inf, np.inf]


def test_three_rows_have_infinite_variances_unless_the_slopes_are_zero():
    assert prior_of("JZS", n=3).moments(1, 0.4)[2:].tolist() == [np.inf, np.inf]
    assert prior_of("EB-local", n=3).moments(1, 0.9).tolist() == [1, 0, 0, np.inf]


@pytest.mark.parametrize("e", [1e-10, 1e-14, 1e-22])
def test_both_routes_to_the_noise_variance_in_a_nearly_saturated_model(e):
    n, k = 5, 1

    def integral(power):
        """Of (1 - R^2 g / (1 + g))^power under the posterior of log g, with hyper-g-n."""

        def integrand(log_g):
            g = mpmath.exp(log_g)
            left = (1 + e * g) / (1 + g)
            return g * (1 + g / n) ** -1.5 * (1 + g) ** (-k / 2) * left ** (power - (n - 1) / 2)

        return mpmath.quad(integrand, np.arange(-40, 141, 10))

    prior = resolve_linear_prior("hyper-g-n-exact", None, n, k)
    _, nodes, weights = prior.shrinkage_posterior([k], [e]).complement_nodes()
    expected = float(integral(1) / integral(0)) / (n - 3)
    assert_allclose(prior.moments([k], [e])[3], expected, rtol=1e-10)
    assert_allclose((e + (1 - e) * weights @ nodes) / (n - 3), expected, rtol=1e-10)
