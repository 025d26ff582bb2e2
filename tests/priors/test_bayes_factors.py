from pathlib import Path

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybas
from pybas import log_bayes_factor
from pybas.priors.linear import resolve_linear_prior
from tests.priors.plain import laplace_scores, log_integral, log_mixture

RECORDED = pd.read_csv(Path(__file__).with_name("log_bayes_factors.csv"), dtype=str)
MODELS = [(41, 3, 0.6), (8, 6, 0.02), (12, 1, 1.0), (200, 15, 0.9), (25, 4, 1e-7)]
LAPLACE = ["ZS-null", "hyper-g-laplace", "hyper-g-n"]
MIXTURES = ["hyper-g", "hyper-g-n-exact", "JZS", "robust", "intrinsic", "beta-prime"]


def assert_close(actual, expected, tolerance=1e-10):
    error = np.abs(actual - np.asarray(expected)) / np.maximum(1, np.abs(expected))
    assert np.max(error) <= tolerance


def reference(name, n, k, e, alpha):
    """The log Bayes factor and the shrinkage of JZS or hyper-g, in long double."""
    a, b, c = (0.5, -0.5, alpha * n / 2) if name == "JZS" else (alpha / 2 - 1, 1, 0)
    factors = [((n - 1) / 2, 1 / np.longdouble(e))]
    plain, raised = (log_integral(a + k / 2 + j, b, 0, factors, c) for j in (0, 1))
    logmarg = plain - log_integral(a, b, c=c) - (n - 1) / 2 * np.log(np.longdouble(e))
    return float(logmarg), float(-np.expm1(raised - plain))


@pytest.mark.parametrize("prior", RECORDED.prior.unique())
def test_values_from_34_digit_quadrature(prior):
    rows = RECORDED[RECORDED.prior == prior].drop(columns="prior").map(float)
    alpha = None if prior == "robust" else rows.alpha
    logmarg, shrinkage = log_bayes_factor(prior, rows.n, rows.k, rows.one_minus_r2, alpha)
    assert len(rows) == 80
    assert_close(logmarg, rows.logmarg, 1e-11)
    assert_close(shrinkage, rows.shrinkage, 1e-13)


