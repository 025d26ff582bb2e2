"""Everything that works on an enumeration works on a sampled fit, however wide."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybas
from tests.cases import ESTIMATORS, fit_usair
from tests.generators.regressions import regression

pytestmark = pytest.mark.filterwarnings("ignore::pybas.PybasWarning")

SEARCHES = {
    "informed": {},
    "Gibbs": {"mcmc_iterations": 8000},
    "MCMC": {"mcmc_iterations": 100_000},
    "MCMC renormalised": {"mcmc_iterations": 50_000, "renormalize": True},
    "AMCMC": {"mcmc_iterations": 50_000},
    "BAS": {"n_models": 250},
    "deterministic": {"n_models": 250, "initprobs": "eplogp"},
    "MCMC+BAS": {"n_models": 250},
}
DATA = regression(60, 8, shared=1)


def sampled(search, formula="y ~ .", **options):
    return fit_usair(formula, DATA, method=search.split()[0], seed=1, **SEARCHES[search] | options)


@pytest.mark.parametrize("search", SEARCHES)
def test_results_are_near_the_exact_ones(search):
    fit, exact = sampled(search), fit_usair("y ~ .", DATA)
    assert not fit.exact and "not exact" in repr(fit)
    for estimator in ESTIMATORS:
        ours, theirs = (one.coef(estimator=estimator) for one in (fit, exact))
        assert_allclose(ours.to_frame(), theirs.to_frame(), atol=0.025)
        assert_allclose(
            ours.confint(kind="equal-tailed"), theirs.confint(kind="equal-tailed"), atol=0.03
        )
        ours, theirs = (one.predict(se_fit=True, estimator=estimator) for one in (fit, exact))
        assert_allclose(ours.to_frame(), theirs.to_frame(), atol=0.025)
        assert_allclose(ours.confint("mean"), theirs.confint("mean"), atol=0.03)
    assert_allclose(fit.coef().cov, exact.coef().cov, atol=0.002)
    assert_allclose(fit.draws(seed=1).coefficients.mean(), exact.coef().postmean, atol=0.02)
    assert pybas.eb_global(fit).g == pytest.approx(pybas.eb_global(exact).g, rel=0.02)
    assert_allclose(fit.update("BIC").probne0, exact.update("BIC").probne0, atol=0.025)


def test_a_chain_describes_more_than_its_stored_models():
    fit, exact = sampled("informed", keep=2), fit_usair("y ~ .", DATA)
    assert_allclose(fit.coef().to_frame(), exact.coef().to_frame(), atol=0.01)
    assert_allclose(fit.predict().confint(), exact.predict().confint(), atol=0.01)


def test_the_print_out_gives_the_monte_carlo_error_or_says_that_there_is_none():
    chain, listing = (" ".join(repr(sampled(search)).split()) for search in ("informed", "BAS"))
    assert "largest Monte Carlo error" in chain and "MC error" in chain and "(estimated)" in chain
    assert "renormalised over the stored models, and their error is unknown" in listing


@pytest.mark.parametrize("search", ["BAS", "MCMC"])
def test_update_after_a_search_of_bas_renormalises_over_the_same_models(search):
    fit, exact = sampled(search), fit_usair("y ~ .", DATA, prior="g-prior")
    updated = fit.update("g-prior")
    before, after = (one.which[one.search_order] for one in (fit, updated))
    assert [model.tolist() for model in before] == [model.tolist() for model in after]
    truth = dict(zip(map(tuple, exact.which), exact.postprobs, strict=True))
    expected = np.array([truth[tuple(model)] for model in updated.which])
    assert_allclose(updated.postprobs, expected / expected.sum())
    assert_allclose(updated.probne0_rn, updated.probne0)


@pytest.mark.parametrize("search", ["MCMC", "informed"])
def test_heredity_after_a_chain(search):
    restricted = pybas.force_heredity_bas(sampled(search, "y ~ x0 * x1 + x2"))
    exact = fit_usair("y ~ x0 * x1 + x2", DATA, force_heredity=True)
    assert_allclose(restricted.probne0, exact.probne0, atol=0.01)
    assert_allclose(restricted.probne0_mcmc, exact.probne0, atol=0.03)
    assert len(restricted.rank) == len(restricted.freq) == restricted.n_models <= 10


def test_wide_data_need_no_square_or_models_by_columns_array():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6000, 80))
    data = {f"x{j}": column for j, column in enumerate(x)}
    data["y"] = 2 * x[7] - 2 * x[5000] + rng.standard_normal(80)
    fit = pybas.bas_lm("y ~ .", data, method="Gibbs", mcmc_iterations=400, seed=1)
    assert fit.modelprior == pybas.tr_beta_binomial(1, 6000, 40)
    assert "tr_beta_binomial" in repr(fit) and len(repr(fit)) < 3000

    tracemalloc.start()
    coef, prediction = fit.coef(), fit.predict(data, se_fit=True)
    table, rows = coef.confint(), prediction.confint("mean")
    best, draws = fit.predict(estimator="BPM"), fit.draws(1000, seed=1).means()
    fit.summary(), fit.mle_se, coef.postsd
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * x.nbytes

    assert table.lower["x7"] < 2 < table.upper["x7"]
    assert table.lower["x5000"] < -2 < table.upper["x5000"]
    # A column of noise with a tiny slope may bring a model a little nearer to the average.
    assert {"x7", "x5000"} < set(best.variable_names()) and len(best.variable_names()) <= 4
    assert_allclose(draws.std(), prediction.se_bma_fit, rtol=0.2)
    assert_allclose(rows.upper - rows.lower, 4 * prediction.se_bma_fit, rtol=0.15)
