"""From the value of a formula's left-hand side to numbers."""

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.design.spelling import listing, shorten
from pybas.design.tables import Table
from pybas.design.values import Factor, Matrix, Value, example_cell, numbers, vector, width


def check_response(label: str, value: Value, is_binomial: bool) -> None:
    label = shorten(label)
    if isinstance(value, Factor) and not is_binomial:
        kind = "text" if value.is_text else "a factor"
        raise ValueError(
            f"the response {label} must be numeric, but is {kind}{example_cell(value)}"
        )
    if isinstance(value, Factor) and value.is_text and len(value.levels) > 2:
        raise ValueError(
            f"the response {label} must have two values, but has"
            f" {listing(map(repr, value.levels))}; name the success, as in"
            f" I({label} == {shorten(value.levels[-1])!r})"
        )
    if width(value) not in (1, 1 + is_binomial):
        allowed = "one column, or cbind(successes, failures)" if is_binomial else "one column"
        raise ValueError(f"the response {label} must be {allowed}, not {width(value)} columns")


def trials(value: Value) -> FloatArray | None:
    """The totals of `cbind(successes, failures)`, which multiply the weights."""
    # Signs are checked later; a negative count must not pass as a row of no trials.
    return np.abs(numbers(value)).sum(axis=1) if width(value) == 2 else None


def code_response(
    label: str, value: Value, is_binomial: bool, table: Table, rows: IntArray | None
) -> FloatArray:
    """A fresh array. A binomial response becomes shares; a factor's first level is failure."""
    if isinstance(value, Factor):
        return np.where(value.codes < 0, np.nan, value.codes > 0)
    if isinstance(value, Matrix) and (totals := trials(value)) is not None:
        wrong, rule = (value.values < 0).any(axis=1), "have no negative count"
        y = value.values[:, 0] / np.where(totals == 0, 1, totals)
    else:
        y = np.array(vector(value))
        if not is_binomial:
            return y
        wrong, rule = (
            (y < 0) | (y > 1),
            "lie between 0 and 1 (for counts, use cbind(successes, failures))",
        )
    if wrong.any():
        position = int(wrong.argmax())
        row = table.row_name(position if rows is None else rows[position])
        found = value.values[position].tolist() if isinstance(value, Matrix) else y[position]
        raise ValueError(
            f"the binomial response {shorten(label)} must {rule}, but is {found} in {row}"
        )
    return y
