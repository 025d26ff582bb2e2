"""Coefficients, predictions and intervals against a posterior worked out model by model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pybas
from pybas.priors.linear import NAMES
from tests.averaging.plain import PlainPosterior, hyper_g_rule
from tests.cases import ESTIMATORS, fit_usair, fit_waves
from tests.generators.regressions import regression
from tests.generators.waves import waves

COLUMNS = ["x1", "x2", "x3", "x4"]


@pytest.fixture(
    scope="module",
    params=[("g-prior", None), ("g-prior", "w"), ("hyper-g", None), ("hyper-g", "w")],
    ids=str,
)
def pair(request):
    """A fit, its plain twin, and how much of an interval's mass may be amiss."""
    (prior, weights), data = request.param, waves(14)
    rule = [14.0] if prior == "g-prior" else hyper_g_rule()
    plain = PlainPosterior(data[COLUMNS], data.y, *rule, weights=weights and data.w)
    return fit_waves(data=data, prior=prior, weights=weights), plain, 1e-8


def test_coefficient_moments(pair):
    fit, plain, _ = pair
    expected = [plain.row(plain.x_mean), *map(plain.slope, range(4))]
    for coef in fit.coef(), fit.coef(n_models=16):
        assert_allclose(coef.postmean, [one.mean() for one in expected], rtol=1e-8)
        assert_allclose(coef.postsd, [one.sd() for one in expected], rtol=1e-8)


def test_covariance_gives_the_variance_of_any_combination(pair):
    fit, plain, _ = pair
    for x in np.random.default_rng(0).normal(size=(15, 4)):
        for centered in True, False:
            z = np.append(1, x - centered * plain.x_mean)
            variance = z @ fit.coef(centered=centered).cov @ z
            assert variance == pytest.approx(plain.row(x).sd() ** 2, rel=1e-8)


def test_predictions_and_standard_errors(pair):
    fit, plain, _ = pair
    new = waves().iloc[[30, 20, 25]]
    prediction = fit.predict(new, se_fit=True, weights="w")
    rows = list(zip(new[COLUMNS].to_numpy(), new.w, strict=True))
    assert list(prediction.to_frame()) == ["fit", "se_bma_fit", "se_bma_pred"]
    assert list(prediction.fit.index) == [30, 20, 25]
    assert_allclose(prediction.fit, [plain.row(x).mean() for x, _ in rows], rtol=1e-8)
    assert_allclose(prediction.se_bma_fit, [plain.row(x).sd() for x, _ in rows], rtol=1e-8)
    assert_allclose(prediction.se_bma_pred, [plain.row(x, 1 / w).sd() for x, w in rows], rtol=1e-8)


@pytest.mark.parametrize("kind", ["shortest", "equal-tailed"])
def test_intervals_hold_their_level(pair, kind):
    fit, plain, tolerance = pair
    new = waves().iloc[30:33]
    prediction, x = fit.predict(new, weights="w"), new[COLUMNS].to_numpy()
    tables_and_truths = [
        (
            fit.coef().confint(level=0.9, kind=kind),
            [plain.row(plain.x_mean), *map(plain.slope, range(4))],
        ),
        (fit.coef(centered=False).confint(0, 0.9, kind=kind), [plain.row(np.zeros(4))]),
        (prediction.confint("mean", 0.9, kind=kind), map(plain.row, x)),
        (prediction.confint("pred", 0.9, kind=kind), map(plain.row, x, 1 / new.w)),
    ]
    for table, truths in tables_and_truths:
        for lower, upper, truth in zip(table.lower, table.upper, truths, strict=True):
            if kind == "shortest":
                assert truth.mass(lower, upper) == pytest.approx(0.9, abs=tolerance)
                assert upper - lower <= truth.least_length(0.9, steps=3) * (1 + 1e-6)
            else:
                assert truth.cdf(lower, False) - tolerance < 0.05 < truth.cdf(lower) + tolerance
                assert truth.cdf(upper, False) - tolerance < 0.95 < truth.cdf(upper) + tolerance


def test_densities(pair):
    fit, plain, _ = pair
    for column, name in enumerate(COLUMNS):
        found, truth = fit.coef().density(name, points=21, tail=1e-3), plain.slope(column)
        assert found.spike == pytest.approx(truth.spike, rel=1e-8)
        assert_allclose(found.density, [truth.pdf(x) for x in found.x], rtol=1e-5)
        assert truth.cdf(found.x[0], False) == pytest.approx(1e-3 * (1 - truth.spike), rel=1e-4)


