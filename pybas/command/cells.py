"""From the text of cells to numbers, dates and levels. What could be read two ways is refused."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pybas.design.spelling import shorten

MISSING = ("", "NA")
# These could be levels, so they are missing only among numbers, dates or truth values.
_USUALLY_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "nat"}
_TRUTH = {"true": True, "false": False}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
# The minus sign, and the full-width forms of East Asian keyboards.
_TO_ASCII = {0x2212: "-"} | {0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}

_WITH_COMMA = re.compile(r"[+-]?(\d{1,3}([. ']\d{3})+|\d*),\d+([eE][+-]?\d+)?")
_WITH_POINT = re.compile(r"[+-]?(\d{1,3}([, ']\d{3})+|\d*)\.\d+([eE][+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1.234 is about one, or over a thousand
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,\s'\u2019])\d{3}(\1\d{3})*([.,]\d+)?")
_DRESSED = re.compile(r"""[-+(<>~='"\s]*[$€£¥₹]?[-\s]*[.,]?\d[\d.,\s'\u2019]*[-%)$€£¥₹"*\s]*""")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z -]*)?")
_OTHER_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}"
)


def tidy(cell: str) -> str:
    """Without what nobody sees: spaces at the ends, and the choice of how to encode an accent."""
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell)) or cell.isdigit()


def _level_key(cell: str) -> str:
    """The same for levels that differ only as slips of typing do."""
    return " ".join(cell.translate(_TO_ASCII).casefold().rstrip(".").split())


def find_decimal_mark(cells: Iterable[tuple[str, str]], separator: str) -> str:
    """The mark that some cell proves. `cells` has pairs of a place, for messages, and a cell."""
    doubtful, has_comma = None, False
    for place, cell in cells:
        if either := _EITHER.fullmatch(cell):
            # Semicolons are a sign of a country where the point separates thousands.
            if doubtful is None and (either[1] == "," or separator == ";"):
                doubtful = place, cell, either[1]
        elif _WITH_POINT.fullmatch(cell):
            return "."
        elif _WITH_COMMA.fullmatch(cell):
            has_comma = True
    if doubtful and not has_comma:
        place, cell, mark = doubtful
        raise ValueError(
            f"{place} has {cell!r}, in which {mark!r} could mark decimals or thousands: pass "
            f"--decimal '{mark}' or --thousands '{mark}'"
        )
    return "," if has_comma else "."


@dataclass(frozen=True)
class Notation:
    """How a file spells its values."""

    decimal: str
    thousands: str | None
    missing: Sequence[str]
    date_format: str | None

    def read(self, name: str, column: pd.Series, place: Callable[[int], str]) -> Any:
        """A column of text as what it spells. `place` names a position in it."""
        codes, distinct = pd.factorize(column.to_numpy(dtype=object))
        cells = pd.Series([tidy(str(cell)) for cell in distinct], dtype=object)

        def refuse(wrong: pd.Series, problem: Callable[[str], str]) -> None:
            if wrong.any():
                cell = cells[first := wrong.idxmax()]
                where = place(int(np.argmax(codes == first)))
                raise ValueError(
                    f"{where} has {shorten(cell, 40)!r} for {shorten(name)}, {problem(cell)}; "
                    f"--text {shorten(name)!r} takes the column as a factor, as it is"
                )

        cells = cells.where(~cells.isin(self.missing))
        counts = np.bincount(codes[codes >= 0], minlength=len(cells))
        values = self._convert(name, cells, counts, refuse)
        return pd.api.extensions.take(values.to_numpy(), codes, allow_fill=True)

    def read_text(self, column: pd.Series) -> pd.Series:
        cells = column.astype(object).map(tidy, na_action="ignore")
        return cells.where(~cells.isin(self.missing))

    def _convert(
        self, name: str, cells: pd.Series, counts: np.ndarray, refuse: Callable[..., None]
    ) -> pd.Series:
        filled = cells[[isinstance(c, str) and c.lower() not in _USUALLY_MISSING for c in cells]]

        def mostly(chosen: Any) -> bool:
            return chosen.mean() > 0.5 or np.average(chosen, weights=counts[filled.index]) > 0.5

        if not len(filled):
            return pd.Series(np.nan, cells.index)
        if (truths := filled.str.lower().map(_TRUTH)).notna().all():
            return truths.astype(object).reindex(cells.index)
        standard = "ISO8601" if mostly(filled.str.fullmatch(_ISO_DATE)) else None
        for form in filter(None, [self.date_format, standard]):
            dates = pd.to_datetime(filled, format=form, errors="coerce", utc=True)
            if dates.notna().any():
                refuse(dates.isna(), lambda cell: "which is not a date like the others")
                return dates.dt.tz_localize(None).reindex(cells.index)
        numbers = filled.map(self._number).astype(float)
        if not mostly(numbers.notna()) and mostly(dates := filled.str.fullmatch(_OTHER_DATE)):
            refuse(dates, lambda cell: "a date: give its form, as in --date-format %d/%m/%Y")
        if numbers.notna().all() or mostly(numbers.notna() | filled.str.fullmatch(_DRESSED)):
            refuse(numbers.isna(), self._why_not_a_number)
            return numbers.reindex(cells.index)
        usual_first = filled.iloc[np.argsort(-counts[filled.index], kind="stable")]
        keys = usual_first.map(_level_key)
        usual = usual_first.groupby(keys).first()
        refuse(
            usual_first != keys.map(usual),
            lambda cell: f"and other rows have {usual[_level_key(cell)]!r}: spell them alike",
        )
        return cells

    @cached_property
    def _plain_number(self) -> re.Pattern[str]:
        mark, whole = re.escape(self.decimal), r"\d+"
        if self.thousands:
            group = r"\s" if self.thousands.isspace() else re.escape(self.thousands)
            whole = rf"(?:\d+|\d{{1,3}}(?:{group}\d{{3}})+)"
        digits = rf"(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?"
        return re.compile(rf"[+-]?(?:{digits}|inf|infinity)", re.IGNORECASE)

    def _number(self, cell: str) -> float:
        if not self._plain_number.fullmatch(cell := cell.translate(_TO_ASCII)):
            return np.nan
        if self.thousands:
            cell = "".join(cell.replace(self.thousands, "").split())
        return float(cell.replace(self.decimal, "."))

    def _why_not_a_number(self, cell: str) -> str:
        if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != self.decimal:
            mark = " " if grouped[1].isspace() else grouped[1]
            return (
                f"which is no plain number: if {mark!r} marks thousands, pass --thousands {mark!r}"
            )
        if is_number(cell.lstrip("+-")):
            return f"but the decimal mark is taken to be {self.decimal!r}: see --decimal"
        if any(map(str.isdigit, cell)) and not cell.startswith("#"):
            return "which is no plain number: save the column without units or other signs"
        return f"among numbers: delete a row of units, or pass --na={cell!r} if it means missing"
