"""A dependency that holds to the data's rounding is exact by every route; a real one is kept."""

import io

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from pybas.priors._bayes_factor import Variance
from tests.cases import quiet_fit


def digits(count):
    return lambda data: data.map(lambda value: float(f"{value:.{count}g}"))


def through_text(data, **options):
    return pd.read_csv(io.StringIO(data.to_csv(index=False, **options)))


ROUNDINGS = {
    "float32": lambda data: data.astype("float32"),
    "float32 as text": lambda data: through_text(data.astype("float32")),
    "float32 to 15 digits": lambda data: digits(15)(data.astype("float32")),
    "float32 to 9 digits": lambda data: digits(9)(data.astype("float32")),
    **{f"{count} digits": digits(count) for count in (6, 7, 8, 9)},
    "5 decimals": lambda data: data.round(5),
}


def with_response(data, seed=0):
    rng = np.random.default_rng(seed)
    signal = (data.iloc[:, :3] / data.iloc[:, :3].std()) @ [0.5, -0.5, 0.4]
    noise = rng.normal(size=(2, len(data)))
    return data.assign(u=noise[0], y=signal - signal.mean() + noise[1])


def total(n=120):
    parts = np.random.default_rng(1).lognormal(0, 0.5, (n, 4)) * [1, 3, 10, 30]
    return with_response(pd.DataFrame(parts, columns=list("abcd")).assign(total=parts.sum(axis=1)))


def shares():
    values = np.random.default_rng(2).dirichlet([5, 3, 8, 2], 120)
    return with_response(pd.DataFrame(values, columns=list("pqrs")))


def margins():
    """A two-way table's cells, with the totals of its rows and columns."""
    a, b, c, d = np.random.default_rng(3).lognormal(2, 0.4, (4, 120))
    sums = {"ab": a + b, "cd": c + d, "ac": a + c, "bd": b + d, "all": a + b + c + d}
    return with_response(pd.DataFrame({"a": a, "b": b, "c": c, "d": d} | sums))


def two_units():
    cm, a, b = np.random.default_rng(4).normal([[170], [0], [0]], [[9], [1], [1]], (3, 120))
    return with_response(pd.DataFrame({"cm": cm, "a": a, "b": b, "inches": cm / 2.54}))


def assert_same_fit(got, want, tolerance=2e-3):
    names = want.namesx
    assert not got.warnings
    assert sorted(got.rank) == sorted(want.rank)
    assert_allclose(got.probne0[names], want.probne0, atol=tolerance)
    if got.formula == want.formula:
        assert_allclose(got.coef().postsd, want.coef().postsd, rtol=5 * tolerance)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("make", [total, shares, margins, two_units])
def test_rounded_data_give_the_fit_of_the_unrounded(make, rounding):
    data = make()
    rounded, want = ROUNDINGS[rounding](data), quiet_fit("y ~ .", data)
    for formula in ("y ~ .", "y ~ " + " + ".join(data.columns[-2::-1])):
        assert_same_fit(got := quiet_fit(formula, rounded), want)
        errors = [fit.predict(rounded, se_fit=True).se_bma_fit for fit in (got, want)]
        assert_allclose(*errors, rtol=0.01)


@pytest.mark.parametrize("function", [pybas.bas_lm, pybas.bas_glm])
@pytest.mark.parametrize("method", ["informed", "MCMC", "BAS"])
def test_every_search_scores_a_model_alike(function, method):
    data = total()
    data["y"] = data.y if function is pybas.bas_lm else 1.0 * (data.y > 0)
    exact = quiet_fit("y ~ .", data, function)
    options = {"n_models": 50} if method == "BAS" else {"mcmc_iterations": 3000}
    fit = quiet_fit("y ~ .", data.astype("float32"), function, method=method, **options)
    scores = dict(zip(map(tuple, exact.which), exact.logmarg, strict=True))
    assert_allclose(fit.logmarg, [scores[tuple(model)] for model in fit.which], atol=1e-4)


def test_whole_dollars_and_their_rounded_total():
    data = total()
    data.iloc[:, :5] *= 5000
    rounded = data.round(dict.fromkeys(data.columns[:5], 0))
    assert_same_fit(quiet_fit("y ~ .", rounded), quiet_fit("y ~ .", data))


