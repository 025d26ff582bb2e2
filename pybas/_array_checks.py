"""Checks of the array arguments of vectorised functions."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike

from pybas._typing import FloatArray


def check_numbers(
    name: str, values: ArrayLike, low: float, high: float, whole: bool = False
) -> FloatArray:
    """An array of real numbers from `low` to `high`."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or an array of them, not {reprlib.repr(values)}")
    array = array.astype(float, copy=False)
    wrong = ~((array >= low) & (array <= high))
    if whole:
        wrong |= array != np.floor(array)
    if wrong.any():
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} from {low:g} to {high:g}, not {array[wrong][0]}")
    return array


def broadcast(**arrays: FloatArray) -> tuple[FloatArray, ...]:
    try:
        return np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"these shapes do not broadcast: {shapes}") from None
