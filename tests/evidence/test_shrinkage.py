import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import pybas
from tests.evidence.plain import USAIR, hyper_g_posterior
from tests.generators.regressions import regression


@pytest.mark.parametrize("keep", [None, 2])
def test_hyper_g_against_quadrature(keep):
    data = regression(25, 3, [0.5])
    every = pybas.bas_lm("y ~ .", data, prior="hyper-g")
    found = pybas.bas_lm("y ~ .", data, prior="hyper-g", keep=keep).shrinkage_posterior()
    used = every.size > 1
    weights = every.postprobs[used] / every.postprobs[used].sum()
    parts = [
        hyper_g_posterior(25, size - 1, 1 - r2)
        for size, r2 in zip(every.size[used], every.r2[used], strict=True)
    ]

    def density(u):
        return sum(weight * part(u) for weight, part in zip(weights, parts, strict=True))

    u = np.array([0.05, 0.5, 0.9, 0.999])
    mean = integrate.quad(lambda u: u * density(u), 0, 1)[0]
    variance = integrate.quad(lambda u: (u - mean) ** 2 * density(u), 0, 1)[0]
    assert_allclose(found.null_probability, every.postprobs[~used].sum(), rtol=1e-8)
    assert_allclose(found.density(u), density(u), rtol=1e-7)
    assert_allclose([found.mean, found.sd**2], [mean, variance], rtol=1e-6)
    below = [integrate.quad(density, 0, end)[0] for end in found.confint(0.9)]
    assert_allclose(below, [0.05, 0.95], atol=1e-4)


@pytest.mark.parametrize("prior", ["JZS", "robust", "intrinsic", "EB-local", "glm"])
def test_quantiles_agree_with_draws(prior):
    if prior == "glm":
        fit = pybas.bas_glm("type ~ .", pybas.datasets.pima(), betaprior=pybas.robust(), keep=5)
    else:
        fit = pybas.bas_lm(USAIR, pybas.datasets.usair(), prior=prior, keep=5)
    found, draws = fit.shrinkage_posterior(), fit.draws(40_000, seed=0)
    values = draws.shrinkage[draws.models.sum(axis=1) > 1]
    assert_allclose(found.mean, values.mean(), atol=4 * values.std() / 200)
    assert_allclose(found.sd, values.std(), rtol=0.05)
    for share in [0.05, 0.5, 0.95]:
        low, high = np.quantile(values, [share - 0.012, share + 0.012])
        assert low - 1e-3 <= found.quantile(share) <= high + 1e-3


@pytest.mark.parametrize(("prior", "value"), [("g-prior", 41 / 42), ("BIC", 1)])
def test_a_fixed_g_is_a_point(prior, value):
    found = pybas.bas_lm(USAIR, pybas.datasets.usair(), prior=prior).shrinkage_posterior()
    assert_allclose([found.mean, *found.confint()], value)
    assert found.sd == 0
    with pytest.raises(ValueError, match="no density"):
        found.density(0.5)
    with pytest.raises(ValueError, match="q must be"):
        found.quantile(2)


def test_a_nearly_perfect_fit():
    fit = pybas.bas_lm("y ~ .", regression(50, 2, [1, 1], noise=1e-9), prior="JZS")
    assert_allclose(fit.shrinkage_posterior().confint(), 1, atol=1e-12)


def test_nothing_to_shrink():
    with pytest.raises(ValueError, match="nothing is shrunk"):
        pybas.bas_lm("y ~ 1", regression(10, 1, [1])).shrinkage_posterior()
