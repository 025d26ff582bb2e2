"""The hypergeometric functions behind the mixtures of g.

Arguments broadcast, and the work is on the log scale, so a log never overflows. Parameters are at
most 1e6 in size, and those that must be positive at least 1e-12. The error of the log is below
1e-12 max(1, |log|) plus 2e-14 times the largest parameter.
"""

import numpy as np
from numpy.typing import ArrayLike

from pybas._array_checks import broadcast, check_numbers
from pybas._checks import check_choice, check_flag
from pybas._typing import BoolArray, FloatArray
from pybas.numerics._special import log_1f1, log_2f1, log_appell_f1, log_phi1, log_trcch
from pybas.numerics.simd import fastest
from pybas.priors.coefficients import LARGEST, MAX_POWER, SMALLEST


def hypergeometric2f1(
    a: ArrayLike, b: ArrayLike, c: ArrayLike, z: ArrayLike, method: str = "Cephes", log: bool = True
) -> FloatArray:
    """Gauss's hypergeometric function 2F1(a, b; c; z).

    The domain is c > 0 and -1e15 <= z <= 1, with a or b in [0, c]. If both exceed c, it is z = 1
    and 0 <= z <= 1 - (a + b + 40) / 1e8. At z = 1 the function is infinite unless c > a + b.

    Args:
        a: A parameter of the numerator.
        b: The other.
        c: The parameter of the denominator.
        z: The argument.
        method: "Cephes", BAS's name for the exact value, or "Laplace" for Laplace's approximation
            to Euler's integral, which needs 0 < b < c.
        log: Whether to return the log.

    Examples:
        >>> print(round(pybas.hypergeometric2f1(2, 1, 1, 0.5, log=False), 6))  # (1 - z)^-a
        4.0
    """
    laplace = check_choice("method", method, ["Cephes", "Laplace"]) == "Laplace"
    given = _arguments(
        a=_real("a", a), b=_real("b", b), c=_positive("c", c), z=check_numbers("z", z, -LARGEST, 1)
    )
    a, b, c, z = given.values()
    if laplace:
        _require((b > 0) & (b < c), "method='Laplace' needs 0 < b < c", given)
    integral = ((a >= 0) & (a <= c)) | ((b >= 0) & (b <= c))
    series = (a > 0) & (b > 0) & (z >= 0) & ((z == 1) | (a + b + 40 <= 1e8 * (1 - z)))
    _require(
        integral | series,
        "hypergeometric2f1 needs a or b in [0, c], or else both positive and "
        "0 <= z <= 1 - (a + b + 40) / 1e8",
        given,
    )
    return _scaled(fastest(log_2f1)((a, b, c, z), laplace), log)


def hypergeometric1f1(
    a: ArrayLike, b: ArrayLike, c: ArrayLike, laplace: bool = False, log: bool = True
) -> FloatArray:
    """Kummer's confluent hypergeometric function 1F1(a; b; c).

    The domain is b > 0 and |c| <= 1e15 for 0 <= a <= b. It is 0 <= c <= 1e6 for a > b, and
    -1e4 <= c <= 0 for a < 0; on the other side of 0 the function changes sign.

    Args:
        a: The parameter of the numerator.
        b: The parameter of the denominator.
        c: The argument.
        laplace: Whether to use Laplace's approximation to Euler's integral, which needs 0 < a < b.
        log: Whether to return the log.

    Examples:
        >>> print(round(pybas.hypergeometric1f1(2, 2, 1.5), 6))  # the log of exp(1.5)
        1.5
    """
    laplace = check_flag("laplace", laplace)
    given = _arguments(a=_real("a", a), b=_positive("b", b), c=_real("c", c, LARGEST))
    a, b, c = given.values()
    if laplace:
        _require((a > 0) & (a < b), "laplace=True needs 0 < a < b", given)
    _require(
        (a <= b) | ((c >= 0) & (c <= 1e6)), "hypergeometric1f1 needs 0 <= c <= 1e6 if a > b", given
    )
    _require(
        (a >= 0) | ((c <= 0) & (c >= -1e4)),
        "hypergeometric1f1 needs -1e4 <= c <= 0 if a < 0",
        given,
    )
    return _scaled(fastest(log_1f1)((a, b, c), laplace), log)


