"""R's functions that build vectors and matrices, and those that summarise a column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pybas._typing import FloatArray
from pybas.design.functions.arguments import (
    Context,
    Function,
    common_length,
    flag,
    labels_of,
    observed,
    scalar,
)
from pybas.design.functions.dates import keeping_times
from pybas.design.limits import MAX_SEQUENCE, check_size
from pybas.design.spelling import shorten
from pybas.design.times import Time
from pybas.design.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    as_matrix,
    length,
    measured_like,
    take,
    text,
    used_levels,
    vector,
    width,
    with_levels,
)


def _check_length(size: float, n_rows: int) -> int:
    if not 0 <= size <= (limit := max(MAX_SEQUENCE, n_rows)):
        raise ValueError(f"a vector made in a formula can have at most {limit:,} entries")
    return int(size)


def sequence(start: float, stop: float, step: float | None, n_rows: int) -> FloatArray:
    if step is None:
        step = 1.0 if stop >= start else -1.0
    if step == 0 or (stop - start) / step < 0:
        raise ValueError("the step does not lead from the start to the end")
    return start + step * np.arange(_check_length((stop - start) / step + 1 + 1e-10, n_rows))


def _seq(
    context: Context,
    from_: Value,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
) -> Value:
    start, step = scalar("from", from_), None if by is None else scalar("by", by)
    if length_out is not None:
        size = _check_length(np.ceil(scalar("length.out", length_out)), context.n_rows)
        if to is None:
            return start + (1 if step is None else step) * np.arange(size, dtype=np.float64)
        return np.linspace(start, scalar("to", to), size)
    start, stop = (1, start) if to is None else (start, scalar("to", to))
    return sequence(start, stop, step, context.n_rows)


def _rep(
    context: Context, x: Value, times: Value | None = None, *, each: Value | None = None
) -> Value:
    repeats = 1 if each is None else _check_length(scalar("each", each), context.n_rows)
    _check_length(length(x) * repeats, context.n_rows)
    rows = np.repeat(np.arange(length(x)), repeats)
    counts = np.ones(1) if times is None else vector(times)
    if len(counts) not in (1, len(rows)) or not (counts >= 0).all():
        raise ValueError("times must be one count, or one for each entry")
    _check_length(counts.sum() * (max(len(rows), 1) if len(counts) == 1 else 1), context.n_rows)
    if isinstance(x, Matrix):
        x = vector(x)
    if len(counts) == 1:
        return take(x, np.tile(rows, int(counts[0])))
    return take(x, np.repeat(rows, counts.astype(np.intp)))


def _c(context: Context, first: Value, *more: Value) -> Value:
    parts = [first, *more]
    _check_length(sum(map(length, parts)), context.n_rows)
    if any(isinstance(part, Time) for part in parts):
        return keeping_times(lambda *days: _c(context, *days), *parts)
    if any(isinstance(part, Factor) for part in parts):
        factors = [as_factor(part) for part in parts]
        factors = [  # NA would bring along the levels FALSE and TRUE
            with_levels(factor, used_levels(factor)) if isinstance(part, Logical) else factor
            for part, factor in zip(parts, factors, strict=True)
        ]
        levels = list(dict.fromkeys(level for factor in factors for level in factor.levels))
        codes = [with_levels(factor, levels).codes for factor in factors]
        return text(np.concatenate(codes), levels)
    joined = np.concatenate([vector(part) for part in parts])
    return Logical(joined) if all(isinstance(part, Logical) for part in parts) else joined


def _cbind(context: Context, first: Value, *more: Value) -> Value:
    parts = [first, *more]
    n_rows = common_length(*parts)
    check_size("the matrix", n_rows, sum(map(width, parts)))
    names: list[str] = []
    for name, part in zip(context.names, parts, strict=True):
        names += (part.names or [""] * width(part)) if isinstance(part, Matrix) else [name]
    blocks = [np.broadcast_to(as_matrix(part).values, (n_rows, width(part))) for part in parts]
    return Matrix(np.hstack(blocks), tuple(names) if any(names) else None)


def _diag(context: Context, x: Value) -> Value:
    if scalar("the size", x) != context.n_rows:
        raise ValueError(f"the size must be the number of rows, {context.n_rows:,}")
    check_size("the matrix", context.n_rows, context.n_rows)
    return Matrix(np.eye(context.n_rows, order="F"))


def pick_columns(matrix: Value, columns: Value) -> Value:
    """`matrix[, columns]`: by name, by number from 1, or all but the negative numbers."""
    if not isinstance(matrix, Matrix):
        raise ValueError("only a matrix has columns to index")
    n_columns = width(matrix)
    check_size("the matrix", length(matrix), length(columns))
    if isinstance(columns, Factor):
        position = {name: j for j, name in enumerate(matrix.names or ())}
        if unknown := [name for name in labels_of(columns) if name not in position]:
            raise ValueError(f"the matrix has no column {shorten(unknown[0])!r}")
        chosen = np.array([position[name] for name in labels_of(columns)], dtype=np.intp)
    elif isinstance(columns, Logical) and length(columns) == n_columns:
        chosen = np.flatnonzero(columns.values == 1)
    else:
        given = vector(columns)
        are_in_range = np.isin(np.abs(given), np.arange(1, n_columns + 1)).all()
        if not are_in_range or len(set(np.sign(given))) != 1:
            raise ValueError(f"columns count from 1 to {n_columns}, all negative to leave them out")
        chosen = np.abs(given).astype(np.intp) - 1
        if given[0] < 0:
            chosen = np.setdiff1d(np.arange(n_columns), chosen)
    if len(chosen) == 1:
        return matrix.values[:, chosen[0]]
    return Matrix(matrix.values[:, chosen], matrix.names and tuple(matrix.names[j] for j in chosen))


def _summary(statistic: Callable[[FloatArray], Any], is_location: bool = False) -> Function:
    """A statistic of the fit's rows, which new rows reuse. Missing cells never count."""

    def function(context: Context, x: Value, *, na_rm: Value | None = None) -> Value:
        found = context.learn_numbers(lambda: np.atleast_1d(statistic(observed(x))))
        return measured_like(x, found) if is_location else found

    return function


