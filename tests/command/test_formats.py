"""What sheets, Stata, SPSS, Parquet and compressed files hold beyond their cells."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import pybas

pytestmark = pytest.mark.filterwarnings("ignore::pybas.PybasWarning")


@pytest.fixture
def read_book(read, tmp_path):
    def read_book(book, **options):
        book.save(tmp_path / "data.xlsx")
        return read(None, "data.xlsx", **options)

    return read_book


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(("cell", "shown"), [("#DIV/0!", "#DIV/0!"), ("=A2*2", "#UNCOMPUTED!")])
def test_a_formula_without_a_result_is_refused_where_it_matters(cell, shown, read_book):
    book = workbook(["y", "x"], [1, "#N/A"], [2, cell], [4, 0.5])
    with pytest.raises(ValueError, match=f"line 3 has '{shown}' for x.*--na='{shown}'"):
        read_book(book)
    np.testing.assert_array_equal(read_book(book, na=shown).x, [np.nan, np.nan, 0.5])
    assert read_book(book, kinds={"y": "value"}).y.tolist() == [1, 2, 4]


def test_a_stored_result_counts_unless_every_one_is_xlsxwriters_zero(read, tmp_path):
    workbook(["y", "x"], [1, "=A2*2"], [2, "=A3*2"]).save(tmp_path / "draft.xlsx")

    def read_with(*results):
        with (
            zipfile.ZipFile(tmp_path / "draft.xlsx") as draft,
            zipfile.ZipFile(tmp_path / "data.xlsx", "w") as saved,
        ):
            for name in draft.namelist():
                part = draft.read(name).decode()
                for kind, value in results:
                    stored = rf'\1 t="{kind}">\2<v>{value}</v>'
                    part = re.sub(r'(r="B.")>(<f>[^<]*</f>)<v ?(/>|></v>)', stored, part, count=1)
                saved.writestr(name, part)
        return read(None, "data.xlsx").x

    np.testing.assert_array_equal(read_with(("n", 2), ("str", "")), [2, np.nan])
    np.testing.assert_array_equal(read_with(("n", 0), ("n", 4)), [0, 4])
    with pytest.raises(ValueError, match="line 2 has '#UNCOMPUTED!'"):
        read_with(("n", 0), ("n", 0))


def test_merged_cells_fill_their_rows_but_make_no_new_ones(read_book):
    book = workbook(["A title"], ["g", "y"], [], ["a", 1], [None, 2], ["b", 4], [], [None, 8])
    for block in ("A1:B1", "A2:A3", "B2:B3", "A4:A5", "A6:A8", "B6:B7"):
        book.active.merge_cells(block)
    assert read_book(book).to_dict("list") == {"g": list("aabb"), "y": [1, 2, 4, 8]}


def test_a_hidden_sheet_is_read_only_by_name(read_book):
    book = workbook(["y", "x"], [1, 2])
    book.active.sheet_state, book.active = "hidden", book.create_sheet("shown")
    with pytest.raises(ValueError, match=r"no cells.*--sheet"):
        read_book(book)
    book["shown"].append(["y", "x"])
    book["shown"].append([3, 4])
    book["shown"]["XFD1048576"].number_format = "0.0"
    assert (read_book(book).y.item(), read_book(book, sheet="Sheet").y.item()) == (3, 1)


def test_a_sheets_times_and_durations(read_book):
    rows = [[datetime.time(3, 15), datetime.timedelta(hours=hours)] for hours in (2, 26)]
    table = read_book(workbook(["clock", "span"], *rows)) / pd.Timedelta(hours=1)
    assert table.to_dict("list") == {"clock": [3.25, 3.25], "span": [2, 26]}


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_a_compressed_file_is_the_file_inside(packing, read, tmp_path):
    data = pd.DataFrame({"y": [1.5, 2.25], "x": [3.0, 5.0]}, index=[1, 2])
    data.to_csv(tmp_path / f"data.csv.{packing}", index=False)
    data.to_stata(tmp_path / f"data.dta.{packing}", write_index=False)
    for name in (f"data.csv.{packing}", f"data.dta.{packing}"):
        pd.testing.assert_frame_equal(read(None, name), data)
        with pytest.raises(ValueError, match=f"not a readable .{packing} file"):
            read("y,x\n1,2\n", name)


def test_an_archive_of_several_files_is_refused(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, "y,x\n1,2\n")
    with pytest.raises(ValueError, match=r"one file, not 2: a\.csv, b\.csv"):
        read(None, "data.zip")


@pytest.fixture(params=["data.dta", "data.sav"])
def survey(request, read, tmp_path):
    """Reads answers in which `income` has a declared missing value, and `age` an undeclared one."""
    data = pd.DataFrame(
        {
            "health": [3, 1, 2, 1],
            "age": pd.array([30, 99, 41, None], "Int32"),
            "income": [10.5, 20, -1, 30],
            "town": ["a", "", "b", "a"],
        }
    )
    labels = {"health": {1: "poor", 2: "fair", 3: "good", 4: "unused"}, "age": {99: "Refused"}}
    if request.param == "data.dta":
        write, missing = pyreadstat.write_dta, {"missing_user_values": {"income": ["a"]}}
        data["income"] = [10.5, 20.0, "a", 30.0]
    else:
        write, missing = pyreadstat.write_sav, {"missing_ranges": {"income": [-1]}}
        labels["income"] = {-1: "Not asked"}
    write(data, tmp_path / request.param, variable_value_labels=labels, **missing)
    return lambda **options: read(None, request.param, **options)


def test_labels_are_levels_and_declared_codes_are_missing(survey):
    table = survey(na="99")
    assert table.health.tolist() == ["good", "poor", "fair", "poor"]
    assert table.health.dtype == pd.CategoricalDtype(["poor", "fair", "good"], ordered=False)
    assert list(table.health.cat.categories) == ["poor", "fair", "good"]
    np.testing.assert_array_equal(table.income, [10.5, 20, np.nan, 30])
    np.testing.assert_array_equal(table.age, [30, np.nan, 41, np.nan])
    assert table.town.isna().tolist() == [False, True, False, False]


def test_labels_for_some_values_need_an_option(survey):
    with pytest.raises(ValueError, match=r"age has a label for 99, 'Refused'.*--na=99.*--codes"):
        survey()
    np.testing.assert_array_equal(survey(na="Refused").age, [30, np.nan, 41, np.nan])
    assert list(survey(text="age").age.cat.categories) == ["30", "41", "Refused"]
    table = survey(codes=["age", "health"])
    np.testing.assert_array_equal([table.age, table.health], [[30, 99, 41, np.nan], [3, 1, 2, 1]])


def test_codes_that_share_a_label_stay_apart(read, tmp_path):
    labels = {"g": {1: "Other", 2: "Other", 3: "Own"}}
    pyreadstat.write_sav(
        pd.DataFrame({"g": [1, 2, 3]}), tmp_path / "data.sav", variable_value_labels=labels
    )
    assert read(None, "data.sav").g.tolist() == ["Other (1)", "Other (2)", "Own"]


def test_single_precision_and_dates_keep_their_values(read, tmp_path):
    days = pd.to_datetime(["2021-03-04", "1950-01-02", "2000-01-01"])
    data = pd.DataFrame({"x": np.float32([0.1, 1 / 3, -999]), "day": days})
    data["n"] = pd.array([1, None, -999], "Int32")
    data.to_stata(tmp_path / "data.dta", convert_dates={"day": "td"}, write_index=False)
    data.to_parquet(tmp_path / "data.parquet")
    for name in ("data.dta", "data.parquet"):
        table = read(None, name, na="-999")
        np.testing.assert_array_equal(table.x.astype(float), [*data.x[:2].astype(float), np.nan])
        assert table.day.tolist() == days.tolist()
        assert table.n.isna().tolist() == [False, True, True]


@pytest.mark.parametrize("dtype", [pl.Enum(["low", "mid", "high"]), pl.Categorical])
def test_a_polars_frame_and_its_parquet_file_give_one_fit(dtype, read, tmp_path):
    levels = pl.Series(["mid", "low", "high"] * 4, dtype=dtype)
    frame = pl.DataFrame({"y": np.sin(np.arange(12)), "g": levels})
    frame.write_parquet(tmp_path / "data.parquet")
    found = pybas.bas_lm("y ~ g", read(None, "data.parquet")).probne0
    pd.testing.assert_series_equal(found, pybas.bas_lm("y ~ g", frame).probne0)
