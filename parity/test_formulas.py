"""Designs against R's `model.frame` and `model.matrix`. This needs base R, not BAS."""

import numpy as np
import pandas as pd
import pytest

from pybas.design.build import build_design
from tests.generators.formulas import frame, random_formula, times

pytestmark = pytest.mark.filterwarnings("ignore::pybas._warnings.PybasWarning")

# What lm() and predict.lm() do. Text is sorted as in an English locale, whatever this machine's is.
MODEL_MATRIX = """
function(text, data, new, contrasts, subset, env) {
  if (capabilities("ICU")) {
    icuSetCollate(locale = "en_US")
    on.exit(icuSetCollate(locale = "default"))
  }
  scope <- list2env(c(list(), env), parent = asNamespace("splines"))
  formula <- as.formula(text, env = scope)
  frame <- do.call(model.frame, list(formula, data, subset = subset, drop.unused.levels = TRUE))
  terms <- attr(frame, "terms")
  x <- model.matrix(terms, frame, contrasts)
  kept <- attr(x, "assign") > 0
  result <- list(
    x = x[, kept, drop = FALSE], names = colnames(x)[kept], assign = attr(x, "assign")[kept],
    terms = attr(terms, "term.labels"), y = model.response(frame), offset = model.offset(frame)
  )
  if (!is.null(new)) {
    right <- delete.response(terms)
    rows <- model.frame(right, new, na.action = na.pass, xlev = .getXlevels(terms, frame))
    result$new <- model.matrix(right, rows, attr(x, "contrasts"))[, kept, drop = FALSE]
  }
  result
}
"""


# R reads a quoted time in the session's zone, so that is set to the zone of the stamps.
WITH_TIMES = """
function(text, data, new, ...) {
  zone <- Sys.getenv("TZ", NA)
  on.exit(if (is.na(zone)) Sys.unsetenv("TZ") else Sys.setenv(TZ = zone))
  Sys.setenv(TZ = "America/New_York")
  read <- function(rows) if (!is.null(rows)) transform(
    rows, day = as.Date(day), stamp = as.POSIXct(stamp),
    wait = as.difftime(replace(wait, is.na(wait), NA), units = "days")
  )
  (MODEL_MATRIX)(text, read(data), read(new), ...)
}
""".replace("MODEL_MATRIX", MODEL_MATRIX)


def as_text(rows):
    return rows.assign(
        day=rows.day.dt.strftime("%Y-%m-%d"),
        stamp=rows.stamp.dt.strftime("%Y-%m-%d %H:%M"),
        wait=rows.wait / pd.Timedelta(days=1),
    ).drop(columns="clock")


def assert_same_design(r, formula, data, new=None, *, contrasts=None, subset=None, env=None):
    if "stamp" in data:
        texts = as_text(data), None if new is None else as_text(new)
        expected = r.call(WITH_TIMES, formula, *texts, contrasts, subset, env)
    else:
        expected = r.call(MODEL_MATRIX, formula, data, new, contrasts, subset, env)
    design = build_design(
        formula, data, contrasts=contrasts, subset=subset, env=env, allow_no_intercept=True
    )
    close = {"rtol": 1e-11, "atol": 1e-11, "err_msg": formula}
    assert design.names == tuple(expected["names"]), formula
    assert [term.label for term in design.terms] == list(expected["terms"]), formula
    owners = [number for number, term in enumerate(design.terms, 1) for _ in term.columns]
    assert owners == list(expected["assign"]), formula
    np.testing.assert_allclose(design.x, expected["x"], **close)
    np.testing.assert_allclose(design.y, expected["y"].ravel(), **close)
    assert (design.offset is None) == (expected["offset"] is None)
    if design.offset is not None:
        np.testing.assert_allclose(design.offset, expected["offset"], **close)
    if new is not None:
        np.testing.assert_allclose(design.new_rows(new).x, expected["new"], **close)


def new_rows():
    """Rows that lack some levels, lie outside the fit's range and have gaps."""
    new = frame(n=5, seed=1)
    new.loc[0, ["a", "b"]] = 4.0, -7.0
    new.loc[1, "b"] = np.nan
    new.loc[2, "f"] = None
    return new


