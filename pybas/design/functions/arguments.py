"""What a formula's function receives besides its arguments, and checks of those arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pybas._typing import FloatArray
from pybas.design.values import Value, as_factor, cells, length, numbers, vector


@dataclass(frozen=True)
class Context:
    """One call in a formula.

    Attributes:
        learn: Runs its argument in a fit and stores the result, which it returns for new rows.
        n_rows: The rows of the data.
        names: For each positional argument, its tag in `cbind`, the bare name that it is, or "".
    """

    learn: Callable[[Callable[[], Value]], Value]
    n_rows: int
    names: tuple[str, ...]

    def learn_numbers(
        self, compute: Callable[[], FloatArray], size: int | None = None
    ) -> FloatArray:
        constants = vector(self.learn(compute))
        if size is not None and len(constants) != size:
            raise ValueError("the stored constants do not belong to this call")
        return constants


Function: TypeAlias = Callable[..., Value]


def scalar(name: str, value: Value) -> float:
    if length(value) != 1 or np.isnan(number := vector(value)[0]):
        raise ValueError(f"{name} must be one number")
    return float(number)


def whole(name: str, value: Value, at_least: int, at_most: int) -> int:
    number = scalar(name, value)
    if not (at_least <= number <= at_most and number.is_integer()):
        raise ValueError(f"{name} must be a whole number from {at_least} to {at_most:,}")
    return int(number)


def flag(name: str, value: Value | None, default: bool = False) -> bool:
    return default if value is None else scalar(name, value) != 0


def labels_of(value: Value) -> list[str]:
    """The entries as strings, in order and without the missing ones."""
    return [cell for cell in cells(as_factor(value)) if cell is not None]


def common_length(*values: Value) -> int:
    """The one length of all values but constants. R would silently repeat a shorter vector."""
    lengths = {length(value) for value in values} - {1}
    if len(lengths) > 1:
        raise ValueError(f"the lengths {min(lengths):,} and {max(lengths):,} do not match")
    return lengths.pop() if lengths else 1


def observed(value: Value) -> FloatArray:
    """The numbers that are not missing, from which means, knots and the like are learnt."""
    values = numbers(value)
    if np.isinf(values).any():
        raise InfiniteValueError(int(np.nonzero(np.isinf(values))[0][0]), len(values))
    values = values[~np.isnan(values)]
    if not len(values):
        raise ValueError("every value is missing")
    return values


class InfiniteValueError(ValueError):
    """Carries a position up to the evaluator, which knows the labels of the rows."""

    def __init__(self, position: int, n_values: int) -> None:
        super().__init__("a value is infinite")
        self.position = position
        self.n_values = n_values
