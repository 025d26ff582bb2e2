import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybas
from pybas.space.restriction import holding_any, restricted
from tests.evidence.plain import Listing
from tests.generators.regressions import regression, with_interaction
from tests.space.plain import admissible_models

FORMULA = "y ~ a * f + a:b + b + h"
SETTINGS = {
    "plain": {},
    "uniform, forced": {"modelprior": pybas.uniform(), "include_always": ["b", "ht"]},
    "truncated": {"modelprior": pybas.tr_beta_binomial(1, 1, 3)},
    "strong heredity": {"force_heredity": True},
    "weak heredity": {"force_heredity": "weak", "modelprior": pybas.tr_poisson(2, 6)},
    "too wide to enter": {"groups": True, "modelprior": pybas.tr_beta_binomial(1, 1, 2)},
    "own odds": {"modelprior": pybas.bernoulli([1 - 1e-13, *np.linspace(0, 0.9, 9)])},
    "no null model": {"prior": "Jeffreys", "groups": True},
    "estimated g": {"prior": "EB-global", "groups": True},
}


def assert_as_listed(fit, atol=2e-6):
    listing = Listing(fit)
    by_column = [listing.inclusion([j]) for j in range(fit.space.n_columns)]
    by_term = [listing.inclusion(term.columns) for term in fit.design.terms]
    for by, expected in [("column", by_column), ("term", by_term)]:
        table, expected = fit.inclusion(by), np.array([(1, 1, np.nan), *expected])
        assert list(table.columns) == ["prior", "posterior", "log_bayes_factor"]
        assert_allclose(table.iloc[:, :2], expected[:, :2], atol=atol / 1000)
        assert_allclose(table["log_bayes_factor"], expected[:, 2], rtol=1e-9, atol=atol)


@pytest.mark.parametrize("storage", [{}, {"keep": 1}, {"keep": 1, "skip_mass": 1e-9}], ids=str)
@pytest.mark.parametrize(("n", "strength"), [(60, 0.3), (2000, 6.0)])
@pytest.mark.parametrize("name", SETTINGS)
def test_an_enumeration_agrees_with_a_list_of_all_models(name, n, strength, storage):
    data = with_interaction(n, strength)
    assert_as_listed(pybas.bas_lm(FORMULA, data, threads=1, **SETTINGS[name], **storage))


def test_bayes_factors_of_thousands_in_both_directions():
    data = regression(3000, 5, [5, 4], noise=0.5)
    fit = pybas.bas_lm("y ~ .", data, modelprior=pybas.tr_beta_binomial(1, 1, 2), keep=1)
    values = fit.inclusion()["log_bayes_factor"]
    assert (values[["x0", "x1"]] > 5000).all() and (values[["x2", "x3", "x4"]] < -5000).all()
    assert_as_listed(fit)


def test_many_rare_columns_among_skipped_models():
    data = regression(200, 68, [2] * 4)
    fit = pybas.bas_lm(
        "y ~ .", data, modelprior=pybas.tr_beta_binomial(1, 1, 4), keep=1, skip_mass=1e-7
    )
    assert fit.posterior.n_skipped
    every = pybas.bas_lm("y ~ .", data, modelprior=fit.modelprior, keep=1, skip_mass=0).posterior
    found = fit.inclusion().iloc[1:]
    expected = np.log(every.inclusion / every.exclusion * (1 - found["prior"]) / found["prior"])
    assert_allclose(found["log_bayes_factor"], expected, rtol=1e-8)


@pytest.mark.parametrize("keep", [None, 2])
def test_a_glm(keep):
    data = with_interaction(1500)
    data["y"] = np.random.default_rng(0).poisson(np.exp(1 + data["a"]))
    fit = pybas.bas_glm("y ~ a * b + f", data, family="poisson", keep=keep, threads=1)
    assert fit.inclusion().loc["a", "log_bayes_factor"] > 1000
    assert_as_listed(fit, atol=1e-4)


def test_rows_follow_probne0_and_terms():
    fit = pybas.bas_lm(FORMULA, with_interaction(80, 0.3))
    pd.testing.assert_series_equal(fit.inclusion()["posterior"], fit.probne0, check_names=False)
    assert list(fit.inclusion(by="term").index) == ["Intercept", "a", "f", "b", "h", "a:f", "a:b"]
    with pytest.raises(ValueError, match="by must be one of"):
        fit.inclusion("row")


def test_a_model_without_choices():
    table = pybas.bas_lm("y ~ 1", regression(10, 1, [1])).inclusion("term")
    assert_allclose(table, [[1, 1, np.nan]])


@pytest.mark.parametrize("by", ["column", "term"])
@pytest.mark.parametrize("method", ["informed", "Gibbs", "MCMC"])
def test_a_sampler_gives_estimates_or_true_bounds(method, by):
    data, formula = with_interaction(150), "y ~ a + b + f + h"
    exact = pybas.bas_lm(formula, data).inclusion(by)["log_bayes_factor"]
    fit = pybas.bas_lm(formula, data, method=method, mcmc_iterations=40_000, seed=1, threads=1)
    table = fit.inclusion(by)
    assert list(table.columns[:3]) == ["prior", "posterior", "log_bayes_factor"]
    assert table.loc["a", "bound"] == "lower" and table.loc["a", "log_bayes_factor"] > 5
    gap, bound = (table["log_bayes_factor"] - exact).iloc[1:], table["bound"].iloc[1:]
    assert (gap[bound == "lower"] < 0).all() and (gap[bound == "upper"] > 0).all()
    assert (gap.abs() < 5 * table["mc_error"].iloc[1:])[bound == ""].all()


@pytest.mark.filterwarnings("ignore::pybas.PybasWarning")
def test_a_short_list_of_models_gets_finite_bayes_factors():
    data = regression(100, 12, [2, 0.2])
    table = pybas.bas_lm("y ~ .", data, method="deterministic", n_models=6, seed=1).inclusion()
    assert np.isfinite(table["log_bayes_factor"].iloc[1:]).all()
    assert table.loc["x0", "bound"] == "lower"


@pytest.mark.parametrize("name", ["plain", "strong heredity", "weak heredity", "own odds"])
def test_parts_of_a_space_are_disjoint_and_keep_their_weights(name):
    space = pybas.bas_lm("y ~ a * f + a:b + b + h", with_interaction(40), **SETTINGS[name]).space
    every, last = admissible_models(space), space.n_units - 1

    def holds(model, unit):
        return space.units[unit][0] in model

    cases = [
        (restricted(space, [last], [0]), lambda m: holds(m, last) and not holds(m, 0)),
        (restricted(space, [last - 1, 1]), lambda m: holds(m, last - 1) and holds(m, 1)),
        (holding_any(space, [last, 2]), lambda m: holds(m, last) or holds(m, 2)),
    ]
    for parts, qualifies in cases:
        found = [item for part in parts for item in admissible_models(part).items()]
        assert sorted(model for model, _ in found) == sorted(filter(qualifies, every))
        assert_allclose([value for _, value in found], [every[model] for model, _ in found])


@pytest.mark.parametrize("name", ["uniform, forced", "truncated", "weak heredity"])
def test_model_size(name):
    fit = pybas.bas_lm(FORMULA, with_interaction(60, 0.3), keep=1, **SETTINGS[name])
    listing, table = Listing(fit), fit.model_size()
    sizes = listing.members.sum(axis=1) + 1
    for name, logs in [("prior", listing.log_prior), ("posterior", listing.log_posterior)]:
        assert_allclose(table[name], np.bincount(sizes, np.exp(logs))[table.index], atol=1e-10)
        assert_allclose(table[name].sum(), 1)
