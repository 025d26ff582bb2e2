"""One reader for each kind of file. Text and sheets give lines, and the other formats a frame."""

import bz2
import gzip
import io
import lzma
import zipfile
from argparse import Namespace
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pybas.command.cells import AMBIGUOUS_NUMBER
from pybas.command.table_layout import Text
from pybas.design.reading import read_arrow_table
from pybas.design.spelling import listing

File = Path | io.BytesIO
_COMPRESSIONS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def read_file(path: Path, options: Namespace) -> Text | pd.DataFrame:
    path.stat()  # not every reader says that a file is absent
    try:
        source, name = _unpack(path)
        return _READERS.get(Path(name).suffix.lower(), _read_text)(source, options)
    except UnicodeError:
        raise ValueError(
            f"this is not {options.encoding} text: save it as CSV UTF-8, or name its encoding, "
            "such as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text). "
            f"The other formats that are read are {', '.join(_READERS)}"
        ) from None
    except ImportError as error:
        raise ValueError(f"this format needs pybas's extra 'files': {error}") from None
    except Exception as error:  # each library has its own
        if type(error) is ValueError or getattr(error, "filename", None):
            raise
        raise ValueError(f"this is not a readable {path.suffix} file: {error}") from None


def _unpack(path: Path) -> tuple[File, str]:
    """The contents, and the name that tells their format."""
    if compression := _COMPRESSIONS.get(path.suffix.lower()):
        return io.BytesIO(compression.decompress(path.read_bytes())), path.stem
    if path.suffix.lower() != ".zip":
        return path, path.name
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
        if len(names) != 1:
            raise ValueError(f"an archive must hold one file, not {len(names)}: {listing(names)}")
        return io.BytesIO(archive.read(names[0])), names[0]


def _read_text(source: File, options: Namespace) -> Text:
    binary = source.open("rb") if isinstance(source, Path) else source
    encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
    with io.TextIOWrapper(binary, encoding) as file:
        lines = file.readlines()
    if lines and "\0" in lines[0]:
        raise UnicodeError
    if options.sep == " ":  # any run of blanks and tabs, as in R's read.table
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return Text(lines, options.sep)


def _read_xlsx(source: File, options: Namespace) -> Text:
    """Not through pandas, to which errors, uncomputed formulas and merged cells are all empty."""
    from openpyxl import load_workbook  # type: ignore[import-untyped]

    def filled(sheet: Any) -> dict[tuple[int, int], Any]:
        # iter_rows would make every cell up to the last that has a style, which may be billions.
        return {place: cell.value for place, cell in sheet._cells.items() if cell.value is not None}

    sheets = {sheet.title: sheet for sheet in load_workbook(source).worksheets}
    shown = [name for name, one in sheets.items() if one.sheet_state == "visible" and filled(one)]
    values = filled(sheet := sheets[_choose_sheet(list(sheets), shown, options.sheet)])
    if formulas := [place for place in values if sheet.cell(*place).data_type == "f"]:
        book = load_workbook(source, data_only=True)
        results = {place: book[sheet.title].cell(*place) for place in formulas}
        # XlsxWriter, which has this id, computes nothing and stores 0 for every result.
        are_stubs = book.calculation.calcId == 124519 and {c.value for c in results.values()} == {0}
        for place, cell in results.items():  # a result of "" is None too, but has the type "str"
            is_absent = are_stubs or (cell.value is None and cell.data_type != "str")
            values[place] = "#UNCOMPUTED!" if is_absent else cell.value
    occupied = {row for row, _ in values}
    for block in sheet.merged_cells.ranges:  # only downwards: a title may span the columns
        for row in occupied.intersection(range(block.min_row, block.max_row + 1)):
            values[row, block.min_col] = values.get((block.min_row, block.min_col))
    grid = pd.Series({(1, 1): None} | values, dtype=object).unstack()
    rows, columns = (range(1, axis[-1] + 1) for axis in grid.axes)
    return _sheet_as_text(grid.reindex(index=rows, columns=columns), options)


def _read_workbook(source: File, options: Namespace) -> Text:
    grids = pd.read_excel(source, None, header=None, dtype=object, keep_default_na=False)
    filled = [name for name, grid in grids.items() if grid.size]
    return _sheet_as_text(grids[_choose_sheet(list(grids), filled, options.sheet)], options)


def _choose_sheet(names: list[str], filled: list[str], wanted: str | None) -> str:
    if len(chosen := filled if wanted is None else [n for n in names if n == wanted]) != 1:
        problem = "several sheets hold cells" if chosen else "there are no cells to read"
        raise ValueError(f"{problem}: pass --sheet with one of {listing(map(repr, names))}")
    return chosen[0]


def _sheet_as_text(grid: pd.DataFrame, options: Namespace) -> Text:
    """A sheet has the same titles, notes and typed-in numbers as a CSV file, so it becomes one."""

    def spell(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell)
        text = f"{cell}0" if AMBIGUOUS_NUMBER.fullmatch(str(cell)) else str(cell).removesuffix(".0")
        return text.replace(".", options.decimal or ".")

    text = grid.map(spell, na_action="ignore").to_csv(sep="\t", header=False, index=False)
    return Text(io.StringIO(text, newline=None).readlines(), "\t")


def _read_parquet(source: File, options: Namespace) -> pd.DataFrame:
    from pyarrow.parquet import read_table

    return read_arrow_table(read_table(source))


def _read_labelled(reader: str, source: File, options: Namespace) -> pd.DataFrame:
    """Codes that the file declares missing are NaN. The labels of the others are in `attrs`."""
    import pyreadstat

    frame, metadata = getattr(pyreadstat, reader)(source, dates_as_pandas_datetime=True)
    # Missing text is stored as "", and whole numbers with gaps come as objects.
    frame = frame.mask(frame == "").infer_objects()
    frame.attrs["value_labels"] = metadata.variable_value_labels
    return frame


_READERS: dict[str, Callable[[File, Namespace], Text | pd.DataFrame]] = {
    **dict.fromkeys([".xlsx", ".xlsm"], _read_xlsx),
    **dict.fromkeys([".xls", ".xlsb", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".sav", ".zsav"], partial(_read_labelled, "read_sav")),
    ".dta": partial(_read_labelled, "read_dta"),
}