def appell_f1(
    a: ArrayLike,
    b1: ArrayLike,
    b2: ArrayLike,
    c: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    log: bool = True,
) -> FloatArray:
    """Appell's function F1(a; b1, b2; c; x, y), or by default its log.

    It is the mean of (1 - x t)^(-b1) (1 - y t)^(-b2) for t from Beta(a, c - a). The domain is
    0 < a < c, with x and y from -1e15 to below 1.

    Examples:
        >>> print(round(pybas.appell_f1(1, 1, 2, 3, 0.5, 0.5, log=False), 6))  # here (1 - x)^-a
        2.0
    """
    given = _arguments(
        a=_positive("a", a),
        b1=_real("b1", b1),
        b2=_real("b2", b2),
        c=_positive("c", c),
        x=check_numbers("x", x, -LARGEST, 1),
        y=check_numbers("y", y, -LARGEST, 1),
    )
    _require(given["a"] < given["c"], "appell_f1 needs a < c", given)
    _require((given["x"] < 1) & (given["y"] < 1), "appell_f1 needs x < 1 and y < 1", given)
    return _scaled(fastest(log_appell_f1)(tuple(given.values())), log)


def phi1(
    a: ArrayLike, b: ArrayLike, c: ArrayLike, x: ArrayLike, y: ArrayLike, log: bool = False
) -> FloatArray:
    """Humbert's confluent function of two variables, with BAS's order of x and y.

    It is the mean of exp(x t) (1 - y t)^(-b) for t from Beta(a, c - a). The domain is 0 < a < c,
    |x| <= 1e15 and -1e15 <= y < 1.

    Examples:
        >>> print(round(pybas.phi1(1, 2, 3, 0, 0, log=False), 6))
        1.0
    """
    given = _arguments(
        a=_positive("a", a),
        b=_real("b", b),
        c=_positive("c", c),
        x=_real("x", x, LARGEST),
        y=check_numbers("y", y, -LARGEST, 1),
    )
    _require(given["a"] < given["c"], "phi1 needs a < c", given)
    _require(given["y"] < 1, "phi1 needs y < 1", given)
    return _scaled(fastest(log_phi1)(tuple(given.values())), log)


def trcch(
    a: ArrayLike,
    b: ArrayLike,
    r: ArrayLike,
    s: ArrayLike,
    v: ArrayLike,
    k: ArrayLike,
    log: bool = False,
) -> FloatArray:
    """The normalising constant of the truncated compound confluent hypergeometric distribution.

    It is the integral of t^(a-1) (1 - v t)^(b-1) (k + (1-k) v t)^(-r) exp(-s t) over 0 < t < 1/v.
    The domain is a, b > 0 and |s| <= 1e15, with v and k from 1e-12 to 1e15.

    Examples:
        >>> print(round(pybas.trcch(2, 3, 0, 0, 1, 1, log=False), 6))  # the beta function
        0.083333
    """
    given = _arguments(
        a=_positive("a", a),
        b=_positive("b", b),
        r=_real("r", r),
        s=_real("s", s, LARGEST),
        v=_positive("v", v, LARGEST),
        k=_positive("k", k, LARGEST),
    )
    return _scaled(fastest(log_trcch)(tuple(given.values())), log)


def _real(name: str, values: ArrayLike, largest: float = MAX_POWER) -> FloatArray:
    return check_numbers(name, values, -largest, largest)


def _positive(name: str, values: ArrayLike, largest: float = MAX_POWER) -> FloatArray:
    return check_numbers(name, values, SMALLEST, largest)


def _arguments(**arrays: FloatArray) -> dict[str, FloatArray]:
    return dict(zip(arrays, broadcast(**arrays), strict=True))


def _require(holds: BoolArray, requirement: str, given: dict[str, FloatArray]) -> None:
    if not holds.all():
        values = (f"{name} = {array[~holds][0]:.15g}" for name, array in given.items())
        raise ValueError(f"{requirement}, but {', '.join(values)}")


def _scaled(logs: FloatArray, log: bool) -> FloatArray:
    with np.errstate(over="ignore"):
        return (logs if check_flag("log", log) else np.exp(logs))[()]
