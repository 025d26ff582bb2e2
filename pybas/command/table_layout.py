"""Where the table is in lines of text: its separator, its header, its rows and its footer."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybas._typing import FloatArray, IntArray
from pybas._warnings import warn
from pybas.command.cells import NUMBER, tidy
from pybas.design.spelling import shorten

_SEPARATORS = "\t;,|"  # the earlier wins a tie, since commas are also found within numbers
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_MAX_FOOTER_ROWS, _MIN_BODY_ROWS = 10, 4
_MAX_CHANCE = 3e-5  # probability that a row of data matches the sums or means as a footer does


class Text(NamedTuple):
    lines: list[str]
    separator: str | None


class TableLayout(NamedTuple):
    separator: str
    names: list[str]  # "" for a column without one
    top: int  # the header's last line, counted from 1
    records: IntArray  # which CSV records are rows of the table, from 0 below the header
    lines: IntArray  # the line on which each of them ends
    width: int  # the most cells in a record
    sample: list[list[str]]  # the cells of the first rows


def find_layout(text: Text, skip_rows: int | None, skip_footer: int | None) -> TableLayout:
    """Locate the one table in the text. With `skip_rows` None, title lines are detected."""
    skipped = skip_rows or 0
    sep = text.separator or max(_SEPARATORS, key=lambda s: _regularity(text.lines[skipped:], s))
    head = list(islice((r for r in _records(text.lines, sep, skipped) if _extent(r[1])), 1000))
    if not head:
        raise ValueError("the file has no table")
    n_titles = _count_titles([cells for _, cells in head]) if skip_rows is None else 0
    top, names = head[n_titles][0], list(map(tidy, head[n_titles][1]))
    if n_titles:
        warn(f"line {top} is taken as the header, and the text above it is skipped")
    if skip_rows is None and all(NUMBER.fullmatch(name) for name in names if name):
        raise ValueError(
            f"line {top} holds numbers, not the columns' names: add a header, or pass "
            f"--skip-rows {top - 1} if these are the names"
        )
    found = enumerate(_records(text.lines, sep, top))
    rows = np.array([(i, line, len(c), _extent(c)) for i, (line, c) in found], int).reshape(-1, 4)
    # A blank line within a single column is a missing value.
    rows = rows[rows[:, 3] > 0] if len(names) > 1 else rows[: len(np.trim_zeros(rows[:, 2], "b"))]
    records, lines, lengths, extents = rows[: max(len(rows) - (skip_footer or 0), 0)].T
    if not len(records):
        raise ValueError(f"there are no rows below the header in line {top}")
    sample = [cells for _, cells in head[n_titles + 1 :]][: len(records)]
    if names[0] and not names[-1] and (extents == _extent(names) + 1).all():
        raise ValueError(f"line {top} lacks a name, for the first column or the last: add it")
    if sep != "," and (lengths == len(names) + 1).all() and _has_row_names(sample):
        names = ["", *names]
    wrong = np.flatnonzero((extents > 0) & (lengths < _extent(names)) | (extents > len(names)))
    if len(wrong):
        advice = f"each row needs all its cells, and quotes around any that holds {sep!r}"
        if 0 < wrong[0] == len(lines) - len(wrong):
            advice = f"if the table ends above it, pass --skip-footer {len(wrong)}"
        raise ValueError(
            f"line {lines[wrong[0]]} has {lengths[wrong[0]]} cell(s), but the header "
            f"{shorten(sep.join(names), 40)!r} has {len(names)}: {advice}. Pass --sep space if "
            "blanks or tabs align the columns, or --skip-rows if that is not the header"
        )
    width = lengths.max(initial=1)
    return TableLayout(sep, names[:width], top, records, lines, width, sample)


def _records(lines: list[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line in which it ends."""
    reader, end = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True), skipped
    try:
        for cells in reader:
            # A cell may have several lines, but not lines that are whole rows.
            for cell in cells if skipped + reader.line_num > end + 1 else ():
                if "\n" in cell and cell.count(separator) >= max(len(cells) - 1, 2):
                    raise csv.Error("it swallows a row")
            yield (end := skipped + reader.line_num), cells
    except csv.Error as error:
        raise ValueError(f"line {end + 1} has a quote that is not closed: {error}") from None


