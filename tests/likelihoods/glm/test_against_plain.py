import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import pybas
from tests.generators.regressions import glm_regression
from tests.likelihoods.glm import plain

PRIORS = [
    pybas.aic_prior(),
    pybas.bic_prior(),
    pybas.bic_prior(10),
    pybas.ic_prior(3.5),
    pybas.g_prior(40),
    pybas.testbf_prior(25),
    pybas.eb_local(),
    pybas.cch(1, 30, 2),
    pybas.hyper_g(),
    pybas.hyper_g_n(),
    pybas.beta_prime(),
    pybas.jeffreys(),
    pybas.tg(),
    pybas.robust(),
    pybas.robust(10),
    pybas.intrinsic(),
    pybas.tcch(1.5, 3, 2, 1, 4, 0.5),
]


def check_models(fit):
    found, weights = plain.posterior(fit)
    models = plain.stored_models(fit)
    assert sorted(models) == sorted(found)
    expected = [found[model] for model in models]
    assert_allclose(fit.logmarg, [one.logmarg for one in expected], rtol=0, atol=2e-8)
    assert_allclose(fit.postprobs, [weights[model] for model in models], rtol=4e-8)
    assert_allclose(fit.shrinkage, [one.shrinkage for one in expected], atol=1e-8)
    assert_allclose(fit.deviance, [one.fit.deviance for one in expected], rtol=1e-12)
    assert_allclose(fit.q, [one.fit.wald for one in expected], rtol=2e-8, atol=1e-9)
    assert_allclose(fit.intercept, [one.mean[0] for one in expected], atol=1e-8)
    assert_allclose(fit.dispersion, [one.fit.dispersion for one in expected], rtol=1e-8)
    assert_allclose(
        fit.r2, 1 - fit.deviance / plain.fit_one(fit.design, fit.family, []).deviance, atol=1e-12
    )
    for mle, se, one in zip(fit.mle, fit.mle_se, expected, strict=True):
        assert_allclose(mle, one.fit.coefficients, atol=1e-8)
        assert_allclose(se, np.sqrt(one.fit.covariance.diagonal()), rtol=1e-8)
    assert fit.converged.all() and not fit.separated.any() and not fit.warnings


@pytest.mark.parametrize("kind", plain.FAMILIES)
def test_every_family_in_every_build(kind, instruction_set):
    data, weights, offset = glm_regression(kind, n=531, p=2)
    check_models(
        pybas.bas_glm("y ~ .", data, weights=weights, offset=offset, **plain.FAMILIES[kind])
    )


def test_models_of_many_columns_without_weights(instruction_set):
    data = glm_regression("logit", n=1100, p=11)[0]
    forced = [f"x{j}" for j in range(1, 9)]
    check_models(pybas.bas_glm("y ~ .", data, include_always=forced, betaprior=pybas.g_prior(30)))


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize("kind", ["logit", "gamma"])
def test_every_prior(kind, prior):
    data = glm_regression(kind, n=60, p=2, slopes=[0.8], seed=3)[0]
    check_models(pybas.bas_glm("y ~ .", data, betaprior=prior, **plain.FAMILIES[kind]))


@pytest.mark.parametrize("kind", ["logit", "poisson"])
@pytest.mark.filterwarnings("ignore:some columns are nearly linearly dependent")
def test_nearly_collinear_columns(kind):
    data, weights, _ = glm_regression(kind)
    near = data.assign(x3=data.x1 + 1e-6 * data.x3)
    fit = pybas.bas_glm("y ~ .", near, weights=weights, **plain.FAMILIES[kind])
    apart = pybas.bas_glm("y ~ .", data, weights=weights, **plain.FAMILIES[kind])
    same_span = dict(zip(plain.stored_models(apart), apart.logmarg, strict=True))
    for model, logmarg, mle, se in zip(
        plain.stored_models(fit), fit.logmarg, fit.mle, fit.mle_se, strict=True
    ):
        if {0, 2} <= set(model):
            expected = plain.fit_one(apart.design, apart.family, model)
            assert logmarg == pytest.approx(same_span[model], abs=1e-7)
            assert mle[-1] * 1e-6 == pytest.approx(expected.coefficients[-1], rel=1e-6)
            assert se[-1] * 1e-6 == pytest.approx(np.sqrt(expected.covariance[-1, -1]), rel=1e-6)