@pytest.mark.parametrize(("n", "k", "e"), MODELS)
class TestClosedForms:
    def test_hyper_g_and_jeffreys(self, n, k, e):
        m, r2 = n - 1, 1 - mp.mpf(e)
        for prior, alpha, constant in [("hyper-g", 3, 1), ("Jeffreys", 2, 2)]:
            c = (k + alpha) / 2
            with mp.workdps(40):
                plain, raised = (mp.hyp2f1(m / 2, 1 + j, c + j, 1 - mp.mpf(e)) for j in (0, 1))
            expected = mp.log(constant / (k + alpha - 2) * plain), raised / (c * plain)
            assert_close(np.array(log_bayes_factor(prior, n, k, e)), list(map(float, expected)))
        ours = pybas.hypergeometric2f1(m / 2, 1, (k + 3) / 2, float(r2)) - np.log(k + 1)
        assert_close(log_bayes_factor("hyper-g", n, k, 1 - float(r2))[0], ours)

    def test_hyper_g_n_is_appell_f1(self, n, k, e):
        f1 = pybas.appell_f1(1, (n - 1) / 2, 2, (k + 4) / 2, 1 - e, 1 - 1 / n)
        actual = log_bayes_factor(pybas.hyper_g_n(4), n, k, 1 - (1 - e))[0]
        assert_close(actual, f1 + np.log(2 / (n * (k + 2))))

    def test_robust_is_2f1(self, n, k, e):
        m, v = n - 1, (n + 1) / (k + 1)
        gauss = pybas.hypergeometric2f1(m / 2, (k + 1) / 2, (k + 3) / 2, -(1 - e) / (e * v))
        expected = gauss - k / 2 * np.log(v) - m / 2 * np.log(e) - np.log(k + 1)
        assert_close(log_bayes_factor("robust", n, k, e)[0], expected)

    @pytest.mark.parametrize("d", [1, 2])
    def test_intrinsic_is_appell_f1(self, n, k, e, d):
        m, g = n - 1, n / (k + d)
        f1 = pybas.appell_f1((k + 1) / 2, (k - m) / 2, m / 2, k / 2 + 1, -1 / g, -1 / (e * g))
        constant = float(mp.log(mp.beta((k + 1) / 2, 0.5) / mp.pi))
        expected = f1 + constant - k / 2 * np.log(g) - m / 2 * np.log(e)
        assert_close(log_bayes_factor("intrinsic", n, k, e, d)[0], expected)

    def test_beta_prime_is_elementary(self, n, k, e):
        q = (n - k - 1.5) / 2
        expected = -q * mp.log(e) + mp.log(mp.beta(k / 2 + 0.25, q) / mp.beta(0.25, q))
        assert_close(log_bayes_factor("beta-prime", n, k, e)[0], float(expected))

    def test_tcch_is_appell_f1_over_2f1(self, n, k, e):
        a, b, r, v, theta, m = 1.5, 3, 2, 4, 0.3, n - 1
        top = (a + k) / 2
        expected = (
            pybas.appell_f1(top, r, m / 2, top + b / 2, 1 - 1 / theta, -(1 - e) / (e * v))
            - pybas.hypergeometric2f1(r, a / 2, (a + b) / 2, 1 - 1 / theta)
            + float(mp.log(mp.beta(top, b / 2) / mp.beta(a / 2, b / 2)))
            - (k * np.log(v) + m * np.log(e)) / 2
        )
        assert_close(log_bayes_factor(pybas.tcch(a, b, 0, r, v, theta), n, k, e)[0], expected)

    def test_fixed_and_local_g(self, n, k, e):
        m = n - 1
        best = max((m - k) * (1 - e) / (k * e) - 1, 0)
        for prior, g in [("g-prior", n), ("RIC", 400), ("benchmark", 400), ("EB-local", best)]:
            expected = (m - k) / 2 * np.log1p(g) - m / 2 * np.log1p(e * g), g / (1 + g)
            assert_close(np.array(log_bayes_factor(prior, n, k, e, n_columns=20)), expected)

    def test_information_criteria(self, n, k, e):
        for prior, penalty in [("AIC", 2), ("BIC", np.log(n)), (pybas.ic_prior(3), 3)]:
            expected = -(n * np.log(e) + penalty * k) / 2, 1
            assert_close(np.array(log_bayes_factor(prior, n, k, e)), expected)
            kernel = resolve_linear_prior(prior, None, n, k).bayes_factor(log_ssy=np.log(7))
            assert_close(kernel.scores(k, e)[0], -(n * np.log(7 * e) + penalty * (k + 1)) / 2)


@pytest.mark.parametrize(("n", "k", "e"), [(30, 4, 0.5), (9, 4, 1e-12), (500, 2, 1e-14)])
@pytest.mark.parametrize("name", ["JZS", "hyper-g", "robust"])
def test_moments_keep_their_digits_in_near_perfect_fits(name, n, k, e):
    v = mp.mpf(n + 1) / (k + 1)
    density, least_g = {
        "JZS": (lambda g: mp.sqrt(n / (2 * mp.pi * g**3)) * mp.exp(-n / (2 * g)), 0),
        "hyper-g": (lambda g: (1 + g) ** -1.5 / 2, 0),
        "robust": (lambda g: mp.sqrt(v) * (1 + g) ** -1.5 / 2, v - 1),
    }[name]
    logmarg, mean, variance = log_mixture(density, n, k, e, least_g)
    prior = resolve_linear_prior(name, None, n, k)
    noise = (e + (1 - e) * mean) / (n - 3)
    slope_scale = (1 - mean) * noise - (1 - e) * variance / (n - 3)
    assert_close(prior.scores(k, e)[0], logmarg)
    assert_allclose(prior.moments(k, e), [mean, variance, slope_scale, noise], rtol=1e-10)


@pytest.mark.parametrize("s", [-300.0, -5.0, 40.0])
def test_tcch_with_an_exponential_factor_and_two_modes(s):
    n, k, e = 150, 3, 0.2
    prior = [(3, 1 / 0.01)]
    posterior = log_integral(2, 1.5, s / 4, [*prior, ((n - 1) / 2, 1 + (1 - e) / (2 * e))])
    expected = posterior - log_integral(0.5, 1.5, s / 4, prior)
    expected -= (k * np.log(2) + (n - 1) * np.log(e)) / 2
    assert_close(log_bayes_factor(pybas.tcch(1, 3, s, 3, 2, 0.01), n, k, e)[0], float(expected))


