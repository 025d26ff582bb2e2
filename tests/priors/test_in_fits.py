"""Priors through `bas_lm`, on inputs where BAS goes wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybas
from pybas.priors.linear import NAMES
from tests.generators.regressions import regression


@pytest.mark.parametrize(("n", "noise"), [(8, 1), (1000, 7e-5)], ids=["few rows", "near-perfect"])
@pytest.mark.parametrize(
    "prior", ["hyper-g", "hyper-g-n", "JZS", "ZS-null", pybas.cch(1, 9, 2), pybas.robust()], ids=str
)
def test_a_fit_has_the_bayes_factors_of_its_models(prior, n, noise):
    data = regression(n, 6, [1], noise=noise, seed=n)
    fit = pybas.bas_lm("y ~ .", data, prior=prior, modelprior=pybas.uniform(), threads=1)
    x, y = np.asarray(fit.x), data.y - data.y.mean()
    e = [np.linalg.lstsq(x[:, columns], y)[1].item() / (y @ y) for columns in fit.which]
    logmarg, shrinkage = pybas.log_bayes_factor(prior, n, fit.rank - 1, np.minimum(e, 1))
    assert_allclose(fit.logmarg, logmarg, rtol=1e-8, atol=1e-8)
    assert_allclose(fit.shrinkage, shrinkage, atol=1e-10)
    weights = np.exp(logmarg - logmarg.max())
    assert_allclose(fit.postprobs, weights / weights.sum(), atol=1e-5)


@pytest.mark.parametrize("prior", NAMES)
def test_overwhelming_evidence(prior):
    i = np.arange(1, 20_001)
    columns = {"x1": np.sin(i), "x2": np.cos(2 * i), "x3": np.sin(3 * i + 1), "x4": np.cos(5 * i)}
    y = np.sin(i) + 0.001 * (7 * i**2 % 23 - 11) / 10
    fit = pybas.bas_lm("y ~ .", {**columns, "y": y}, prior=prior, threads=1)
    assert fit.probne0["x1"] == pytest.approx(1)
    assert ((fit.shrinkage >= 0) & (fit.shrinkage <= 1)).all()
    assert fit.which[0].tolist() == [0, 1]
    known = {"g-prior": 98874.646, "JZS": 140874.682, "hyper-g": 140869.957}
    if prior in known:
        assert fit.logmarg[0] == pytest.approx(known[prior], abs=0.001)


def test_zs_full_refuses_a_saturated_full_model():
    with pytest.raises(ValueError, match="degrees of freedom"):
        pybas.bas_lm("y ~ .", regression(7, 6, [1], seed=7), prior="ZS-full", threads=1)


def test_an_update_to_jzs_has_the_default_alpha():
    data = regression(30, 4, [1], seed=30)
    updated = pybas.bas_lm("y ~ .", data, prior="BIC", threads=1).update("JZS")
    assert_allclose(updated.probne0, pybas.bas_lm("y ~ .", data, prior="JZS", threads=1).probne0)
