"""After chains, coefficients agree with the inclusion probabilities and carry their errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybas
from tests.cases import quiet_fit
from tests.generators.regressions import correlated

SPARSE = {"modelprior": pybas.tr_beta_binomial(1, 3000, 3)}
PROBLEMS = {
    "rare columns": ("y ~ .", correlated(200, 60, slopes=(1, -1)), SPARSE),
    "heredity": ("y ~ .^2", correlated(300, 5, slopes=(1,)), {"force_heredity": True, **SPARSE}),
    "groups": (
        "y ~ .",
        correlated(200, 30, slopes=(1, -1)),
        {"groups": [["x5", "x6", "x7"], ["x9", "x10"]], **SPARSE},
    ),
    "logistic": (
        "y ~ .",
        correlated(400, 14, slopes=(1, -1)).assign(y=lambda d: d.y > 0),
        {"function": pybas.bas_glm, **SPARSE},
    ),
}


def sample(name):
    formula, data, shared = PROBLEMS[name]
    return quiet_fit(formula, data, method="Gibbs", mcmc_iterations=1000, **shared)


@pytest.mark.parametrize("name", PROBLEMS)
def test_columns_that_no_chain_visited_have_their_moments(name):
    formula, data, options = PROBLEMS[name]
    fit, exact = sample(name), quiet_fit(formula, data, **options).coef()
    coef = fit.coef()
    is_possible = fit.probne0 > 0
    assert (fit.probne0_mcmc[is_possible] == 0).any()
    assert (coef.postsd[is_possible] > 0).all()
    well_known = fit.probne0_se < 0.03 * fit.probne0
    assert well_known.mean() > 0.3
    assert_allclose(coef.postsd[well_known], exact.postsd[well_known], rtol=0.1)
    unvisited = fit.probne0[fit.probne0_mcmc == 0].idxmax()
    assert coef.density(unvisited).spike == pytest.approx(1 - fit.probne0[unvisited], abs=1e-12)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_route_to_a_sampled_moment_agrees(name, tmp_path):
    fit = sample(name)
    coef = fit.coef(centered=False)
    assert_allclose(np.sqrt(np.diag(coef.cov))[1:], coef.postsd[1:], rtol=1e-9)
    assert np.linalg.eigvalsh(coef.cov.iloc[1:, 1:]).min() > -1e-15
    assert_allclose(fit.fitted(), fit.x @ coef.postmean, atol=1e-10)
    fit.save(tmp_path / "fit")
    loaded = pybas.load(tmp_path / "fit").coef(centered=False)
    assert_allclose(loaded.to_frame(), coef.to_frame(), rtol=1e-9)


def test_the_monte_carlo_errors_of_moments_cover():
    data = correlated(100, 14, correlation=0.8)
    exact, z = quiet_fit("y ~ .", data).coef(), []
    for seed in range(12):
        coef = quiet_fit("y ~ .", data, method="Gibbs", mcmc_iterations=4000, seed=seed).coef()
        z.append(
            [
                ((coef.postmean - exact.postmean) / coef.postmean_se)[1:],
                ((coef.postsd - exact.postsd) / coef.postsd_se)[1:],
            ]
        )
    assert ((np.abs(z) < 2).mean(axis=(0, 2)) > 0.9).all()
    assert (np.median(np.abs(z), axis=(0, 2)) > 0.2).all()
    assert "MC error of mean" in str(coef) and "MC error" not in str(exact)
    assert not exact.postmean_se.any() and not exact.postsd_se.any()
    assert quiet_fit("y ~ .", data, n_models=50).coef().postmean_se.isna().all()
