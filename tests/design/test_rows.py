"""Weights, offsets, subsets, missing values and responses."""

import numpy as np
import pandas as pd
import pytest

from pybas._warnings import PybasWarning
from pybas.design.build import build_design
from tests.generators.formulas import frame

DATA = frame()
LABELLED = DATA.set_axis([f"r{i}" for i in range(90)])


@pytest.mark.parametrize("argument", ["weights", "offset"])
@pytest.mark.parametrize(
    "given",
    ["body mass", "`body mass` * 1", LABELLED["body mass"], LABELLED["body mass"][::-1],
     DATA["body mass"].to_numpy(), DATA["body mass"].tolist(), LABELLED[["body mass"]]],
)  # fmt: skip
def test_ways_to_give_a_value_for_each_row(argument, given):
    design = build_design("y ~ a", LABELLED, **{argument: given})
    np.testing.assert_array_equal(getattr(design, argument), DATA["body mass"])


def test_a_longer_series_is_matched_by_label():
    chosen = DATA[DATA.t]
    np.testing.assert_array_equal(build_design("y ~ a", chosen, weights=DATA.x).weights, chosen.x)


@pytest.mark.parametrize("argument", ["weights", "offset", "subset", "env"])
@pytest.mark.parametrize(
    ("data", "series"),
    [
        (DATA[::-1], DATA.t),
        (DATA, DATA.t[::-1]),
        (DATA[DATA.a > 0].reset_index(drop=True), DATA.t),
        (LABELLED, DATA.t),
        (LABELLED, LABELLED.t.rename(index={"r5": "other"})),
    ],
)
def test_a_series_that_could_be_misaligned_is_refused(argument, data, series):
    formula, given = ("y ~ z", {"z": series}) if argument == "env" else ("y ~ a", series)
    with pytest.raises(ValueError, match=f"index of {argument}.* does not match"):
        build_design(formula, data, **{argument: given})


@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ("t", np.flatnonzero(DATA.t)),
        ("a > 0 & f != 'b'", np.flatnonzero((DATA.a > 0) & (DATA.f != "b"))),
        (LABELLED.t[::-1], np.flatnonzero(DATA.t)),
        (pd.array([True, None, True] + [False] * 87), [0, 2]),
        (range(25), range(25)),
        (slice(80, None), range(80, 90)),
        ([5, 2, 2], [5, 2, 2]),
        (pd.Index(["r7", "r3"]), [7, 3]),
    ],
)
def test_subset(subset, rows):
    design = build_design("y ~ a", LABELLED, subset=subset, weights="x")
    expected = LABELLED.iloc[rows]
    np.testing.assert_array_equal(
        np.column_stack([design.y, design.x, design.weights]), expected[["y", "a", "x"]]
    )
    assert design.index.equals(expected.index)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": np.ones(89)}, "weights has length 89, but data has 90 rows"),
        ({"weights": np.r_[1, -2, np.ones(88)]}, "weights must not be negative.* row r1"),
        ({"weights": np.r_[1, np.inf, np.ones(88)]}, r"weights is infinite \(inf\) in row r1"),
        ({"weights": np.zeros(90)}, "positive weight"),
        ({"weights": "lamda"}, "weights='lamda'.*did you mean lambda"),
        ({"offset": "log(k - k)"}, "offset is infinite"),
        ({"subset": [True, False]}, "subset has length 2"),
        ({"subset": [-1]}, "rows count from 0 to 89"),
        ({"subset": [90]}, "rows count from 0 to 89"),
        ({"subset": DATA.t.to_numpy(int)}, "subset == 1"),
        ({"subset": "k"}, "True or False"),
        ({"subset": "a > 100"}, "subset chooses no row"),
        ({"na_action": "na.pass"}, "na_action must be one of"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        build_design("y ~ a", LABELLED, **arguments)


def test_missing_rows_are_dropped_and_counted():
    data = DATA.copy()
    data.loc[2, "a"] = data.loc[6, "y"] = data.loc[6, "a"] = data.loc[9, "b"] = np.nan
    with pytest.warns(PybasWarning, match=r"dropped 2 of 90 rows .* a \(2\), y \(1\)$"):
        design = build_design("y ~ a + f", data)
    np.testing.assert_array_equal(design.x, build_design("y ~ a + f", DATA.drop([2, 6])).x)
    assert design.index.equals(DATA.index.drop([2, 6]))
    with pytest.raises(ValueError, match=r"a is missing \(NaN\) in row 2"):
        build_design("x ~ a", data, na_action="na.fail")
    with pytest.raises(ValueError, match="every row has a missing value: in blank"):
        build_design("y ~ x + blank", data.assign(blank=None))


def test_a_gap_in_a_removed_column_costs_its_row_as_in_r():
    data = DATA[["y", "a", "b"]].assign(b=DATA.b.where(DATA.index != 4))
    with pytest.warns(PybasWarning, match=r"dropped 1 of 90 rows .* b \(1\)"):
        assert build_design("y ~ . - b", data).x.shape == (89, 1)


@pytest.mark.parametrize("term", ["scale(a)", "poly(a, 2)", "I(a - mean(a))", "ns(a, 3)"])
def test_one_gap_costs_one_row(term):
    with pytest.warns(PybasWarning, match="dropped 1 of 90"):
        design = build_design(f"y ~ {term}", DATA.assign(a=DATA.a.where(DATA.index != 4)))
    np.testing.assert_allclose(design.x, build_design(f"y ~ {term}", DATA.drop(4)).x, atol=1e-13)


@pytest.mark.filterwarnings("error")
def test_rows_of_weight_zero_are_as_if_absent():
    kept = DATA.f != "a"
    data = DATA.assign(x=DATA.x.where(kept), b=DATA.b.where(kept, np.inf))
    design = build_design("y ~ f + x + b", data, weights=kept * 2.0)
    assert design.names == ("fb", "x", "b")
    assert design.weights.tolist() == [2] * 60


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ v", r"v is infinite \(inf\) in row r4 of data"),
        ("v ~ a", "v is infinite .* row r4"),
        ("y ~ poly(v, 2)", r"poly\(v, 2\): a value is infinite in row r4"),
        ("y ~ scale(v)", "infinite in row r4"),
        ("y ~ log(zero)", r"log\(zero\) is infinite \(-inf\) in row r7"),
        ("y ~ I(x * 1e200):I(k * 1e200)", "infinite .* row r0"),
    ],
)
def test_infinite_values_are_located(formula, message):
    data = LABELLED.assign(v=LABELLED.x, zero=LABELLED.x)
    data.loc["r4", "v"], data.loc["r7", "zero"] = np.inf, 0
    with pytest.raises(ValueError, match=message):
        build_design(formula, data)


