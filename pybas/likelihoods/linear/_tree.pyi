from collections.abc import Sequence
from typing import Any

from numpy.random import BitGenerator

from pybas._typing import FloatArray
from pybas.priors._bayes_factor import BayesFactor, Variance
from pybas.space.model_space import ModelSpace

class Skipper:
    def __init__(
        self, tolerance: float, n_models: float, n_tasks: float, log_known: float
    ) -> None: ...

class Walker:
    def __init__(
        self,
        vectors: FloatArray,
        max_rank: int,
        bayes_factor: BayesFactor,
        space: ModelSpace,
        skipper: Skipper,
    ) -> None: ...
    def run(self, depth: int, units: Sequence[int]) -> Any: ...

class Totals(Walker):
    def __init__(self, *walk: Any, keep: int, floor: float) -> None: ...

class CoefficientMoments(Walker):
    def __init__(
        self,
        *walk: Any,
        gram: FloatArray,
        variance: Variance,
        centre: FloatArray,
        combinations: FloatArray,
    ) -> None: ...

class JointInclusion(Walker): ...

class DrawnModels(Walker):
    def __init__(self, *walk: Any, rate: float, bit_generator: BitGenerator) -> None: ...

class Profile(Walker):
    def __init__(self, *walk: Any, nodes_per_unit: float) -> None: ...
