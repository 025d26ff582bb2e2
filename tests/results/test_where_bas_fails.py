"""Calls that BAS 2.0.2 gets wrong, with the right values from least squares or a fresh fit."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pybas
from tests.cases import ESTIMATORS, fit_usair

usair = pybas.datasets.usair


def test_the_median_model_keeps_the_prior():
    fit = fit_usair(prior="g-prior", alpha=5)
    assert fit.coef(estimator="MPM").postmean["temp"] == approx(-1.0566, abs=1e-4)
    fit = fit_usair(prior="EB-global")
    assert fit.coef(estimator="MPM").postmean["temp"] == approx(-1.1789, abs=1e-4)


def test_the_median_model_keeps_the_rows_and_has_its_own_df():
    fit = fit_usair(prior="BIC", subset=range(25))
    prediction = fit.predict(estimator="MPM")
    assert len(prediction.fit) == 25
    assert prediction.fit[0] == approx(5.819, abs=1e-3)
    assert prediction.df == 25 - len(prediction.bestmodel)


def test_the_median_model_keeps_weights_from_a_column():
    data = usair()
    fit = fit_usair("SO2 ~ temp + mfgfirms", weights="wind", prior="BIC")
    x, roots = fit.x.to_numpy(), np.sqrt(data.wind.to_numpy())
    expected = x @ np.linalg.lstsq(x * roots[:, None], data.SO2 * roots)[0]
    assert_allclose(fit.fitted(estimator="MPM"), expected)


def test_a_null_median_model_predicts_the_mean_in_every_row():
    prediction = fit_usair("SO2 ~ wind + precip").predict(se_fit=True, estimator="MPM")
    assert prediction.variable_names() == ["Intercept"]
    assert_allclose(prediction.fit, np.full(41, usair().SO2.mean()))
    assert_allclose(prediction.se_fit, usair().SO2.sem() * np.sqrt(40 / 38))


def test_new_rows_keep_the_contrasts():
    data = pd.DataFrame({"y": [1, 2, 3, 11, 12, 13, 5, 6, 7], "g": np.repeat(list("abc"), 3)})
    fit = pybas.bas_lm("y ~ g", data, contrasts={"g": "contr.sum"}, prior="BIC")
    assert_allclose(fit.predict({"g": list("abc")}, estimator="HPM").fit, [2, 12, 6])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_offset_is_part_of_the_fit_and_of_every_prediction(estimator):
    data, shift = usair(), usair().raindays.to_numpy()
    fit = fit_usair("SO2 ~ temp + wind + offset(raindays)", prior="BIC")
    plain = fit_usair("I(SO2 - raindays) ~ temp + wind", prior="BIC")
    assert fit.probne0["temp"] == approx(0.091, abs=1e-3)
    ours, theirs = (one.predict(data, estimator=estimator) for one in (fit, plain))
    assert_allclose(ours.confint(), theirs.confint() + shift[:, None])
    assert_allclose(ours.ypred, theirs.ypred + shift)
    assert_allclose(fit.fitted(estimator=estimator), ours.fit)
    assert_allclose(fit.draws(5, seed=1).means(), plain.draws(5, seed=1).means() + shift)


def test_a_formula_without_an_intercept_is_refused():
    with pytest.raises(ValueError, match="intercept"):
        fit_usair("SO2 ~ temp + mfgfirms - 1")


def test_standard_errors_use_the_weights():
    weights = usair().popn / usair().popn.mean()
    fit = fit_usair("SO2 ~ temp + mfgfirms", prior="BIC", weights=weights)
    prediction = fit.predict(se_fit=True, estimator="HPM", variance="bas")
    assert prediction.se_fit[0] == approx(5.027, abs=1e-3)
    assert_allclose(prediction.se_pred**2 - prediction.se_fit**2, fit.mse[0] / weights)


def test_new_responses_of_a_weighted_fit_have_weight_one_unless_given_and_say_so():
    fit = fit_usair("SO2 ~ temp", weights="wind")
    with pytest.warns(pybas.PybasWarning, match="weight 1"):
        assumed = fit.predict(usair()[["temp"]]).confint()
    assert assumed.equals(fit.predict(usair(), weights=1).confint())
    assert fit.predict().confint().equals(fit.predict(usair(), weights="wind").confint())


def test_new_rows_take_their_weights_from_the_column_that_weighted_the_fit(tmp_path):
    fit = fit_usair("SO2 ~ temp", weights="wind")
    fit.save(tmp_path / "fit")
    for each in (fit, pybas.load(tmp_path / "fit")):
        assert each.predict(usair()).confint().equals(fit.predict().confint())
    scaled = usair().eval("wind = 100 * wind")
    refit = fit_usair("SO2 ~ temp", scaled, weights="wind")
    assert_allclose(refit.predict(scaled).confint(), fit.predict().confint(), rtol=1e-7)
    assert_allclose(refit.log_predictive_density(scaled), fit.log_predictive_density(usair()))


@pytest.mark.filterwarnings("error")
def test_a_new_row_of_weight_zero_has_a_mean_but_no_response():
    data = usair().assign(w=lambda frame: 1.0 * (frame.index > 0))
    row = fit_usair("SO2 ~ temp", data, weights="w").predict(data[:1], se_fit=True)
    assert row.confint("mean").notna().all(axis=None)
    assert row.se_bma_pred.isna().all() and row.confint("pred")["lower"].isna().all()


def test_top_renormalises_the_standard_errors():
    fit = fit_usair(prior="g-prior")
    found = [fit.predict(se_fit=True, top=top, variance="bas").se_bma_pred[0] for top in (1, 5)]
    assert_allclose(found, [15.87, 17.44], atol=0.01)


def test_rank_does_not_depend_on_units():
    data = usair()
    scaled = fit_usair(data=data.assign(mfgfirms=data.mfgfirms * 1e-8))
    assert_allclose(scaled.probne0, fit_usair().probne0, atol=1e-12)
    fit = fit_usair("SO2 ~ I(10 * mfgfirms) + I(10 * popn) + I(10 * mfgfirms + 10 * popn)")
    full = fit.size.argmax()
    assert (fit.size[full], fit.rank[full], fit.rank_deficient) == (4, 3, True)
    assert fit.mle[full][3] == fit.mle_se[full][3] == 0


@pytest.mark.parametrize("shift", [1e7, 1e8, 1e9, 1e10])
def test_a_large_mean_of_the_response_changes_nothing(shift):
    moved, fit = fit_usair(data=usair().eval(f"SO2 = SO2 + {shift}")), fit_usair()
    assert_allclose(moved.probne0, fit.probne0, atol=1e-12)
    assert_allclose(moved.predict(se_fit=True).se_bma_fit, fit.predict(se_fit=True).se_bma_fit)
    assert_allclose(moved.predict().confint() - shift, fit.predict().confint(), atol=1e-3)


def test_update_survives_overwhelming_evidence():
    x = np.arange(1.0, 501)
    data = {"x": x, "y": x + 10 * np.sin(x), "z": np.cos(x)}
    fit = pybas.bas_lm("y ~ x + z", data, prior="g-prior")
    assert_allclose(fit.update("BIC").probne0, [1, 1, 0.082], atol=1e-3)
    assert np.isfinite(pybas.force_heredity_bas(fit).probne0_rn).all()


def test_update_brings_the_degrees_of_freedom_along():
    updated = fit_usair(prior="g-prior").update("BIC")
    prediction = updated.predict(se_fit=True, estimator="HPM", variance="bas")
    assert prediction.se_pred[0] == approx(16.02, abs=0.01)


def test_update_to_zs_full_keeps_the_weights():
    fit = fit_usair(prior="g-prior", weights=1 / usair().popn)
    assert fit.update("ZS-full").probne0["wind"] == approx(0.336, abs=1e-3)


@pytest.mark.parametrize("first", ["Jeffreys", "EB-global"])
@pytest.mark.parametrize("second", ["JZS", "g-prior", "Jeffreys", "EB-global", pybas.robust()])
def test_update_is_a_fresh_fit_however_few_models_are_stored(first, second):
    updated, fresh = fit_usair(prior=first, keep=3).update(second), fit_usair(prior=second, keep=3)
    assert updated.exact and (updated.prior, updated.alpha) == (fresh.prior, fresh.alpha)
    assert_allclose(updated.probne0_rn, fresh.probne0)
    assert_allclose(updated.postprobs_rn, fresh.postprobs)
    assert repr(updated.coef()) == repr(fresh.coef())


def test_heredity_after_the_fit_leaves_it_consistent():
    fit = fit_usair("SO2 ~ temp * wind", prior="g-prior", method="deterministic")
    restricted = pybas.force_heredity_bas(fit)
    assert (fit.n_models, restricted.n_models, len(restricted.rank)) == (8, 5, 5)
    assert restricted.priorprobs.sum() == approx(1)
    assert restricted.update("g-prior").probne0["temp"] == approx(0.781, abs=1e-3)


def test_eb_global_counts_rank():
    assert pybas.eb_global(fit_usair()).g == approx(13.2467, abs=1e-4)
    data = usair().assign(copy=usair().temp)
    fit = pybas.eb_global(fit_usair("SO2 ~ temp + mfgfirms + copy", data))
    fixed = fit_usair("SO2 ~ temp + mfgfirms + copy", data, prior="g-prior", alpha=fit.g)
    assert_allclose(fit.probne0, fixed.probne0)
    for factor in 0.99, 1.01:
        nearby = fixed.update("g-prior", fit.g * factor)
        assert nearby.posterior.log_evidence < fixed.posterior.log_evidence
    assert fit.probne0["temp"] == approx(0.778, abs=1e-3)


def test_rows_of_weight_zero_do_not_count():
    fit = fit_usair(weights=np.arange(41) < 25)
    assert fit.n == 25
    assert fit.probne0["temp"] == approx(0.832, abs=1e-3)


@pytest.mark.parametrize("scale", [1, 10, 1e-6])
def test_outlier_probabilities_do_not_depend_on_units(scale):
    found = pybas.bayes_outlier("SO2 ~ .", usair().assign(SO2=usair().SO2 * scale), k=3)
    assert found.prob_outlier[30] == approx(0.706, abs=1e-3)


def test_include_always_matches_an_interaction_in_either_order():
    fit = fit_usair("SO2 ~ temp * wind", include_always="~ wind:temp")
    assert fit.probne0["temp:wind"] == 1
    assert fit.include_always.tolist() == [0, 3]
    with pytest.raises(ValueError, match="include_always names tmep"):
        fit_usair("SO2 ~ temp * wind", include_always="~ tmep")


def test_the_best_predictive_model_has_its_own_df():
    fit = fit_usair(method="deterministic")
    prediction = fit.predict(usair()[:2], se_fit=True, estimator="BPM", top=5)
    assert prediction.df == 40
    assert np.isfinite(prediction.confint()).all(axis=None)


def test_the_best_predictive_model_depends_on_the_rows_as_in_bas():
    fit = fit_usair(prior="g-prior")
    alone, among_all = (fit.predict(rows, estimator="BPM") for rows in (usair()[:1], usair()))
    assert pybas.variable_names(alone) == ["Intercept", "wind", "raindays"]
    assert among_all.best_vars == ["Intercept", "temp", "mfgfirms", "popn", "raindays"]
    assert_allclose([alone.fit[0], among_all.fit[0]], [3.62, -1.08], atol=0.01)


def test_misclassification_with_one_predicted_class():
    assert pybas.cv_summary_bas([0.9, 0.8, 0.7], [1, 1, 0], "miss-class") == approx(1 / 3)


@pytest.mark.parametrize("prior", ["BIC", "AIC", "ZS-full"])
def test_a_flat_prior_refuses_saturated_models_with_a_remedy(prior):
    with pytest.raises(ValueError, match=r"residual degrees of freedom.*tr_beta_binomial"):
        fit_usair(data=usair()[:6], prior=prior)


@pytest.mark.parametrize("method", ["BAS", "MCMC"])
def test_a_first_model_cannot_override_columns_that_are_fixed(method):
    options = {"initprobs": [1, 0, 0.5, 0.5, 0.5, 0.5], "bestmodel": [1, 0, 1, 0, 0, 0, 0]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pybas.PybasWarning)
        fit = fit_usair(method=method, n_models=8, seed=1, **options)
    assert fit.probne0[["temp", "mfgfirms"]].tolist() == [1, 0]