@pytest.mark.parametrize("seed", range(12))
def test_random_formulas(r, seed):
    rng, data, new = np.random.default_rng(seed), frame(), new_rows()
    data.loc[3, "x"] = np.nan
    data.loc[8, "g"] = None
    subset = rng.random(len(data)) < 0.8 if seed % 3 == 0 else None
    for _ in range(50):
        assert_same_design(r, random_formula(rng), data, new, subset=subset)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1", "y ~ .", "y ~ .^2", "y ~ . - a - f", "log(y) ~ . + a:b", "y ~ b + .", "y ~ a:.",
        "y ~ a + b + b:a", "y ~ a:b + a:f", "y ~ f:g", "y ~ t:a", "y ~ g/a",
        "y ~ b %in% g", "y ~ (f + g)/(a + b)", "y ~ (a + b + x + k)^3 - a:b", "y ~ a^2",
        "y ~ 0 + f + g", "y ~ a:f - 1", "y ~ -1 + t", "y ~ a - 1 + 1", "y ~ -a + b", "y ~ a - 0",
        "y ~ (a + 1):b", "y ~ a + offset(log(x)) + offset(b)", "y ~ (a > 0) + (t | b > 2)",
        "y ~ (a + b)**2", "y ~ a +\n b # a comment", "scale(y) ~ a", "t ~ a", "I(y - a) ~ .",
        "y ~ I(x>2 & a<3) + I(!t) + I(-a^2) + I(2^-a) + I(x^2^0.5) + I(k%/%3) + I(-k%%3)",
        "y ~ I(a+1e5) + I(a*0.0001) + I(a-123456) + I(a/.50) + I(a*1e-3) + I(a+1e15)",
        "y ~ I(k %in% c(1, 10)) + I(f %in% c('a', \"b\")) + I(o >= 'mid') + I(f != 'A')",
        "y ~ log(x, base = 10) + log1p(x) + log2(x) + expm1(a) + sin(2 * pi * a) + tanh(a)",
        "y ~ abs(a) + sign(a) + floor(b) + ceiling(b) + trunc(b) + round(b) + round(b, 1)",
        "y ~ qlogis(lambda) + plogis(a) + pnorm(a) + qnorm(lambda) + lgamma(x) + atan2(a, x)",
        "y ~ pmin(a, b, 1) + pmax(a, b, na.rm = TRUE) + is.na(b) + as.integer(b) + as.numeric(t)",
        "y ~ poly(a, 1)", "y ~ poly(x, 6)", "y ~ poly(a, deg = 2, raw = T)",
        "y ~ poly(a, x, degree = 3)", "y ~ polym(a, x, k, degree = 2, raw = TRUE)",
        "y ~ poly(a, 2):poly(x, 2):g", "y ~ scale(a, scale = FALSE) + scale(x, center = FALSE)",
        "y ~ scale(a, center = 1, scale = 2)", "y ~ scale(cbind(a, x))",
        "y ~ bs(a)", "y ~ bs(a, df = 6)", "y ~ bs(a, knots = c(-1, 1), degree = 2)",
        "y ~ ns(a)", "y ~ ns(a, 4)", "y ~ splines::ns(b, df = 3, intercept = TRUE)",
        "y ~ ns(a, knots = 0, Boundary.knots = c(-1, 1))",
        "y ~ as.factor(k) + factor(t) + factor(k/4)", "y ~ factor(k, levels = c(10, 2, 1))",
        "y ~ factor(f, levels = c('b', 'a', 'A'), labels = c('one', 'two', 'two'))",
        "y ~ factor(k, levels = c(1:3, 10), labels = 'L', ordered = TRUE)",
        "y ~ relevel(factor(k), ref = '3')", "y ~ relevel(g, 3)", "y ~ as.character(k)",
        "y ~ interaction(g, t)", "y ~ interaction(g, o, sep = '_')", "y ~ droplevels(unused)",
        "y ~ ifelse(a > 0, 'up', 'down')", "y ~ C(o, treatment) + C(g, helmert):a",
        "y ~ cut(b, c(-Inf, 0, 2.5, Inf))", "y ~ cut(x, 0:3, right = FALSE)",
        "y ~ cut(k, c(1, 2, 10), include.lowest = TRUE)", "y ~ cut(x, seq(0, 3, by = 0.75))",
        "y ~ cut(k, c(1, 3, 10), right = FALSE, include.lowest = TRUE)",
        "y ~ cut(x, c(0, 1, 3), labels = c('low', 'high'), ordered_result = TRUE)",
        "y ~ cut(x, seq(0, 3, length = 4), labels = FALSE)", "y ~ cut(x * 1000, c(0, 1500, 3000))",
        "y ~ cut(x, c(0, 1.501, 1.502, 3))",
        "y ~ cbind(a, b)", "y ~ cbind(a, sq = a^2, log(x))", "y ~ cbind(a + 1, x * 2):g",
        "y ~ rowMeans(cbind(a, b), na.rm = TRUE) + rowSums(cbind(a, b))",
    ],
)  # fmt: skip
def test_formula(r, formula):
    assert_same_design(r, formula, frame(), new_rows())


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ cut(a, 4)", "y ~ cut(a, quantile(a), include.lowest = TRUE)", "y ~ I(a > median(a))",
        "y ~ I((a - mean(a))/sd(a)) + I(x/max(x)) + I(x/sum(x)) + I(a - min(a)) + I(a/var(a))",
        "y ~ a + diag(90)", "y ~ I(1:90) + factor(rep(1:3, each = 30)) + rep(c(0, 1), 45)",
        "y ~ X", "y ~ X[, 2] + X[, -1]:t", "y ~ I(X %*% c(1, 2, 3)) + log(X)", "y ~ poly(a, d)",
        "y ~ z + I(z * d)", "y ~ cut(x, breaks)", "y ~ C(g, c(1, 0, -1))",
        "y ~ C(g, cbind(lin = 1:3, sq = c(1, 4, 9)), 1) + C(factor(k), contr = c(3, -1, -1, -1))",
    ],
)  # fmt: skip
def test_formula_that_r_cannot_carry_to_new_rows(r, formula):
    rng = np.random.default_rng(2)
    env = {"X": rng.random((90, 3)), "z": rng.random(90), "d": 3, "breaks": np.array([0, 2, 3.0])}
    assert_same_design(r, formula, frame(), env=env)


