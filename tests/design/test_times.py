"""Dates, clock times and durations in formulas. parity/test_formulas.py has those that R has."""

import datetime
import json
import operator
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pybas
from pybas.design.build import build_design
from pybas.design.recipe import Recipe
from tests.generators.formulas import times

pytestmark = pytest.mark.filterwarnings("error")

DATA = times()
OPERATORS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "%in%": operator.eq,
}  # fmt: skip
QUOTED = {
    "day": ("2021-01-03", pd.Timestamp("2021-01-03")),
    "stamp": ("2021-03-14 08:00", pd.Timestamp("2021-03-14 12:00", tz="UTC")),
    "clock": ("9:30", datetime.time(9, 30)),
    "wait": ("36 hours", pd.Timedelta(hours=36)),
}
FORMS = {
    "pandas": lambda data: data,
    "nanoseconds": lambda data: data.assign(
        **{name: data[name].dt.as_unit("ns") for name in ("day", "stamp", "wait")}
    ),
    "python objects": lambda data: {
        **data.to_dict("list"),
        "day": list(data.day.dt.date),
        "stamp": [stamp.to_pydatetime() for stamp in data.stamp],
        "wait": [wait.to_pytimedelta() for wait in data.wait],
    },
    "numpy": lambda data: {
        **dict(data.items()),
        "day": data.day.to_numpy().astype("M8[D]"),
        "wait": data.wait.to_numpy().astype("m8[h]"),
    },
    "dateutil": lambda data: data.assign(
        stamp=data.stamp.dt.tz_convert("dateutil/America/New_York")
    ),
    "dateutil objects": lambda data: FORMS["python objects"](FORMS["dateutil"](data)),
    "polars": lambda data: pl.from_pandas(data).cast({"day": pl.Date}),
    "arrow": lambda data: pa.table(data.assign(day=data.day.dt.date)),
    "arrow dtypes": lambda data: FORMS["arrow"](data).to_pandas(types_mapper=pd.ArrowDtype),
}


def column(term, data=DATA, **options):
    return build_design(f"y ~ {term}", data, **options).x[:, 0]


@pytest.mark.parametrize("form", FORMS)
def test_every_operator_against_a_quoted_time(form):
    data = FORMS[form](DATA)
    for name, (quoted, value) in QUOTED.items():
        for symbol, compare in OPERATORS.items():
            expected = compare(DATA[name], value)
            np.testing.assert_array_equal(column(f"I({name} {symbol} '{quoted}')", data), expected)
            assert len(column("day", data, subset=f"{name} {symbol} '{quoted}'")) == expected.sum()
        np.testing.assert_array_equal(column(f"I('{quoted}' < {name})", data), DATA[name] > value)


@pytest.mark.parametrize("form", FORMS)
def test_times_are_days_and_their_levels_are_times(form):
    data = FORMS[form](DATA)
    first = build_design("y ~ day + stamp + clock + wait", data).x[1]
    np.testing.assert_allclose(first, [18629, 18699 + 14 / 24, 9.5 / 24, 0.5], rtol=1e-15)
    formula = (
        "y ~ factor(day) + factor(stamp) + factor(clock) + factor(wait) + factor(as.Date(stamp))"
    )
    levels = [levels[:2] for levels in build_design(formula, data).recipe.levels.values()]
    assert levels == [
        ("2021-01-01", "2021-01-02"),
        ("2021-03-12 22:00:00", "2021-03-13 09:00:00"),
        ("08:30:00", "09:30:00"),
        ("0", "0.5"),
        ("2021-03-12", "2021-03-13"),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_new_rows_in_any_form_after_saving(form):
    formula = (
        "y ~ I(day >= start) + factor(day) + I(stamp < '2021-03-14') + factor(as.Date(stamp))"
        " + I(clock > '9:00') + I(day - min(day) > wait)"
    )
    design = build_design(formula, DATA, env={"start": datetime.date(2021, 1, 3)})
    recipe = Recipe.from_dict(json.loads(json.dumps(design.recipe.to_dict())))
    np.testing.assert_array_equal(recipe.new_rows(FORMS[form](DATA[5:8])).x, design.x[5:8])


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "arrow dtypes"])
def test_missing_times(form):
    design = build_design("y ~ day + I(stamp > '2021-03-14') + clock + wait", DATA)
    new = DATA[:2].copy()
    new.loc[0, ["day", "stamp", "clock", "wait"]] = None
    np.testing.assert_array_equal(design.new_rows(FORMS[form](new)).x, [[np.nan] * 4, design.x[1]])
    assert np.isnan(design.new_rows(dict.fromkeys(DATA, None)).x).all()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(stamp == '2021-03-14T13:00+01:00')", DATA.index % 8 == 3),
        ("I(stamp >= as.Date('2021-03-13'))", DATA.stamp >= "2021-03-13"),
        ("I(stamp > '2021-03-14 02:30')", DATA.index % 8 >= 3),  # the clocks skipped this time
        ("I(stamp + 1/24 == '2021-03-12 23:00')", DATA.index % 8 == 0),
        ("I(as.Date(stamp) == '2021-03-13')", DATA.stamp.dt.day == 13),
        ("I(day + clock == '2021-01-02 09:30')", DATA.index % 20 == 1),
        ("I(day == as.Date('2021-01-02T23:00:00-05:00'))", DATA.day.dt.day == 2),
        ("I(day - '2021-01-01')", DATA.index % 5),
        ("I(clock - '8:30' >= '2 hours')", DATA.index % 4 >= 2),
        ("I(clock > 0.4)", DATA.index % 4 >= 2),
        ("I(day %in% c('2021-01-01', '2021/1/5'))", DATA.day.dt.day.isin([1, 5])),
        ("I(ifelse(y > 0, day, '2020-01-01') < '2021-01-01')", DATA.y <= 0),
        ("I(factor(day) == as.Date('2021-01-02'))", DATA.day.dt.day == 2),
        ("cut(clock, c('0:00', '10:30', '24:00'))", DATA.index % 4 >= 2),
    ],
)  # fmt: skip
def test_values(term, expected):
    np.testing.assert_array_equal(column(term), expected)


