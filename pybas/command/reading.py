"""Tables from CSV, TSV, Excel and Parquet files."""

import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from pybas._warnings import warn
from pybas.command.cells import MISSING, Notation, find_decimal_mark, tidy
from pybas.command.layout import Layout, find_layout, skip_lines
from pybas.design.spelling import listing, shorten, suggestion

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")
# From pandas 3.1 on, numbers are always read to the last bit, and this argument is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)

# Given the columns' names, those whose values matter.
Chooser = Callable[[list[str]], Collection[str]]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The command's options of the same names. None asks for what the file itself shows."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    na: Sequence[str] = ()
    date_format: str | None = None
    text: Sequence[str] = ()
    index: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None

    @property
    def stated_decimal(self) -> str | None:
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")


def read_table(
    path: Path, options: ReadOptions, choose: Chooser, factors: Collection[str] = ()
) -> pd.DataFrame:
    """The table, with its rows numbered from 1 unless it has labels for them.

    A cell that cannot be read is an error only in the columns that `choose` gives. Those among
    `factors` stay text.
    """
    try:
        if path.suffix.lower() in _PARQUET:
            return _label_rows(_read_parquet(path, options), options.index)
        if path.suffix.lower() in _WORKBOOKS:
            return _read_text(_sheet_as_text(path, options), "\t", options, choose, factors)
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        with path.open(encoding=encoding) as file:
            text = file if file.seekable() else io.StringIO(file.read())  # from a pipe
            return _read_text(text, options.sep, options, choose, factors)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding} text: save it as CSV UTF-8, or name its encoding, "
            "such as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)"
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@contextmanager
def _through_pandas(kind: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except ImportError as error:
        raise ValueError(f"reading {kind} needs pip install pyarrow openpyxl: {error}") from None
    except Exception as error:  # each of pandas' engines has its own
        raise ValueError(f"this is not a readable {kind} file: {error}") from None


def _read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    with _through_pandas("Parquet"):
        table = pd.read_parquet(path)
    for name in options.text:
        _require("--text", name, list(table.columns))
        table[name] = table[name].astype("category")
    return table


def _sheet_as_text(path: Path, options: ReadOptions) -> TextIO:
    """A sheet has the same titles, notes and typed-in numbers as a CSV file, so it becomes one."""
    with _through_pandas("Excel"), pd.ExcelFile(path) as book:
        names = book.sheet_names
        grids = {
            name: pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False)
            for name in names
            if options.sheet in (None, name)
        }
    filled = [name for name, grid in grids.items() if grid.size]
    if len(filled) != 1:
        problem = "several sheets hold cells" if filled else "there are no cells to read"
        raise ValueError(f"{problem}: pass --sheet with one of {listing(map(repr, names))}")
    grid = grids[filled[0]]
    if options.stated_decimal == ",":
        grid = grid.map(
            lambda cell: repr(cell).replace(".", ",") if isinstance(cell, float) else cell,
            na_action="ignore",
        )
    return io.StringIO(grid.to_csv(sep="\t", header=False, index=False), newline=None)


