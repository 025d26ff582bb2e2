"""`bayesglm_fit` with one column, and without an intercept."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pytest import approx

import pybas
from pybas.likelihoods.glm.arguments import resolve_family
from tests.generators.regressions import glm_regression
from tests.likelihoods.glm import plain

PIMA = pybas.datasets.pima(part="train")


def test_one_column():
    y = PIMA.type == "Yes"
    for x in (PIMA.glu, PIMA.glu.tolist(), PIMA[["glu"]]):
        one = pybas.bayesglm_fit(x, y)  # R: glm(type ~ 0 + glu, binomial, Pima.tr)
        expected = -0.003147753257993, 0.001133647258344, 269.3525313917, 1
        assert (*one.coefficients, *one.se, one.deviance, one.rank) == approx(expected)
        assert one.logmarglik == approx(-(one.deviance + np.log(200)) / 2)
    ones = pybas.bayesglm_fit(np.ones(200), y)
    assert (*ones.coefficients, *ones.se) == approx((np.log(68 / 132), (1 / 68 + 1 / 132) ** 0.5))


@pytest.mark.parametrize("kind", plain.FAMILIES)
def test_every_family(kind):
    data, weights, offset = glm_regression(kind, n=300)
    x = data.drop(columns="y").to_numpy()
    family = plain.statsmodels_family(resolve_family(**plain.FAMILIES[kind]))
    expected = sm.GLM(data.y.to_numpy(), x, family, offset=offset, var_weights=weights).fit(
        tol=1e-12, tol_criterion="params"
    )
    aliased = np.column_stack([x, x[:, 0] - x[:, 1]])
    for columns in (x, aliased):
        one = pybas.bayesglm_fit(
            columns, data.y, weights=weights, offset=offset, **plain.FAMILIES[kind]
        )
        assert (one.rank, one.deviance) == approx((3, expected.deviance))
        assert_allclose([one.coefficients[:3], one.se[:3]], [expected.params, expected.bse], 1e-6)
        assert_allclose(one.mu, expected.mu, rtol=1e-6)


def test_dummies_for_every_level_and_firths_estimate():
    with pytest.warns(pybas.PybasWarning, match="separation"):
        one = pybas.bayesglm_fit(np.eye(2), [0, 7 / 11], weights=[9, 11])
    assert one.separated
    assert_allclose(one.coefficients, np.log([0.5 / 9.5, 7.5 / 4.5]), atol=1e-8)


def test_separation_must_pass_through_the_origin():
    x, y = np.arange(1.0, 9), [0, 0, 0, 0, 1, 1, 1, 1]
    assert not pybas.bayesglm_fit(x, y).separated
    with pytest.warns(pybas.PybasWarning, match="separation"):
        assert pybas.bayesglm_fit(x - 4, y).separated
