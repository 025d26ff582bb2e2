"""The labels of the rows: any pandas index, as JSON values and arrays."""

import datetime
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from pybas._warnings import warn
from pybas.saving.archive import Section

_UNITS = ("s", "ms", "us", "ns")
_DTYPE = re.compile(
    r"object|bool|boolean|str|string|(u?int|U?Int)(8|16|32|64)|[fF]loat(32|64)"
    r"|[a-z_0-9]+(\[\w+\])?\[pyarrow\]"
)
_ZONE = re.compile(r"UTC[+-]\d\d:\d\d|(?!dateutil|tzlocal)[\w+-]+(/[\w+-]+){0,2}")
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}
# Labels that are written as text: the tag, the class, and the ways there and back.
_SPELT: list[tuple[str, type, Callable[[Any], str], Callable[[str], Any]]] = [
    ("float", float, repr, float),
    ("datetime", datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    ("date", datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    ("time", datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    ("decimal", Decimal, str, Decimal),
    ("uuid", UUID, str, UUID),
    ("bytes", bytes, bytes.hex, bytes.fromhex),
]
_PANDAS_SCALARS = (pd.Timestamp, datetime.timedelta, pd.Period, pd.Interval)


def dump_index(index: pd.Index) -> dict[str, Any]:
    if isinstance(index, pd.MultiIndex):
        levels = [
            {"labels": dump_index(level.rename(name)), "codes": codes.astype(np.int64)}
            for level, codes, name in zip(index.levels, index.codes, index.names, strict=True)
        ]
        return {"kind": "levels", "levels": levels}
    return {"name": _dump_label(index.name), **_dump_flat(index)}


def _dump_flat(index: pd.Index) -> dict[str, Any]:
    if isinstance(index, pd.RangeIndex):
        return {"kind": "range", "start": index.start, "step": index.step, "length": len(index)}
    if isinstance(index, pd.CategoricalIndex):
        return {
            "kind": "categories",
            "labels": dump_index(index.categories),
            "codes": index.codes.astype(np.int64),
            "ordered": bool(index.ordered),
        }
    if isinstance(index, pd.IntervalIndex):
        ends = {"left": dump_index(index.left), "right": dump_index(index.right)}
        return {"kind": "intervals", "closed": index.closed, **ends}
    if isinstance(index, pd.PeriodIndex):
        return {"kind": "periods", "ticks": index.asi8, "frequency": index.freqstr}
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        ticks = {"ticks": index.asi8, "unit": index.unit, "frequency": index.freqstr}
        if isinstance(index, pd.TimedeltaIndex):
            return {"kind": "durations", **ticks}
        return {"kind": "times", **ticks, "zone": index.tz and _name_zone(index.tz)}
    if index.dtype in (np.int64, np.float64):
        return {"kind": str(index.dtype), "values": index.to_numpy()}
    dtype = str(index.dtype) if _DTYPE.fullmatch(str(index.dtype)) else "object"
    unknown: set[str] = set()
    values = [_dump_label(label, unknown) for label in index.tolist()]
    if unknown:
        warn(f"row labels of type {', '.join(sorted(unknown))} are saved as their text")
    return {"kind": "values", "values": values, "dtype": dtype}


def _name_zone(zone: datetime.tzinfo) -> str:
    if _ZONE.fullmatch(str(zone)):
        return str(zone)
    if (offset := zone.utcoffset(None)) is None:
        warn(f"the time zone {zone} has no standard name, so the row labels are saved in UTC")
    return str(datetime.timezone(offset or datetime.timedelta()))


def _dump_label(label: Any, unknown: set[str] | None = None) -> Any:
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = pd.Index([label])[0]
    elif isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, int | str | None) or (isinstance(label, float) and math.isfinite(label)):
        return label
    if isinstance(label, tuple):
        return [_dump_label(part, unknown) for part in label]
    if label is pd.NA or label is pd.NaT:
        return {"missing": "NA" if label is pd.NA else "NaT"}
    if isinstance(label, _PANDAS_SCALARS):
        return {"only": dump_index(pd.Index([label]))}
    for tag, kind, spell, _ in _SPELT:
        if isinstance(label, kind):
            return {tag: spell(label)}
    if unknown is not None:
        unknown.add(type(label).__name__)
    return str(label)


def load_index(saved: Section, length: int | None) -> pd.Index:
    """An index, which must have `length` labels if that is given."""
    kind = saved.value("kind", str)
    if kind == "levels":
        parts = [saved.within(part, "levels") for part in saved.value("levels", list)]
        levels = [load_index(part.section("labels"), None) for part in parts]
        codes = [_codes(part, len(level)) for part, level in zip(parts, levels, strict=True)]
        index = pd.MultiIndex(levels, codes, names=[level.name for level in levels])
    else:
        index = _load_flat(saved, kind, length)
        index.name = _load_label(saved, saved.entries.get("name"))
    saved.require("kind", length in (None, len(index)), "has the wrong number of labels")
    return index


def _load_flat(saved: Section, kind: str, length: int | None) -> pd.Index:
    if kind == "range":
        start, step = saved.value("start", int), saved.value("step", int)
        # Nothing else ties the length of a range to the size of the file.
        count = saved.count("length")
        saved.require("length", count <= (length or 2**27), "is out of range")
        saved.require("step", max(abs(start), abs(start + step * count)) < 2**63, "is too large")
        return pd.RangeIndex(start, start + step * count, step)
    if kind == "categories":
        categories = load_index(saved.section("labels"), None)
        codes, ordered = _codes(saved, len(categories)), saved.value("ordered", bool)
        return pd.CategoricalIndex(pd.Categorical.from_codes(codes, categories, ordered))
    if kind == "intervals":
        left, right = (load_index(saved.section(end), length) for end in ("left", "right"))
        return pd.IntervalIndex.from_arrays(left, right, saved.value("closed", str))
    if kind == "periods":
        ordinals = saved.array("ticks", "int64", None)
        return pd.PeriodIndex.from_ordinals(ordinals, freq=saved.value("frequency", str))
    if kind in ("times", "durations"):
        return _load_times(saved, kind)
    if kind in ("int64", "float64"):
        return pd.Index(saved.array("values", kind, None))
    saved.require("kind", kind == "values", "is not a kind of index")
    dtype, listed = saved.value("dtype", str), saved.value("values", list)
    saved.require("dtype", bool(_DTYPE.fullmatch(dtype)), "is not a type of label")
    labels = [_load_label(saved, label) for label in listed]
    if dtype != "str":  # which pandas 3 infers, and pandas 2 lacks
        with suppress(ImportError):  # the labels are the same without PyArrow
            return pd.Index(labels, dtype=dtype, tupleize_cols=False)
    return pd.Index(labels, tupleize_cols=False)


def _load_times(saved: Section, kind: str) -> pd.Index:
    unit = saved.value("unit", str)
    saved.require("unit", unit in _UNITS, "is not a unit of time")
    ticks = saved.array("ticks", "int64", None)
    index = pd.Index(ticks.view(f"{'M' if kind == 'times' else 'm'}8[{unit}]"))
    if kind == "times" and "zone" in saved:
        zone = saved.value("zone", str)
        saved.require("zone", bool(_ZONE.fullmatch(zone)), "is not a time zone")
        index = index.tz_localize("UTC").tz_convert(zone)
    if "frequency" in saved:
        with suppress(ValueError):  # a custom calendar, or a name that pandas has dropped
            index = type(index)(index, freq=str(saved.entries["frequency"]))
    return index


def _codes(saved: Section, n_labels: int) -> np.ndarray:
    codes = saved.array("codes", "int64", None)
    saved.require("codes", (codes >= -1) & (codes < n_labels), "are out of range")
    return codes


def _load_label(saved: Section, label: Any) -> Any:
    if isinstance(label, list):
        return tuple(_load_label(saved, part) for part in label)
    if not isinstance(label, dict):
        return label
    tagged = saved.within(label, "label")
    if "missing" in tagged:
        return _MISSING[tagged.value("missing", str)]
    for tag, _, _, read in _SPELT:
        if tag in tagged:
            return read(tagged.value(tag, str))
    return load_index(tagged.section("only"), 1)[0]
