"""Designs on which the normal equations, or a plain SVD, lose every digit."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import pybas
from tests.conjugate.plain import arrays, posterior
from tests.generators.regressions import as_frame, weighted_regression


def assert_accurate(fit, plain, new, tolerance=1e-9):
    """Errors count relative to each quantity's own size, however small. The fit has phi = 1."""
    coefficients, sd = fit.coef(centered=False), np.sqrt(plain.inverse.diagonal())
    assert_allclose(coefficients.postmean / sd, plain.mean / sd, rtol=tolerance, atol=tolerance)
    assert_allclose(coefficients.postsd, sd, rtol=tolerance)
    scales = np.outer(sd, sd)
    assert_allclose(coefficients.cov / scales, plain.inverse / scales, atol=tolerance)
    predicted = fit.predict(new, se_fit=True)
    assert_allclose(predicted.fit, plain.fit, rtol=tolerance, atol=tolerance)
    assert_allclose(predicted.se_fit**2, plain.row_variance, rtol=tolerance)
    assert_allclose(fit.sum_of_squares, plain.squares, rtol=tolerance)
    assert_allclose(fit.loo_error, plain.loo, rtol=tolerance)


@pytest.mark.parametrize(("n", "p"), [(20, 7), (8, 14), (30, 26)])
@pytest.mark.parametrize("kind", ["ridge", "partly flat", "dense"])
def test_columns_of_very_different_scales(n, p, kind):
    rng = np.random.default_rng(p)
    scales = rng.permutation(np.append([1e12, 1e9, 1e5, 1e-5, 1e-9], np.geomspace(0.1, 10, p - 5)))
    x, y = arrays(weighted_regression(n + 3, p)[0])
    data, new = as_frame(x[:n] * scales, y[:n]), as_frame(x[n:] * scales, y[n:])
    k = {
        "ridge": 2 * np.eye(p),
        "partly flat": np.diag(2.0 * (scales > 1e-3)),
        "dense": np.eye(p) + 0.5,
    }[kind]
    fit = pybas.conjugate_lm("y ~ .", data, precision=k, phi=1)
    assert_accurate(fit, posterior(data, k, new=new, digits=80), new)


@pytest.mark.parametrize(("n", "p"), [(20, 7), (8, 14)])
@pytest.mark.parametrize("spread", [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6])
def test_nearly_collinear_columns(n, p, spread):
    x, y = arrays(weighted_regression(n, p)[0])
    data, kappa = as_frame(x[:, :1] + spread * x, y), spread**2
    fit = pybas.conjugate_lm("y ~ .", data, kappa=kappa, phi=1)
    assert_accurate(fit, posterior(data, kappa * np.eye(p), digits=50), data, 1e-8)


@pytest.mark.parametrize("prior", [{"prior": "flat"}, {"g": 9}, {"standardize": True}])
def test_scale_free_priors_ignore_units_and_shifts(prior):
    x, y = (np.round(values * 1024) / 1024 for values in arrays(weighted_regression(25, 4)[0]))
    scales = np.array([1e-40, 1, 1e9, 1e40])
    fit = pybas.conjugate_lm("y ~ .", as_frame(x, y), **prior)
    moved = pybas.conjugate_lm(
        "y ~ .", as_frame((x + 1e12 * np.eye(4)[1]) * scales, y + 1e10), **prior
    )
    assert_allclose(moved.summary()[1:] * scales[:, None], fit.summary()[1:], rtol=1e-11)


@pytest.mark.parametrize("kappa", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("n", "p"), [(15, 4), (7, 12)])
def test_aliased_and_constant_columns_and_a_row_of_its_own(n, p, kappa):
    data = (weighted_regression(n, p)[0] * 64).round() / 64
    data = data.assign(copy=data.x0, total=data.x1 + data.x2, constant=7.0, single=np.eye(n)[3])
    data.loc[1, data.columns != "y"] = data.loc[0]
    fit = pybas.conjugate_lm("y ~ .", data, kappa=kappa, phi=1)
    plain = posterior(data, kappa * np.eye(p + 4), digits=60)
    assert_accurate(fit, plain, data)
    assert_allclose(fit.coef().postmean["copy"], fit.coef().postmean["x0"], rtol=1e-10)


def test_a_nearly_perfect_fit_keeps_its_residuals():
    x, y = arrays(weighted_regression(30, 4)[0])
    data = as_frame(x, x @ [1, 2, 3, 4] + 1e-9 * y)
    fit = pybas.conjugate_lm("y ~ .", data, kappa=1e-20)
    plain = posterior(data, 1e-20 * np.eye(4), digits=60)
    assert_allclose(fit.sum_of_squares, plain.squares, rtol=1e-5)


def test_wide_data_need_no_square_array():
    data = weighted_regression(20, 4000)[0]
    tracemalloc.start()
    try:
        fit = pybas.conjugate_lm("y ~ .", data, kappa=50, phi=1)
        summary, fitted = fit.summary(), fit.predict(se_fit=True).confint()["pred"]
        fit.draws(10, seed=1), fit.risk(0.1), fit.bayes_risk(), fit.update(data[:2]), repr(fit)
        pybas.ridge_path("y ~ .", data).coef()
        with pytest.raises(ValueError, match="improper"):
            pybas.conjugate_lm("y ~ .", data, prior="g-prior")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4000**2 / 4
    ridge = Ridge(50).fit(*arrays(data))
    assert_allclose(summary["postmean"][1:], ridge.coef_, atol=1e-12)
    assert_allclose(fitted, ridge.predict(arrays(data)[0]))


def test_a_covariance_of_many_blocks_is_right_and_symmetric():
    data = weighted_regression(10, 500)[0]
    cov = pybas.conjugate_lm("y ~ .", data, phi=1).coef(centered=False).cov.to_numpy()
    assert (cov == cov.T).all()
    assert_allclose(cov, posterior(data, np.eye(500)).inverse, atol=1e-8)