def _variance(x: FloatArray) -> float:
    return float(np.sum((x - x.mean()) ** 2) / np.float64(len(x) - 1))


def _quantile(
    context: Context, x: Value, probs: Value | None = None, *, na_rm: Value | None = None
) -> Value:
    shares = np.linspace(0, 1, 5) if probs is None else vector(probs)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError("probs must lie between 0 and 1")
    return measured_like(x, context.learn_numbers(lambda: np.quantile(observed(x), shares)))


def _row_summary(is_mean: bool) -> Function:
    def function(context: Context, x: Value, na_rm: Value | None = None) -> Value:
        if not isinstance(x, Matrix):
            raise ValueError("a matrix is needed")
        counted = ~np.isnan(x.values) | (not flag("na.rm", na_rm))
        total = np.sum(x.values, axis=1, where=counted)
        return total / counted.sum(axis=1) if is_mean else total

    return function


FUNCTIONS: dict[str, Function] = {
    "c": _c,
    "seq": _seq,
    "rep": _rep,
    "cbind": _cbind,
    "diag": _diag,
    "as.matrix": lambda context, x: x,
    "rowSums": _row_summary(is_mean=False),
    "rowMeans": _row_summary(is_mean=True),
    "mean": _summary(np.mean, is_location=True),
    "median": _summary(np.median, is_location=True),
    "sum": _summary(np.sum),
    "min": _summary(np.min, is_location=True),
    "max": _summary(np.max, is_location=True),
    "var": _summary(_variance),
    "sd": _summary(lambda x: np.sqrt(_variance(x))),
    "quantile": _quantile,
}
