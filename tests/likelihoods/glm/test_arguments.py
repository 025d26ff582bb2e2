import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pybas
from pybas.likelihoods.glm.arguments import resolve_family
from pybas.likelihoods.glm.families import Binomial, Gamma, NegativeBinomial, QuasiBinomial
from pybas.likelihoods.glm.family import Family
from tests.generators.regressions import glm_regression
from tests.likelihoods.glm import plain
from tests.public_data import load

BINARY, COUNTS = glm_regression("logit", n=40)[0], glm_regression("poisson", n=40)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Binomial", Binomial("logit")),
        ("binomial()", Binomial("logit")),
        ("binomial(link='probit')", Binomial("probit")),
        ("binomial(cloglog)", Binomial("cloglog")),
        ('Gamma(link = "log")', Gamma("log")),
        ("quasibinomial(probit)", QuasiBinomial("probit")),
        ("negative binomial", NegativeBinomial("log")),
        ("negative.binomial(2.5)", NegativeBinomial("log", 2.5)),
        ("negative.binomial(theta = 3, link = log)", NegativeBinomial("log", 3)),
    ],
)
def test_spellings_of_a_family(text, expected):
    assert resolve_family(text) == resolve_family(expected) == expected


def test_a_family_is_one_of_the_classes():
    with pytest.raises(TypeError, match="abstract"):
        Family("tweedie", "log")
    with pytest.raises(ValueError, match="link of the gamma family"):
        Gamma("logit")
    with pytest.raises(ValueError, match="takes no theta"):
        Binomial("logit", 2.0)


def test_ways_to_give_a_binomial_response():
    expected, is_one = pybas.bas_glm("y ~ .", BINARY).logmarg, BINARY.y == 1
    text = np.where(is_one, "yes", "no")
    for y in (is_one, text, pd.Categorical(np.where(is_one, "a", "b"), ["b", "a"])):
        assert_array_equal(pybas.bas_glm("y ~ .", BINARY.assign(y=y)).logmarg, expected)
    assert_array_equal(pybas.bas_glm("cbind(y, 1 - y) ~ .", BINARY).logmarg, expected)


def test_theta_is_estimated_once_in_the_full_model():
    formula, epil = "y ~ lbase + trt + lage + V4", load("epil")
    fit = pybas.bas_glm(formula, epil, family="negative_binomial")

    def profile(theta):
        family = NegativeBinomial("log", theta)
        return plain.fit_one(fit.design, family, range(4)).log_likelihood

    theta = fit.family.theta
    assert profile(theta) > max(profile(theta * 1.0001), profile(theta / 1.0001))
    given = pybas.bas_glm(formula, epil, family="negative_binomial", dispersion=1 / theta)
    assert_allclose(given.logmarg, fit.logmarg, rtol=1e-12)
    assert f"theta = {theta:.6g}" in repr(fit)


def test_counts_without_extra_variance():
    data = COUNTS.assign(y=np.round(np.exp(0.3 * COUNTS.x1)))
    with pytest.warns(pybas.PybasWarning, match="no more than Poisson"):
        fit = pybas.bas_glm("y ~ .", data, family="negative_binomial")
    assert len(fit.warnings) == 1
    assert_allclose(fit.probne0, pybas.bas_glm("y ~ .", data, family="poisson").probne0, atol=1e-3)


def test_bas_variance_uses_t_quantiles_and_plugs_in_the_shrinkage():
    fit = pybas.bas_glm("y ~ .", BINARY, include_always="~ .", betaprior=pybas.hyper_g())
    coef = fit.coef(variance="bas")
    assert_allclose(coef.postsd[1:], np.sqrt(fit.shrinkage[0]) * fit.mle_se[0][1:])
    assert_allclose(coef.confint().upper, coef.postmean + stats.t.ppf(0.975, 39) * coef.postsd)
    assert (fit.df[0], fit.update("AIC").df[0]) == (39, 36)


def test_new_rows_with_missing_values_or_none_at_all():
    fit = pybas.bas_glm("y ~ .", COUNTS, family="poisson")
    new = COUNTS[:3].assign(x1=[1.0, np.nan, 2.0])
    prediction = fit.predict(new, se_fit=True)
    tables = [prediction.to_frame(), prediction.confint(), prediction.confint("pred")]
    for table in [*tables, fit.draws(4, seed=1).responses(new).T]:
        assert table.isna().all(axis=1).tolist() == [False, True, False]
    assert fit.predict(new[:0], se_fit=True).confint("pred").shape == (0, 3)
    with pytest.raises(ValueError, match='type="response"'):
        fit.predict(new, type="link").confint("pred")
    with pytest.raises(ValueError, match=r"must be a count.* row 2"):
        fit.log_densities(new.assign(y=[1, 1, -1]))
    with pytest.raises(ValueError, match="leave_out"):
        fit.log_densities(new, leave_out=True)


