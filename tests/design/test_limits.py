"""Large formulas work, larger ones are refused, and no text gives anything but a clear error."""

import copy
import json
import pickle
import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest

from pybas.design.build import build_design
from pybas.design.functions import FUNCTIONS
from pybas.design.recipe import Recipe
from tests.generators.formulas import frame, random_formula, times

pytestmark = pytest.mark.filterwarnings("error", "ignore::pybas._warnings.PybasWarning")


def numeric_frame(n_rows, n_columns):
    values = np.random.default_rng(0).random((n_rows, n_columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(n_columns))])


@contextmanager
def memory_under(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_fifty_thousand_names_can_be_spelt_out():
    data = numeric_frame(3, 50_000)
    design = build_design("y ~ " + " + ".join(data.columns[1:]), data)
    np.testing.assert_array_equal(design.x, data.iloc[:, 1:])


@pytest.mark.parametrize("shape", [(2000, 2000), (300_000, 12)])
def test_the_data_is_copied_once(shape):
    data = numeric_frame(*shape)
    with memory_under(1.3 * 8 * data.size):
        build_design("y ~ .", data)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (".^10", "too many terms"),
        (".^1e300", "too many terms"),
        ("(.^2)^2", "too many terms"),
        (":".join(f"x{j}" for j in range(40)), "at most 32 variables"),
        ("x1 + " * 1_000_000 + "x1", "characters"),
        ("(" * 10_000 + "x1" + ")" * 10_000, "nested"),
        ("-" * 10_000 + "x1", "nested"),
        ("I(x1" + "^x1" * 10_000 + ")", "nested"),
        ("I(" + "(" * 30 + "x1" + "^1*1+1<1&1|1)" * 30 + ")", "nested"),
        ("factor(x1):factor(x2):factor(x3):factor(x4)", "columns"),
        (f"ifelse(x1 > 0.5, 'a', '{'long' * 30_000}'):.^2", "names are too long"),
        ("poly(x1, 1e9)", "degree"),
        ("poly(x1, x2, x3, x4, x5, x6, degree = 40, raw = TRUE)", "columns"),
        ("ns(x1, 1e9)", "df"),
        ("cut(x1, 1e12)", "intervals"),
        ("diag(1e9)", "number of rows"),
        ("I(1:1e12)", "at most"),
        ("rep(1:1000, 1e9)", "at most"),
        ("seq(0, 1, by = 1e-300)", "at most"),
    ],
    ids=lambda text: text[:20],
)
def test_past_a_limit_nothing_large_is_built(right, message):
    data = numeric_frame(50, 100)
    with memory_under(30e6), pytest.raises(ValueError, match=message):
        build_design(f"y ~ {right}", data)


@pytest.mark.parametrize("right", ["diag(100000)", "factor(x0)"])
def test_a_design_of_too_many_bytes_is_refused(right):
    with pytest.raises(ValueError, match="the limit is 16 GiB"):
        build_design(f"y ~ {right}", numeric_frame(100_000, 1))


def test_the_deepest_formula_works_and_pickles():
    data = numeric_frame(4, 1)
    design = build_design("y ~ " + "abs(" * 62 + "x0" + ")" * 62, data)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(design)).new_rows(data).x, data[["x0"]])


@pytest.mark.parametrize(
    "template",
    [
        "open('{}', 'w')",
        "I(__import__('pathlib').Path('{}').touch())",
        "eval(\"open('{}', 'w')\")",
        "a.tofile('{}')",
        "{{open('{}', 'w')}}",
        "`open('{}', 'w')`",
        "np.save('{}', a)",
    ],
)
def test_a_formula_is_not_python(template, tmp_path):
    with pytest.raises(ValueError, match=r"cannot read|neither a known R function|not a column"):
        build_design("y ~ " + template.format(tmp_path / "made"), frame(), env={"np": np})
    assert not list(tmp_path.iterdir())


ATOMS = [
    "a", "x", "k", "f", "g", "o", "t", "X", "gap", "0", "1", "2", "3", "-1", "0.5", "12", "1e308",
    "NA", "Inf", "NULL", "TRUE", "FALSE", "'a'", "'lo'", "''", "c(1, 2)", "0:3", "sum", ".",
    "rep(1, 0)", "c('a', NA)", "day", "stamp", "clock", "wait", "'2021-01-03'", "'9:30'", "'UTC'",
]  # fmt: skip
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "%*%", "==", "<", "&", "|", "~"]
KEYWORDS = [
    "degree", "raw", "df", "knots", "levels", "labels", "ref", "center", "scale", "base", "each",
    "by", "length.out", "na.rm", "right", "include.lowest", "Boundary.knots", "intercept", "sep",
]  # fmt: skip


