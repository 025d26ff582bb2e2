"""Formulas saved by the release of format 1 keep their columns, or say that those were wrong.

That release wrote the files in format1/ by running this module, and they are never made again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybas

FOLDER = Path(__file__).with_name("format1")
SOUND = {
    "bases": "poly(x, 4) + poly(x, z, degree = 2) + scale(z) + ns(z, 2)",
    "contrasts": "o + C(g, sum) + C(factor(k), helmert):x",
    "levels": "age + relevel(age, '66+'):x + as.numeric(factor(age))",
    "dates": "factor(day) + I(stamp - day) + I(day > start) + cut(stamp, 2) + I(day > mean(day))",
    "date-categories": "week + x",
    "comparisons": "I(k == '2') + I(g %in% c('u', 'none')) + I(factor(k) == 1 & (x > 0) == TRUE)",
}
WRONG = {
    "chain": ("I(0 < x < 1) + z", "write 0 < x & x < 1"),
    "chain-in-offset": ("x", "write 0 < z & z < 1"),
    "date-equals": ("I(x * (day != '2021-01-02'))", "text such as '2021-01-02'"),
    "date-in": ("I(z > 0 | day %in% c('2021-01-02', '2021-01-03'))", "text such as '2021-01-02'"),
    "date-category": ("I(z > 0 | week == '2021-01-01')", "text such as '2021-01-01 00:00:00'"),
    "date-factor": ("I(z > 0 | factor(day) == '2021-01-02')", "text such as '18628'"),
    "many-levels": ("rank", "the polynomial contrasts of rank"),
}
OPTIONS = {
    "chain": {"include_always": "~ I(0 < x < 1)"},
    "chain-in-offset": {"offset": "0 < z < 1"},
    "many-levels": {"n_models": 2, "method": "deterministic"},
}


def rows(start=0, stop=64):
    i = np.arange(start, stop)
    first = pd.Timestamp("2021-01-01")
    return pd.DataFrame(
        {
            "y": np.sin(i) + np.cos(i**2),
            "x": 2 * np.sin(i),
            "z": np.cos(2 * i),
            "k": i % 4,
            "g": np.array(list("uvw"))[i // 2 % 3],
            "o": pd.Categorical(i % 7, range(7), ordered=True),
            "rank": pd.Categorical(i % 60, range(60), ordered=True),
            "age": np.array(["≤50", "51-65", "66+"])[i % 3],
            "day": first + pd.to_timedelta(i % 5, unit="D"),
            "week": pd.Categorical(first + pd.to_timedelta(i % 3 * 7, unit="D")),
            "stamp": first.tz_localize("Asia/Tokyo") + pd.to_timedelta(i % 9 * 7, unit="h"),
        }
    )


def write_files():
    expected = {}
    for name, right in (SOUND | {name: right for name, (right, _) in WRONG.items()}).items():
        env = {"start": pd.Timestamp("2021-01-02")}
        fit = pybas.bas_lm(f"y ~ {right}", rows(), env=env, keep=2, **OPTIONS.get(name, {}))
        fit.save(FOLDER / f"{name}.pybas")
        expected[name] = {"probne0": fit.probne0.to_dict(), "fitted": list(fit.predict().fit[:3])}
        if name in SOUND:
            expected[name]["new"] = fit.design.new_rows(rows(100, 103)).x.tolist()
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


def assert_stored_numbers(fit, name):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    assert list(fit.probne0.items()) == list(expected["probne0"].items())
    np.testing.assert_allclose(fit.predict().fit[:3], expected["fitted"], rtol=1e-9)
    return expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_formula_builds_the_same_columns(name, tmp_path):
    pybas.load(FOLDER / f"{name}.pybas").save(tmp_path / "again")
    for fit in map(pybas.load, (FOLDER / f"{name}.pybas", tmp_path / "again")):
        expected = assert_stored_numbers(fit, name)
        np.testing.assert_allclose(fit.design.new_rows(rows()).x, fit.design.x, atol=1e-13)
        new = fit.design.new_rows(rows(100, 103)).x
        np.testing.assert_allclose(new, expected["new"], atol=1e-13)


def test_stored_levels_keep_their_order():
    assert pybas.load(FOLDER / "levels.pybas").xlevels["age"] == ("51-65", "66+", "≤50")


@pytest.mark.parametrize("name", WRONG)
def test_a_misread_formula_opens_with_a_warning(name, tmp_path):
    reason = f"numbers are wrong.*{WRONG[name][1]}"
    for path in (FOLDER / f"{name}.pybas", tmp_path / "again"):
        with pytest.warns(pybas.PybasWarning, match=reason):
            fit = pybas.load(path)
        assert_stored_numbers(fit, name)
        with pytest.raises(ValueError, match=reason):
            fit.predict(rows())
        fit.save(tmp_path / "again")


if __name__ == "__main__":
    write_files()
