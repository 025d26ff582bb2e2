"""Inputs on which BAS 2.0.2 is wrong, with values from R's glm, mpmath or direct minimisation."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pybas
from tests.generators.waves import waves
from tests.likelihoods.glm import plain
from tests.public_data import load

PIMA = pybas.datasets.pima(part="train")


def largest(fit, field="logmarg"):
    return getattr(fit, field)[fit.size.argmax()]


def logmarg_of(formula, data=PIMA, **options):
    return largest(pybas.bas_glm(formula, data, **options))


@pytest.mark.filterwarnings("ignore:the data are overdispersed")
def test_default_prior_with_a_large_wald_statistic():
    fit = pybas.bas_glm("y ~ lbase + trt + lage + V4", load("epil"), family="poisson")
    assert largest(fit) == approx(-873.95, abs=0.005)
    assert fit.probne0["V4"] == approx(0.826, abs=0.0005)

    one = plain.fit_one(fit.design, fit.family, range(4))

    def log_t(a, s):
        return mpmath.log(mpmath.beta(a / 2, 118) * mpmath.hyp1f1(a / 2, a / 2 + 118, -s / 2))

    expected = one.log_likelihood + np.log(2 * np.pi / one.information) / 2
    assert largest(fit) == approx(expected + float(log_t(4.5, one.wald) - log_t(0.5, 0)), abs=1e-7)


def test_hyper_g_is_exact_and_shrinks():
    for prior in (pybas.hyper_g(), pybas.tg(1), pybas.tcch(), "hyper-g"):
        assert logmarg_of("type ~ bp", betaprior=prior) == approx(-126.8631, abs=1e-4)
    formula = "Claims ~ log(Holders) + Group + Age"
    fit = pybas.bas_glm(formula, load("insurance"), family="poisson", betaprior=pybas.hyper_g())
    assert ((fit.shrinkage > 0) & (fit.shrinkage <= 1)).all()


@pytest.mark.filterwarnings("ignore:the data are overdispersed")
def test_overwhelming_counts():
    data = waves(5000).eval("k = floor(w * exp(0.5 + 0.6 * x1 + 0.4 * e))")
    for prior in ("hyper-g", "hyper-g-n", "robust", "intrinsic", "beta-prime"):
        options = {"family": "poisson", "betaprior": prior, "modelprior": pybas.uniform()}
        fit = pybas.bas_glm("k ~ x1 + x2 + x3", data, **options)
        assert fit.probne0["x1"] == 1 and fit.probne0[["x2", "x3"]].max() < 0.05
        if prior == "hyper-g":
            scores = dict(zip(plain.stored_models(fit), fit.logmarg, strict=True))
            assert scores[0,] - scores[()] == approx(2412.08, abs=0.01)


@pytest.mark.parametrize("unit", [1, 1000, 1e-200])
def test_gamma_does_not_depend_on_the_units_of_the_response(unit):
    cats = load("cats").eval(f"Hwt = Hwt * {unit}")
    fit = pybas.bas_glm("Hwt ~ Bwt + Sex", cats, family="Gamma", betaprior=pybas.bic_prior())
    assert fit.logmarg[0] + 144 * np.log(unit) == approx(-253.175, abs=5e-4)
    assert_allclose(fit.probne0, [1, 1, 0.144], atol=5e-4)
    mixture = fit.update(pybas.robust())
    reference = pybas.bas_glm("Hwt ~ Bwt + Sex", load("cats"), family="gamma", betaprior="robust")
    assert_allclose(mixture.probne0, reference.probne0, rtol=1e-9)
    assert_allclose(mixture.coef().postsd, reference.coef().postsd, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:the data are overdispersed")
def test_predictions_keep_the_offset():
    data, options = load("insurance"), {"family": "poisson", "betaprior": "BIC"}
    fit = pybas.bas_glm(
        "Claims ~ Age + offset(log(Holders))", data, include_always="~ Age", **options
    )
    assert fit.predict(data[:1]).fit[0] == approx(39.64, abs=0.005)
    assert fit.fitted(type="response")[0] == approx(39.64, abs=0.005)
    assert fit.fitted()[0] == approx(np.log(39.64), abs=1e-3)


def test_truncated_prior_keeps_each_models_own_intercept():
    truncated = pybas.tr_beta_binomial(1, 1, 2)
    fit = pybas.bas_glm("type ~ .", PIMA, modelprior=truncated, method="deterministic")
    assert fit.predict(PIMA[:1], estimator="HPM").fit[0] == approx(0.0766, abs=5e-5)


def test_standard_errors_for_new_rows():
    fit = pybas.bas_glm("type ~ glu", PIMA, betaprior="BIC", include_always=["glu"])
    for estimator in ("BMA", "HPM", "MPM", "BPM"):
        link = fit.predict(PIMA[:1], se_fit=True, type="link", estimator=estimator)
        response = fit.predict(PIMA[:1], se_fit=True, estimator=estimator)
        assert link.se_bma_fit[0] == approx(0.3268, abs=5e-5)
        assert response.se_bma_fit[0] == approx(0.0281, abs=5e-5)
        ends = link.fit[0] + np.array([-1, 1]) * 1.959963985 * link.se_bma_fit[0]
        assert_allclose(response.confint().iloc[0, :2], 1 / (1 + np.exp(-ends)))

    data = waves().eval("b = x1 + 1.5 * e > 0")
    fit = pybas.bas_glm("b ~ x1 + x2", data, betaprior="BIC", include_always="~ x1 + x2")
    link = fit.predict(data[:3], se_fit=True, type="link")
    assert_allclose(link.fit, [2.98735, 3.19367, 1.21918], atol=1e-5)
    assert_allclose(link.se_bma_fit, [1.1745, 1.3235, 0.6513], atol=1e-4)
    free = pybas.bas_glm("b ~ x1 + x2", data, betaprior="BIC").predict(data, se_fit=True)
    assert free.se_bma_fit.between(1e-3, 0.5).all()


@pytest.mark.parametrize("method", ["auto", "deterministic", "MCMC+BAS", "MCMC", "informed"])
def test_heredity_under_every_search(method):
    fit = pybas.bas_glm(
        "type ~ bp * skin + ped",
        PIMA,
        force_heredity=True,
        method=method,
        mcmc_iterations=50_000 if method == "MCMC" else None,
        seed=1,
    )
    assert fit.n_models <= 10
    assert fit.probne0["bp:skin"] == approx(0.233, abs=5e-4 if fit.exact else 0.03)


def test_heredity_after_the_fit():
    free = pybas.bas_glm("type ~ bp * skin + ped", PIMA)
    fit = pybas.force_heredity_bas(free)
    assert fit.probne0["bp:skin"] == approx(0.233, abs=5e-4)
    assert fit.priorprobs.sum() == approx(1)
    deviances = dict(zip(plain.stored_models(free), free.deviance, strict=True))
    assert_allclose(fit.deviance, [deviances[model] for model in plain.stored_models(fit)])


def test_laplace_gives_the_exact_value():
    fit = pybas.bas_glm("type ~ glu", PIMA, betaprior=pybas.hyper_g(), laplace=True)
    assert (largest(fit), largest(fit, "shrinkage")) == approx((-108.125, 0.945), abs=5e-4)


@pytest.mark.filterwarnings("ignore:the data are overdispersed")
def test_small_integrals_keep_their_digits():
    assert logmarg_of("type ~ .", betaprior=pybas.intrinsic()) == approx(-103.3797, abs=1e-4)
    data = {"y": [1e3, 3e3, 1e4, 3e4, 1e5], "x": [1, 2, 3, 4, 5]}
    found = logmarg_of("y ~ x", data, family="poisson", betaprior=pybas.hyper_g_n())
    assert found == approx(-68.96, abs=0.005)


def test_local_empirical_bayes_at_g_zero():
    data = {"y": [0, 1, 0, 0, 1, 0, 1, 1], "x": [1, 2, 3, 4, 5, 6, 3, 6]}
    assert logmarg_of("y ~ x", data, betaprior=pybas.eb_local()) == approx(-4.9605, abs=1e-4)


def test_r2_uses_the_weights():
    data = load("menarche")
    shares = pybas.bas_glm("I(Menarche / Total) ~ Age", data, weights="Total")
    counts = pybas.bas_glm("cbind(Menarche, Total - Menarche) ~ Age", data)
    assert largest(shares, "r2") == approx(0.9928, abs=5e-5)
    assert_allclose(counts.logmarg, shares.logmarg, rtol=1e-13)
    assert counts.update(pybas.testbf_prior(25)).logmarg[-1] == approx(-775.29, abs=0.005)


def test_median_probability_model():
    fit = pybas.bas_glm("type ~ .", PIMA)
    chosen = list(fit.probne0.index[fit.probne0 > 0.5][1:])
    alone = pybas.bas_glm(f"type ~ {' + '.join(chosen)}", PIMA, include_always=chosen)
    assert_allclose(fit.predict(PIMA, estimator="MPM").fit, alone.predict(PIMA).fit, rtol=1e-7)
    assert_allclose(fit.coef(estimator="MPM").postmean[chosen], alone.coef().postmean[chosen], 1e-7)


def test_gamma_where_fisher_scoring_diverges():
    data = {"y": [50, 1, 1, 1, 1, 1, 1, 50], "x": [1, 4, 4, 4, 5, 5, 5, 9]}
    fit = pybas.bas_glm("y ~ x", data, family="gamma")
    assert_allclose(largest(fit, "mle"), [2.4736, 0.0230], atol=5e-5)
    assert fit.converged.all()


def test_wald_statistic_of_zero():
    data = {"y": [0, 1, 0, 1, 0, 1, 0, 1], "x": [0, 0, 0, 0, 1, 1, 1, 1]}
    assert logmarg_of("y ~ x", data, betaprior=pybas.robust()) == approx(-6.4180, abs=1e-4)
    assert logmarg_of("y ~ x", data, betaprior=pybas.tg()) == approx(-5.3783, abs=1e-4)


def test_priors_honour_their_n_and_the_default_counts_the_rows_used():
    for maker in (pybas.bic_prior, pybas.robust, pybas.intrinsic):
        given, default = (logmarg_of("type ~ glu", betaprior=maker(n)) for n in (10, None))
        assert given != approx(default)
        assert logmarg_of("type ~ glu", betaprior=maker(200)) == default
    assert logmarg_of("type ~ glu") == approx(-108.047, abs=5e-4)
    assert pybas.bas_glm("type ~ glu", PIMA, subset="age > 30").betaprior.beta == sum(PIMA.age > 30)


def test_update_is_a_fresh_fit():
    updated = pybas.bas_glm("type ~ .", PIMA, link="probit").update("g-prior", alpha=50)
    fresh = pybas.bas_glm("type ~ .", PIMA, link="probit", betaprior=pybas.g_prior(50))
    pd.testing.assert_series_equal(updated.probne0, fresh.probne0)
    pd.testing.assert_series_equal(updated.predict().fit, fresh.predict().fit)


def test_coefficients_reproduce_the_predictions():
    fit = pybas.bas_glm("type ~ glu", PIMA, include_always=["glu"], betaprior=pybas.g_prior(10))
    coefficients = fit.coef().postmean
    assert (fit.mle[0][0], coefficients["Intercept"]) == approx((-5.504, -5.056), abs=5e-4)
    assert_allclose(fit.x @ coefficients, fit.fitted())


def test_aliased_columns_count_in_the_size_but_not_the_rank():
    data = PIMA.assign(twice=2 * PIMA.glu, one=7.0)
    fit = pybas.bas_glm("type ~ glu + twice + one", data, betaprior="BIC")
    assert (largest(fit), largest(fit, "rank")) == approx((-106.336, 2), abs=5e-4)
    assert list(largest(fit, "mle")[2:]) == list(largest(fit, "mle_se")[2:]) == [0, 0]
    assert_allclose(fit.probne0["glu"], fit.probne0["twice"])
    assert np.isfinite(fit.predict(data, se_fit=True).confint()).all(axis=None)


@pytest.mark.parametrize("initprobs", ["eplogp", "marg-eplogp"])
def test_sampling_probabilities_from_p_values(initprobs):
    fit = pybas.bas_glm("type ~ .", PIMA, method="deterministic", n_models=100, initprobs=initprobs)
    assert fit.which[fit.search_order[0]].tolist().count(2) == 1
    assert_allclose(fit.probne0, pybas.bas_glm("type ~ .", PIMA).probne0, atol=0.02)


def test_single_fit():
    x, y = np.column_stack([PIMA.glu, np.ones(200)]), PIMA.type == "Yes"
    one = pybas.bayesglm_fit(x, y)
    assert (one.logmarglik, one.regss) == approx((-108.98, 47.66), abs=0.005)
    assert (one.rank, one.g, one.shrinkage, one.separated, one.converged) == (2, 1, 1, False, True)
    for prior in (pybas.g_prior(100), pybas.eb_local(), pybas.robust(200)):
        fit = pybas.bas_glm("type ~ glu", PIMA, betaprior=prior)
        one = pybas.bayesglm_fit(x, y, coefprior=prior)
        assert (one.logmarglik, one.shrinkage) == approx((fit.logmarg[0], fit.shrinkage[0]))
        assert one.g / (1 + one.g) == approx(one.shrinkage)
        assert_allclose([one.coefficients[::-1], one.se[::-1]], [fit.mle[0], fit.mle_se[0]])
    assert one.mu.mean() == approx(y.mean())
    with pytest.raises(ValueError, match="column of ones"):
        pybas.bayesglm_fit(x[:, :1], y, coefprior=pybas.robust())
