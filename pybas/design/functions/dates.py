"""R's functions that make dates, and the rules by which times combine with other values."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pybas.design.functions.arguments import Context, Function, common_length, labels_of
from pybas.design.spelling import shorten
from pybas.design.times import (
    NOUNS,
    Time,
    check_zones,
    in_zone,
    microseconds,
    read_dates,
    wall_clock,
)
from pybas.design.values import (
    Factor,
    Value,
    as_times,
    length,
    measured_like,
    used_levels,
    vector,
    with_levels,
)

_TIME_OF_DAY = re.compile(r"(?<=\d)[T ]\d\d?:.*")


def on_one_scale(*parts: Value) -> list[Time]:
    """Values, of which some are times, as times of one kind and zone. Numbers are days."""
    times = [part for part in parts if isinstance(part, Time)]
    template = next((time for time in times if time.zone), times[0])

    def convert(part: Value) -> Time:
        if isinstance(part, Factor):
            return as_times(part, template.kind, template.zone)
        if not isinstance(part, Time):
            return replace(template, values=vector(part))
        if (part.kind == "date") != (template.kind == "date"):
            raise ValueError(f"{NOUNS[template.kind]} and {NOUNS[part.kind]} are not on one scale")
        if part.zone is None and (part.values % 1 > 0).any():  # a whole day is that of any zone
            check_zones(template.zone, None)
        return replace(in_zone(part, template.zone), kind=template.kind)

    return list(map(convert, parts))


def keeping_times(operation: Callable[..., Value], *parts: Value) -> Value:
    """Apply a numeric operation such as `pmin`, and return times if any part is a time."""
    if not any(isinstance(part, Time) for part in parts):
        return operation(*parts)
    times = on_one_scale(*parts)
    return measured_like(times[0], vector(operation(*(time.values for time in times))))


def add_times(operator: str, left: Value, right: Value) -> Value:
    """A sum or a difference of which at least one side is a time."""
    common_length(left, right)
    sign = 1 if operator == "+" else -1
    kinds = [side.kind if isinstance(side, Time) else None for side in (left, right)]
    is_text = isinstance(left, Factor) or isinstance(right, Factor)
    if sign < 0 and (is_text or kinds[0] == kinds[1]):
        end, start = on_one_scale(left, right)
        return Time(end.values - start.values, "duration")
    days = vector(left) + sign * vector(right)
    # A date plus any other time is a date, and a clock time plus a duration is a clock time.
    kind = next(kind for kind in ("date", "clock", "duration") if kind in kinds)
    if kinds[0] == kind:
        return measured_like(left, days)
    return measured_like(right, days) if sign > 0 or kind == "duration" else days


def _one_text(name: str, value: Value) -> str:
    if not isinstance(value, Factor) or length(value) != 1 or not labels_of(value):
        raise ValueError(f"{name} must be one text in quotes")
    return labels_of(value)[0]


def _parse_with_format(x: Factor, form: str) -> Time:
    x = with_levels(x, [level for level in used_levels(x) if level.strip()])
    levels = pd.Index(x.levels, dtype=object)
    dates = read_dates(pd.to_datetime(levels, format=form, errors="coerce", utc=True))
    if (failed := np.isnan(dates.values)).any():
        raise ValueError(
            f"{shorten(levels[failed][0], 40)!r} is not a date in the format {shorten(form)!r}"
        )
    return Time(np.append(dates.values, np.nan)[x.codes], zone="UTC" if "%z" in form else None)


def _as_posixct(
    context: Context, x: Value, tz: Value | None = None, *, format: Value | None = None
) -> Time:
    """Text or dates as dates, in the zone `tz` if one is given."""
    zone = None if tz is None else _one_text("tz", tz)
    if isinstance(x, Factor):
        if format is None:
            return as_times(x, "date", zone)
        x = _parse_with_format(x, _one_text("format", format))
    if not isinstance(x, Time) or x.kind != "date":
        raise ValueError("text or dates are needed")
    return x if zone is None else in_zone(x, zone)


def _as_date(
    context: Context,
    x: Value,
    format: Value | None = None,
    *,
    tz: Value | None = None,
    origin: Value | None = None,
) -> Value:
    """The day on the calendar of the time's own zone, or of `tz`."""
    if isinstance(x, Factor) and format is None and tz is None:  # the day as it is written
        x = replace(x, levels=tuple(_TIME_OF_DAY.sub("", level) for level in x.levels))
    elif not isinstance(x, Factor | Time):
        x = Time(vector(x) + (0 if origin is None else _as_posixct(context, origin).values[:1]))
    dates = wall_clock(_as_posixct(context, x, tz, format=format))
    return Time(microseconds(dates.values) // microseconds(np.ones(1)))


FUNCTIONS: dict[str, Function] = {"as.Date": _as_date, "as.POSIXct": _as_posixct}