def test_fractions_of_a_second():
    stamps = pd.date_range("2021-01-01", periods=50, freq="1001ms", unit="ns")
    data = {"y": np.zeros(50), "t": stamps}
    for row, stamp in enumerate(stamps):
        assert np.flatnonzero(column(f"I(t == '{stamp}')", data)).tolist() == [row]
    assert build_design("y ~ factor(t)", data).names[0] == "factor(t)2021-01-01 00:00:01.001"


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("day == '03/01/2021'", "'03/01/2021' is not written as dates are, such as '2021-03-04'"),
        ("day != '2021-02-30'", "'2021-02-30' is not written as dates"),
        ("day %in% c('2021-01-01', 'soon')", "'soon' is not written as dates"),
        ("day >= 2021-01-03", "dates are compared with the number 2017; write one in quotes"),
        ("day == 20210103", "the number 20210103"),
        ("day == TRUE", "the number 1"),
        ("clock > 9", "clock times are compared with the number 9"),
        ("clock == '2021-01-01'", "is not written as clock times"),
        ("wait > 'long'", "is not written as durations"),
        ("day > wait", "dates and durations are not on one scale"),
        ("day == '2021-01-03T00:00Z'", "has a time zone, but the times have none"),
        ("stamp > day + clock", "times in the zone America/New_York meet times without one"),
        ("as.numeric(day) == '2021-01-03'", "numbers are compared with text"),
        ("factor(day) == '2021/01/03'", "compared with text such as"),
        ("factor(as.numeric(day)) == '2021-01-03'", "a date is compared with text such as '18628'"),
        ("as.character(day) > '2021-01-03'", r"as.Date\(\) makes dates of text"),
        ("as.Date('3 Jan', format = '%d/%m/%Y') < day", "'3 Jan' is not a date in the format"),
        ("as.Date(stamp, tz = 'Mars') < day", "'Mars' is no known time zone"),
    ],
)
def test_unlike_things_are_not_compared(term, message):
    with pytest.raises(ValueError, match=message):
        column(f"I({term})")


def test_categories_of_dates_are_named_as_dates():
    design = build_design("y ~ day + I(day == '2021-01-02')", DATA.astype({"day": "category"}))
    assert design.names[0] == "day2021-01-02"
    np.testing.assert_array_equal(design.x[:, 0], design.x[:, -1])
    np.testing.assert_array_equal(design.new_rows(DATA).x, design.x)


def test_new_rows_may_be_text_or_days_or_in_another_zone(tmp_path):
    formula = "y ~ I(day > '2021-01-02') + I(as.Date(stamp) == '2021-03-12') + clock"
    fit = pybas.bas_lm(formula, DATA, threads=1)
    fit.save(tmp_path / "fit")
    fit, row = pybas.load(tmp_path / "fit"), DATA.iloc[0].to_dict()
    for change in (
        {"day": "2021-01-01", "stamp": "2021-03-12 22:00", "clock": "08:30"},
        {"day": 18628, "stamp": row["stamp"].tz_convert(ZoneInfo("Asia/Tokyo"))},
    ):
        np.testing.assert_array_equal(fit.design.new_rows(row | change).x, fit.design.x[:1])
    for change, message in (
        ({"day": "1 Jan"}, "day held dates in the fit, but in newdata '1 Jan' is not"),
        ({"day": row["wait"]}, "day held dates in the fit, but in newdata it holds durations"),
        ({"stamp": row["day"]}, "meet times without one"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.predict(row | change)
