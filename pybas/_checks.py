"""Checks of single arguments. Each returns the clean value, or names the argument in its error."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from pybas._typing import Seed


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """A finite real number within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large: it must be below 1e308") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {value}")
    if above is not None and number <= above:
        requirement = "be positive" if above == 0 else f"exceed {above:g}"
    elif at_least is not None and number < at_least:
        requirement = f"be at least {at_least:g}"
    elif below is not None and number >= below:
        requirement = f"be below {below:g}"
    elif at_most is not None and number > at_most:
        requirement = f"be at most {at_most:,.15g}"
    else:
        return number
    raise ValueError(f"{name} must {requirement}, not {value}")


def check_count(name: str, value: object, *, at_least: int = 1, at_most: int | None = None) -> int:
    """A whole number. Floats such as 1e5 pass, because R users write counts so."""
    number = check_number(name, value, at_least=at_least, at_most=at_most)
    if not number.is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(value) if isinstance(value, numbers.Integral) else int(number)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` names, in any case."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if isinstance(value, str) and value.lower() in by_lower_case:
        return by_lower_case[value.lower()]
    error = ValueError if isinstance(value, str) else TypeError
    listed = ", ".join(map(repr, by_lower_case.values()))
    raise error(f"{name} must be one of {listed}, not {value!r}")


def check_generator(seed: Seed) -> np.random.Generator:
    """The generator that the argument `seed` is, or seeds."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = check_count("seed", seed, at_least=0)
    return np.random.default_rng(seed)
