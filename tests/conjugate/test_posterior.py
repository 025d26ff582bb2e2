"""`conjugate_lm` against its closed forms, simulation, scikit-learn and `bas_lm`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

import pybas
from tests.conjugate.plain import arrays, posterior
from tests.generators.regressions import weighted_regression

SHAPES = {"tall": (30, 5), "square": (9, 8), "wide": (10, 16)}


def precision_of(kind, p):
    root = np.random.default_rng(p).standard_normal((p, p))
    differences = np.diff(np.eye(p), 2, axis=0)
    return {
        "diagonal": np.diag(np.arange(1.0, p + 1)),
        "partly flat": np.diag(np.arange(p) // 2 * 1.5),
        "dense": root @ root.T + np.eye(p),
        "smooth": 3 * differences.T @ differences,
        "dense with a flat column": np.pad(root[1:] @ root[1:].T, (1, 0)),
    }[kind]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "kind", ["diagonal", "partly flat", "dense", "smooth", "dense with a flat column"]
)
@pytest.mark.parametrize(("intercept", "phi"), [(True, None), (True, 2.5), (False, None)])
def test_closed_forms(shape, kind, intercept, phi):
    n, p = SHAPES[shape]
    (data, weights, offset), (new, new_weights, new_offset) = (
        weighted_regression(n, p),
        weighted_regression(4, p, 1),
    )
    k, b0 = precision_of(kind, p), np.linspace(-1, 1, p)
    noise = {"nu0": 3, "ss0": 2} if phi is None else {"phi": phi}
    fit = pybas.conjugate_lm(
        "y ~ ." if intercept else "y ~ . - 1",
        data.assign(y=data.y + offset),
        mean=b0,
        precision=k * (phi or 1),
        weights=weights,
        offset=offset,
        **noise,
    )
    plain = posterior(data, k, b0, weights, intercept, new)
    if phi is None:
        df = 3 + n - intercept - (p - np.linalg.matrix_rank(k))
        scale, variance = (2 + plain.squares) / df, (2 + plain.squares) / (df - 2)
    else:
        df, scale, variance = np.inf, 1 / phi, 1 / phi
    close = {"rtol": 1e-8, "atol": 1e-10}
    coefficients = fit.coef(centered=False)
    assert fit.df == df
    assert_allclose(fit.sigma**2, scale)
    assert_allclose(coefficients.postmean, plain.mean, **close)
    assert_allclose(coefficients.mode, plain.mean, **close)
    assert_allclose(coefficients.cov, variance * plain.inverse, **close)
    assert_allclose(coefficients.postsd**2, variance * plain.inverse.diagonal(), **close)
    marginals = stats.t(df, plain.mean, np.sqrt(scale * plain.inverse.diagonal()))
    assert_allclose(coefficients.confint(level=0.9).T[:2], marginals.interval(0.9), **close)
    slopes = slice(int(intercept), None)
    assert_allclose(
        np.linalg.inv(fit.precision / (phi or 1)), plain.inverse[slopes, slopes], **close
    )
    assert_allclose(fit.effective_df, plain.trace - intercept)
    assert_allclose(fit.loo_error, plain.loo)

    predicted = fit.predict(new, se_fit=True, weights=new_weights, offset=new_offset)
    assert_allclose(predicted.fit, plain.fit + new_offset, **close)
    for parm, se, extra in [("mean", predicted.se_fit, 0), ("pred", predicted.se_pred, 1)]:
        unit = plain.row_variance + extra / new_weights
        assert_allclose(se**2, variance * unit, **close)
        ends = stats.t(df, plain.fit + new_offset, np.sqrt(scale * unit)).interval(0.95)
        assert_allclose(predicted.confint(parm).T[:2], ends, **close)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_is_scikit_learns(shape, intercept):
    data, weights, _ = weighted_regression(*SHAPES[shape])
    data["copy"] = data.x0
    fit = pybas.conjugate_lm(
        f"y ~ . + {intercept:d}", data, prior="ridge", kappa=3, weights=weights
    )
    ridge = Ridge(3, fit_intercept=intercept).fit(*arrays(data), sample_weight=weights)
    expected = [ridge.intercept_] * intercept + list(ridge.coef_)
    assert_allclose(fit.coef(centered=False).postmean, expected, rtol=1e-9)
    assert_allclose(fit.fitted(), ridge.predict(arrays(data)[0]), rtol=1e-9)


def test_standardizing_penalises_by_variance():
    data, weights, _ = weighted_regression(20, 4)
    variances = np.cov(arrays(data)[0].T, aweights=weights, bias=True).diagonal()
    fit = pybas.conjugate_lm("y ~ .", data, kappa=2, standardize=True, weights=weights)
    plain = posterior(data, np.diag(2 * variances), weights=weights)
    assert_allclose(fit.coef(centered=False).postmean, plain.mean)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({"g": 7}, {"prior": "g-prior", "alpha": 7}), ({"kappa": 0}, {"prior": "BIC"})],
)
def test_named_priors_agree_with_one_model_of_bas_lm(ours, theirs):
    data, weights, _ = weighted_regression(25, 3)
    fit = pybas.conjugate_lm("y ~ .", data, weights=weights, **ours)
    average = pybas.bas_lm("y ~ .", data, weights=weights, include_always="~ .", **theirs)
    assert_allclose(fit.coef().postmean, average.coef().postmean)
    assert_allclose(fit.coef().postsd, average.coef().postsd)
    assert_allclose(fit.predict().confint(), average.predict().confint())
    assert_allclose(fit.log_bayes_factor, average.logmarg[0] if "g" in ours else np.nan)


def test_g_prior_mean_lies_between_least_squares_and_the_prior_mean():
    data = weighted_regression(25, 3)[0]
    flat = pybas.conjugate_lm("y ~ .", data, prior="flat").coef().postmean[1:]
    fit = pybas.conjugate_lm("y ~ .", data, prior="G-PRIOR", mean=2)
    assert_allclose(fit.coef().postmean[1:], 25 / 26 * flat + 2 / 26)


@pytest.mark.parametrize("shape", SHAPES)
def test_marginal_likelihood_is_the_prior_predictive_density(shape):
    n, p = SHAPES[shape]
    data, weights, _ = weighted_regression(n, p)
    (x, y), k, b0 = arrays(data), precision_of("dense", p), np.linspace(0, 1, p)
    unit = np.diag(1 / weights) + x @ np.linalg.solve(k, x.T)
    known = pybas.conjugate_lm("y ~ 0 + .", data, mean=b0, precision=4 * k, phi=4, weights=weights)
    assert_allclose(known.logmarg, stats.multivariate_normal(x @ b0, unit / 4).logpdf(y))
    fit = pybas.conjugate_lm("y ~ 0 + .", data, mean=b0, precision=k, nu0=5, ss0=2, weights=weights)
    assert_allclose(fit.logmarg, stats.multivariate_t(x @ b0, unit * 2 / 5, df=5).logpdf(y))


@pytest.mark.parametrize("kind", ["partly flat", "smooth", "dense with a flat column"])
def test_a_flat_direction_is_the_limit_of_a_vague_one(kind):
    data, weights, _ = weighted_regression(20, 5)
    k, tiny = precision_of(kind, 5), 1e-9
    fit = pybas.conjugate_lm("y ~ .", data, precision=k, phi=2, weights=weights)
    vague = np.pad(k, (1, 0)) + tiny * np.eye(6)
    limit = pybas.conjugate_lm(
        "y ~ 0 + .", {"one": 1.0, **data}, precision=vague, phi=2, weights=weights
    )
    n_flat = 6 - np.linalg.matrix_rank(k)
    assert_allclose(fit.logmarg, limit.logmarg - n_flat / 2 * np.log(tiny / 2 / np.pi), atol=1e-4)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_draws_have_the_posterior_distribution(shape):
    data = weighted_regression(*SHAPES[shape])[0]
    fit = pybas.conjugate_lm(
        "y ~ .", data, precision=precision_of("smooth", data.shape[1] - 1), nu0=9
    )
    draws, coefficients = fit.draws(40_000, centered=False, seed=1), fit.coef(centered=False)
    standard = (draws.coefficients - coefficients.postmean) / coefficients.postsd
    assert_allclose(standard.mean(), 0, atol=0.025)
    sd = coefficients.postsd.to_numpy()
    assert_allclose(standard.cov(), coefficients.cov / np.outer(sd, sd), atol=0.04)
    phi = stats.gamma(fit.df / 2, scale=2 / fit.sum_of_squares)
    assert stats.kstest(draws.sigma**-2, phi.cdf).pvalue > 0.001
    predicted = fit.predict(data[:3], se_fit=True, weights=[1, 2, 9])
    assert_allclose(draws.means(data[:3]).std(), predicted.se_fit, rtol=0.02)
    assert_allclose(
        draws.responses(data[:3], weights=[1, 2, 9]).std(), predicted.se_pred, rtol=0.02
    )
    assert fit.draws(5, seed=2).responses().equals(fit.draws(5, seed=2).responses())


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("kind", ["diagonal", "smooth"])
def test_risks_against_their_formulas(shape, kind):
    n, p = SHAPES[shape]
    data, weights, _ = weighted_regression(n, p)
    k, b0, beta, x = precision_of(kind, p), np.full(p, 0.2), np.cos(np.arange(p)), arrays(data)[0]
    fit = pybas.conjugate_lm("y ~ .", data, mean=b0, precision=k, phi=3, weights=weights)
    x = x - np.average(x, axis=0, weights=weights)
    gram = (x.T * weights) @ x
    a = np.linalg.inv(3 * gram + k)
    bias, variance = np.sum((a @ k @ (b0 - beta)) ** 2), 3 * np.trace(a @ gram @ a)
    assert_allclose(fit.risk(beta), [bias + variance, bias, variance])
    assert_allclose(fit.bayes_risk(), np.trace(a))


def test_risks_against_simulation():
    x, rng = arrays(weighted_regression(15, 4)[0])[0], np.random.default_rng(3)
    fit = pybas.conjugate_lm("y ~ .", weighted_regression(15, 4)[0], kappa=6)

    def mean_loss(beta):
        y = x @ beta.T + rng.standard_normal((15, len(beta))) / 2
        return ((Ridge(6).fit(x, y).coef_ - beta) ** 2).sum(axis=1).mean()

    assert_allclose(mean_loss(np.ones((40_000, 4))), fit.risk(1, phi=4).total, rtol=0.02)
    from_prior = rng.standard_normal((40_000, 4)) / np.sqrt(4 * 6)
    assert_allclose(mean_loss(from_prior), fit.bayes_risk(phi=4), rtol=0.02)


def test_updating_equals_one_fit_on_all_rows():
    data, weights, offset = weighted_regression(30, 4)
    data = data.assign(w=weights, o=offset, f=list("abc") * 10)
    data.loc[12, "x1"], data.loc[20, "w"] = np.nan, 0
    model = {"kappa": 2, "nu0": 1, "ss0": 3, "weights": "w", "offset": "o"}
    formula = "y ~ x0 + x1 + x2 + x3 + f"
    with pytest.warns(pybas.PybasWarning, match="dropped 1 of"):
        whole = pybas.conjugate_lm(formula, data, **model)
    first = pybas.conjugate_lm(formula, data[:4], **model)
    with pytest.warns(pybas.PybasWarning, match="dropped 1 of 24 new rows .* x1"):
        updated = first.update(data[4:29], weights="w").update(data[29:])
    assert (first.n, updated.n, len(updated.warnings)) == (4, 28, 1)
    pd.testing.assert_frame_equal(updated.summary(), whole.summary())
    pd.testing.assert_series_equal(updated.fitted(), whole.fitted())
    assert_allclose(updated.logmarg, whole.logmarg)
    with pytest.raises(ValueError, match="need weights"):
        first.update(data[4:].drop(columns="w"))
    with pytest.raises(ValueError, match=r"x1 is missing .* row 12"):
        first.update(data[4:], weights="w", na_action="na.fail")


def test_a_posterior_is_the_prior_of_the_next_batch():
    data = weighted_regression(30, 4)[0]
    first = pybas.conjugate_lm("y ~ 0 + .", data[:12], g=5)
    state = {"precision": first.precision, "nu0": first.df, "ss0": first.sum_of_squares}
    second = pybas.conjugate_lm("y ~ 0 + .", data[12:], mean=first.coef().postmean, **state)
    updated = first.update(data[12:])
    pd.testing.assert_frame_equal(second.summary(), updated.summary())
    assert_allclose(first.logmarg + second.logmarg, updated.logmarg)


def test_names_say_which_slope_a_prior_value_is_for():
    data, k = weighted_regression(12, 3)[0], precision_of("dense", 3)
    names = ["x0", "x1", "x2"]
    fit = pybas.conjugate_lm("y ~ .", data, mean=[1, 2, 3], precision=k)
    shuffled = pd.DataFrame(k, names, names).iloc[[2, 0, 1], ::-1]
    named = pybas.conjugate_lm("y ~ .", data, mean={"x2": 3, "x0": 1, "x1": 2}, precision=shuffled)
    pd.testing.assert_frame_equal(fit.summary(), named.summary())


def test_intercept_alone_gives_the_t_interval():
    y = weighted_regression(9, 1)[0].y
    interval = pybas.conjugate_lm("y ~ 1", {"y": y}).coef().confint().iloc[0, :2]
    assert_allclose(interval, stats.t(8, y.mean(), y.sem()).interval(0.95))


def test_few_rows_leave_infinite_variances_and_finite_intervals():
    fit = pybas.conjugate_lm("y ~ .", weighted_regression(3, 5)[0])
    assert np.isposinf(fit.coef().postsd).all()
    assert not fit.coef().cov.isna().any(axis=None)
    assert np.isfinite(fit.coef().confint()).all(axis=None)


def test_a_missing_value_spoils_its_own_prediction_alone():
    data = weighted_regression(8, 12)[0]
    fit, new = pybas.conjugate_lm("y ~ .", data), data[:3].copy()
    new.loc[1, "x4"] = np.nan
    for read in (lambda rows: rows.to_frame(), lambda rows: rows.confint()):
        expected = read(fit.predict(data[:3], se_fit=True)).to_numpy() * [[1], [np.nan], [1]]
        assert_allclose(read(fit.predict(new, se_fit=True)), expected)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
def test_densities_printing_and_pickling(formula):
    fit = pybas.conjugate_lm(
        formula, weighted_regression(20, 2)[0].rename(columns={"x0": "<b>"}), kappa=3, phi=2
    )
    coefficients = fit.coef()
    for position in range(coefficients.n_vars):
        curve = coefficients.density(position)
        normal = stats.norm(*coefficients.to_frame().iloc[position])
        assert_allclose(curve.density, normal.pdf(curve.x), rtol=1e-4)
    assert "ridge, kappa = 3" in repr(fit)
    assert ("Intercept" in repr(fit)) == (formula == "y ~ .")
    assert "<b>" not in fit._repr_html_()
    assert pickle.loads(pickle.dumps(fit)).summary().equals(fit.summary())
