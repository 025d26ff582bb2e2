"""Calls into R through rpy2.

Values cross as R objects and are never pasted into R code, so a user's text stays text. Only rpy2's
low-level interface is used: it is the same in 3.5 and 3.6, and it ignores the conversion rules that
the caller's own rpy2 code may have switched on.
"""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

# R has one interpreter and no locks of its own.
_lock = threading.RLock()

# Returns R's error as a value, because R would otherwise print it as well.
_GUARDED_CALL = """
function(f, arguments) tryCatch(
  list(value = suppressMessages(suppressWarnings(do.call(f, arguments)))),
  error = function(e) list(error = conditionMessage(e))
)
"""


class RUnavailableError(ImportError):
    """rpy2, R or BAS is missing. The message says what to install."""


class RError(RuntimeError):
    """R stopped with an error."""


def require_r() -> None:
    """Start R, or raise `RUnavailableError`."""
    with _lock:
        _interface()


def require_bas() -> None:
    """Start R and load BAS, or raise `RUnavailableError`."""
    if not call("function() requireNamespace('BAS', quietly = TRUE)")[0]:
        raise RUnavailableError(
            'R has no package BAS. Install it from CRAN: in R, run install.packages("BAS")'
        )


def call(function: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call an R function on Python values.

    Args:
        function: R code whose value is a function, such as "stats::qt" or "function(x) x + 1". It
            must be the programmer's own text: pass everything else as an argument.
        *args: None, numbers, text, arrays and categoricals become vectors; a data frame becomes a
            data frame; a mapping, list or tuple becomes a list.
        **kwargs: The same, by name.

    Returns:
        An array for a vector or matrix (of length 1 for a scalar), a dict for a list with names,
        a list for one without, and None for NULL. NA is NaN in numbers and None in text.

    Raises:
        RError: With R's message. R's warnings are dropped.
    """
    with _lock:
        names = [""] * len(args) + list(kwargs)
        arguments = _named_list(names, [*args, *kwargs.values()])
        outcome = _from_r(_evaluate(_GUARDED_CALL)(_evaluate(function), arguments))
    if "error" in outcome:
        raise RError(outcome["error"][0])
    return outcome["value"]


@cache
def _interface() -> Any:
    try:
        from rpy2 import rinterface

        if not rinterface.embedded.isinitialized():
            rinterface.initr()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise RUnavailableError(
            f"R cannot be reached ({error}). Install R (r-base-core on Debian), then rpy2 "
            "(pip install rpy2, or rpy2==3.5.17 beside an older R such as 4.2), then BAS from "
            'CRAN: in R, run install.packages("BAS")'
        ) from error
    return rinterface


@cache
def _evaluate(code: str) -> Any:
    return _interface().evalr(code)


def _to_r(value: Any) -> Any:
    r = _interface()
    if value is None:
        return r.NULL
    if isinstance(value, pd.DataFrame):
        columns = _named_list(list(map(str, value)), [column for _, column in value.items()])
        return _evaluate("list2DF")(columns)
    if isinstance(value, Mapping):
        return _named_list(list(value), list(value.values()))
    if isinstance(value, list | tuple):
        return r.ListSexpVector([_to_r(item) for item in value])
    if isinstance(value, pd.Series | pd.Categorical):
        return _column_to_r(pd.Series(value))
    array = np.asarray(value)
    vector = _column_to_r(pd.Series(array.ravel(order="F")))
    if array.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def _column_to_r(column: pd.Series) -> Any:
    r = _interface()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = r.StrSexpVector(list(map(str, column.cat.categories)))
        as_factor = _evaluate("function(i, x, ordered) factor(i, seq_along(x), x, ordered=ordered)")
        return as_factor(_to_r(column.cat.codes + 1.0), levels, bool(column.cat.ordered))
    kind = pd.api.types.infer_dtype(column)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        # Always doubles: BAS refuses integers in several places.
        numbers = column.astype("Float64").to_numpy(float, na_value=np.nan)
        vector = r.FloatSexpVector.from_object(np.ascontiguousarray(numbers))
        return _evaluate("as.logical")(vector) if kind == "boolean" else vector
    return r.StrSexpVector([r.NA_Character if pd.isna(item) else str(item) for item in column])


def _named_list(names: list[str], values: list[Any]) -> Any:
    converted = _to_r(values)
    if names:
        converted.do_slot_assign("names", _interface().StrSexpVector(names))
    return converted


def _from_r(value: Any) -> Any:
    r = _interface()
    if value.typeof == r.RTYPES.NILSXP:
        return None
    if value.typeof == r.RTYPES.VECSXP:
        items = [_from_r(item) for item in value]
        named = "names" in value.list_attrs()
        return dict(zip(value.do_slot("names"), items, strict=True)) if named else items
    if value.typeof == r.RTYPES.STRSXP or "factor" in value.rclass:
        text = _evaluate("as.character")(value)
        flat = np.array([None if item is r.NA_Character else item for item in text], dtype=object)
    elif value.typeof in (r.RTYPES.REALSXP, r.RTYPES.INTSXP, r.RTYPES.LGLSXP):
        doubles = _evaluate("as.double")(value)
        flat = np.array(doubles.memoryview()) if len(doubles) else np.empty(0)
        if value.typeof != r.RTYPES.REALSXP and not np.isnan(flat).any():
            flat = flat.astype(bool if value.typeof == r.RTYPES.LGLSXP else int)
    else:
        raise TypeError(f"an R value of class {value.rclass[0]} has no Python form")
    shape = tuple(value.do_slot("dim")) if "dim" in value.list_attrs() else -1
    return flat.reshape(shape, order="F")
