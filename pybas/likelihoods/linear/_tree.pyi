from collections.abc import Sequence
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.priors._bayes_factor import BayesFactor, Variance
from pybas.space.model_space import ModelSpace

_Result = TypeVar("_Result")
_Walk: TypeAlias = tuple[FloatArray, int, BayesFactor, ModelSpace, Skipper]
_Sums: TypeAlias = tuple[float, FloatArray, FloatArray, FloatArray, int, int, float]

class Skipper:
    def __init__(
        self, tolerance: float, space_size: float, n_tasks: float, log_known: float
    ) -> None: ...

class Walker(Generic[_Result]):
    def __init__(self, *walk: *_Walk) -> None: ...
    def run(self, depth: int, units: Sequence[int]) -> _Result: ...

class Totals(Walker[tuple[_Sums, tuple[FloatArray, NDArray[np.uint64]]]]):
    def __init__(self, *walk: *_Walk, keep: int, floor: float) -> None: ...

class CoefficientMoments(Walker[tuple[FloatArray, BoolArray]]):
    def __init__(
        self,
        *walk: *_Walk,
        gram: FloatArray,
        variance: Variance,
        centre: FloatArray,
        combinations: FloatArray,
    ) -> None: ...

class JointInclusion(Walker[FloatArray]): ...

class DrawnModels(Walker[NDArray[np.uint64]]):
    def __init__(
        self, *walk: *_Walk, rate: float, bit_generator: np.random.BitGenerator
    ) -> None: ...

class Profile(Walker[tuple[IntArray, IntArray, FloatArray]]):
    def __init__(self, *walk: *_Walk, nodes_per_unit: float) -> None: ...
