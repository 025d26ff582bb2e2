"""New rows get the columns of the fit, from the design or from its saved recipe."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from pybas.design.build import build_design, design_from_arrays
from pybas.design.recipe import Recipe
from tests.generators.formulas import frame, random_formula

DATA = frame()
LEARNING = [
    "poly(a, 3) + scale(b):f", "poly(a, b, degree = 2)", "cut(x, 3) + ns(a, 3) + bs(b, df = 5)",
    "cut(a, quantile(a), include.lowest = TRUE)", "I((a - mean(a))/sd(a)) + I(x > median(x))",
    "as.numeric(factor(k)) + as.numeric(g) + I(o > 'lo')", "relevel(factor(k), '3') * t",
    "factor(f, labels = c('p', 'q', 'r'))", "interaction(f, t)", "ifelse(t, 'on', 'off')",
    "C(g, c(1, 0, -1)) + o", "poly(scale(log(x)), 2)",
]  # fmt: skip


def reloaded(recipe, env=None):
    return Recipe.from_dict(json.loads(json.dumps(recipe.to_dict(), allow_nan=False)), env)


@pytest.mark.parametrize("right", LEARNING)
def test_one_row_alone_gets_its_row_of_the_design(right):
    design = build_design(f"y ~ {right}", DATA)
    for row in (0, 1, 50):
        plain = DATA.iloc[row].to_dict()  # scalars, so the categories are gone
        np.testing.assert_allclose(design.new_rows(plain).x[0], design.x[row], atol=1e-13)


@pytest.mark.filterwarnings("ignore::pybas._warnings.PybasWarning")
def test_saved_and_pickled_designs_give_the_same_bits():
    rng, new = np.random.default_rng(0), frame(n=7, seed=1)
    for formula in [
        *(f"y ~ {right}" for right in LEARNING),
        *(random_formula(rng) for _ in range(30)),
    ]:
        design = build_design(formula, DATA, allow_no_intercept=True)
        expected = design.new_rows(new).x
        for recipe in (reloaded(design.recipe), pickle.loads(pickle.dumps(design)).recipe):
            assert (recipe.names, recipe.terms) == (design.names, design.terms)
            np.testing.assert_array_equal(recipe.new_rows(new).x, expected)


def test_a_saved_recipe_keeps_constants_and_asks_for_functions():
    env = {"breaks": [-np.inf, 0, np.inf], "root": np.cbrt, "unneeded": lambda: None}
    design = build_design("y ~ cut(a, breaks) + root(x)", DATA, env=env)
    pickle.dumps(design)
    with pytest.raises(ValueError, match="calls root, which env= must supply"):
        reloaded(design.recipe)
    recipe = reloaded(design.recipe, {"root": np.cbrt})
    assert recipe.new_rows({"a": [1], "x": [8], "breaks": [7]}).x.tolist() == [[1, 2]]


def test_a_saved_recipe_of_arrays_takes_a_matrix():
    recipe = reloaded(design_from_arrays(np.eye(3), [1, 2, 3], ["a b", "y", "c"]).recipe)
    assert recipe.names == ("a b", "y", "c")
    assert recipe.new_rows([[1, 2, 3]]).x.tolist() == [[1, 2, 3]]


def test_a_gap_spreads_only_to_the_columns_that_depend_on_it():
    design = build_design("y ~ a * f + poly(b, 2) + t", DATA)
    new = pd.DataFrame(
        {
            "a": [None, 1, 1, 1],
            "f": ["b", None, "b", "b"],
            "b": [1, 1, None, 1],
            "t": [True] * 3 + [None],
        },
        index=[9, 9, 2, 4],
    )
    rows = design.new_rows(new)
    gaps = [
        [name for name, gap in zip(design.names, row, strict=True) if gap]
        for row in np.isnan(rows.x)
    ]
    assert gaps == [
        ["a", "a:fA", "a:fb"],
        ["fA", "fb", "a:fA", "a:fb"],
        ["poly(b, 2)1", "poly(b, 2)2"],
        ["tTRUE"],
    ]
    assert rows.index.equals(new.index)
    assert np.isnan(design.new_rows(dict.fromkeys(new, None)).x).all()
    assert design.new_rows(new[:0]).x.shape == (0, len(design.names))


def test_only_the_columns_in_use_are_needed():
    design = build_design("y ~ . - b - x", DATA[["y", "a", "b", "x"]], weights="x", subset="b > 0")
    rows = design.new_rows({"a": [2.0]})
    assert rows.x.tolist() == [[2]]
    assert rows.weights is rows.offset is rows.y is None


def test_levels_are_matched_by_label():
    design = build_design("y ~ k", DATA.astype({"k": "category"}))
    for column in ([10, 2], [10.0, 2.0], ["10", "2"], pd.Categorical([10, 2], [99, 10, 2])):
        assert design.new_rows({"k": column}).x.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    ("right", "new", "message"),
    [
        ("f", {"f": ["b", "z"]}, "f has the level 'z', which the fit has not seen"),
        ("f", {"f": [1.0]}, "f has the level '1'"),
        ("unused", {"unused": ["never"]}, "unused has the level 'never'"),
        ("factor(k)", {"k": [4]}, r"factor\(k\) has the level '4'"),
        ("as.numeric(g)", {"g": ["z"]}, r"as.numeric\(g\).*level 'z'"),
        ("a", {"a": ["1,5"]}, "a was numeric in the fit.*'1,5'"),
        ("t", {"t": [2]}, "t was True or False"),
        ("a", {"a": np.ones((1, 2))}, "a had 1 column"),
        ("lambda", {"lamda": [1]}, "lambda is not a column of newdata; did you mean lamda"),
        ("log(x)", {"x": [1, 0]}, r"log\(x\) is infinite \(-inf\) in row 1 of newdata"),
        ("diag(90)", {"a": [1]}, "number of rows"),
    ],
)
def test_wrong_new_rows(right, new, message):
    design = build_design(f"y ~ {right}", DATA)
    with pytest.raises(ValueError, match=message):
        design.new_rows(new)


def test_a_column_from_env_must_come_with_the_new_rows():
    design = build_design("y ~ X", DATA, env={"X": DATA[["a", "b"]]})
    assert design.new_rows({"X": np.array([[1, 2]])}).x.tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="X is not a column of newdata"):
        design.new_rows(DATA)
    with pytest.raises(ValueError, match="columns of X are not named and ordered"):
        design.new_rows({"X": DATA[["b", "a"]]})


def test_weights_of_new_rows_can_be_scaled_as_in_the_fit():
    design = build_design("y ~ a", DATA, weights="x/mean(x)")
    rows = design.new_rows(DATA[:3], weights="x/mean(x)")
    np.testing.assert_array_equal(rows.weights, design.weights[:3])


def test_offsets_and_weights_of_new_rows():
    new = {"a": [0, 0], "x": [1, np.nan], "k": [5, 6]}
    by_name = build_design("y ~ a + offset(2 * x)", DATA, offset="k")
    np.testing.assert_array_equal(by_name.new_rows(new).offset, [7, np.nan])
    np.testing.assert_array_equal(by_name.new_rows(new, offset=1).offset, [3, np.nan])
    assert by_name.new_rows(new, weights="k").weights.tolist() == [5, 6]
    by_array = build_design("y ~ a", DATA, offset=DATA.k)
    assert by_array.new_rows(new, offset=[1, 2]).offset.tolist() == [1, 2]
    with pytest.raises(ValueError, match="pass offset="):
        by_array.new_rows(new)
    with pytest.raises(ValueError, match="offset cannot be given"):
        build_design("y ~ a + offset(x)", DATA).new_rows(new, offset=[1, 2])
