"""R's functions that make and reshape factors."""

import itertools
from dataclasses import replace

import numpy as np

from pybas._typing import FloatArray
from pybas.design.functions.arguments import (
    Context,
    Function,
    common_length,
    flag,
    labels_of,
    observed,
    whole,
)
from pybas.design.functions.dates import on_one_scale
from pybas.design.limits import MAX_ORDER, MAX_SEQUENCE, check_size
from pybas.design.spelling import listing
from pybas.design.times import Time, microseconds
from pybas.design.values import (
    NO_ROWS,
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    as_matrix,
    check_seen,
    length,
    like_training,
    measured_like,
    used_levels,
    vector,
    with_levels,
)


def _with_learnt_levels(context: Context, factor: Factor) -> Factor:
    """The factor under the levels that occur in the fit's data."""
    learnt = context.learn(lambda: Factor(NO_ROWS, tuple(used_levels(factor)), factor.ordered))
    return like_training(factor, as_factor(learnt))


def _relabelled(factor: Factor, labels: Value) -> Factor:
    names, n_levels = labels_of(labels), len(factor.levels)
    if len(names) == 1 and n_levels > 1:
        names = [f"{names[0]}{j + 1}" for j in range(n_levels)]
    if len(names) != n_levels:
        raise ValueError(f"there are {len(names)} labels for {n_levels} levels")
    return with_levels(replace(factor, levels=tuple(names)), names)


def _factor(
    context: Context,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    *,
    ordered: Value | None = None,
) -> Value:
    factor = as_factor(x)
    if levels is None:
        factor = _with_learnt_levels(context, factor)
    else:
        if isinstance(x, Time):
            levels = on_one_scale(x, levels)[1]
        factor = with_levels(factor, labels_of(levels))
    if labels is not None:
        check_seen(factor)
        factor = _relabelled(factor, labels)
    is_ordered = flag("ordered", ordered, default=factor.ordered)
    return replace(factor, ordered=is_ordered, is_text=False, contrast=None)


def _ordered(
    context: Context, x: Value, levels: Value | None = None, labels: Value | None = None
) -> Value:
    return _factor(context, x, levels, labels, ordered=Logical(np.ones(1)))


def _as_factor(context: Context, x: Value) -> Value:
    return x if isinstance(x, Factor) and not x.is_text else _factor(context, x)


def _relevel(context: Context, x: Value, ref: Value) -> Value:
    if not isinstance(x, Factor) or x.ordered:
        raise ValueError("only an unordered factor has a reference level; use factor() first")
    known = x.levels[: len(x.levels) - x.n_unseen]
    if isinstance(ref, Factor):
        if length(ref) != 1 or not set(labels_of(ref)) & set(known):
            raise ValueError(f"ref must be one of the levels {listing(map(repr, known))}")
        first = labels_of(ref)[0]
    else:
        first = known[whole("ref", ref, 1, len(known)) - 1]
    return replace(with_levels(x, [first, *x.levels]), is_text=False, n_unseen=x.n_unseen)


def _with_contrast(
    context: Context, object: Value, contr: Value | None = None, how_many: Value | None = None
) -> Value:
    factor = as_factor(_as_factor(context, object))
    if isinstance(contr, Factor) and len(labels_of(contr)) == 1 and how_many is None:
        return replace(factor, contrast=labels_of(contr)[0])
    if isinstance(contr, Factor):
        raise ValueError("contr must be a matrix, or one name such as contr.sum without how.many")
    if contr is None:
        return replace(factor, contrast=None)
    given = as_matrix(contr)
    n_levels, width = given.values.shape
    wanted = n_levels - 1 if how_many is None else whole("how.many", how_many, 1, n_levels - 1)
    if wanted <= width:
        kept = Matrix(given.values[:, :wanted], given.names and given.names[:wanted])
        return replace(factor, contrast=kept)
    # As in R, too few contrasts are completed by orthogonal ones.
    check_size("the contrast", n_levels, n_levels)
    basis, _ = np.linalg.qr(np.column_stack([np.ones(n_levels), given.values]), mode="complete")
    values = np.hstack([given.values, basis[:, width + 1 : wanted + 1]])
    names = given.names and given.names + ("",) * (wanted - width)
    return replace(factor, contrast=Matrix(values, names))


