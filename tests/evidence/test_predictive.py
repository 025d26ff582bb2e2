import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit, logsumexp

import pybas
from tests.evidence.plain import USAIR, hyper_g_posterior, predictive_density
from tests.generators.regressions import regression, with_interaction


def refitted(formula, data, rows, fitter=pybas.bas_lm, **settings):
    """Each row's log density from a fit to the other rows."""
    weights = settings.get("weights")
    return np.array(
        [
            fitter(formula, data.drop(index=row), threads=1, **settings)
            .log_predictive_density(data.loc[[row]], weights=weights)
            .item()
            for row in rows
        ]
    )


class TestNewRows:
    @pytest.mark.parametrize("outlier", [2.5, 8, 100])
    @pytest.mark.parametrize("prior", ["g-prior", "hyper-g"])
    def test_against_quadrature_with_weights_and_an_offset(self, prior, outlier):
        data = regression(24, 2, [5]).assign(w=np.linspace(0.5, 3, 24), o=np.linspace(-1, 1, 24))
        data.loc[23, "y"] += outlier
        old, new = data[:21], data[21:]
        fit = pybas.bas_lm("y ~ x0 + x1 + offset(o)", old, weights="w", prior=prior)
        x, y, w = data[["x0", "x1"]].to_numpy(), (data.y - data.o).to_numpy(), data.w.to_numpy()
        expected = np.zeros(3)
        for which, r2, share in zip(fit.which, fit.r2, fit.postprobs, strict=True):
            held, posterior = x[:, which[1:] - 1], hyper_g_posterior(21, len(which) - 1, 1 - r2)
            for i in range(21, 24):

                def given(u, i=i, held=held):
                    return predictive_density(held[:21], y[:21], w[:21], held[i], y[i], w[i], u)

                value = given(21 / 22)
                if prior == "hyper-g":
                    value = integrate.quad(
                        lambda u, f=posterior: given(u) * f(u), 0, 1, epsabs=0, epsrel=1e-7
                    )[0]
                expected[i - 21] += share * value
        found = fit.log_predictive_density(new, weights="w")
        assert found.index.equals(new.index)
        assert_allclose(found, np.log(expected), atol=1e-6)

    @pytest.mark.parametrize("prior", ["ZS-null", "BIC", "EB-local", "hyper-g-n", "robust"])
    def test_it_integrates_to_the_intervals_of_predict(self, prior):
        data = regression(20, 3, [1])
        fit, row = pybas.bas_lm("y ~ .", data, prior=prior), data.iloc[[0]]
        bounds = fit.predict(row).confint(level=0.8, kind="equal-tailed").iloc[0]
        y = np.linspace(bounds["lower"], bounds["upper"], 201)
        heights = np.exp(fit.log_predictive_density(row.iloc[[0] * 201].assign(y=y)))
        assert_allclose(integrate.simpson(heights, x=y), 0.8, atol=1e-6)

    def test_a_glm_against_draws(self):
        train, test = pybas.datasets.pima(), pybas.datasets.pima("test")[:20]
        fit = pybas.bas_glm("type ~ .", train, keep=3, threads=1)
        chance = fit.draws(40_000, seed=0).means(test).mean()
        expected = np.where(test["type"] == "Yes", chance, 1 - chance)
        assert_allclose(np.exp(fit.log_predictive_density(test)), expected, atol=0.004)

    def test_few_models_stand_for_all(self):
        data = regression(140, 14, [0.3] * 6, shared=1)
        fit = pybas.bas_lm("y ~ .", data[:100], modelprior=pybas.uniform())
        exact = fit.log_predictive_density(data[100:], n_models=2**14)
        assert_allclose(fit.log_predictive_density(data[100:], n_models=1000), exact, atol=0.03)
        sampled = pybas.bas_lm(
            "y ~ .", data[:100], modelprior=pybas.uniform(), method="informed", seed=1, threads=1
        )
        assert_allclose(sampled.log_predictive_density(data[100:]), exact, atol=0.03)

    def test_a_far_outlier_is_explained_by_a_model_of_no_weight(self):
        data = regression(200, 13, [1])
        fit, new = pybas.bas_lm("y ~ .", data), pd.concat([data] * 5, ignore_index=True)
        new.loc[0, ["x0", "y"]] = 100, 0
        exact = fit.log_predictive_density(new[:1], n_models=2**13).item()
        assert exact > -90
        assert_allclose(fit.log_predictive_density(new)[0], exact, atol=1e-6)

    def test_missing_values_and_no_rows(self):
        data = regression(30, 2, [1])
        fit, new = pybas.bas_lm("y ~ .", data), data[:4].copy()
        new.loc[0, "y"] = new.loc[1, "x1"] = np.nan
        found = fit.log_predictive_density(new, weights=[1, 1, 0, 1])
        assert_allclose(found, [np.nan] * 3 + [fit.log_predictive_density(data[3:4]).item()])
        assert fit.log_predictive_density(data[:0]).empty

    @pytest.mark.filterwarnings("ignore:the data are overdispersed")
    def test_bad_input(self):
        data = regression(30, 2, [1])
        fit = pybas.bas_lm("y ~ .", data, weights=np.linspace(1, 2, 30))
        with pytest.raises(ValueError, match="y"):
            fit.log_predictive_density(data.drop(columns="y"))
        with pytest.raises(TypeError, match="loo"):
            fit.log_predictive_density(None)
        with pytest.warns(pybas.PybasWarning, match="no weights"):
            fit.log_predictive_density(data)
        counts = pybas.bas_glm("y ~ .", data.assign(y=np.arange(30)), family="poisson")
        with pytest.raises(ValueError, match="count"):
            counts.log_predictive_density(data)


