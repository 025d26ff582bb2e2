"""The arguments and fields of BAS's searches, and the inputs on which BAS is wrong."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pybas
from tests.cases import quiet_fit
from tests.generators.regressions import correlated
from tests.search.samplers.cases import by_model

USAIR = pybas.datasets.usair()
WIDE = USAIR.assign(**{f"z{j}": np.sin(j * np.arange(1, 42)) for j in range(1, 13)})
UNIFORM = {"modelprior": pybas.uniform()}


@pytest.mark.parametrize(
    ("formula", "options", "column", "expected"),
    [
        ("SO2 ~ temp * wind", {"force_heredity": True, **UNIFORM}, "temp:wind", 0.0257),
        (
            "SO2 ~ (temp + wind + precip)^2",
            {"force_heredity": True, "prior": "ZS-null"},
            "precip",
            0.584,
        ),
        ("SO2 ~ raindays", {}, "raindays", 0.730),
        ("SO2 ~ temp + wind + raindays", {"method": "AMCMC"}, "temp", 0.718),
        ("SO2 ~ temp + wind + raindays", {"n_models": 4}, "temp", 0.718),
    ],
)
def test_chains_have_the_right_limit(formula, options, column, expected):
    fit = quiet_fit(formula, USAIR, mcmc_iterations=5e6, **{"method": "MCMC", **options})
    assert fit.probne0_se[column] < 0.005
    assert fit.probne0[column] == pytest.approx(expected, abs=4 * fit.probne0_se[column] + 5e-4)
    assert fit.posterior.diagnostics.iterations == 5_000_001


@pytest.mark.parametrize("n_models", [64, 63])
def test_finite_population_correction_vanishes_with_the_unseen_models(n_models):
    fit = quiet_fit("SO2 ~ .", USAIR, method="MCMC+BAS", fps="Bayes_HT", n_models=n_models)
    assert fit.probne0["wind"] == pytest.approx(0.422, abs=6e-4)
    assert 0.999 < fit.postprobs.sum() <= 1 + 1e-12


@pytest.mark.parametrize("method", ["BAS", "deterministic"])
def test_no_duplicates_with_many_forced_columns(method):
    fit = quiet_fit("SO2 ~ .", WIDE, method=method, include_always="~ z1 + z2 + z3 + z4 + z5")
    assert fit.exact
    assert len(by_model(fit, fit.logmarg)) == fit.n_models == 8192


def test_no_duplicates_with_tiny_probabilities():
    fit = quiet_fit("SO2 ~ .", USAIR, method="BAS", initprobs=[0.001] * 6, n_models=63, update=100)
    assert len(by_model(fit, fit.logmarg)) == 63


def test_thinning_loses_no_count():
    options = {"mcmc_iterations": 2e5, "burnin_iterations": 0, "thin": 10, **UNIFORM}
    fit = quiet_fit("SO2 ~ .", WIDE, method="MCMC", **options)
    assert fit.freq.sum() == 20_001
    summed = fit.posterior.models.sum_by_index(fit.postprobs, 18)
    np.testing.assert_allclose(summed, fit.probne0[1:], atol=1e-12)


def test_burn_in_is_discarded_and_renormalize_reports_masses():
    options = {"method": "MCMC", "burnin_iterations": 1000, "mcmc_iterations": 100}
    counted, renormalised = (
        quiet_fit("SO2 ~ .", USAIR, renormalize=r, **options) for r in (False, True)
    )
    assert counted.freq.sum() == 101
    pd.testing.assert_series_equal(renormalised.probne0, counted.probne0_rn, check_names=False)
    assert by_model(renormalised, renormalised.freq) == by_model(counted, counted.freq)
    assert "renormalised" in str(renormalised)


@pytest.mark.parametrize("trunc", [8, 2])
def test_deterministic_lists_the_most_probable_models_in_order(trunc):
    chances = np.random.default_rng(3).uniform(0.05, 0.95, 8)
    prior = pybas.tr_beta_binomial(1, 1, trunc)
    fit = quiet_fit(
        "y ~ .",
        correlated(),
        method="deterministic",
        initprobs=chances,
        n_models=30,
        modelprior=prior,
    )
    held = np.array([row for row in itertools.product([0, 1], repeat=8) if sum(row) <= trunc])
    probs = np.where(held, chances, 1 - chances).prod(axis=1)
    best = np.argsort(-probs)[:30]
    np.testing.assert_array_equal(fit.posterior.models.to_matrix(8)[fit.search_order], held[best])
    np.testing.assert_allclose(fit.sampleprobs[fit.search_order], probs[best])


def test_bas_starts_at_bestmodel_and_reports_the_chance_of_each_draw():
    chances, first = np.linspace(0.2, 0.7, 8), [1, 0, 1, 0, 0, 0, 0, 0, 1]
    fit = quiet_fit(
        "y ~ .", correlated(), n_models=100, initprobs=chances, bestmodel=first, update=100
    )
    assert fit.posterior.method == "BAS"
    held = fit.posterior.models.to_matrix(8)[fit.search_order]
    np.testing.assert_array_equal(held[0], first[1:])
    probs = np.where(held, chances, 1 - chances).prod(axis=1)
    expected = [0, *(probs[1:] / (1 - np.cumsum(probs)[:-1]))]
    np.testing.assert_allclose(fit.sampleprobs[fit.search_order], expected)


def test_adaptation_finds_the_mass_and_its_absence_is_reported():
    data = correlated(n=200, p=22, slopes=(1, -1, 1, -1))
    adapted, blind = (quiet_fit("y ~ .", data, n_models=3000, update=u) for u in (None, 3000))
    exact = quiet_fit("y ~ .", data).posterior.log_evidence
    for fit in (adapted, blind):
        assert fit.coverage == pytest.approx(np.exp(fit.posterior.log_evidence - exact), abs=0.1)
    assert adapted.coverage > 0.8
    assert not adapted.state.search_warnings
    assert "may be far off" in blind.state.search_warnings[0]


def test_an_inadmissible_bestmodel_is_replaced():
    options = {"method": "MCMC", "force_heredity": True, "bestmodel": [1, 0, 0, 1]}
    assert "bestmodel" in quiet_fit("SO2 ~ temp * wind", USAIR, **options).state.search_warnings[0]


def calibrated(u):
    return np.minimum(np.where(u <= 1 / np.e, 1 / (1 - np.e * u * np.log(u)), 0.5), 0.99)


def test_eplogprob():
    full = smf.ols("SO2 ~ temp + mfgfirms + popn + wind + precip + raindays", USAIR).fit()
    expected = [1, *calibrated(full.pvalues.to_numpy()[1:])]
    np.testing.assert_allclose(pybas.eplogprob("SO2 ~ .", USAIR), expected)
    np.testing.assert_allclose(pybas.eplogprob(full), expected)
    with pytest.raises(ValueError, match="aliased"):
        pybas.eplogprob("SO2 ~ .", USAIR.assign(copy=USAIR.temp))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [["wind"], ["temp", "wind", "precip"]])
def test_eplogprob_marg(names):
    p_values = np.array([smf.ols(f"SO2 ~ {x}", USAIR).fit().pvalues[x] for x in names])
    for x in (USAIR[names], USAIR.assign(Intercept=1)[["Intercept", *names]]):
        result = pybas.eplogprob_marg(USAIR.SO2, x)
        assert list(result.index) == ["Intercept", *names]
        np.testing.assert_allclose(result, [1, *calibrated(p_values)])


def test_a_p_value_of_zero_gives_the_largest_probability():
    data = correlated(n=500).assign(y=lambda d: d.x1 + 1e-6 * d.y)
    assert (
        pybas.eplogprob("y ~ .", data)["x1"]
        == pybas.eplogprob_marg(data.y, data[["x1"]])["x1"]
        == 0.99
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mcmc_iterations": -5}, "mcmc_iterations"),
        ({"method": "mcmc", "thin": 200, "mcmc_iterations": 100}, "thin"),
        ({"method": "simplex"}, "method"),
        ({"initprobs": [0.5] * 3}, "initprobs has 3 values"),
        ({"initprobs": [np.nan] * 60}, "initprobs"),
        ({"bestmodel": [2] * 60}, "bestmodel"),
        ({"prob_rw": 0}, "prob_rw"),
        ({"method": "AMCMC", "lambda_": 10}, "lambda_"),
        ({"method": "enumerate"}, "cannot enumerate"),
        ({"n_models": 2**40}, "n_models"),
        ({"method": "BAS", "initprobs": "eplogp"}, "marg-eplogp"),
        ({"mc_error": 0}, "mc_error"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        quiet_fit(
            "y ~ .", correlated(n=60, p=60), **{"modelprior": pybas.beta_binomial(), **options}
        )