def test_offsets_add_up():
    design = build_design("y ~ a + offset(log(x)) + offset(b)", DATA, offset=DATA.k)
    assert design.names == ("a",)
    np.testing.assert_allclose(design.offset, np.log(DATA.x) + DATA.b + DATA.k)
    np.testing.assert_array_equal(design.y, DATA.y)


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ("t", DATA.t),
        ("a > 0", DATA.a > 0),
        ("answer", DATA.t),
        ("I(g != 'w')", DATA.g != "w"),
        ("unused", DATA.unused == "q"),
        ("lambda", DATA["lambda"]),
    ],
)
def test_binomial_responses(left, expected):
    data = DATA.assign(answer=np.where(DATA.t, "Yes", "no"))
    design = build_design(f"{left} ~ b", data, response="binomial")
    np.testing.assert_array_equal(design.y, expected.astype(float))
    new = design.new_rows(data[:1], response=True)
    assert new.y.tolist() == [float(expected[0])]


def test_successes_and_failures():
    data = {"s": [1, 0, 3, 0], "n": [4, 0, 3, 2], "a": [1, 2, 3, 4]}
    design = build_design("cbind(s, n - s) ~ a", data, weights=[2, 1, 1, 1], response="binomial")
    assert design.y.tolist() == [0.25, 1, 0]
    assert design.weights.tolist() == [8, 3, 2]
    assert design.new_rows(data, response=True).weights.tolist() == [4, 0, 3, 2]


@pytest.mark.parametrize(
    ("left", "message"),
    [
        ("f", "must have two values, but has 'a', 'A', 'b'"),
        ("k", "between 0 and 1"),
        ("cbind(k, -k)", "no negative count"),
        ("cbind(k, k, k)", "not 3 columns"),
    ],
)
def test_wrong_binomial_responses(left, message):
    with pytest.raises(ValueError, match=message):
        build_design(f"{left} ~ b", DATA, response="binomial")
