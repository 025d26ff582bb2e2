"""The process in which R runs. `session` starts it, and exchanges pickles with it over pipes.

Values cross as R objects and are never pasted into R code, so a user's text stays text. Only rpy2's
low-level interface is used, which is the same in 3.5 and 3.6.
"""

import os
import pickle
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from rpy2 import rinterface as r

# Returns R's error as a value, because R would otherwise print it as well.
_GUARDED_CALL = """
function(f, arguments) tryCatch(
  list(value = suppressMessages(suppressWarnings(do.call(f, arguments)))),
  error = function(e) list(error = conditionMessage(e))
)
"""


def serve() -> None:
    """Answer each request, until the other end of the pipe closes."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what R prints must not mix with the replies
    r.initr()
    reply: dict[str, Any] = {"value": None}
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            function, args, kwargs = pickle.load(requests)
        except EOFError:
            return
        arguments = _named_list([""] * len(args) + list(kwargs), [*args, *kwargs.values()])
        reply = _from_r(_evaluate(_GUARDED_CALL)(_evaluate(function), arguments))


@cache
def _evaluate(code: str) -> Any:
    return r.evalr(code)


def _to_r(value: Any) -> Any:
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
        converted.do_slot_assign("names", r.StrSexpVector(names))
    return converted


def _from_r(value: Any) -> Any:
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


if __name__ == "__main__":
    serve()
