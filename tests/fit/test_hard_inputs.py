"""Small inputs on which model-averaging software tends to fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pybas
from pybas.priors.linear import NAMES
from tests.cases import ESTIMATORS, fit_waves
from tests.generators.waves import waves

INCLUSION = [1, 0.999998, 0.700660, 0.152490, 0.163146]
BOTH_FORCED = {"formula": "y ~ x1 + x2", "include_always": "~ x1 + x2", "prior": "BIC"}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("n_rows", [0, 2, 40])
def test_one_predictor(estimator, n_rows):
    prediction = fit_waves("y ~ x1").predict(waves()[:n_rows], se_fit=True, estimator=estimator)
    for table in prediction.to_frame(), prediction.confint():
        assert table.shape == (n_rows, 3)
        assert np.isfinite(table).all(axis=None)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_predictor(estimator):
    fit, y = fit_waves("y ~ 1"), waves().y
    assert fit.summary().shape == (6, 2)
    assert_allclose(fit.predict(waves(), estimator=estimator).fit, y.mean())
    lower, upper, _ = fit.coef(estimator=estimator).confint().iloc[0]
    assert upper - lower == approx(2 * 2.02269092 * y.sem())
    assert fit.draws(3, estimator=estimator).coefficients.shape == (3, 1)


@pytest.mark.parametrize("estimator", ["BMA", "HPM", "MPM"])
def test_one_new_row_with_a_factor(estimator):
    fit, row = fit_waves("y ~ x1 + x2 + f"), {"x1": [np.sin(1)], "x2": [np.cos(2)], "f": ["b"]}
    alone, among_all = (fit.predict(rows, estimator=estimator) for rows in (row, waves()))
    assert_allclose(alone.confint(), among_all.confint()[:1])
    with pytest.raises(ValueError, match=r"f .*'z'"):
        fit.predict(row | {"f": ["z"]}, estimator=estimator)


def test_incomplete_rows_are_dropped_with_a_warning_that_the_fit_keeps():
    data = waves()
    data.loc[2, "x2"] = data.loc[6, "y"] = np.nan
    with pytest.warns(pybas.PybasWarning, match="dropped 2 of 40") as caught:
        fit = fit_waves(data=data)
    assert caught[0].filename.endswith("cases.py")
    assert fit.warnings == fit.update("BIC").warnings == (str(caught[0].message),)
    assert fit.fitted().equals(fit_waves(data=data.dropna()).fitted())
    assert "dropped 2 of 40" in repr(fit)


def test_a_missing_value_spoils_only_the_predictions_that_need_it():
    fit, new = fit_waves(), waves()[:3].copy()
    new.loc[1, "x1"] = new.loc[2, "x4"] = np.nan
    for estimator, expected in [
        ("BMA", [2.04232, np.nan, np.nan]),
        ("HPM", [1.99420, np.nan, 1.79619]),
        ("BPM", [fit.predict(new[:1], estimator="BPM").fit[0], np.nan, None]),
    ]:
        prediction = fit.predict(new, se_fit=True, estimator=estimator)
        known = len(expected) - expected.count(None)
        assert_allclose(prediction.fit[:known], expected[:known], atol=1e-5)
        for table in prediction.to_frame(), prediction.confint(nsim=3):
            assert table.isna().eq(prediction.fit.isna(), axis=0).all(axis=None)
    assert list(fit.predict(new, na_action="na.omit").confint().index) == [0]
    assert fit_waves(initprobs=[0.5, 0.5, 0.5, 0]).predict(new).fit.isna().tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="missing value in row 1"):
        fit.predict(new, na_action="na.fail")


def test_the_fit_outlives_changes_to_its_inputs():
    data, always = waves(), ["x3"]
    fit = fit_waves(data=data, include_always=always)
    prediction = fit.predict(data)
    data["y"] *= 10
    data.loc[:, "x1"] = 0.0
    always.append("x4")
    fresh = fit_waves(include_always=["x3"])
    assert fit.coef(estimator="MPM").postmean.equals(fresh.coef(estimator="MPM").postmean)
    assert fit.update("BIC").probne0.equals(fresh.update("BIC").probne0)
    assert prediction.confint().equals(fresh.predict().confint())


def test_coefficients_of_the_best_predictive_model():
    fit = pybas.bas_lm("y ~ x1 + x2 + x3 + x4", waves())
    coef, prediction = fit.coef(estimator="BPM"), fit.predict(estimator="BPM")
    assert list(coef.postmean.index[coef.postmean != 0]) == ["Intercept", "x1", "x2"]
    assert prediction.variable_names() == ["Intercept", "x1", "x2"]
    (best,) = prediction.best
    assert_allclose(fit.which[best], prediction.bestmodel)
    assert_allclose(fit.coef().conditionalmeans.iloc[best], coef.postmean)
    assert_allclose(fit.predict().ypred[best], prediction.fit)


def test_the_intercept_is_centred_unless_asked_and_says_which():
    fit = fit_waves(data=waves().eval("x1 = x1 + 10"), **BOTH_FORCED)
    assert_allclose(fit.coef().postmean, [1.393398, 0.939832, 0.330778], atol=1e-6)
    assert_allclose(fit.coef(centered=False).postmean, [-8.042291, 0.939832, 0.330778], atol=1e-6)
    assert "at the means" in repr(fit.coef())
    assert "at x = 0, not centered" in repr(fit.coef(centered=False))
    assert fit.draws(centered=False, seed=1).coefficients.Intercept.mean() == approx(-8.04, abs=0.1)


@pytest.mark.parametrize("scale", [1, 100])
def test_weights_in_standard_errors(scale):
    fit = fit_waves(weights=waves().w * scale, **BOTH_FORCED)
    assert fit.r2[0] == approx(0.586227, abs=1e-6)
    for variance, expected in [
        ("bas", [0.157210, 0.177340, 0.167374]),
        ("posterior", [0.161640, 0.182337, 0.172089]),
    ]:
        found = fit.predict(waves()[:3], se_fit=True, variance=variance).se_bma_fit
        assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        "x1 = x1 * 1e-5",
        "x1 = x1 * 1e-9",
        "x1 = x1 * 1e9",
        "x1 = x1 + 1e8",
        "y = y + 1e6",
        "y = y + 1e8",
    ],
)
def test_units_and_shifts_change_nothing(change):
    fit, shift = fit_waves(data=waves().eval(change)), waves().eval(change).y[0] - waves().y[0]
    assert_allclose(fit.probne0, INCLUSION, atol=1e-6)
    assert_allclose(fit.predict().confint() - shift, fit_waves().predict().confint(), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_intervals_scale_with_the_response(scale):
    scaled = fit_waves(data=waves().assign(y=waves().y * scale))
    assert_allclose(scaled.coef().confint() / scale, fit_waves().coef().confint(), atol=1e-7)


def test_an_exact_copy_of_a_column():
    fit = fit_waves("y ~ x1 + x2 + x5", waves().eval("x5 = x1"))
    assert_allclose(fit.probne0, [1, 0.666666, 0.696307, 0.666666], atol=1e-6)
    place = {tuple(model.tolist()): i for i, model in enumerate(fit.which)}
    for field in fit.rank, fit.r2, fit.logmarg:
        assert field[place[0, 1, 3]] == approx(field[place[0, 1]])
    assert (fit.predict(se_fit=True).se_bma_fit < 1).all()
    # The later copy is exactly zero in the models that hold both.
    assert fit.coef().density("x5").spike == approx(2 / 3, abs=1e-5)
    assert np.mean(fit.draws(seed=1).coefficients.x5 == 0) == approx(2 / 3, abs=0.03)


@pytest.mark.parametrize("variance", ["posterior", "bas"])
def test_more_columns_than_rows(variance):
    with pytest.warns(pybas.PybasWarning, match="fit any data exactly"):
        fit = fit_waves(data=waves(4))
    assert_allclose(fit.logmarg[fit.size > 3], 0, atol=1e-12)
    assert_allclose(fit.probne0[1:], [0.435842, 0.683597, 0.442745, 0.414238], atol=1e-6)
    for estimator in ESTIMATORS:
        options = {"estimator": estimator, "variance": variance}
        prediction = fit.predict(waves()[4:6], se_fit=True, **options)
        for table in prediction.to_frame(), prediction.confint(), fit.coef(**options).confint():
            assert np.isfinite(table).all(axis=None)


@pytest.mark.parametrize("estimator", ["BMA", "HPM"])
def test_an_infinite_variance_is_reported_and_intervals_stay_finite(estimator):
    fit = fit_waves("y ~ x1 + x2", waves(3), modelprior=None, initprobs=[1, 0])
    coef, prediction = fit.coef(estimator=estimator), fit.predict(se_fit=True, estimator=estimator)
    assert coef.postsd.tolist() == [np.inf, np.inf, 0]
    assert np.diag(coef.cov).tolist() == [np.inf, np.inf, 0]
    assert np.isposinf(prediction.se_bma_pred).all()
    assert np.isfinite(coef.confint()).all(axis=None)
    assert np.isfinite(prediction.confint()).all(axis=None)


@pytest.fixture(scope="module")
def overwhelming():
    return waves(20_000).eval("y = x1 + 0.001 * e")


@pytest.mark.parametrize("prior", NAMES)
def test_overwhelming_evidence(overwhelming, prior):
    fit = fit_waves(data=overwhelming, prior=prior, modelprior=None)
    assert np.isfinite(fit.probne0).all() and fit.probne0["x1"] == 1
    assert ((fit.shrinkage >= 0) & (fit.shrinkage <= 1)).all()
    coef, expected = fit.coef(), {"g-prior": 98874.646, "JZS": 140874.682, "hyper-g": 140869.957}
    if prior in expected:
        assert fit.which[0].tolist() == [0, 1]
        assert fit.logmarg[0] == approx(expected[prior], abs=0.01)
        assert (fit.probne0[2:] < 0.01).all()
    lower, upper, _ = coef.confint("x1").iloc[0]
    assert upper - lower == approx(2 * 1.96 * coef.postsd["x1"], rel=0.01)


def prior_inclusion(fit):
    return fit.priorprobs @ pybas.which_matrix(fit.which, fit.n_vars)[:, 1:] / fit.priorprobs.sum()


def test_the_model_prior_covers_only_the_free_columns():
    for probs, expected in [(0.2, [0.2, 0.2, 1, 0.2]), ([0.1, 0.2, 0.3, 0.4], [0.1, 0.2, 1, 0.4])]:
        fit = fit_waves(include_always="~ x3", modelprior=pybas.bernoulli(probs))
        assert_allclose(prior_inclusion(fit), expected)
    fit = fit_waves(include_always=["x1", "x2"], modelprior=pybas.beta_binomial(1, 1))
    assert_allclose(fit.priorprobs[fit.size.argsort()], [1 / 3, 1 / 6, 1 / 6, 1 / 3])


@pytest.mark.parametrize(
    "method", ["auto", "BAS", "deterministic", "MCMC+BAS", "MCMC", "AMCMC", "Gibbs", "informed"]
)
def test_heredity_holds_under_every_search(method):
    fit = fit_waves("y ~ f * x1", force_heredity=True, method=method, seed=1)
    allowed = {(0,), (0, 1, 2), (0, 3), (0, 1, 2, 3), (0, 1, 2, 3, 4, 5)}
    assert {tuple(model.tolist()) for model in fit.which} <= allowed
    expected = [1, 0.040523, 0.040523, 0.999995, 0.001113, 0.001113]
    assert_allclose(fit.probne0, expected, atol=1e-6 if fit.exact else 0.015)


def test_strong_and_weak_heredity_and_groups():
    options = {"formula": "y ~ x1 * x2", "modelprior": pybas.beta_binomial(1, 1)}
    strong = fit_waves(force_heredity="strong", **options)
    assert_allclose(prior_inclusion(strong), [5 / 9, 5 / 9, 1 / 3])
    assert fit_waves(force_heredity="weak", **options).n_models == 7
    grouped = fit_waves("y ~ x1 + f + x2", groups=True)
    assert grouped.n_models == 8
    assert grouped.probne0["fb"] == grouped.probne0["fc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"prior": "JZS", "alpha": -1}, "alpha must be positive"),
        (lambda: {"prior": "hyper-g", "alpha": 1.5}, "alpha must exceed 2"),
        (lambda: {"modelprior": pybas.bernoulli(1.5)}, "probability.*between 0 and 1"),
        (lambda: {"modelprior": pybas.beta_binomial(-1, 1)}, "shape parameter"),
        (lambda: {"mcmc_iterations": -5}, "mcmc_iterations"),
        (lambda: {"data": waves().replace(np.cos(10), np.inf)}, "x2 is infinite"),
        (lambda: {"data": waves().assign(y=3)}, "response y is constant"),
        (lambda: {"data": waves(1)}, "one usable row"),
    ],
)
def test_invalid_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_waves(**options())