def test_draws_follow_the_posterior(pair):
    fit, plain, _ = pair
    draws, new = fit.draws(20_000, seed=1), waves().iloc[[30]]
    x, weight = new[COLUMNS].to_numpy()[0], new.w.iloc[0]
    for sample, truth in [
        (draws.coefficients.Intercept, plain.row(plain.x_mean)),
        (draws.coefficients.x2, plain.slope(1)),
        (draws.coefficients.x1 - draws.coefficients.x3, plain.combination([1, 0, -1, 0])),
        (draws.means(new)[30], plain.row(x)),
        (draws.responses(new, weights="w")[30], plain.row(x, 1 / weight)),
    ]:
        for point in np.quantile(sample, [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]):
            share = truth.cdf(point)
            assert abs(np.mean(sample <= point) - share) < 4 * np.sqrt(share * (1 - share) / 20_000)
    assert np.mean(draws.sigma**2) == pytest.approx(
        np.sum(plain.weights * plain.noise) * 13 / 11, rel=0.02
    )
    assert_allclose(draws.models.mean(), fit.probne0, atol=0.015)


@pytest.mark.parametrize("prior", ["g-prior", "hyper-g"])
def test_results_hold_for_the_whole_posterior_when_a_tenth_is_stored(prior):
    data = regression(30, 7, shared=1)
    rule = [30.0] if prior == "g-prior" else hyper_g_rule()
    x = data.drop(columns="y").to_numpy()
    plain = PlainPosterior(x, data.y, *rule)
    fit = fit_waves("y ~ .", data, prior=prior, keep=1)
    assert fit.coverage < 0.2
    coef, prediction = fit.coef(), fit.predict(data[:3], se_fit=True)
    truths = [*map(plain.slope, range(7)), *map(plain.row, x[:3])]
    assert_allclose([*coef.postsd[1:], *prediction.se_bma_fit], [t.sd() for t in truths], rtol=1e-8)
    ends = [*coef.confint().to_numpy()[1:], *prediction.confint("mean").to_numpy()]
    for (lower, upper, _), truth in zip(ends, truths, strict=True):
        assert truth.mass(lower, upper) == pytest.approx(0.95, abs=0.002)
    assert coef.confint().equals(fit_waves("y ~ .", data, prior=prior, keep=1).coef().confint())
    assert_allclose(fit.draws(10_000, seed=0).models.mean(), fit.probne0, atol=0.02)


def test_intervals_of_a_resampled_posterior_are_close():
    data = regression(70, 11, shared=1)
    x = data.drop(columns="y").to_numpy()
    plain, fit = PlainPosterior(x, data.y, 70.0), fit_waves("y ~ .", data)
    for nsim, tolerance in (10_000, 1e-8), (1000, 0.003):
        table = fit.predict(data).confint("mean", nsim=nsim)
        for row in 0, 33, 69:
            mass = plain.row(x[row]).mass(table.lower[row], table.upper[row])
            assert mass == pytest.approx(0.95, abs=tolerance)


def test_resampling_many_light_models_keeps_the_spread_of_g():
    data = regression(30, 10, shared=1)
    plain = PlainPosterior(data.drop(columns="y"), data.y, *hyper_g_rule())
    table = fit_waves("y ~ .", data, prior="hyper-g").coef().confint().to_numpy()
    for column in range(4):
        assert plain.slope(column).mass(*table[column + 1, :2]) == pytest.approx(0.95, abs=0.001)


def test_hald_has_the_posterior_sd_and_bas_plugs_in_a_smaller_one():
    fit = fit_usair("Y ~ X1 + X2", pybas.datasets.hald(), prior="g-prior")
    posterior, bas = fit.coef(estimator="HPM"), fit.coef(estimator="HPM", variance="bas")
    assert posterior.postsd["X1"] == pytest.approx(0.2418, abs=1e-4)
    assert_allclose(posterior.confint("X1").iloc[0, :2], [0.883, 1.844], atol=1e-3)
    assert bas.postsd["X1"] == pytest.approx(0.1169, abs=1e-4)
    assert_allclose(bas.confint("X1").iloc[0, :2], [1.109, 1.618], atol=1e-3)


def test_usair_under_both_variances():
    fixed, mixed = fit_usair(prior="g-prior"), fit_usair(prior="hyper-g")
    for variance, temp, first, firms, eleventh in [
        ("posterior", 0.6070, 18.39, 0.01964, 13.59),
        ("bas", 0.6104, 17.99, 0.01870, 12.33),
    ]:
        assert fixed.coef(variance=variance).postsd["temp"] == pytest.approx(temp, abs=1e-4)
        assert mixed.coef(variance=variance).postsd["mfgfirms"] == pytest.approx(firms, abs=1e-5)
        se_pred = fixed.predict(se_fit=True, variance=variance).se_bma_pred[0]
        se_fit = mixed.predict(se_fit=True, variance=variance).se_bma_fit[10]
        assert_allclose([se_pred, se_fit], [first, eleventh], atol=0.01)
    assert_allclose(fixed.coef(variance="bas").confint("popn").iloc[0, :2], [-0.073, 0], atol=1e-3)
    tails = fixed.coef(variance="bas").confint("popn", kind="equal-tailed")
    assert_allclose(tails.iloc[0, :2], [-0.078, 0], atol=1e-3)