@pytest.mark.parametrize(
    "constraints",
    [
        {"force_heredity": True},
        {"force_heredity": "weak", "include_always": "~ x3"},
        {
            "groups": [["x1", "x3"]],
            "size_by": "columns",
            "modelprior": pybas.tr_beta_binomial(1, 2, 3),
        },
        {"modelprior": pybas.bernoulli([0.2, 0.7, 0.4, 0.5, 0.1])},
        {"initprobs": [1, 0.5, 0, 0.5, 0.5], "betaprior": pybas.jeffreys()},
        {"modelprior": pybas.tr_poisson(2, 1), "betaprior": pybas.jeffreys()},
    ],
    ids=str,
)
def test_constraints(constraints):
    data = glm_regression("poisson", n=60, slopes=[0.3])[0]
    fit = pybas.bas_glm("y ~ x1 * (x2 + x3)", data, family="poisson", keep=2, **constraints)
    weights = plain.posterior(fit)[1]
    members = np.array([[j in model for j in range(5)] for model in weights])
    mass = np.array(list(weights.values()))
    assert fit.exact and fit.n_visited == len(weights) and fit.n_models == 2
    assert_allclose(fit.posterior.inclusion, mass @ members, rtol=1e-7)
    assert_allclose(fit.posterior.exclusion, mass @ ~members, rtol=1e-7)
    assert_allclose(fit.posterior.size_probs, np.bincount(members.sum(axis=1), mass, 6), rtol=1e-7)
    assert fit.coverage == pytest.approx(np.sort(mass)[-2:].sum())


@pytest.fixture(scope="module", params=["logit", "cloglog", "gamma", "negative_binomial"])
def averaged(request):
    """A fit that stores two of its eight models, and the moments within all eight."""
    data, weights, offset = glm_regression(request.param, n=80, seed=2)
    fit = pybas.bas_glm(
        "y ~ x1 + x2 + x3 + offset(o)",
        data.assign(o=offset),
        weights=weights,
        betaprior=pybas.hyper_g(),
        keep=2,
        **plain.FAMILIES[request.param],
    )
    found, mass = plain.posterior(fit)
    new = data.assign(o=offset)[:5]
    x = np.column_stack([np.ones(5), fit.design.x[:5]])
    means = np.array([x @ one.mean + offset[:5] for one in found.values()])
    variances = np.array([np.diag(x @ one.covariance @ x.T) for one in found.values()])
    return fit, found, np.array(list(mass.values())), new, means, variances


def test_coefficients_are_sums_over_all_models(averaged):
    fit, found, mass = averaged[:3]
    means = np.array([one.mean for one in found.values()])
    mean = mass @ means
    covariance = np.cov(means.T, aweights=mass, bias=True)
    covariance += np.tensordot(mass, [one.covariance for one in found.values()], 1)
    coef = fit.coef()
    assert_allclose(coef.postmean, mean, atol=1e-8)
    assert_allclose(coef.postsd, np.sqrt(covariance.diagonal()), rtol=1e-7)
    assert_allclose(coef.cov, covariance, atol=1e-8)


def test_predictions_on_both_scales(averaged):
    fit, _, mass, new, means, variances = averaged
    link = fit.predict(new, se_fit=True, type="link")
    assert_allclose(link.fit, mass @ means, atol=1e-8)
    assert_allclose(link.se_bma_fit**2, mass @ (variances + means**2) - link.fit**2, rtol=1e-6)
    assert link.se_bma_pred is None

    inverse = plain.statsmodels_family(fit.family).link
    mu, slopes = inverse.inverse(means), inverse.inverse_deriv(means)
    response = fit.predict(new, se_fit=True, weights=np.ones(5))
    assert_allclose(response.fit, mass @ mu, rtol=1e-8)
    expected = mass @ (slopes**2 * variances + mu**2) - response.fit**2
    assert_allclose(response.se_bma_fit**2, expected, rtol=1e-6)
    assert_allclose(response.ybma, link.fit)
    assert response.se_fit.shape == response.se_pred.shape == (2, 5)
    if fit.family.name == "binomial":
        assert_allclose(response.se_bma_pred**2, response.fit * (1 - response.fit), rtol=1e-8)


