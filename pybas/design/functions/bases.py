"""Standardised columns, polynomials and splines. New rows reuse the constants of the fit."""

import itertools
import math
from typing import Any

import numpy as np

from pybas._typing import FloatArray
from pybas.design import polynomials
from pybas.design.functions.arguments import Context, Function, common_length, flag, observed, whole
from pybas.design.limits import MAX_DEGREE, MAX_KNOTS, check_size
from pybas.design.values import Logical, Matrix, Value, as_matrix, length, vector


def _scale(
    context: Context, x: Value, center: Value | None = None, scale: Value | None = None
) -> Value:
    values = as_matrix(x).values
    width = values.shape[1]

    def given(name: str, value: Value | None, neutral: float) -> FloatArray | None:
        """The caller's centres or scales; None if they are to be learnt from the data."""
        if value is None or isinstance(value, Logical):
            return None if flag(name, value, default=True) else np.full(width, neutral)
        if length(value) != width:
            raise ValueError(f"{name} must be TRUE, FALSE, or one number for each column")
        return vector(value)

    def learn() -> FloatArray:
        columns = [observed(column) for column in values.T]
        centres, spreads = given("center", center, 0), given("scale", scale, 1)
        if centres is None:
            centres = np.array([column.mean() for column in columns])
        if spreads is None:
            pairs = zip(columns, centres, strict=True)
            spreads = np.sqrt([np.sum((c - m) ** 2) / max(len(c) - 1, 1) for c, m in pairs])
        if not (np.isfinite(spreads) & (spreads != 0)).all():
            raise ValueError("a constant column cannot be scaled")
        return np.concatenate([centres, spreads])

    constants = context.learn_numbers(learn, 2 * width)
    scaled = (values - constants[:width]) / constants[width:]
    return Matrix(scaled, x.names if isinstance(x, Matrix) else None)


def _learn_recurrence(x: FloatArray, degree: int) -> FloatArray:
    """The centre and spread of x, and the three-term recurrence of its standardised values."""
    x = observed(x)
    if len(np.unique(x)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values")
    centre, spread = x.mean(), np.ptp(x) / 4  # monic polynomials on [-2, 2] stay near 1 in size
    return np.concatenate(
        [[centre, spread], *polynomials.recurrence((x - centre) / spread, degree)]
    )


def _orthogonal_powers(x: FloatArray, degree: int, constants: FloatArray) -> FloatArray:
    centre, spread, alpha, norms = np.split(constants, [1, 2, 2 + degree])
    return polynomials.evaluate((x - centre) / spread, alpha, norms)


def _exponents(n_variables: int, degree: int) -> list[tuple[int, ...]]:
    """The exponents of every monomial up to `degree`, the first variable's varying fastest."""
    found: list[tuple[int, ...]] = [()]
    for _ in range(n_variables):
        found = [(k, *rest) for rest in found for k in range(degree + 1 - sum(rest))]
    return found[1:]


def _poly(
    context: Context, x: Value, *more: Value, degree: Value | None = None, raw: Value | None = None
) -> Value:
    if degree is None and len(more) == 1 and length(more[0]) == 1:
        degree, more = more[0], ()
    order = 1 if degree is None else whole("degree", degree, 1, MAX_DEGREE)
    n_rows = common_length(x, *more)
    variables = [
        np.broadcast_to(v, n_rows) for part in (x, *more) for v in as_matrix(part).values.T
    ]
    if not 1 <= len(variables) <= MAX_DEGREE:
        raise ValueError(f"a polynomial has from 1 to {MAX_DEGREE} variables")
    check_size("the polynomial", n_rows, math.comb(len(variables) + order, order) - 1)
    if flag("raw", raw):
        powers = [v[:, None] ** np.arange(1, order + 1) for v in variables]
    else:
        constants = context.learn_numbers(
            lambda: np.concatenate([_learn_recurrence(v, order) for v in variables]),
            len(variables) * (2 * order + 3),
        )
        pairs = zip(variables, np.split(constants, len(variables)), strict=True)
        powers = [_orthogonal_powers(v, order, own) for v, own in pairs]
    if len(variables) == 1:
        return Matrix(powers[0])
    exponents = _exponents(len(variables), order)
    values = np.ones((n_rows, len(exponents)), order="F")
    for column, monomial in zip(values.T, exponents, strict=True):
        for basis, exponent in itertools.compress(zip(powers, monomial, strict=True), monomial):
            column *= basis[:, exponent - 1]
    return Matrix(values, tuple(".".join(map(str, monomial)) for monomial in exponents))


def _knots(
    context: Context, x: Value, n_inner: int, knots: Value | None, boundary: Value | None
) -> FloatArray:
    """The boundary knots around the inner ones, which are quantiles unless they are given."""

    def learn() -> FloatArray:
        values = observed(vector(x))
        ends = np.sort([values.min(), values.max()] if boundary is None else vector(boundary))
        if len(ends) != 2 or not (inside := values[(values >= ends[0]) & (values <= ends[1])]).size:
            raise ValueError("Boundary.knots must be two numbers with data between them")
        shares = np.linspace(0, 1, n_inner + 2)[1:-1]
        inner = np.quantile(inside, shares) if knots is None else np.sort(vector(knots))
        return np.concatenate([ends[:1], inner, ends[1:]])

    found = context.learn_numbers(learn)
    if len(found) < 2 or not np.isfinite(found).all() or (np.diff(found) < 0).any():
        raise ValueError("the knots must be finite and lie between the boundary knots")
    if found[0] == found[1] or found[-2] == found[-1]:
        raise ValueError("a knot falls on the boundary, as the values have many ties; lower df")
    if len(found) > MAX_KNOTS:
        raise ValueError(f"a spline can have at most {MAX_KNOTS:,} knots")
    check_size("the spline basis", length(x), len(found))
    return found


def _b_splines(knots: FloatArray, degree: int) -> Any:
    """A function of x (and a derivative's order) with a column for each B-spline."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)


def _bs(
    context: Context,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Value:
    order = 3 if degree is None else whole("degree", degree, 1, MAX_DEGREE)
    keeps_first = flag("intercept", intercept)
    min_df = order + keeps_first
    n_inner = 0 if df is None else whole("df", df, min_df, MAX_KNOTS) - min_df
    basis = _b_splines(_knots(context, x, n_inner, knots, Boundary_knots), order)
    return Matrix(basis(vector(x))[:, 1 - keeps_first :])


def _ns(
    context: Context,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Value:
    """Cubic B-splines with no curvature at the boundary, continued beyond it as straight lines."""
    keeps_first = flag("intercept", intercept)
    min_df = 1 + keeps_first
    n_inner = 0 if df is None else whole("df", df, min_df, MAX_KNOTS) - min_df
    all_knots = _knots(context, x, n_inner, knots, Boundary_knots)
    basis, ends, first = _b_splines(all_knots, 3), all_knots[[0, -1]], 1 - keeps_first
    inside = np.clip(vector(x), *ends)
    values = basis(inside) + (vector(x) - inside)[:, None] * basis(inside, 1)
    rotation, _ = np.linalg.qr(basis(ends, 2)[:, first:].T, mode="complete")
    return Matrix(values[:, first:] @ rotation[:, 2:])


FUNCTIONS: dict[str, Function] = {
    "scale": _scale,
    "poly": _poly,
    "polym": _poly,
    "bs": _bs,
    "ns": _ns,
}