@pytest.mark.parametrize("prior", ["BIC", "AIC", "ZS-full"])
def test_a_flat_prior_gives_the_classical_intervals(prior):
    data = waves(12)
    x = np.column_stack([np.ones(12), data.x1, data.x2])
    estimates, rss = np.linalg.lstsq(x, data.y)[:2]
    half = stats.t.ppf(0.975, 9) * np.sqrt(rss / 9 * np.diag(np.linalg.inv(x.T @ x)))
    fit = fit_waves("y ~ x1 + x2", data, prior=prior, include_always="~ x1 + x2")
    expected = np.column_stack([estimates - half, estimates + half, estimates])
    assert_allclose(fit.coef(centered=False).confint(), expected, rtol=1e-10)


@pytest.mark.parametrize(("laplace", "exact"), [("ZS-null", "JZS"), ("hyper-g-laplace", "hyper-g")])
def test_a_laplace_prior_has_the_exact_spread_about_its_own_mean(laplace, exact):
    ours, theirs = (
        fit_waves("y ~ x1", waves(9), prior=prior, include_always="x1").coef(estimator="HPM")
        for prior in (laplace, exact)
    )
    shift = ours.postmean["x1"] - theirs.postmean["x1"]
    assert abs(shift) > 1e-4
    assert_allclose(ours.postsd, theirs.postsd, rtol=1e-9)
    assert_allclose(ours.confint("x1"), theirs.confint("x1") + shift, rtol=1e-6)


@pytest.mark.parametrize("variance", ["posterior", "bas"])
@pytest.mark.parametrize("prior", ["ZS-null", "BIC", "EB-local"])
def test_per_model_fields_add_up_to_the_average(prior, variance):
    fit = fit_usair(prior=prior)
    coef, rows = fit.coef(variance=variance), fit.predict(se_fit=True, variance=variance)
    for weights, means, errors, mean, error in [
        (coef.postprobs, coef.conditionalmeans, coef.conditionalsd, coef.postmean, coef.postsd),
        (rows.postprobs, rows.ypred, rows.se_fit, rows.fit, rows.se_bma_fit),
        (rows.postprobs, rows.ypred, rows.se_pred, rows.ybma, rows.se_bma_pred),
    ]:
        assert_allclose(weights @ means, mean, rtol=1e-9)
        assert_allclose(weights @ (errors**2 + (means - mean.to_numpy()) ** 2), error**2, rtol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_coefficients_reproduce_the_fitted_values_and_their_errors(estimator):
    fit = fit_usair(prior="JZS")
    coef, prediction = (
        fit.coef(estimator=estimator, centered=False),
        fit.predict(se_fit=True, estimator=estimator),
    )
    x = fit.x.to_numpy()
    assert_allclose(x @ coef.postmean, fit.fitted(estimator=estimator), rtol=1e-9)
    assert_allclose(np.diag(x @ coef.cov.to_numpy() @ x.T), prediction.se_bma_fit**2, rtol=1e-8)
    assert_allclose(np.diag(coef.cov), coef.postsd**2, rtol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 5, 60])
@pytest.mark.parametrize("top", [None, 300])
@pytest.mark.parametrize("slopes", [(), (2, -1.5, 0.3)])
def test_the_best_predictive_model_is_the_nearest_to_the_average(n_rows, top, slopes):
    data = regression(60, 11, slopes, shared=1)
    prediction = fit_usair("y ~ .", data).predict(data[:n_rows], estimator="BPM", top=top)
    distances = ((prediction.ypred - prediction.ybma.to_numpy()) ** 2).sum(axis=1)
    assert prediction.best.tolist() == [distances.argmin()]
    assert_allclose(prediction.fit, prediction.ypred[distances.argmin()])


@pytest.mark.parametrize("prior", NAMES)
def test_no_model_that_a_bound_rules_out_is_within_the_distance(prior):
    data, rows = (
        regression(25, 7, (3.0,), shared=1) * np.arange(1, 9),
        regression(40, 7, seed=1, shared=1).to_numpy(),
    )
    fit, x = fit_usair("y ~ .", data, prior=prior), rows[:, :7] * np.arange(1, 8)
    coef, factor = fit.coef(), np.linalg.qr(x - x.mean(axis=0), mode="r")
    gaps = (coef.conditionalmeans - coef.postmean).to_numpy()[:, 1:]
    holds_first = coef.conditionalmeans.x0.to_numpy() != 0
    distances = np.square(gaps @ factor.T).sum(axis=1)[holds_first]
    for limit in 0, *np.quantile(distances, [0, 0.1, 0.5]):
        far = coef.estimate.too_far(np.arange(7) == 0, factor, limit)[holds_first]
        assert (distances[far] > limit).all()
        assert far.any() or limit > 0
