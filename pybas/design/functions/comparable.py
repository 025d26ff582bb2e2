"""What can be compared with what. R calls values of unlike types unequal; here they are refused."""

import numpy as np

from pybas.design.functions.dates import on_one_scale
from pybas.design.spelling import shorten, spell_level
from pybas.design.times import EXAMPLES, NOUNS, Time, date_key, microseconds
from pybas.design.values import Factor, Logical, Value, is_missing, length, numbers, vector

# Numbers that can be counts of days. Others are years, 20210304, an unquoted 2021-03-04, or hours.
_PLAUSIBLE_DAYS = {"date": (3000, 40_000), "clock": (0, 1), "duration": (-np.inf, np.inf)}


def comparable(left: Value, right: Value, need_order: bool = False) -> tuple[Value, Value]:
    """Both sides of a comparison, with times as plain numbers."""
    if isinstance(left, Time) or isinstance(right, Time):
        _check_days(left, right)
        _check_days(right, left)
        left, right = (microseconds(side.values) for side in on_one_scale(left, right))
    elif not need_order:  # only an ordered factor has an order, and it knows its levels
        _check_levels(left, right)
        _check_levels(right, left)
    return left, right


def _check_days(time: Value, other: Value) -> None:
    if not isinstance(time, Time) or isinstance(other, Time | Factor):
        return
    low, high = _PLAUSIBLE_DAYS[time.kind]
    days = (values := vector(other))[np.isfinite(values)]
    if len(days) and (isinstance(other, Logical) or not ((days >= low) & (days <= high)).any()):
        raise ValueError(
            f"{NOUNS[time.kind]} are compared with the number {spell_level(float(days[0]))}; write"
            f" one in quotes, such as {EXAMPLES[time.kind]!r}, or count days with as.numeric()"
        )


def _check_levels(factor: Value, other: Value) -> None:
    """Levels are matched as text, so they must be written as the other side's values are."""
    if not isinstance(factor, Factor) or not factor.levels:
        return
    if isinstance(other, Factor):
        _check_dates(factor, other)
    elif length(other) and is_missing(other).all():
        return
    elif isinstance(other, Logical):
        if {"TRUE", "FALSE"}.isdisjoint(factor.levels):
            raise _unlike("TRUE or FALSE is", factor.levels[0])
    else:
        found = {level: read_number(level) for level in factor.levels}
        found = {level: number for level, number in found.items() if not np.isnan(number)}
        odd = [level for level, number in found.items() if level != spell_level(number)]
        if len(odd) == len(found):
            raise _unlike("numbers are", (odd or factor.levels)[0])
        if odd and (missed := np.isin([found[level] for level in odd], numbers(other))).any():
            raise _unlike("numbers are", odd[missed.argmax()])


def _check_dates(quoted: Factor, other: Factor) -> None:
    """A date cannot be found among levels that write dates in another way, or as numbers."""
    if not (quoted.is_text and other.levels and all(map(date_key, quoted.levels))):
        return
    spellings = {key: level for level in other.levels if (key := date_key(level))}
    if not spellings and all(any(map(str.isdigit, level)) for level in other.levels):
        raise _unlike("a date is", other.levels[0])
    for label in sorted(set(quoted.levels).difference(other.levels)):
        if (key := date_key(label)) in spellings:
            raise _unlike(f"{label!r} is", spellings[key])


def _unlike(subject: str, level: str) -> ValueError:
    return ValueError(
        f"{subject} compared with text such as {shorten(level, 40)!r}, which can never be equal;"
        " write both sides alike, or convert one with as.numeric() or as.Date()"
    )


def read_number(level: str) -> float:
    try:
        return float(level)
    except ValueError:
        return np.nan