def test_draws_and_intervals_describe_the_same_posterior(averaged):
    fit, _, _, new, _, _ = averaged
    draws, coef = fit.draws(20_000, seed=1), fit.coef()
    errors = (draws.coefficients.mean() - coef.postmean) / coef.postsd
    assert errors.abs().max() < 4 / np.sqrt(20_000)
    assert_allclose(draws.coefficients.std(), coef.postsd, rtol=0.04)

    prediction = fit.predict(new, weights=np.full(5, 6), se_fit=True)
    ends, means = prediction.confint(kind="equal-tailed"), draws.means(new)
    assert_allclose((means < ends.lower).mean(), 0.025, atol=0.005)
    assert_allclose((means > ends.upper).mean(), 0.025, atol=0.005)

    responses = draws.responses(new, weights=np.full(5, 6))
    assert_allclose(responses.std(), prediction.se_bma_pred, rtol=0.15)
    for kind in ("shortest", "equal-tailed"):
        ends = prediction.confint("pred", 0.9, kind=kind)
        assert ((responses >= ends.lower) & (responses <= ends.upper)).mean().min() > 0.885
        assert ((responses > ends.lower) & (responses < ends.upper)).mean().max() < 0.915
        pd.testing.assert_frame_equal(ends, prediction.confint("pred", 0.9, kind=kind))


def test_log_densities_integrate_over_the_predictor(averaged):
    fit, found, _, new, means, variances = averaged
    densities = fit.log_densities(new, weights=np.ones(5))
    family, z = fit.family, np.linspace(-10, 10, 2001)[:, None]
    for row, model in zip(densities, plain.stored_models(fit), strict=True):
        place, y = list(found).index(model), new.y.to_numpy()
        mu = plain.statsmodels_family(family).link.inverse(
            means[place] + z * variances[place] ** 0.5
        )
        phi = found[model].fit.dispersion
        likelihood = {
            "binomial": lambda: stats.bernoulli.pmf(y, mu),  # noqa: B023
            "gamma": lambda: stats.gamma.pdf(y, 1 / phi, scale=mu * phi),  # noqa: B023
            "negative_binomial": lambda: stats.nbinom.pmf(y, 2.5, 2.5 / (2.5 + mu)),  # noqa: B023
        }[family.name]()
        expected = integrate.trapezoid(likelihood * stats.norm.pdf(z), z, axis=0)
        assert_allclose(row, np.log(expected), atol=1e-6)


def test_log_densities_of_large_counts_and_of_grouped_trials():
    data = pd.DataFrame({"x": [0.0, 1, 2, 3, 4], "y": [3, 4, 8, 9, 21]})
    fit = pybas.bas_glm("y ~ x", data, family="poisson", include_always=["x"], betaprior="BIC")
    new = pd.DataFrame({"x": [20.0, np.nan], "y": [500_000, 1]})
    link = fit.predict(new, se_fit=True, type="link")
    # So large a count pins the predictor down, which leaves the log-normal density.
    expected = stats.lognorm.logpdf(500_000, link.se_bma_fit[0], scale=np.exp(link.fit[0]))
    assert_allclose(fit.log_densities(new)[0], [expected, np.nan], atol=1e-4)

    fit = pybas.bas_glm("cbind(y, 25 - y) ~ x", data)
    outcomes = pd.DataFrame({"x": 2.0, "y": np.arange(26)})
    assert_allclose(special.logsumexp(fit.log_densities(outcomes), axis=1), 0, atol=1e-7)


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_leaving_a_row_out_is_close_to_fitting_without_it(kind):
    data = glm_regression(kind, n=100)[0]
    options = {"include_always": ["x1", "x2", "x3"], "betaprior": "BIC", **plain.FAMILIES[kind]}
    fit = pybas.bas_glm("y ~ .", data, **options)
    refitted = [
        pybas.bas_glm("y ~ .", data.drop(row), **options).log_densities(data.loc[[row]])[0, 0]
        for row in range(20)
    ]
    error = np.abs(fit.log_densities(leave_out=True)[0, :20] - refitted).sum()
    assert error < 0.1 * np.abs(fit.log_densities()[0, :20] - refitted).sum()