def test_the_call_names_the_family():
    fit = pybas.bas_glm("y ~ .", COUNTS, family="negative.binomial(2)", control={"maxit": 50})
    assert fit.call.startswith(
        "bas_glm('y ~ .', data, family='negative_binomial', link='log', theta=2.0, "
        "control={'epsilon': 1e-08, 'maxit': 50}, betaprior=cch(alpha=0.5, beta=40, s=0)"
    )


def test_the_intercept_alone():
    with pytest.warns(pybas.PybasWarning, match="overdispersed"):
        fit = pybas.bas_glm("y ~ 1", COUNTS, family="poisson")
    assert fit.predict(COUNTS[:1]).fit[0] == pytest.approx(COUNTS.y.mean())
    assert fit.coef().postsd.iloc[0] == pytest.approx(COUNTS.y.sum() ** -0.5)


def changed(data, value):
    return data.assign(y=data.y.mask(data.index == 7, value)).set_axis(data.index + 100)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed(BINARY, 2), {}, "between 0 and 1.* row 107"),
        (changed(COUNTS, -1), {"family": "poisson"}, "must be a count.* -1 in row 107"),
        (changed(COUNTS, 1.5), {"family": "negative_binomial"}, "count.* 1.5 in row 107"),
        (changed(COUNTS + 1, 0).reset_index(drop=True), {"family": "gamma"}, "positive.* row 7"),
        (BINARY.assign(y=0), {}, "y is constant"),
        (BINARY.assign(y=1), {"offset": "x1"}, "y is constant"),
        (COUNTS.assign(y=3), {"family": "poisson"}, "y is constant"),
        (COUNTS.assign(y=3), {"family": "gamma"}, "y is constant"),
        (COUNTS[:1], {"family": "poisson"}, "one usable row"),
        (COUNTS, {"family": "poisson", "offset": "1000 * x1"}, "offset .* use its log"),
        (BINARY, {"family": "gaussian"}, "family must be one of"),
        (BINARY, {"link": "log"}, "link of the binomial family must be one of"),
        (COUNTS, {"family": "Gamma(link = inverse)"}, "link of the gamma family"),
        (BINARY, {"family": "binomial(probit)", "link": "logit"}, "link is 'logit', but family"),
        (BINARY, {"family": "binomial(size = 3)"}, "an argument in family"),
        (COUNTS, {"family": "poisson", "dispersion": 2}, "negative_binomial"),
        (COUNTS, {"family": "negative_binomial", "dispersion": 0}, "dispersion must be positive"),
        (COUNTS, {"family": "negative_binomial", "dispersion": 1, "theta": 1}, "not both"),
        (COUNTS, {"family": "negative_binomial", "theta": 1e-200}, "theta must be at least"),
        (COUNTS[:6], {"family": "negative_binomial"}, "give dispersion or theta"),
        (COUNTS[:4] + 1, {"family": "gamma"}, "no residual degrees of freedom"),
        (COUNTS[:4], {"family": "poisson", "betaprior": pybas.beta_prime()}, "beta_prime"),
        (BINARY, {"betaprior": "JZS"}, "betaprior must be one of"),
        (BINARY, {"control": {"maxit": 0}}, "maxit in control"),
        (BINARY, {"control": {"epsilon": -1}}, "epsilon in control"),
        (BINARY, {"control": {"tolerance": 1}}, "a key of control"),
    ],
)
def test_bad_values(data, options, message):
    with pytest.raises(ValueError, match=message):
        pybas.bas_glm("y ~ .", data, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": None}, "family must be one of"),
        ({"betaprior": pybas.robust}, r"betaprior=robust\(...\)"),
        ({"betaprior": pybas.uniform()}, "betaprior must be a prior on coefficients"),
        ({"control": 25}, "control must be a dictionary"),
        ({"laplace": "no"}, "laplace"),
    ],
)
def test_bad_types(options, message):
    with pytest.raises(TypeError, match=message):
        pybas.bas_glm("y ~ .", BINARY, **options)
