"""Dates, clock times and durations: numbers of days that remember what they measure."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pybas._typing import FloatArray
from pybas.design.spelling import shorten, spell_level

Kind: TypeAlias = Literal["date", "clock", "duration"]
NOUNS: dict[Kind, str] = {"date": "dates", "clock": "clock times", "duration": "durations"}
EXAMPLES: dict[Kind, str] = {"date": "2021-03-04", "clock": "13:30", "duration": "90 min"}

_DAY = np.timedelta64(1, "D")
_MICROSECONDS = 86_400e6  # in a day
_CLOCK = r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
_IS_CLOCK = re.compile(_CLOCK).fullmatch
_IS_DATE = re.compile(
    rf"(\d{{4}})[-/](\d\d?)[-/](\d\d?)(?:[T ]{_CLOCK} ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
).fullmatch
_IS_OFFSET = re.compile(r"UTC([+-]\d\d:\d\d)?").fullmatch
# pandas would read a bare number as nanoseconds.
_HAS_UNIT = re.compile(r"[A-Za-z:]").search


@dataclass(frozen=True, eq=False)
class Time:
    """Days since 1970 for a date, since midnight for a clock time, or in a duration.

    A date may have a time of day. With a `zone`, its days are counted in UTC.
    """

    values: FloatArray
    kind: Kind = "date"
    zone: str | None = None


def read_dates(column: Any) -> Time:
    """From any array of dates that pandas can read. Cells in several zones are taken in UTC."""
    if column.dtype == object:
        zones = (getattr(cell, "tzinfo", None) for cell in column[~pd.isna(column)])
        distinct = {id(zone): zone for zone in zones}  # dateutil's zones cannot be hashed
        names = set(map(_zone_name, distinct.values()))
        zone = "UTC" if len(names) > 1 else next(iter(names), None)
    else:
        zone = _zone_name(getattr(column.dtype, "tz", None))
    return Time(_days(pd.DatetimeIndex(pd.to_datetime(column, utc=True))), zone=zone)


def read_durations(column: Any) -> Time:
    return Time(np.asarray(pd.to_timedelta(column)) / _DAY, "duration")


def read_clock_times(cells: np.ndarray) -> Time:
    """From an array of `datetime.time` objects and missing values."""
    codes, distinct = pd.factorize(cells)
    days = [_day_share(t.hour, t.minute, t.second + t.microsecond / 1e6) for t in distinct]
    return Time(np.array([*days, np.nan])[codes], "clock")


def _day_share(hours: float, minutes: float, seconds: float) -> float:
    return (3600 * hours + 60 * minutes + seconds) / 86_400


def _days(moments: pd.DatetimeIndex) -> FloatArray:
    """Days since 1970; in UTC, if the moments have a zone."""
    if moments.tz is not None:
        moments = moments.tz_convert(None)
    return (moments.to_numpy() - np.datetime64(0, "s")) / _DAY


def microseconds(days: FloatArray) -> FloatArray:
    """Days as whole microseconds, so that equal moments compare equal however computed."""
    return np.rint(days * _MICROSECONDS)


def _moments(days: FloatArray) -> pd.DatetimeIndex:
    if (np.abs(days) > 1e8).any():
        raise ValueError("a date is out of range")
    return pd.DatetimeIndex(microseconds(days).astype("datetime64[us]"))


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    """The zone's offset if that is fixed, or else its IANA name."""
    if zone is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    dateutil_file = re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", str(zone))
    return dateutil_file[1] if dateutil_file else str(zone)


def _zone(name: str) -> datetime.tzinfo | None:
    try:
        if offset := _IS_OFFSET(name):
            return datetime.datetime.strptime(offset[1] or "Z", "%z").tzinfo
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{shorten(name)!r} is no known time zone, such as 'Asia/Tokyo'") from None