@pytest.mark.parametrize("rounding", ["float32", "7 digits"])
def test_functions_of_rounded_columns_inherit_their_rounding(rounding):
    people, income, other = np.random.default_rng(5).lognormal([[2], [1], [0]], 0.2, (3, 120))
    data = pd.DataFrame({"people": people, "income": income, "other": other})
    data = with_response(data.assign(gdp=people * income))
    formula = "y ~ log(gdp) + log(people) + scale(log(income)) + u"
    assert_same_fit(quiet_fit(formula, ROUNDINGS[rounding](data)), quiet_fit(formula, data))


def test_exact_dependencies_and_independent_columns_keep_their_bits():
    data = total().astype("float32").astype(float).assign(total=lambda d: d.a + d.b)
    fit = quiet_fit("y ~ .", data)
    assert_array_equal(fit.x.iloc[:, 1:], data.drop(columns="y"))
    assert "a, b, total are linearly dependent" in str(fit)


def years(first, last, step=1.0, n=120):
    rng = np.random.default_rng(6)
    year = np.resize(np.arange(first, last + step / 2, step), n)
    t = (year - year.mean()) / year.std()
    return pd.DataFrame({"year": year, "u": rng.normal(size=n), "y": t**3 + rng.normal(size=n)})


@pytest.mark.parametrize("span", [(1990, 2020), (2010, 2020), (2017, 2020), (2010, 2020, 0.5)])
@pytest.mark.parametrize("form", ["formula", "columns", "float32"])
def test_a_raw_cubic_in_years_is_three_columns(span, form):
    data = years(*span).assign(square=lambda d: d.year**2, cube=lambda d: d.year**3)
    terms = ["year", "square", "cube"] if form == "columns" else ["year", "I(year^2)", "I(year^3)"]
    data = data.astype("float32") if form == "float32" else data
    centred = quiet_fit("y ~ poly(year, 3)", data)
    for order in (terms, terms[::-1], np.roll(terms, 1)):
        fit = quiet_fit("y ~ " + " + ".join(order), data)
        assert fit.rank.max() == 4
        assert fit.logmarg[fit.size == 4] == pytest.approx(centred.logmarg[centred.size == 4])
        assert all(name in fit.warnings[0] for name in [*terms, "nearly linearly dependent"])


def near_copies(n, p, gap):
    rng = np.random.default_rng(7)
    x, difference = rng.normal(size=(n, p)), rng.normal(size=n)
    x[:, 2] = x[:, 0] + x[:, 1] + gap * difference
    y = x[:, 0] + 0.5 * difference + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(("gap", "n_warnings"), [(1e-2, 0), (1e-4, 1), (1e-7, 1)])
def test_a_real_difference_in_full_precision_is_kept(gap, n_warnings):
    fit = quiet_fit("y ~ .", data := near_copies(80, 5, gap))
    assert_array_equal(fit.x.iloc[:, 1:], data.drop(columns="y"))
    assert fit.probne0[:4].min() > 0.9
    assert len(fit.warnings) == n_warnings
    assert all("x0, x1, x2." in text for text in fit.warnings)


@pytest.mark.parametrize("code", [99999, 1e9, 1e11])
def test_a_row_of_missing_codes_is_named_and_moves_nothing(code):
    rng = np.random.default_rng(9)
    data = pd.DataFrame(rng.integers(2, size=(80, 3)), columns=list("abc"), dtype=float)
    data.loc[17], data["y"] = code, rng.normal(size=80)
    fit = quiet_fit("y ~ .", data)
    assert_array_equal(fit.x.iloc[:, 1:], data[list("abc")])
    assert fit.warnings[0].startswith("row 17 is so far from the others that it makes a, b, c")


def test_a_glm_keeps_the_digits_of_its_errors():
    data = years(2012, 2020).assign(y=lambda d: d.y > 0)
    raw, orthogonal = (
        quiet_fit(f"y ~ {terms}", data, pybas.bas_glm, include_always=f"~ {terms}").predict(
            data[:9], se_fit=True
        )
        for terms in ("year + I(year^2) + I(year^3)", "poly(year, 3)")
    )
    assert_allclose(raw.se_bma_fit, orthogonal.se_bma_fit, rtol=1e-5)


