"""Every sampler converges to the enumerated posterior, in every kind of model space."""

from functools import cache

import numpy as np
import pytest

import pybas
from pybas.space.membership import admits
from tests.cases import quiet_fit
from tests.generators.regressions import correlated
from tests.generators.waves import waves
from tests.search.samplers.cases import SPACES, by_model

CHAINS = {
    "informed": {"mc_error": 0.003},
    "Gibbs": {"mcmc_iterations": 12_000},
    "MCMC": {"mcmc_iterations": 150_000},
    "AMCMC": {"mcmc_iterations": 40_000, "burnin_iterations": 1000},
}


@cache
def enumerated(space):
    formula, data, options = SPACES[space]
    return quiet_fit(formula, data, method="enumerate", **options)


def check_stored_models(fit, exact):
    stored = by_model(fit, fit.logmarg)
    assert len(stored) == fit.n_models
    assert admits(fit.space, fit.posterior.models).all()
    expected = by_model(exact, exact.logmarg)
    np.testing.assert_allclose(list(stored.values()), [expected[m] for m in stored], atol=1e-7)
    assert (np.diff(fit.postprobs) <= 1e-15).all()
    assert not fit.exact


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("method", CHAINS)
def test_chains_reach_the_exact_posterior(method, space):
    formula, data, options = SPACES[space]
    fit, exact = (
        quiet_fit(formula, data, method=method, **options, **CHAINS[method]),
        enumerated(space),
    )
    check_stored_models(fit, exact)
    assert fit.probne0_se.max() < 0.025
    assert ((fit.probne0 - exact.probne0).abs() <= 4.5 * fit.probne0_se + 1e-4).all()
    sample = fit.posterior.sample
    drawn = sample.models.sum_by_index(sample.weights, fit.space.n_columns)
    np.testing.assert_allclose(drawn, exact.probne0[1:], atol=0.05)
    assert fit.posterior.log_evidence == pytest.approx(exact.posterior.log_evidence, abs=0.05)


@pytest.mark.parametrize("space", [name for name in SPACES if name != "one free column"])
@pytest.mark.parametrize("method", ["BAS", "deterministic", "MCMC+BAS"])
def test_listing_all_models_but_one_gives_distinct_admissible_models(method, space):
    formula, data, options = SPACES[space]
    exact = enumerated(space)
    fit = quiet_fit(formula, data, method=method, n_models=exact.n_models - 1, **options)
    check_stored_models(fit, exact)
    assert fit.n_models == exact.n_models - 1
    probs = by_model(exact, exact.postprobs)
    kept = np.array([probs[model] for model in by_model(fit, fit.postprobs)])
    np.testing.assert_allclose(fit.postprobs, kept / kept.sum(), atol=1e-7)


@pytest.mark.parametrize("space", ["plain", "heredity", "sizes with gaps"])
def test_importance_sampling(space):
    formula, data, options = SPACES[space]
    fit = quiet_fit(
        formula, data, method="AMCMC", importance_sampling=True, mcmc_iterations=2e5, **options
    )
    assert fit.n_models == len(fit.which) == len(fit.sampleprobs)
    np.testing.assert_allclose(fit.probne0, enumerated(space).probne0, atol=0.01)


@pytest.mark.parametrize("method", ["informed", "MCMC"])
def test_coefficients_and_predictions_of_a_sampled_fit(method):
    data, exact = SPACES["plain"][1], enumerated("plain")
    fit = quiet_fit("y ~ .", data, method=method, keep=3, mc_error=0.002)
    assert fit.n_models == 3
    assert fit.coverage == pytest.approx(exact.postprobs[:3].sum(), abs=0.02)
    np.testing.assert_allclose(fit.coef().postmean, exact.coef().postmean, atol=0.01)
    np.testing.assert_allclose(fit.coef().postsd, exact.coef().postsd, atol=0.01)
    ours, theirs = (f.predict(data[:3], se_fit=True).confint() for f in (fit, exact))
    np.testing.assert_allclose(ours, theirs, atol=0.03)


@pytest.mark.parametrize("kind", ["near copies", "equicorrelated"])
def test_error_bars_are_honest(kind):
    data = correlated(n=100, p=14, slopes=[0.3] * 5)
    if kind == "near copies":
        data["copy"] = data.x1 + 0.02 * np.random.default_rng(9).standard_normal(100)
    options = {"modelprior": pybas.uniform()} if kind == "equicorrelated" else {}
    exact = quiet_fit("y ~ .", data, **options).probne0
    fits = [
        quiet_fit("y ~ .", data, method="informed", mcmc_iterations=2000, seed=seed, **options)
        for seed in range(25)
    ]
    z = np.array([((fit.probne0 - exact) / fit.probne0_se)[1:] for fit in fits])
    assert 0.9 < np.mean(np.abs(z) < 2) < 0.995


@pytest.mark.parametrize("method", [*CHAINS, "BAS", "deterministic", "MCMC+BAS"])
def test_every_method_keeps_to_the_five_hereditary_models(method):
    options = {"modelprior": pybas.uniform(), "force_heredity": True, **CHAINS.get(method, {})}
    fit = quiet_fit("y ~ f * x1", waves(), method=method, **options)
    assert set(map(tuple, fit.posterior.models)) <= {(), (0, 1), (2,), (0, 1, 2), (0, 1, 2, 3, 4)}
    expected = [1, 0.040523, 0.040523, 0.999995, 0.001113, 0.001113]
    assert ((fit.probne0 - expected).abs() <= 4 * fit.probne0_se + 1e-5).all()