def _regularity(lines: list[str], separator: str) -> int:
    """How many of the first lines this separator cuts into the same number of cells."""
    lines = [line[:100_000] for line in lines[:50] if line.strip()]
    if NUMBER.fullmatch(next((line.strip() for line in lines if separator in line), "")):
        return 0  # no header has it, so it is the decimal mark of a single column
    # Line by line, so that a quote which only another separator would close does no harm.
    sizes = Counter(len(next(_records([line], separator, 0))[1]) for line in lines)
    count = max((count for size, count in sizes.items() if size > 1), default=0)
    return count if count > len(lines) / 4 else 0


def _count_titles(head: list[list[str]]) -> int:
    """The number of records above the header, the first with text in most columns in use."""
    if len(head[0]) == 1 < len(head) and len(head[1]) == 2 and NUMBER.fullmatch(head[1][1]):
        return 0  # one column, with R's row names
    usual = Counter(map(_extent, head)).most_common(1)[0][0]
    indent = min(len(cells) - _extent(cells[::-1]) for cells in head[len(head) // 2 :])
    for position, cells in enumerate(head):
        n_filled = sum(bool(cell.strip()) for cell in cells)
        is_comment = cells[0].startswith("# ") and len(cells) != len(head[-1])
        is_wide = n_filled > (usual - indent) / 2 or (n_filled == 1 and _extent(cells) == usual)
        if is_wide and not is_comment:
            return position
    return 0


def _has_row_names(rows: list[list[str]]) -> bool:
    """Whether each row's extra cell is R's row name, and not a remark or an aligning tab."""
    first, *others, last = zip(*rows, strict=True)
    return len({*first}) == len(rows) and all(map(any, others)) and last.count("") < len(rows) / 2


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def find_footer(cells: pd.DataFrame, numbers: FloatArray) -> int | None:
    """The line of a note, or of totals or means, that would pass for an observation."""
    lines, words = cells.index, cells.select_dtypes(exclude="number")
    start = min(max(len(lines) - _MAX_FOOTER_ROWS, _MIN_BODY_ROWS), len(lines) - 1)
    for row, chance in enumerate(_chances_of_match(numbers[:start], numbers[start:]), start):
        is_labelled = any(
            _SUMMARY.fullmatch(tidy(str(cell))) and (words[j] == cell).sum() == 1
            for j, cell in words.iloc[row].items()
        )
        if chance < _MAX_CHANCE or (is_labelled and (chance < 1 or row == len(lines) - 1)):
            return lines[row]
    is_apart = len(lines) > 1 and lines[-1] > lines[-2] + 1
    is_note = np.flatnonzero(cells.iloc[-1].notna()).tolist() == [0] and 0 in words
    return lines[-1] if is_note and cells.shape[1] > 2 - is_apart else None


@np.errstate(all="ignore")
def _chances_of_match(body: FloatArray, tail: FloatArray) -> list[float]:
    """For each row of the tail, how likely data are to equal the sums or means as it does.

    The sums run over the body and any first rows of the tail, since other statistics may lie
    between. The chance is 1 unless most of the row's numbers match, to the digits that they show.
    """
    if len(body) < _MIN_BODY_ROWS:
        return [1] * len(tail)
    described = pd.DataFrame(body, copy=False)
    sd, centre = described.std().to_numpy(), (described.min() + described.max()).to_numpy() / 2
    sums = np.nancumsum([described.sum(), *tail], axis=0)
    means, found = sums / np.cumsum([described.count(), *~np.isnan(tail)], axis=0), []
    for end, cells in enumerate(tail, 1):
        digits = [len(np.format_float_positional(cell).partition(".")[2]) for cell in cells]
        unit = np.maximum(0.1 ** np.array(digits), 1e-9 * abs(cells))
        z = np.clip((cells - means[:end]) / sd, -3.5, 3.5)  # real tails are heavier than normal
        chances = unit / sd * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        matches = abs(cells - sums[:end]) <= np.maximum(0.6 * unit, 1e-4 * abs(cells))
        # The centre point of a balanced experiment is its mean too, but is data.
        matches |= (abs(cells - means[:end]) <= 0.6 * unit) & ~np.isclose(cells, centre)
        matches &= chances < 0.1
        n_misses = np.isfinite(cells).sum() - matches.sum(axis=1)
        # Each miss adds ways to choose the columns that match, and costs a factor of e.
        totals = np.exp(np.where(matches, np.log(chances), 0).sum(axis=1) + n_misses)
        found.append(totals[n_misses < matches.sum(axis=1)].min(initial=1))
    return found
