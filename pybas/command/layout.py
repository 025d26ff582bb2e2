"""Where the table is in a file of text: its separator, its header and its rows."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import numpy as np

from pybas._typing import IntArray
from pybas._warnings import warn
from pybas.command.cells import is_number, tidy
from pybas.design.spelling import shorten

_SEPARATORS = "\t;,|"  # the earlier wins a tie, since commas are also found within numbers
_SAMPLE = 1000  # records


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Records are counted from 0 after the header, the blank ones included."""

    separator: str
    names: list[str]  # "" for a column without one
    header_end: int  # lines up to the end of the header
    width: int  # the most cells in a record
    records: IntArray  # those that are rows of the table
    lines: IntArray  # where each of them ends, counted from 1
    sample: list[list[str]]  # the cells of the first of them
    ends_in_note: bool


def find_layout(
    file: TextIO, separator: str | None, skip_rows: int | None, skip_footer: int | None
) -> Layout:
    """Check that the file holds one table. None asks for what the file itself shows."""
    file.seek(0)
    declared = file.readline().strip("\r\n").strip('"')
    if len(declared) == 5 and declared.startswith("sep="):  # Excel's convention
        separator, skipped = separator or declared[-1], skip_rows or 1
    else:
        skipped = skip_rows or 0
    separator = separator or max(_SEPARATORS, key=lambda one: _regularity(file, one, skipped))
    head = _head(file, separator, skipped)
    if not head:
        raise ValueError("the file has no table")
    n_above = 0 if skip_rows is not None else _count_titles([cells for _, cells in head])
    header_end, names = head[n_above]
    if n_above:
        warn(f"line {header_end} is taken as the header, and the text above it is skipped")
    if skip_rows is None and all(is_number(name) for name in names if name):
        raise ValueError(
            f"line {header_end} holds numbers, not the columns' names: add a header, or pass "
            f"--skip-rows {header_end - 1} if these are the names"
        )

    rows = [
        (record, line, len(cells), _extent(cells))
        for record, (line, cells) in enumerate(_records(file, separator, header_end))
        if any(map(str.strip, cells)) or len(cells) == len(names) == 1  # "" is a missing value
    ]
    rows = rows[: max(len(rows) - (skip_footer or 0), 0)]
    if not rows:
        raise ValueError(f"there are no rows below the header in line {header_end}")
    records, lines, lengths, extents = np.array(rows).T
    if separator != "," and (lengths == len(names) + 1).all() and (extents == lengths).any():
        names = ["", *names]  # R's write.table gives its row names no heading
    _check_lengths(names, separator, lines, lengths, extents)
    is_apart = len(records) > 1 and records[-1] > records[-2] + 1
    return Layout(
        separator=separator,
        names=names,
        header_end=header_end,
        width=max(int(lengths.max()), len(names)),
        records=records,
        lines=lines,
        sample=[cells for _, cells in head[n_above + 1 :]][: len(rows)],
        ends_in_note=bool(extents[-1] == 1 and _extent(names) > 2 - is_apart),
    )


def skip_lines(file: TextIO, count: int) -> None:
    file.seek(0)
    for _ in islice(iter(file.readline, ""), count):
        pass


def _records(file: TextIO, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line in which it ends."""
    skip_lines(file, skipped)
    reader = csv.reader(iter(file.readline, ""), delimiter=separator, skipinitialspace=True)
    start = skipped + 1
    try:
        for cells in reader:
            if skipped + reader.line_num > start:
                _check_quotes(cells, separator, start)
            yield skipped + reader.line_num, cells
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} may have a quote that is not closed: {error}") from None


def _check_quotes(cells: list[str], separator: str, line: int) -> None:
    """A cell may have several lines, but not lines that are whole rows."""
    for cell in cells:
        if "\n" in cell and cell.count(separator) >= max(len(cells) - 1, 2):
            raise ValueError(f"line {line} has a quote that is not closed, and swallows a row")


def _head(file: TextIO, separator: str, skipped: int) -> list[tuple[int, list[str]]]:
    """The first records that are not blank."""
    records = _records(file, separator, skipped)
    tidied = ((line, [tidy(cell) for cell in cells]) for line, cells in records)
    head = list(islice(((line, cells) for line, cells in tidied if any(cells)), _SAMPLE))
    if any("\0" in cell for _, cells in head[:1] for cell in cells):
        raise UnicodeError
    return head


def _regularity(file: TextIO, separator: str, skipped: int) -> tuple[int, bool]:
    """How many of the first records this separator cuts into the same number of cells."""
    skip_lines(file, skipped)
    lines = [line for line in islice(iter(file.readline, ""), 50) if line.strip()]
    # Line by line, so that a quote which only another separator would close does no harm.
    sizes = Counter(
        len(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)))
        for line in lines
    )
    count = max((count for size, count in sizes.items() if size > 1), default=0)
    return (count, False) if count > len(lines) / 4 else (0, separator == ",")


def _count_titles(head: list[list[str]]) -> int:
    """The header is the first record that has text in most of the columns in use."""
    usual = Counter(map(_extent, head)).most_common(1)[0][0]
    indent = min(
        next(i for i, cell in enumerate(cells) if cell) for cells in head[len(head) // 2 :]
    )
    for position, cells in enumerate(head):
        n_filled = sum(map(bool, cells))
        is_comment = cells[0].startswith("# ") and len(cells) != len(head[-1])
        is_wide = n_filled > (usual - indent) / 2 or (n_filled == 1 and _extent(cells) == usual)
        if is_wide and not is_comment:
            return position
    return 0


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def _check_lengths(
    names: list[str], separator: str, lines: IntArray, lengths: IntArray, extents: IntArray
) -> None:
    wrong = np.flatnonzero((lengths < _extent(names)) | (extents > len(names)))
    if not len(wrong):
        return
    first, n_below = wrong[0], len(lines) - wrong[0]
    if first == 0:
        advice = "pass --sep or --skip-rows if the separator or the header is not the right one"
    elif len(wrong) == n_below:
        advice = f"if the table ends above it, pass --skip-footer {n_below}"
    else:
        advice = f"every row needs all its cells, and quotes around any that holds {separator!r}"
    raise ValueError(
        f"line {lines[first]} has {lengths[first]} cell(s), but the header "
        f"{shorten(separator.join(names), 40)!r} has {len(names)}: {advice}"
    )