def random_expression(rng, depth):
    def pick(items):
        return items[rng.integers(len(items))]

    def inner():
        return random_expression(rng, depth - 1)

    chance = rng.random()
    if depth == 0 or chance < 0.3:
        return pick(ATOMS)
    if chance < 0.45:
        return f"({inner()} {pick(OPERATORS)} {inner()})"
    if chance < 0.5:
        return f"{pick(['-', '!', ''])}{inner()}{pick(['', f'[, {inner()}]'])}"
    # Functions with options have more ways to fail, so they are drawn more often.
    rich = [
        "poly",
        "scale",
        "cut",
        "factor",
        "relevel",
        "C",
        "bs",
        "ns",
        "cbind",
        "rep",
        "seq",
        "c",
    ]
    arguments = [inner() for _ in range(pick([0, 1, 1, 1, 2, 2, 2, 3]))]
    if rng.random() < 0.25:
        arguments.append(f"{pick(KEYWORDS)} = {inner()}")
    return f"{pick(pick([rich, list(FUNCTIONS)]))}({', '.join(arguments)})"


def check_or_refuse(formula, data, response="numeric"):
    """Whether the formula gave a design. Any that it gives must be sound."""
    try:
        design = build_design(formula, data, response=response)
    except (ValueError, TypeError) as error:
        assert 0 < len(str(error)) < 1000
        return False
    assert design.x.shape == (len(design.y), len(set(design.names))), formula
    assert np.isfinite(design.x).all() and np.isfinite(design.y).all(), formula
    recipe = Recipe.from_dict(json.loads(json.dumps(design.recipe.to_dict(), allow_nan=False)))
    if len(design.y) == 12:
        np.testing.assert_array_equal(recipe.new_rows(data).x, design.x, formula)
    with suppress(ValueError):
        recipe.new_rows({name: column[:1] for name, column in data.items()}, response=True)
    return True


def fuzz_data():
    data = frame(n=12)
    columns = {name: data[name].array for name in "yaxkfgot"}
    columns |= {name: column.array for name, column in times(n=12).drop(columns="y").items()}
    return columns | {"X": data[["a", "b"]].to_numpy(), "gap": data.b.where(data.t).to_numpy()}


def test_random_expressions(seed=0, count=4000):
    rng, data = np.random.default_rng(seed), fuzz_data()
    n_built = 0
    for _ in range(count):
        n_built += check_or_refuse(f"y ~ {random_expression(rng, rng.integers(1, 4))}", data)
    for _ in range(count // 8):
        n_built += check_or_refuse(f"{random_expression(rng, 2)} ~ a", data, "binomial")
    assert count / 10 < n_built < count


def test_mistyped_formulas(seed=0, count=1000):
    rng, data = np.random.default_rng(seed), frame(n=12)
    data = {name: column.array for name, column in data.items()}
    marks = "()[]{}`'\"\\~+-*/:^%.,=!$@#;_ \n\x000179eLé\u2212\ud800"
    n_built = 0
    for _ in range(count):
        characters = list(random_formula(rng))
        for _ in range(rng.integers(1, 3)):
            start = rng.integers(len(characters))
            characters[start : start + rng.integers(3)] = marks[rng.integers(len(marks))]
        n_built += check_or_refuse("".join(characters), data)
    assert 0 < n_built < count / 2


def test_damaged_recipes(seed=0, count=1500):
    rng, data = np.random.default_rng(seed), fuzz_data()
    formula = (
        "factor(g == 'w') ~ . + poly(a, 2) + C(o, 1:3) + cut(x, 2) + factor(k) + ns(x, 2)"
        " + I(t & T) + scale(X)"
    )
    saved = build_design(formula, data, offset="x", response="binomial").recipe.to_dict()
    junk = [
        None,
        True,
        -1,
        7,
        10**30,
        2.5,
        "",
        "x",
        "matrix",
        "logical",
        "factor",
        [],
        [[]],
        [1.5],
        ["nan"],
        {},
    ]

    def slots(item):
        for key in item if isinstance(item, dict) else range(len(item)):
            yield item, key
            if isinstance(item[key], dict | list):
                yield from slots(item[key])

    n_refused = 0
    for _ in range(count):
        damaged = json.loads(json.dumps(saved))
        places = list(slots(damaged))
        (parent, key), (other, other_key) = (places[i] for i in rng.integers(len(places), size=2))
        replacements = [junk[rng.integers(len(junk))], copy.deepcopy(other[other_key])]
        if (choice := rng.integers(3)) == 2:
            del parent[key]
        else:
            parent[key] = replacements[choice]
        try:
            recipe = Recipe.from_dict(damaged)
            assert recipe.new_rows(data, response=True).x.shape == (12, len(recipe.names))
        except (ValueError, TypeError):
            n_refused += 1
    assert count / 2 < n_refused < count