def test_a_flat_prior_refuses_rounded_shares_as_it_does_exact_ones():
    with pytest.raises(ValueError, match="is a combination of other columns"):
        pybas.conjugate_lm("y ~ .", digits(6)(shares()), prior="flat")


def test_the_cement_data_are_not_taken_for_rounded_shares():
    hald = pybas.datasets.hald()
    assert quiet_fit("Y ~ .", hald).rank.max() == 5


def prediction_errors(fit, rows):
    """`se_bma_fit`, and the same for the best model, from 50-digit normal equations."""
    x = mpmath.matrix(fit.design.x.tolist())
    means = mpmath.ones(1, fit.n) * x / fit.n
    x, rows = (m - mpmath.ones(m.rows, 1) * means for m in (x, mpmath.matrix(rows.tolist())))
    gram, products = x.T * x, x.T * mpmath.matrix(fit.design.y.tolist())
    scales = fit.state.within.moments(
        fit.state.within.fit(fit.posterior.models), Variance.POSTERIOR
    )
    effects, variances = np.zeros((2, fit.n_models, rows.rows))
    for m, model in enumerate(map(np.ndarray.tolist, fit.posterior.models)):
        if model:
            inverse = mpmath.matrix([[gram[i, j] for j in model] for i in model]) ** -1
            slopes = inverse * mpmath.matrix([products[i] for i in model])
        for r in range(rows.rows if model else 0):
            z = mpmath.matrix([rows[r, j] for j in model])
            effects[m, r], variances[m, r] = (z.T * slopes)[0], (z.T * inverse * z)[0]
    variances = scales.slope_scale[:, None] * variances + scales.spread[:, None] * effects**2
    variances += scales.level_variance[:, None]
    effects *= scales.shrinkage[:, None]
    between = (effects - fit.postprobs @ effects) ** 2
    return np.sqrt(fit.postprobs @ (variances + between)), np.sqrt(variances[0])


@pytest.mark.parametrize("prior", ["g-prior", "hyper-g"])
@pytest.mark.parametrize("keep", [None, 3])
@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ .", near_copies(30, 7, 1e-7)),
        ("y ~ u + year + I(year^2) + I(year^3)", years(2012, 2020, n=60)),
    ],
    ids=["sum", "cubic"],
)
def test_errors_of_predictions_keep_their_digits(formula, data, prior, keep):
    whole = quiet_fit(formula, data, prior=prior)
    with mpmath.workdps(50):
        averaged, best = prediction_errors(whole, whole.design.x[:3])
    fit, rows = quiet_fit(formula, data, prior=prior, keep=keep), data.iloc[:3]
    assert_allclose(fit.predict(rows, se_fit=True).se_bma_fit, averaged, rtol=1e-6)
    assert_allclose(fit.predict(rows, se_fit=True, estimator="HPM").se_fit, best, rtol=1e-6)
    drawn = fit.draws(4000, estimator="HPM", seed=0).linear_predictors(rows)
    assert_allclose(drawn.std(), best, rtol=0.05)


@pytest.mark.parametrize("function", [pybas.bas_lm, pybas.bas_glm])
def test_wide_data(function):
    rng, data = np.random.default_rng(8), total(60)
    noise = pd.DataFrame(rng.normal(size=(60, 70))).add_prefix("z")
    data = data.join(noise).assign(y=3 * (data.a + data.b / 3 + data.c / 10) + data.y)
    data["copy"] = 2.54 * data.z5 + 1
    data["y"] = data.y if function is pybas.bas_lm else 1.0 * (data.y > data.y.median())
    options = {"include_always": "~ a + b + c + d", "modelprior": pybas.tr_poisson(2, 2)}
    got, want = (
        quiet_fit("y ~ .", one, function, **options) for one in (data.astype("float32"), data)
    )
    assert_allclose(got.probne0, want.probne0, atol=1e-4)
    assert_allclose(got.coef().postsd, want.coef().postsd, rtol=1e-3)