@pytest.mark.parametrize("name", LAPLACE)
@pytest.mark.parametrize(
    ("n", "k", "e"),
    [*MODELS, (4, 1, 1e-9), (10, 6, 1e-20), (10, 7, 0.3), (1000, 3, 5e-9), (10**6, 5, 1e-10)],
)
def test_laplace_priors_follow_their_formula_to_full_precision(name, n, k, e):
    logmarg, complement = laplace_scores(name, n, k, e)
    prior = resolve_linear_prior(name, None, n, k)
    exact = resolve_linear_prior(prior.approximates, None, n, k)
    assert_close(prior.scores(k, e)[0], logmarg)
    assert_allclose(prior.moments(k, e)[0], np.clip(complement, 0, 1), rtol=1e-9)
    assert_allclose(prior.moments(k, e)[1:], exact.moments(k, e)[1:], rtol=1e-14)


@pytest.mark.parametrize(("k", "e"), [(0, 1.0), (2, 0.5), (5, 1.1e-10)])
def test_zs_full_compares_with_the_full_model(k, e):
    full = {"n_columns": 6, "full_one_minus_r2": 1e-10}
    expected = -laplace_scores("ZS-null", 41, 6 - k, 1e-10 / e, m=40 - k)[0]
    assert_close(np.array(log_bayes_factor("ZS-full", 41, k, e, **full)), [expected, 1])
    assert log_bayes_factor("ZS-full", 41, 6, 1e-10, **full) == (0, 1)


@pytest.mark.parametrize(
    ("name", "alpha", "n", "k", "e"),
    [
        pytest.param("JZS", 1, 10**5, 1, 0.999, id="a narrow peak"),
        pytest.param("JZS", 1, 3000, 2, 0.5, id="a log marginal beyond 720"),
        pytest.param("JZS", 1, 1000, 3, 5e-9, id="a near-perfect fit"),
        pytest.param("JZS", 41, 41, 20, 0.3, id="a large alpha"),
        pytest.param("JZS", 1e6, 10**6, 10, 0.99, id="a huge alpha"),
        pytest.param("JZS", 1e-4, 20, 2, 0.7, id="a tiny alpha"),
        pytest.param("JZS", 1, 200, 198, 0.9, id="one residual degree of freedom"),
        pytest.param("hyper-g", 3, 8, 6, 0.4, id="few rows"),
        pytest.param("hyper-g", 3, 1500, 2, 0.3, id="beyond the range of 2F1"),
        pytest.param("hyper-g", 3, 300, 290, 0.01, id="a plateau"),
        pytest.param("hyper-g", 3, 10**6, 3, 1e-10, id="a huge near-perfect fit"),
    ],
)
def test_exact_priors_where_bas_fails(name, alpha, n, k, e):
    actual = np.array(log_bayes_factor(name, n, k, e, alpha))
    assert_close(actual, reference(name, n, k, e, alpha))


def test_a_clear_small_effect_is_not_shrunk_away():
    assert log_bayes_factor("JZS", 10**5, 1, 0.999)[1] == pytest.approx(0.99998, abs=1e-5)