@pytest.mark.parametrize(
    "contrast",
    [
        *("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS"),
        np.array([[1.0, 0.5], [-1, 0.5], [0, -1]]),
        np.array([[1.0], [2], [4]]),
    ],
    ids=str,
)
def test_contrasts(r, contrast):
    contrasts = {"g": contrast, "o": contrast, "t": "contr.sum"}
    assert_same_design(r, "y ~ g * a + o + t + f:o", frame(), new_rows(), contrasts=contrasts)


@pytest.mark.parametrize("n_levels", [2, 4, 9, 15])
@pytest.mark.parametrize("contrast", ["contr.poly", "contr.helmert", "contr.sum"])
def test_contrasts_of_any_number_of_levels(r, contrast, n_levels):
    data = frame().assign(m=pd.Categorical(np.arange(90) % n_levels, ordered=True))
    assert_same_design(r, "y ~ m", data, contrasts={"m": contrast})


@pytest.mark.parametrize(
    "right",
    [
        *(f"I(day {operator} '2021-01-03')" for operator in ("==", "!=", "<", "<=", ">", ">=")),
        *(f"I(stamp {operator} '2021-03-14 08:00')" for operator in ("==", "!=", "<", ">=")),
        "day + wait", "I('2021/1/3' > day)", "I(stamp > '2021-03-14')", "I(day > 18629)",
        "I(day %in% as.Date(c('2021-01-02', '2021-01-05')))", "factor(day)", "ordered(day)",
        "factor(stamp)", "factor(wait)", "as.character(day)",
        "factor(day, levels = c('2021-01-03', '2021-01-01'))", "factor(day + 30):wait",
        "I(day - as.Date('2020-12-25'))", "I(day - as.Date('2021-01-01') > 2)", "I(wait >= 1.5)",
        "I(day > as.Date('02/01/2021', format = '%d/%m/%Y'))", "as.numeric(day)",
        "I(day == as.Date(2, origin = '2021-01-01'))", "as.Date(as.character(day))",
        "factor(as.Date(stamp, tz = 'America/New_York'))", "factor(as.Date(stamp, tz = 'UTC'))",
        "I(stamp > as.POSIXct('2021-03-14 09:00', tz = 'Asia/Tokyo'))",
        "factor(pmin(day, as.Date('2021-01-03')))", "ifelse(day < '2021-01-03', 'before', 'after')",
        "cut(day, as.Date(c('2021-01-01', '2021-01-03', '2021-02-01')))",
        "cut(day, as.Date(c('2021-01-03', '2020-12-01', '2021-01-05')), right = TRUE)",
        "interaction(day, wait > 1)",
    ],
)  # fmt: skip
def test_times(r, right):
    data = times()
    data.loc[3, ["day", "stamp", "wait"]] = pd.NaT
    assert_same_design(r, f"y ~ {right}", data, None if "levels" in right else data[1:6])


@pytest.mark.parametrize(
    "right",
    [
        "I(day > median(day))", "I(day - min(day))", "I(stamp == max(stamp))", "poly(day, 2)",
        "relevel(factor(day), '2021-01-04')",
    ],
)  # fmt: skip
def test_times_that_r_cannot_carry_to_new_rows(r, right):
    assert_same_design(r, f"y ~ {right}", times())


@pytest.mark.parametrize(
    "alphabet",
    [
        "".join(map(chr, range(1, 128))),
        "aAbBeE1 -_",
        "aAeéÉèøoOßsSæzZłŁ01 -<≤≥±€£$%°µ½²\u2013\u2014\u2019\u201c\u00a0\u2212",
        "\u03b1βΩω\u0431БйЙёאשعبकिかカ男女東京大小한국ก😀👍a1",
    ],
    ids=["ascii", "few", "latin", "scripts"],
)
def test_order_of_text_levels(r, alphabet):
    if not r.call("function() capabilities('ICU')")[0]:
        pytest.skip("this R has no ICU, so it sorts text by the machine's locale")
    rng = np.random.default_rng(0)
    words = {"".join(rng.choice(list(alphabet), rng.integers(1, 5))) for _ in range(600)}
    # R leaves levels that the collation cannot tell apart in the order of the rows.
    data = pd.DataFrame({"y": 1.0, "s": sorted(words)})
    assert_same_design(r, "y ~ factor(s)", data)


def test_awkward_column_names(r):
    names = ["größe", "a b", "2nd", "_x", ".x", "if", "a-b", "log", "I", "T", "x.1", "a`b", "..x"]
    data = pd.DataFrame(
        np.random.default_rng(3).random((20, len(names) + 1)), columns=["y", *names]
    )
    assert_same_design(r, "y ~ . + log(log) + I(I * T) + log(`a b`):`2nd` + `x.1`", data, data)