def _interaction(
    context: Context, x: Value, *more: Value, sep: Value | None = None, drop: Value | None = None
) -> Value:
    """The first factor varies fastest. Unused levels never reach a design, whatever `drop` is."""
    if len(more) >= MAX_ORDER:
        raise ValueError(f"an interaction can have at most {MAX_ORDER} variables")
    separator = "." if sep is None else "".join(labels_of(sep)[:1])
    combined = as_factor(x)
    for factor in map(as_factor, more):
        common_length(combined, factor)
        stride = len(combined.levels)
        missing = (combined.codes < 0) | (factor.codes < 0)
        pairs = as_factor(np.where(missing, np.nan, combined.codes + stride * factor.codes))
        parts = (divmod(int(pair), stride) for pair in pairs.levels)
        levels = tuple(combined.levels[i] + separator + factor.levels[j] for j, i in parts)
        combined = with_levels(Factor(pairs.codes, levels), levels)
    return _with_learnt_levels(context, combined)


def _even_breaks(x: FloatArray, n_intervals: int) -> FloatArray:
    """Equal intervals, with the ends moved out by 0.1% of the range (R's ?cut)."""
    low, high = x.min(), x.max()
    if low == high:
        raise ValueError("the values are all the same")
    breaks = np.linspace(low, high, n_intervals + 1)
    breaks[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    return breaks


def _interval_names(breaks: FloatArray, digits: int, right: bool, closed: bool) -> list[str]:
    for precision in range(digits, max(digits, 12) + 1):
        ends = [f"{end + 0.0:.{precision}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return [f"Range_{j}" for j in range(1, len(breaks))]
    if (ends[0], ends[-1]) == ("-Inf", "Inf"):
        ends[-1] = " Inf"  # R pads the two to one width
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed:
        outer = 0 if right else -1
        names[outer] = f"[{names[outer][1:-1]}]"
    return names


def _cut(
    context: Context,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | None = None,
    right: Value | None = None,
    dig_lab: Value | None = None,
    ordered_result: Value | None = None,
) -> Value:
    values = vector(x)
    is_by_times = isinstance(x, Time) and isinstance(breaks, Time | Factor)
    if is_by_times:
        x, breaks = on_one_scale(x, breaks)
        values, ends = microseconds(vector(x)), microseconds(np.sort(vector(breaks)))
    elif length(breaks) == 1:
        n_intervals = whole("the number of intervals", breaks, 2, MAX_SEQUENCE)
        ends = context.learn_numbers(
            lambda: _even_breaks(observed(x), n_intervals), n_intervals + 1
        )
    else:
        ends = np.sort(vector(breaks))
    if len(ends) < 2 or not (ends[1:] > ends[:-1]).all():
        raise ValueError("the breaks must be distinct numbers")
    # As in R's ?cut.Date, an interval between two dates includes its start and is named after it.
    is_right = flag("right", right, default=not is_by_times)
    closed = flag("include.lowest", include_lowest)
    codes = np.searchsorted(ends, values, side="left" if is_right else "right") - 1
    codes[codes == len(ends) - 1] = -1
    if closed:
        codes[values == ends[0 if is_right else -1]] = 0 if is_right else len(ends) - 2
    if isinstance(labels, Logical) and not flag("labels", labels):
        return np.where(codes < 0, np.nan, codes + 1.0)
    digits = 3 if dig_lab is None else whole("dig.lab", dig_lab, 1, 22)
    if is_by_times:
        names = labels_of(measured_like(breaks, np.sort(vector(breaks))[:-1]))
    else:
        names = _interval_names(ends, digits, is_right, closed)
    factor = Factor(codes, tuple(names), ordered=flag("ordered_result", ordered_result))
    return factor if labels is None else _relabelled(factor, labels)


FUNCTIONS: dict[str, Function] = {
    "factor": _factor,
    "as.factor": _as_factor,
    "ordered": _ordered,
    "as.ordered": lambda context, x: _ordered(context, x),
    "droplevels": lambda context, x: _factor(context, x),
    "relevel": _relevel,
    "C": _with_contrast,
    "interaction": _interaction,
    "cut": _cut,
}
