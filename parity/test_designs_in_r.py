"""The part of `compare_with_r` in which R builds the design. This needs base R, not BAS."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pybas
from parity.cases import USAIR, lm
from pybas.design.build import build_design
from pybas.design.functions import FUNCTIONS
from pybas.design.source import MAX_KEPT_CELLS, Source
from pybas.design.syntax import parse
from pybas.testing import RError, compare_with_r, session
from pybas.testing.design_checks import check_design, source_of
from pybas.testing.findings import Findings
from pybas.testing.r_design import build_in_r
from tests.generators.formulas import frame, random_formula, times

pytestmark = pytest.mark.filterwarnings("ignore::pybas._warnings.PybasWarning")

DATA = frame()
GAPS = DATA.assign(x=DATA["x"].mask(DATA.index == 3), g=DATA["g"].mask(DATA.index == 8))
LABELLED = DATA.set_axis([f"r{i}" for i in DATA.index])
WHOLE_DESIGN = "the design, the weights and the rows"


def design_of(formula, data, **arguments):
    unset = dict.fromkeys(("weights", "offset", "subset", "contrasts", "env"))
    design = build_design(formula, data, **arguments)
    return design.with_source({**unset, "data": data, **arguments})


def checked(design, **given):
    findings, rows = Findings(), np.arange(len(design.y))[::-3]
    new = check_design(findings, design, source_of(design, given), rows, 1e-9)
    if new is not None and not any(one.failure for one in findings.differences):
        np.testing.assert_allclose(design.new_rows(**new.arguments()).x, new.x, atol=1e-9)
    return findings.comparison("R")


def assert_same(formula, data=DATA, causes=(), **arguments):
    comparison = checked(design_of(formula, data, **arguments))
    assert comparison.ok and comparison.complete, f"{formula}: {comparison.notes} {comparison}"
    assert set(comparison.causes) == set(causes), formula


def test_random_formulas(r):
    rng = np.random.default_rng(0)
    for formula in (random_formula(rng) for _ in range(15)):
        if "~ 0 +" not in formula:
            assert_same(formula, GAPS)


def test_r_is_allowed_every_function_of_a_formula():
    script = session.script("design.R")
    unlisted = [name for name in FUNCTIONS if f'"{name}"' not in script]
    assert [name for name in unlisted if f" {name} = function" not in script] == ["as.POSIXct"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(2^-a) + I(-k%%3) + I(!t) + I(f %in% c('a', NA)) + poly(a, deg = 2, raw = T)",
        "log(y) ~ splines::ns(b, 3) + stats::offset(a) + cbind(a, sq = a^2)[, 2] + I(t == True)",
        "y ~ relevel(f, 'b') + C(f, sum):a + C(g, 'Helmert') + C(o, c(1, 0, -1)) + cut(x, 3)",
        "y ~ . - a + I(a > median(a)) + `body mass`:g",
    ],
)
def test_formulas(r, formula):
    assert_same(formula)


@pytest.mark.parametrize(
    "arguments",
    [
        {"weights": "body mass", "offset": "log(x)", "subset": "a > 0 & f != 'A'"},
        {"weights": 2, "offset": list(DATA["a"]), "subset": "as.numeric(t)"},
        {"weights": LABELLED["x"][::-1], "subset": (LABELLED["a"] > 0)[::-1]},
        {"weights": DATA["x"].to_numpy(), "subset": [*range(60, 5, -1), 7, 7]},
        {"subset": LABELLED.index[10:]},
        {"subset": slice(5, None, 2)},
        {"contrasts": {"g": "sum", "factor( k )": [[1], [2], [4], [0]], "t": "contr.helmert"}},
        {"contrasts": {"g": pd.DataFrame({"one": [1, 0, 2], "two": [0, 1, 5]}, list("uvw"))}},
    ],
)
def test_arguments(r, arguments):
    assert_same("y ~ a + g + factor(k) + t", LABELLED, **arguments)


@pytest.mark.parametrize("response", ["t", "unused", "ifelse(t, 'yes', 'no')", "cbind(k, 10 - k)"])
def test_binomial_responses(r, response):
    assert_same(f"{response} ~ a", response="binomial", weights="x")


def test_values_and_functions_from_env(r):
    env = {"X": DATA[["a", "b"]], "d": 2, "z": list(DATA["x"]), "cbrt": np.cbrt, "a": np}
    assert_same("y ~ X + poly(x, d):z", env=env)
    comparison = checked(design_of("y ~ log(cbrt(x + 1)) + a:f", DATA, env=env))
    assert comparison.ok
    assert set(comparison.unchecked) == {"log(cbrt(x + 1))"}
    weighted = checked(design_of("y ~ a", DATA, weights="sqrt(x)", env={"sqrt": np.cbrt}))
    assert weighted.ok
    assert set(weighted.unchecked) == {"sqrt(x)"}


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.convert_dtypes(),
        lambda data: {name: list(column) for name, column in data.items()},
        lambda data: data.to_records(index=False),
    ],
)
def test_containers(r, convert):
    days = pd.date_range("2020-01-01", periods=90)
    data = GAPS[["y", "x", "k", "f", "g", "t"]].assign(day=days, c=pd.Categorical(DATA["k"] / 2))
    assert_same("y ~ .", convert(data))
    assert_same("y ~ . + I(x^d)", convert(data), env={"d": 2})  # which copies column by column


def test_a_missing_number_is_no_level(r):
    assert_same("y ~ factor(round(x))", GAPS)


def test_dates_are_r_s_own(r):
    formula = "y ~ factor(day) + I(day >= '2021-01-03'):I(day - min(day))"
    assert_same(formula, times(), subset="day != as.Date('2021-01-02')")


def test_what_is_computed_from_other_times_is_listed(r):
    variables = "C(factor(clock), sum)", 'I(day >= "2021-01-02 12:00")'
    subset = 'stamp > "2021-03-13 08:00"'
    comparison = checked(design_of(f"y ~ wait + {' + '.join(variables)}", times(), subset=subset))
    assert comparison.ok
    assert set(comparison.unchecked) == {*variables, subset}


def test_a_removed_column_can_hold_anything(r):
    assert_same("y ~ . - junk", DATA[["y", "a"]].assign(junk=[None, *[{"a": 1}] * 89]))


@pytest.mark.parametrize(
    ("cause", "formula", "arguments"),
    [
        ("rows of weight 0", "y ~ g", {"weights": "as.numeric(g != 'w')"}),
        ("missing values are skipped", "y ~ poly(x, 2) + I(x - mean(x))", {}),
        ("ifelse keeps labels", "y ~ ifelse(t, g, o)", {}),
        ("C() outlasts unused levels", "y ~ C(g, sum)", {"subset": "g != 'w'"}),
        ("times are days", "y ~ at", {}),
        (
            "dates are found among text",
            "y ~ a",
            {"subset": "day %in% c('2020-01-02', '2020-02-01')"},
        ),
        ("dates are cut as numbers", "y ~ cut(day, 3)", {}),
        ("whole numbers in full", "y ~ factor(k * 1e5)", {}),
        ("repeated names", "y ~ f + fb", {}),
    ],
)
def test_a_departure_from_r_is_named(r, cause, formula, arguments):
    data = GAPS.assign(fb=GAPS["a"], at=pd.date_range("2020-01-01", periods=90, freq="7h"))
    data["day"] = pd.date_range("2020-01-01", periods=90)
    assert_same(formula, data, [cause], **arguments)


def test_a_total_beside_its_parts_in_float32(r):
    data = DATA[["y", "a", "b"]].assign(total=DATA["a"] + DATA["b"]).round(6).astype(np.float32)
    comparison = checked(design_of("y ~ .", data))
    assert comparison.ok
    assert list(comparison.causes) == ["dependency made exact"]


def test_only_a_rounding_that_makes_a_dependency_exact_is_excused(r):
    parts = (DATA["a"] + DATA["b"]).to_numpy()
    data = DATA.assign(total=parts.astype(np.float32))

    def with_total(total):
        design = design_of("y ~ a + b + total", data)
        x = np.column_stack([data[["a", "b"]], total])
        findings = Findings()
        check_design(findings, replace(design, x=x), design.source, np.arange(3), 1e-9)
        return findings.comparison("R")

    assert list(with_total(parts).causes) == ["dependency made exact"]
    assert with_total(parts).ok
    assert not with_total(parts + 1e-6 * DATA["x"]).ok
    assert not with_total(parts + 1e-2 * DATA["a"]).ok


def test_text_is_never_run(r, tmp_path):
    path = tmp_path / "ran"
    code = f"file.create('{path}')"
    data = pd.DataFrame({"y": DATA["y"], code: DATA["x"], "s": np.resize([code, '"); q("'], 90)})
    assert_same(f'y ~ . + I(s == "{code}"):`{code}`', data, weights=code)
    for term in (code, f"base::{code}", "C(s, file.create)", "C(s, 'file.create')", "eval(s)"):
        with pytest.raises(RError):
            build_in_r(parse(f"y ~ {term}"), Source(data=data), set(data))
    assert not path.exists()


def test_what_r_cannot_build_is_listed(r):
    comparison = checked(design_of("y ~ poly(x, a, degree = 2)", GAPS))
    assert "R could not build them" in comparison.unchecked[WHOLE_DESIGN]


def test_without_the_data_the_order_of_levels_is_still_compared(r):
    design = replace(design_of("y ~ f + relevel(g, 'v') + factor(k) + o + t", DATA), source=None)
    comparison = checked(design)
    assert comparison.to_frame().loc["order of levels", ["count", "verdict"]].tolist() == [
        13,
        "match",
    ]
    assert "pass data=" in comparison.unchecked[WHOLE_DESIGN]


def test_a_loaded_fit(check, tmp_path):
    usair, call = pybas.datasets.usair(), {"subset": "temp < 62", "offset": np.arange(41) / 50}
    lm(USAIR, usair, weights="popn", prior="BIC", **call).save(tmp_path / "fit")
    fit = pybas.load(tmp_path / "fit")
    alone = check(compare_with_r(fit), "errors ignore weights")
    assert f"INCOMPLETE.\nNot compared: {WHOLE_DESIGN}; predictions for new rows." in str(alone)
    assert "If the call had any, pass them too" in " ".join(compare_with_r(fit, usair).notes)
    assert check(compare_with_r(fit, usair, **call), "errors ignore weights").complete


def test_a_loaded_fit_keeps_its_contrasts_and_constants(r, tmp_path):
    contrasts = {"g": "contr.sum", "f": [[1], [2], [4]]}
    lm("y ~ g + f + poly(a, d)", DATA, contrasts=contrasts, env={"d": 2}).save(tmp_path / "fit")
    comparison = checked(pybas.load(tmp_path / "fit").design, data=DATA)
    assert comparison.ok and comparison.complete


def test_later_changes_to_the_arguments_do_not_reach_the_fit(r):
    data, weights = DATA.copy(), DATA["x"].to_numpy(copy=True)
    design = design_of("y ~ a + f", data, weights=weights)
    data.loc[0, "a"] = weights[0] = 99
    assert checked(design).ok


def test_a_fit_keeps_only_small_data_and_pickles_none():
    tall = pd.DataFrame(np.ones((MAX_KEPT_CELLS // 2, 3)), columns=["y", "a", "b"])
    assert list(design_of("y ~ a", tall).source.data) == ["y", "a"]
    assert design_of("y ~ a + b", tall).source.data is None
    secret = design_of("y ~ a", DATA.assign(name="a secret"))
    assert b"a secret" not in pickle.dumps(secret)
    assert pickle.loads(pickle.dumps(secret)).source is None
