"""R's operators and its functions of one row at a time. All arithmetic is in doubles."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from pybas._typing import FloatArray
from pybas.design.functions.arguments import (
    Context,
    Function,
    common_length,
    flag,
    labels_of,
    whole,
)
from pybas.design.functions.comparable import comparable, read_number
from pybas.design.functions.dates import add_times, keeping_times
from pybas.design.limits import check_size
from pybas.design.spelling import shorten
from pybas.design.times import Time, date_key
from pybas.design.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    check_seen,
    example_cell,
    is_missing,
    map_codes,
    numbers,
    text,
    vector,
    with_levels,
)

_Numeric = Callable[..., FloatArray]


def _integer_divide(x: FloatArray, y: FloatArray) -> FloatArray:
    return np.where(y == 0, x / y, np.floor_divide(x, y))


_ARITHMETIC: dict[str, _Numeric] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power,
    "%%": np.mod, "%/%": _integer_divide,
}  # fmt: skip
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, ">": np.greater,
    "<=": np.less_equal, ">=": np.greater_equal,
}  # fmt: skip
_ELEMENTARY: dict[str, _Numeric] = {
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "expm1": np.expm1, "log2": np.log2,
    "log10": np.log10, "log1p": np.log1p, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh, "cosh": np.cosh,
    "tanh": np.tanh, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
    "floor": np.floor, "ceiling": np.ceil, "trunc": np.trunc, "sign": np.sign,
}  # fmt: skip
_SCIPY_SPECIAL = {
    "gamma": "gamma", "lgamma": "gammaln", "plogis": "expit", "qlogis": "logit",
    "pnorm": "ndtr", "qnorm": "ndtri",
}  # fmt: skip


def elementwise(operation: _Numeric, *operands: Value) -> Value:
    """Apply to vectors, or to matrices with each vector going down their columns."""
    arrays = [numbers(operand) for operand in operands]
    common_length(*operands)
    matrices = [operand for operand in operands if isinstance(operand, Matrix)]
    if not matrices:
        return np.asarray(operation(*arrays), dtype=np.float64)
    if len({matrix.values.shape for matrix in matrices}) > 1:
        raise ValueError("the matrices have different shapes")
    result = operation(*(array if array.ndim == 2 else array[:, None] for array in arrays))
    return Matrix(np.asarray(result, dtype=np.float64), matrices[0].names)


def _logical(operation: _Numeric, *operands: Value) -> Value:
    result = elementwise(operation, *operands)
    if isinstance(result, Matrix) and result.values.shape[1] > 1:
        return result
    return Logical(vector(result))


def _truth(x: FloatArray) -> FloatArray:
    return np.abs(np.sign(x))


def unary(operator: str, operand: Value) -> Value:
    if operator == "!":
        return _logical(lambda x: 1 - _truth(x), operand)
    return elementwise(np.negative if operator == "-" else np.positive, operand)


def binary(operator: str, left: Value, right: Value) -> Value:
    types = {type(left), type(right)}
    if operator in ("+", "-") and Time in types and Matrix not in types:
        return add_times(operator, left, right)
    if operator in _ARITHMETIC:
        return elementwise(_ARITHMETIC[operator], left, right)
    if operator in _COMPARISONS:
        return _compare(operator, left, right)
    if operator == "%in%":
        return _is_in(*comparable(left, right))
    if operator == "%*%":
        return _matrix_product(numbers(left), numbers(right))
    decisive = 0.0 if operator == "&" else 1.0  # FALSE & NA is FALSE, and TRUE | NA is TRUE

    def combine(x: FloatArray, y: FloatArray) -> FloatArray:
        x, y = _truth(x), _truth(y)
        return np.where((x == decisive) | (y == decisive), decisive, np.minimum(x, y))

    return _logical(combine, left, right)


def _compare(operator: str, left: Value, right: Value) -> Value:
    need_order = operator not in ("==", "!=")
    left, right = comparable(left, right, need_order)
    if isinstance(left, Factor) or isinstance(right, Factor):
        left, right = _ranks(left, right, need_order)

    def compare(x: FloatArray, y: FloatArray) -> FloatArray:
        return np.where(np.isnan(x) | np.isnan(y), np.nan, _COMPARISONS[operator](x, y))

    return _logical(compare, left, right)


def _ranks(left: Value, right: Value, need_order: bool) -> list[FloatArray]:
    """Both sides of a comparison as positions in one list of levels."""
    sides = [as_factor(left), as_factor(right)]
    levels = sides[0].levels + sides[1].levels
    if need_order:
        scale = next((side for side in sides if side.ordered), None)
        if scale is None:
            unordered = left if isinstance(left, Factor) else sides[1]
            is_dates = any(map(date_key, unordered.levels[:1]))
            raise ValueError(
                f"this is neither numeric nor an ordered factor{example_cell(unordered)}"
                + ("; as.Date() makes dates of text or of days" if is_dates else "")
            )
        check_seen(scale)
        if unknown := set(levels) - set(scale.levels):
            raise ValueError(f"{shorten(min(unknown))!r} is not a level of the ordered factor")
        levels = scale.levels
    codes = [with_levels(side, levels).codes for side in sides]
    return [np.where(side < 0, np.nan, side) for side in codes]


def _is_in(left: Value, right: Value) -> Logical:
    if isinstance(left, Factor) or isinstance(right, Factor):
        factor, wanted = as_factor(left), set(labels_of(right))
        found = map_codes(factor, [level in wanted for level in factor.levels]) == 1
    else:
        found = np.isin(vector(left), vector(right))
    return Logical((found | is_missing(left) & is_missing(right).any()).astype(np.float64))


def _matrix_product(left: FloatArray, right: FloatArray) -> Matrix:
    if left.ndim != 2 or left.shape[1] != len(right):
        raise ValueError("%*% needs a matrix with a column for each row of its right side")
    right = right if right.ndim == 2 else right[:, None]
    check_size("the product", len(left), right.shape[1])
    return Matrix(left @ right)


def _of_one_argument(operation: _Numeric) -> Function:
    return lambda context, x: elementwise(operation, x)


def _from_scipy(name: str) -> Function:
    def function(context: Context, x: Value) -> Value:
        import scipy.special

        return elementwise(getattr(scipy.special, name), x)

    return function


def _log(context: Context, x: Value, base: Value | None = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    # log(1000, 10) must be 3 exactly, as it is in R, or floor() of it is off by one.
    exact = {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(vector(base)[:2]))
    if exact is not None:
        return elementwise(exact, x)
    return elementwise(lambda x, base: np.log(x) / np.log(base), x, base)


def _round(context: Context, x: Value, digits: Value | None = None) -> Value:
    places = 0 if digits is None else whole("digits", digits, -22, 22)

    def nearest(x: FloatArray) -> FloatArray:
        """Round to the neighbour that is nearer as a double; in a tie, to even (R's ?Round)."""
        if places == 0:
            return np.rint(x)
        scale = 10.0**places
        below = np.floor(x * scale)
        down, up = below / scale, np.ceil(x * scale) / scale
        is_down = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
        return np.where(np.abs(x * scale) < 2**52, np.where(is_down, down, up), x)

    return elementwise(nearest, x)


def _parallel(with_missing: np.ufunc, without_missing: np.ufunc) -> Function:
    def function(context: Context, x: Value, *more: Value, na_rm: Value | None = None) -> Value:
        operation = without_missing if flag("na.rm", na_rm) else with_missing
        return keeping_times(
            lambda *parts: elementwise(lambda *arrays: reduce(operation, arrays), *parts), x, *more
        )

    return function


def _ifelse(context: Context, test: Value, yes: Value, no: Value) -> Value:
    def choose(test: FloatArray, yes: FloatArray, no: FloatArray) -> FloatArray:
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))

    if isinstance(yes, Time) or isinstance(no, Time):
        return keeping_times(lambda *sides: _ifelse(context, test, *sides), yes, no)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        levels = list(dict.fromkeys(as_factor(yes).levels + as_factor(no).levels))
        codes = vector(elementwise(choose, test, *_ranks(yes, no, need_order=False)))
        return text(np.nan_to_num(codes, nan=-1).astype(np.intp), levels)
    if isinstance(yes, Logical) and isinstance(no, Logical):
        return _logical(choose, test, yes, no)
    return elementwise(choose, test, yes, no)


def _as_numeric(context: Context, x: Value) -> Value:
    if not isinstance(x, Factor):
        return vector(x)
    if x.is_text:
        return np.array([*map(read_number, x.levels), np.nan])[x.codes]
    check_seen(x)
    return np.where(x.codes < 0, np.nan, x.codes + 1.0)


def _as_character(context: Context, x: Value) -> Value:
    factor = as_factor(x)
    return text(factor.codes, factor.levels)


FUNCTIONS: dict[str, Function] = {
    **{name: _of_one_argument(operation) for name, operation in _ELEMENTARY.items()},
    **{name: _from_scipy(special) for name, special in _SCIPY_SPECIAL.items()},
    "I": lambda context, x: x,
    "offset": lambda context, x: vector(x),
    "log": _log,
    "round": _round,
    "atan2": lambda context, y, x: elementwise(np.arctan2, y, x),
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "ifelse": _ifelse,
    "is.na": lambda context, x: Logical(is_missing(x).astype(np.float64)),
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda context, x: np.trunc(vector(_as_numeric(context, x))),
    "as.logical": lambda context, x: _logical(_truth, x),
    "as.character": _as_character,
}