class TestLeaveOneOut:
    @pytest.mark.parametrize(
        ("prior", "alpha", "tolerance"),
        [
            *((name, None, 1e-8) for name in ["BIC", "AIC", "EB-local", "ZS-full"]),
            ("g-prior", 41, 1e-8),
            *((name, None, 2e-4) for name in ["ZS-null", "JZS", "hyper-g", "robust", "Jeffreys"]),
        ],
    )
    def test_reweighting_is_refitting(self, prior, alpha, tolerance):
        data = pybas.datasets.usair().assign(w=np.linspace(0.5, 2, 41))
        settings = {"prior": prior, "alpha": alpha, "weights": "w"}
        found = pybas.bas_lm(USAIR, data, keep=2, **settings).loo()
        rows = data.index[::2]
        assert found.coverage == 1 and not found.pointwise["refitted"].any()
        expected = refitted(USAIR, data, rows, **settings)
        assert_allclose(found.pointwise.loc[rows, "log_density"], expected, atol=tolerance)

    def test_the_score_and_its_error(self):
        found = pybas.bas_lm(USAIR, pybas.datasets.usair(by_city=True)).loo()
        values = found.to_frame()["log_density"]
        assert_allclose([found.elpd, found.se], [values.sum(), 41 * stats.sem(values)])
        assert values.idxmin() in repr(found)

    @pytest.mark.filterwarnings("ignore:the data cannot identify")
    def test_a_level_that_one_row_has(self):
        data = regression(25, 2, [1]).assign(alone=np.arange(25) == 3)
        found = pybas.bas_lm("y ~ .", data, prior="BIC").loo().pointwise
        assert list(found.index[found["refitted"]]) == [3]
        numeric = data.astype(float)
        assert_allclose(found["log_density"], refitted("y ~ .", numeric, data.index, prior="BIC"))

    @pytest.mark.filterwarnings("ignore:.*unreliable in rows 7")  # too far out for a sample
    @pytest.mark.parametrize("method", ["enumerate", "informed"])
    @pytest.mark.parametrize("case", ["makes a column", "hides a column", "gross outlier"])
    def test_one_row_decides_which_models_matter(self, case, method):
        data = regression(60, 12, [1, 1.5 * (case == "hides a column")], seed=3)
        data.loc[7, ["x1", "y"]] = {
            "makes a column": (300, 40),
            "hides a column": (300, 0),
            "gross outlier": (0, 200),
        }[case]
        settings = {"modelprior": pybas.bernoulli(0.02), "prior": "hyper-g"}
        fit = pybas.bas_lm("y ~ .", data, method=method, seed=1, threads=1, **settings)
        found = fit.loo(n_models=30).pointwise
        assert found.loc[7, "refitted"] and found["refitted"].sum() < 6
        expected = refitted("y ~ .", data, [7, 8], **settings)
        assert_allclose(found.loc[[7, 8], "log_density"], expected, rtol=0.005, atol=0.05)

    def test_one_row_hides_one_of_many_columns(self):
        data = regression(60, 400, [1.5], seed=4)
        data["y"] += 1.5 * data["x300"]
        data.loc[7, "x300"] = 300
        settings = {"modelprior": pybas.tr_beta_binomial(1, 400, 2), "prior": "BIC"}
        fit = pybas.bas_lm("y ~ .", data, threads=1, **settings)
        found = fit.loo(n_models=100).pointwise.loc[7]
        assert fit.probne0["x300"] < 1e-3 and found["refitted"] and found["log_density"] < -20
        assert_allclose(found["log_density"], refitted("y ~ .", data, [7], **settings))

    def test_threads_and_keep_change_nothing(self):
        data = regression(30, 17, [0.5])
        one, other = (
            pybas.bas_lm("y ~ .", data, prior="BIC", threads=threads, keep=keep).loo(n_models=200)
            for threads, keep in [(1, None), (2, 3)]
        )
        pd.testing.assert_frame_equal(one.pointwise, other.pointwise, check_exact=True)

    def test_stored_models_that_cover_little(self):
        data = regression(50, 20, [0.3] * 4, seed=2)
        settings = {"prior": "g-prior", "alpha": 2, "modelprior": pybas.uniform()}
        fit = pybas.bas_lm("y ~ .", data, keep=10, threads=1, **settings)
        found = fit.loo(n_models=3000)
        assert fit.coverage < 0.01 and found.coverage < 0.1
        rows = found.pointwise[:4]
        gaps = rows["log_density"] - refitted("y ~ .", data, rows.index, **settings)
        assert (rows["mc_error"] > 0).all() and (gaps.abs() < 5 * rows["mc_error"]).all()

    def test_rows_that_were_not_refitted_are_named(self):
        data = regression(25, 2, [1]).assign(alone=np.arange(25) == 3)
        with pytest.warns(pybas.PybasWarning, match="unreliable in rows 3"):
            found = pybas.bas_lm("y ~ .", data).loo(max_refits=0).pointwise
        assert list(found.index[~found["reliable"]]) == [3]

    def test_a_row_without_which_there_is_no_fit(self):
        data = regression(12, 2, []).assign(y=np.arange(12) == 5).astype(float)
        with pytest.warns(pybas.PybasWarning, match="Without row 5.*constant"):
            found = pybas.bas_lm("y ~ .", data).loo()
        assert np.isnan(found.elpd) and found.pointwise["log_density"].isna().sum() == 1

    def test_too_few_rows(self):
        with pytest.raises(ValueError, match="no row can be left out"):
            pybas.bas_lm("y ~ .", regression(6, 4, [1]), prior="BIC").loo()

    @pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
    def test_a_glm_is_close_to_refitting(self, family):
        data, rng = with_interaction(80), np.random.default_rng(2)
        eta = 0.3 + 0.7 * data["a"]
        data["y"] = {
            "binomial": rng.binomial(1, expit(2 * eta)),
            "poisson": rng.poisson(np.exp(eta)),
            "gamma": rng.gamma(3, np.exp(eta)),
        }[family]
        data.loc[0, "b"] = 25
        settings = {"family": family, "betaprior": pybas.robust()}
        found = pybas.bas_glm("y ~ a + b + f", data, threads=1, **settings).loo().pointwise
        expected = refitted("y ~ a + b + f", data, data.index, pybas.bas_glm, **settings)
        assert found["refitted"].mean() < 0.15
        assert_allclose(found["log_density"], expected, atol=0.1)
        assert abs(found["log_density"].sum() - expected.sum()) < 0.5