def _read_text(
    file: TextIO, sep: str | None, options: ReadOptions, choose: Chooser, factors: Collection[str]
) -> pd.DataFrame:
    layout = find_layout(file, sep, options.skip_rows, options.skip_footer)
    names = layout.names
    for name in options.text:
        _require("--text", name, names)
    used = set(choose([name for name in names if name and name != options.index]))
    if len(names) == 1 and used - {*names} and len(names[0].split()) > 1:
        raise ValueError(f"the only column is {shorten(names[0], 40)!r}: name the --sep")
    text = {"", options.index, *options.text, *factors}
    notation = _notation(layout, options, used - text)

    # pandas reads plain numbers itself, and leaves any other column as text.
    is_plain = notation.decimal == "."
    skip_lines(file, layout.header_end)
    cells = pd.read_csv(
        file,
        sep=layout.separator,
        skipinitialspace=True,
        header=None,
        names=range(layout.width),
        usecols=range(min(len(names), layout.width)),
        index_col=False,
        nrows=layout.records[-1] + 1,
        skip_blank_lines=False,
        dtype={j: object for j, name in enumerate(names) if name in text or not is_plain},
        keep_default_na=False,
        na_values=notation.missing,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    cells = cells.take(layout.records).reset_index(drop=True)

    def place(row: int) -> str:
        return f"line {layout.lines[row]}"

    if options.skip_footer is None:
        _refuse_footer(cells, layout)
    columns = {}
    for j, name in enumerate(names):
        column = cells[j]
        if name in options.text:
            column = notation.read_text(column).astype("category")
        elif name in text:
            column = notation.read_text(column)
        elif name in used and column.dtype.kind not in "biuf":
            column = notation.read(name, column, place)
        columns[j] = column
    table = pd.DataFrame(columns).set_axis(names, axis=1)
    return _label_rows(_without_unnamed(table, options.index), options.index)


def _notation(layout: Layout, options: ReadOptions, numeric: Collection[str]) -> Notation:
    if options.decimal is not None and options.decimal == options.thousands:
        raise ValueError("--decimal and --thousands must differ")
    sample = (
        (f"line {line}", cell)
        for line, cells in zip(layout.lines, layout.sample, strict=False)
        for name, cell in zip(layout.names, cells, strict=False)
        if name in numeric
    )
    return Notation(
        decimal=options.stated_decimal or find_decimal_mark(sample, layout.separator),
        thousands=options.thousands,
        missing=[*MISSING, *options.na],
        date_format=options.date_format,
    )


def _refuse_footer(cells: pd.DataFrame, layout: Layout) -> None:
    """A last row of totals would pass for an observation."""
    last = cells.iloc[-1]
    is_total = any(
        isinstance(cell, str) and _TOTAL.fullmatch(tidy(cell)) and (cells[j] == cell).sum() == 1
        for j, cell in last.items()
    )
    numbers = cells.select_dtypes("number").dropna(axis=1, how="all").to_numpy(float)
    numbers = numbers[:, np.isfinite(numbers[-1])]
    is_sum = np.isclose(np.nansum(numbers[:-1], axis=0), numbers[-1], rtol=1e-6, atol=0)
    # One large value among zeros equals the sum by chance.
    is_sum &= np.count_nonzero(numbers[:-1], axis=0) > 4
    if is_total or layout.ends_in_note or is_sum.sum() > max(len(is_sum) / 2, 1):
        raise ValueError(
            f"line {layout.lines[-1]} looks like a total or a note: pass --skip-footer with the "
            "number of such rows, or --skip-footer 0 if it is data"
        )


def _without_unnamed(table: pd.DataFrame, index: str | None) -> pd.DataFrame:
    """An unnamed first column holds the row names, as R and pandas write them."""
    unnamed = [j for j, name in enumerate(table.columns) if not name and table.iloc[:, j].count()]
    named = table.loc[:, table.columns != ""]
    if unnamed and not any(table.columns[: unnamed[0]]):
        labels = pd.Index(table.iloc[:, unnamed.pop(0)])
        named = named if index else named.set_axis(labels.rename(None))
    if unnamed:
        warn(f"column {listing(str(j + 1) for j in unnamed)} has no name, and is left out")
    return named


def _label_rows(table: pd.DataFrame, index: str | None) -> pd.DataFrame:
    if index is not None and index not in table.index.names:
        _require("--index", index, list(table.columns))
        return table.set_index(index)
    is_unlabelled = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)) if is_unlabelled else table


def _require(option: str, name: str, names: list[str]) -> None:
    if names.count(name) != 1:
        problem = "names several columns" if name in names else "is not a column"
        hint = "" if name in names else suggestion(name, names)
        raise ValueError(f"{option} {shorten(name)!r} {problem}{hint}")