class TestEdges:
    @pytest.mark.parametrize("name", [*MIXTURES, *LAPLACE, "g-prior", "EB-local"])
    def test_the_null_model(self, name):
        assert log_bayes_factor(name, 20, 0, 1.0) == (0, 0 if name == "ZS-null" else 1)

    def test_jeffreys_has_no_null_and_no_saturated_model(self):
        assert log_bayes_factor("Jeffreys", 5, [0, 4], [1, 0])[0].tolist() == [-np.inf, np.inf]
        prior = resolve_linear_prior("Jeffreys", None, 5, 4)
        assert prior.excludes_null and prior.needs_residual_df

    @pytest.mark.parametrize(
        ("name", "shrinkage"),
        [
            ("g-prior", 6 / 7),
            ("hyper-g", 2 / 3),
            ("robust", 1 - 6 / 7 / 3),
            ("hyper-g-laplace", 2 / 5),
            ("ZS-null", 0),
            ("EB-local", 0),
            ("beta-prime", 0),
        ],
    )
    def test_saturated_models_carry_no_evidence(self, name, shrinkage):
        scores = log_bayes_factor(name, 6, [5, 5, 7], [0, 1e-29, 0])
        assert_allclose(scores, [[0] * 3, [shrinkage] * 3], atol=1e-14)

    @pytest.mark.parametrize("name", [*MIXTURES, *LAPLACE, "EB-local", "AIC", "BIC"])
    def test_an_exact_fit_is_infinite_evidence(self, name):
        assert log_bayes_factor(name, 20, 3, 0) == (np.inf, 1)

    def test_a_light_tail_keeps_an_exact_fit_finite(self):
        # The likelihood is (1+g)^((m-k)/2), whose mean is (alpha - 2) / (alpha - 2 - (m - k)).
        assert_close(log_bayes_factor("hyper-g", 6, 3, 0, alpha=10)[0], np.log(8 / 6))
        assert log_bayes_factor("hyper-g", 6, 3, 0, alpha=4)[0] == np.inf

    @pytest.mark.parametrize("name", [*MIXTURES, *LAPLACE])
    def test_scores_are_finite_and_shrinkage_is_a_fraction(self, name):
        e = np.concatenate([np.logspace(-32, 0, 33), 1 - np.logspace(-16, -1, 16)])
        for n in (2, 3, 4, 5, 7, 50, 10**4, 10**9):
            ranks = np.array([0, 1, 2, 3, 30, n - 4, n - 3, n - 2, n - 1]).clip(0, min(n, 10**4))
            logmarg, shrinkage = log_bayes_factor(name, n, ranks[:, None], e)
            assert np.isfinite(logmarg).all()
            assert ((shrinkage >= 0) & (shrinkage <= 1)).all()


class TestParadoxes:
    def test_bartlett_a_vaguer_prior_favours_the_null_whatever_the_data(self):
        g = np.array([1e10, 1e20, 1e30])
        logmarg = log_bayes_factor("g-prior", 50, 2, 0.3, alpha=g)[0]
        assert_allclose(logmarg, -np.log(g) - 24.5 * np.log(0.3), atol=1e-7)
        assert logmarg[-1] < -30

    def test_information_a_fixed_g_bounds_the_evidence(self):
        logmarg = log_bayes_factor("g-prior", 10, 2, [1e-15, 1e-30, 0])[0]
        assert_allclose(logmarg, 3.5 * np.log(11))

    @pytest.mark.parametrize("name", [*MIXTURES, "EB-local"])
    def test_information_other_priors_let_it_grow(self, name):
        logmarg = log_bayes_factor(name, 10, 2, [1e-10, 1e-20, 1e-30])[0]
        assert (np.diff(logmarg) > 3 * np.log(1e10) - 1e-6).all()


def test_arguments_broadcast_and_scalars_stay_scalars():
    logmarg, shrinkage = log_bayes_factor("hyper-g", [[20], [30]], [1, 2, 3], 0.5, [[3], [4]])
    assert logmarg.shape == shrinkage.shape == (2, 3)
    assert (logmarg[1, 2], shrinkage[1, 2]) == log_bayes_factor("HYPER-G", 30, 3, 0.5, 4)
    assert isinstance(log_bayes_factor("BIC", 30, 3, 0.5)[0], float)
    assert log_bayes_factor("JZS", 30, [], [])[0].shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (("JZS", 20, 2, 0.5, -1), {}, "alpha must be positive"),
        (("hyper-g", 20, 2, 0.5, 1.5), {}, "alpha must exceed 2"),
        (("hyper-g-n", 20, 2, 0.5, 2), {}, "alpha must exceed 2"),
        (("JZS", 20, 2, 1.5), {}, "one_minus_r2 must be a number from 0 to 1"),
        (("JZS", 20, 2, np.nan), {}, "one_minus_r2"),
        (("JZS", 20, 2.5, 0.5), {}, "k must be a whole number"),
        (("JZS", "20", 2, 0.5), {}, "n must be a number"),
        (("JZS", 20, [1, 2], [0.1, 0.2, 0.3]), {}, "do not broadcast"),
        (("Cauchy", 20, 2, 0.5), {}, "prior must be one of"),
        (("EB-global", 20, 2, 0.5), {}, "all the models"),
        (("RIC", 20, 2, 0.5), {}, "needs n_columns"),
        (("ZS-full", 20, 2, 0.5), {"n_columns": 4}, "full_one_minus_r2"),
        (("ZS-full", 20, 2, 0.5), {"n_columns": 19, "full_one_minus_r2": 0.1}, "n_columns"),
    ],
)
def test_bad_arguments_are_named(arguments, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        log_bayes_factor(*arguments, **settings)