@pytest.mark.filterwarnings("ignore::FutureWarning")
class TestArviz:
    def test_the_draws_and_their_likelihood(self):
        arviz = pytest.importorskip("arviz")
        data = regression(60, 3, [1]).assign(w=np.linspace(1, 2, 60))
        fit = pybas.bas_lm("y ~ . - w", data, weights="w", prior="g-prior")
        found = fit.to_arviz(500, seed=1, centered=False)
        draws, posterior = fit.draws(2000, seed=1, centered=False), found.posterior
        assert posterior["beta"].dims == ("chain", "draw", "column")
        assert_allclose(posterior["beta"].sel(column="x0").values.ravel(), draws.coefficients["x0"])
        assert_allclose(posterior["Intercept"].values.ravel(), draws.coefficients["Intercept"])
        scale = draws.sigma[:, None] / np.sqrt(data["w"].to_numpy())
        expected = stats.norm.logpdf(data["y"], draws.means(), scale)
        assert_allclose(found.log_likelihood["y"].values.reshape(2000, 60), expected)
        field = "elpd_loo" if arviz.__version__.startswith("0.") else "elpd"
        assert_allclose(getattr(arviz.loo(found), field), fit.loo().elpd, atol=0.3)

    def test_a_glm(self):
        pytest.importorskip("arviz")
        data = pybas.datasets.pima()
        fit = pybas.bas_glm("type ~ glu + bmi + bp", data, threads=1)
        found = fit.to_arviz(2000, chains=2, seed=1)
        in_sample = logsumexp(found.log_likelihood["y"].values, axis=(0, 1)) - np.log(4000)
        assert "sigma" not in found.posterior
        assert_allclose(in_sample, fit.log_predictive_density(data), atol=0.03)
        assert fit.to_arviz(10, pointwise=False).keys() == {"posterior", "observed_data"}

    def test_too_many_numbers(self):
        with pytest.raises(ValueError, match="pointwise=False"):
            pybas.bas_lm("y ~ .", regression(100, 1, [1])).to_arviz(10**6)
