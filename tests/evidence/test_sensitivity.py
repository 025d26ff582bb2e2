import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybas
from pybas.likelihoods.linear.enumerator import TreeEnumerator
from tests.evidence.plain import USAIR
from tests.generators.regressions import regression, with_interaction


@pytest.fixture(scope="module")
def fit():
    return pybas.bas_lm(USAIR, pybas.datasets.usair(), keep=2)


@pytest.mark.parametrize(
    "limits", [{}, {"force_heredity": "weak", "include_always": ["b"]}, {"groups": True}], ids=str
)
def test_each_setting_is_a_fresh_fit(limits):
    data, formula = with_interaction(60, 0.3), "y ~ a * f + b + h"
    priors = [("hyper-g", 4), ("EB-global", None), ("Jeffreys", None), (pybas.robust(), None)]
    modelpriors = [pybas.uniform(), pybas.tr_poisson(2, 4)]
    fit = pybas.bas_lm(formula, data, keep=1, **limits)
    table = fit.sensitivity(priors, g=[7], modelpriors=modelpriors)
    fresh = [
        pybas.bas_lm(formula, data, prior=prior, alpha=alpha, modelprior=modelprior, **limits)
        for modelprior in modelpriors
        for prior, alpha in [*priors, ("g-prior", 7)]
    ]
    assert_allclose(table.wide().T, [one.probne0.iloc[1:] for one in fresh], atol=1e-10)
    assert table["exact"].all() and not table["mc_error"].any()
    g = table.drop_duplicates(["prior", "modelprior"])["g"]
    assert_allclose(g, [np.nan if one.g is None else one.g for one in fresh], rtol=1e-6)


def test_the_default_grid_starts_with_the_fit(fit):
    wide = fit.sensitivity().wide()
    assert wide.shape == (6, 21)
    assert wide.columns[0] == (repr(fit.modelprior), "ZS-null")
    assert_allclose(wide.iloc[:, 0], fit.probne0.iloc[1:])


def test_the_side_that_is_not_given_stays(fit):
    assert set(fit.sensitivity(g=[1, 10])["modelprior"]) == {repr(fit.modelprior)}
    assert set(fit.sensitivity(modelpriors=pybas.uniform())["prior"]) == {"ZS-null"}
    assert set(fit.sensitivity(("hyper-g", 4))["prior"]) == {"hyper-g, alpha = 4"}
    assert set(fit.sensitivity(("BIC", "AIC"))["prior"]) == {"BIC", "AIC"}


def test_heredity_that_came_with_the_model_prior_stays():
    data = with_interaction(60, 0.3)
    fit = pybas.bas_lm("y ~ a * b", data, modelprior=pybas.bernoulli_heredity(0.3))
    fresh = pybas.bas_lm("y ~ a * b", data, modelprior=pybas.uniform(), force_heredity=True)
    found = fit.sensitivity(modelpriors=[pybas.uniform()])["inclusion"]
    assert_allclose(found, fresh.probne0.iloc[1:])


def test_wide_data_get_truncated_defaults():
    fit = pybas.bas_lm("y ~ .", regression(20, 40, [2]), modelprior=pybas.tr_poisson(1, 2))
    table = fit.sensitivity()
    assert table["exact"].all()
    assert all(label.endswith("trunc=2)") for label in table["modelprior"].cat.categories)


def test_a_glm():
    data = pybas.datasets.pima()
    table = pybas.bas_glm("type ~ .", data, threads=1).sensitivity(["BIC", pybas.robust()], g=50)
    fresh = [
        pybas.bas_glm("type ~ .", data, betaprior=prior, threads=1).probne0.iloc[1:]
        for prior in [pybas.bic_prior(), pybas.robust(), pybas.g_prior(50)]
    ]
    assert_allclose(table.wide().T, fresh, atol=1e-7)


def test_a_sampler_finds_a_posterior_that_its_own_draws_never_touched():
    data = regression(100, 8, [1, 1])
    fit = pybas.bas_lm("y ~ .", data, method="informed", seed=1, threads=1)
    found = fit.sensitivity(g=[100, 1e60])
    exact = pybas.bas_lm("y ~ .", data).sensitivity(g=[100, 1e60])
    assert exact["inclusion"].iloc[8:].max() < 1e-6 < fit.probne0["x0"] - 0.999
    assert not found["exact"].any()
    assert_allclose(found["inclusion"], exact["inclusion"], atol=0.01)
    pd.testing.assert_frame_equal(found, fit.sensitivity(g=[100, 1e60]))


def test_the_searches_warn_once_for_all():
    with pytest.warns(pybas.PybasWarning):
        fit = pybas.bas_lm(USAIR, pybas.datasets.usair(), n_models=5, seed=1)
    with pytest.warns(pybas.PybasWarning, match="of 3 settings") as caught:
        fit.sensitivity(g=[1, 2, 3])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priors": ["JZS", "Cauchy"]}, "prior must be one of"),
        ({"priors": [3]}, "priors must hold"),
        ({"priors": []}, "priors is empty"),
        ({"priors": [pybas.robust]}, "must be called"),
        ({"g": [1, 0]}, "each of g must be positive"),
        ({"modelpriors": ["uniform"]}, "modelpriors must hold"),
        ({"g": 3, "modelpriors": [pybas.uniform(), pybas.bernoulli([0.1, 0.2])]}, "6 columns"),
        ({"g": 3, "mc_error": 0}, "mc_error must be positive"),
        ({"g": range(1, 10**6)}, "at most 10,000"),
    ],
)
def test_bad_arguments_are_refused_before_any_search(fit, monkeypatch, arguments, message):
    monkeypatch.setattr(TreeEnumerator, "totals", lambda *_: pytest.fail("a search ran"))
    with pytest.raises((ValueError, TypeError), match=message):
        fit.sensitivity(**arguments)
