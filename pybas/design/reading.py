"""From an array, a Series or a list of any dtype to a value of the formula language."""

import datetime
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import BoolArray, FloatArray
from pybas.design.spelling import shorten, spell_level
from pybas.design.values import Factor, Logical, Matrix, Value, text, with_levels

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DAY = np.timedelta64(1, "D")


def read_value(raw: Any, name: str) -> Value:
    """The result may share memory with `raw`, so it must be copied before it is kept."""
    if isinstance(raw, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _read_column(raw, name)
    if isinstance(raw, pd.DataFrame):
        if any(dtype.kind not in "biuf" for dtype in raw.dtypes):
            raise TypeError(
                f"{shorten(name)} is used as a matrix, so all its columns must be numeric"
            )
        return Matrix(raw.to_numpy(np.float64, na_value=np.nan), tuple(map(str, raw.columns)))
    if _library(raw) in ("polars", "pyarrow"):
        return read_value(_from_arrow_library(raw), name)
    if np.ma.isMaskedArray(raw):
        raw = raw.tolist()  # None where masked
    # NumPy would turn the numbers and NaNs in a list that has some text into strings.
    array = np.atleast_1d(np.asarray(raw, dtype=object if isinstance(raw, list | tuple) else None))
    if array.ndim == 1:
        return _read_column(array, name)
    if array.dtype == object and array.ndim == 2:
        flat = _read_column(array.ravel(), name)
        if not isinstance(flat, Factor | Matrix):
            array = (flat.values if isinstance(flat, Logical) else flat).reshape(array.shape)
    if array.ndim > 2 or array.dtype.kind not in "biuf":
        raise TypeError(f"{shorten(name)} must be a vector, or a matrix of numbers")
    return Matrix(array.astype(np.float64, copy=False))


def read_missing(raw: Any) -> BoolArray:
    """Which rows are missing, whatever their cells hold."""
    if _library(raw) in ("polars", "pyarrow"):
        raw = _from_arrow_library(raw)
    missing = np.atleast_1d(pd.isna(pd.Series(raw) if isinstance(raw, list | tuple) else raw))
    return np.asarray(missing.any(axis=tuple(range(1, missing.ndim))))


def _library(raw: Any) -> str:
    return type(raw).__module__.partition(".")[0]


def _from_arrow_library(raw: Any) -> Any:
    """A Polars or PyArrow object as a NumPy or pandas one. Polars then needs no PyArrow."""
    if _library(raw) == "pyarrow" and not hasattr(raw, "schema"):
        return pd.arrays.ArrowExtensionArray(raw)
    import narwhals as nw

    native = nw.from_native(raw, eager_only=True, allow_series=True)
    if isinstance(native, nw.DataFrame):
        return pd.DataFrame(native.to_numpy(), columns=native.columns)
    if isinstance(native.dtype, nw.Enum):
        return pd.Categorical(native.to_numpy(), native.dtype.categories)
    if native.dtype == nw.Categorical:  # its categories have no order of their own
        sorted_text = _read_text(native.to_numpy(), "")
        return pd.Categorical.from_codes(sorted_text.codes, sorted_text.levels)
    return native.to_numpy()


def _read_column(column: Any, name: str) -> Value:
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.type is pd.CategoricalDtype.type:
        column = pd.array(column).__arrow_array__().to_pandas()
        dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = tuple(map(_label, dtype.categories.tolist()))
        codes = getattr(column, "array", column).codes.astype(np.intp)
        return with_levels(Factor(codes, labels, ordered=bool(dtype.ordered)), labels)
    if dtype.kind in "iuf":
        return _floats(column)
    if dtype.kind == "b":
        return Logical(_floats(column))
    if dtype.kind in "mM":
        return _days(column, is_duration=dtype.kind == "m")
    if isinstance(dtype, pd.StringDtype):
        return _read_text(column, name)
    return _read_objects(np.asarray(column, dtype=object), name)


def _floats(column: Any) -> FloatArray:
    if isinstance(column.dtype, np.dtype):
        values = column if isinstance(column, np.ndarray) else column.to_numpy()
        return values.astype(np.float64, copy=False)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _days(column: Any, is_duration: bool) -> FloatArray:
    """Durations in days, and dates and times in days since 1970, as R counts a Date."""
    if not isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype):
        column = np.asarray(column, dtype=object)
    if is_duration:
        return np.asarray(pd.to_timedelta(column)) / _DAY
    moments = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None)
    return (moments.to_numpy() - np.datetime64(0, "s")) / _DAY


def _read_objects(cells: np.ndarray, name: str) -> Value:
    present = ~pd.isna(cells)
    kind = pd.api.types.infer_dtype(cells[present])
    if kind in _NUMBER_KINDS or kind == "boolean":
        values = np.full(len(cells), np.nan)
        try:
            values[present] = cells[present]
        except OverflowError:
            raise ValueError(f"{shorten(name)} has a number too large for a double") from None
        return Logical(values) if kind == "boolean" else values
    if kind in ("date", "datetime", "datetime64", "timedelta", "timedelta64"):
        return _days(cells, is_duration=kind.startswith("timedelta"))
    if kind == "mixed" and all(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        if len({len(cell) for cell in cells}) > 1:
            raise ValueError(f"the cells of {shorten(name)} are sequences of different lengths")
        return read_value([list(cell) for cell in cells], name)
    return _read_text(cells, name)


def _read_text(column: Any, name: str) -> Factor:
    scalars = (str, bytes, numbers.Real, Decimal, np.bool_, datetime.date, pd.Interval, pd.Period)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # a cell that cannot be hashed, which the loop below names
        distinct = column[~pd.isna(column)]
    for cell in (distinct := distinct.tolist()):
        if not isinstance(cell, scalars):
            raise TypeError(
                f"{shorten(name)} must hold numbers, text, True and False, or dates, but holds"
                f" a {type(cell).__name__}: {shorten(repr(cell), 40)}"
            )
    return text(codes, [_label(cell) for cell in distinct])


def _label(cell: object) -> str:
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float | np.floating):
        return spell_level(float(cell))
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