def wall_clock(time: Time) -> Time:
    """The local time in its zone, as a time without a zone."""
    if time.zone is None:
        return time
    local = _moments(time.values).tz_localize("UTC").tz_convert(_zone(time.zone))
    return Time(_days(local.tz_localize(None)))


def in_zone(time: Time, zone: str | None) -> Time:
    """Convert a time to the zone, or take one that has no zone as local to it."""
    if time.zone is not None or zone is None:
        return replace(time, zone=zone)
    shown = _moments(time.values)
    # Where the clocks change, a repeated time is its first pass and a skipped one is the change.
    local = shown.tz_localize(
        _zone(zone), ambiguous=np.ones(len(shown), dtype=bool), nonexistent="shift_forward"
    )
    return Time(_days(local), zone=zone)


def check_zones(zone: str | None, other: str | None) -> None:
    """Times without a zone can be taken for UTC, but whether they are local is anyone's guess."""
    if None in (zone, other) and (zone or other) not in (None, "UTC"):
        raise ValueError(
            f"times in the zone {shorten(str(zone or other))} meet times without one;"
            " give both a zone, as with pandas' tz_localize"
        )


def spell_times(time: Time) -> list[str]:
    """The times as levels of a factor. None of them may be missing."""
    if time.kind == "duration":
        return [spell_level(days) for days in time.values.tolist()]
    stamps = np.datetime_as_string(_moments(wall_clock(time).values).to_numpy()).tolist()
    labels = [stamp.replace("T", " ").rstrip("0").rstrip(".") for stamp in stamps]
    if time.kind == "clock":
        return [label.partition(" ")[2] for label in labels]
    return [label.removesuffix(" 00:00:00") for label in labels]


def date_key(label: str) -> tuple[float, ...] | None:
    """The year, month, day, hour, minute and second that a text spells; None if it is no date."""
    match = _IS_DATE(label)
    return match and tuple(float(field or 0) for field in match.groups()[:6])


def parse_times(labels: Sequence[str], kind: Kind, zone: str | None) -> Time:
    """Text as times. Blank text is missing, and a date without an offset is local to `zone`."""
    days, is_utc = np.full(len(labels), np.nan), np.zeros(len(labels), dtype=bool)
    for position, label in enumerate(map(str.strip, labels)):
        if not label:
            continue
        try:
            days[position], is_utc[position] = _PARSERS[kind](label)
        except (ValueError, OverflowError):
            raise ValueError(
                f"{shorten(label, 40)!r} is not written as {NOUNS[kind]} are, such as"
                f" {EXAMPLES[kind]!r}"
            ) from None
        if is_utc[position] and zone is None:
            raise ValueError(f"{shorten(label, 40)!r} has a time zone, but the times have none")
    return Time(np.where(is_utc, days, in_zone(Time(days), zone).values), kind, zone)


def _parse_date(label: str) -> tuple[float, bool]:
    if not (match := _IS_DATE(label)):
        raise ValueError
    *fields, seconds, offset = match.groups()
    year, month, day, hour, minute = (int(field or 0) for field in fields)
    since = datetime.datetime(year, month, day, hour, minute) - datetime.datetime(1970, 1, 1)
    since += datetime.timedelta(seconds=float(seconds or 0))
    if offset and offset[0] in "+-":
        digits = offset[1:].replace(":", "")
        shift = datetime.timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
        since -= shift if offset[0] == "+" else -shift
    return since / datetime.timedelta(days=1), bool(offset)


def _parse_clock(label: str) -> tuple[float, bool]:
    match = _IS_CLOCK(label)
    if not match or (days := _day_share(*(float(field or 0) for field in match.groups()))) > 1:
        raise ValueError
    return days, False


def _parse_duration(label: str) -> tuple[float, bool]:
    if not _HAS_UNIT(label):
        return float(label), False
    return pd.Timedelta(label) / pd.Timedelta(days=1), False


_PARSERS = {"date": _parse_date, "clock": _parse_clock, "duration": _parse_duration}
