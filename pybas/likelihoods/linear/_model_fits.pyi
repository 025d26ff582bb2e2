from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.priors._bayes_factor import BayesFactor, Variance

class ModelSolver:
    def __init__(
        self,
        vectors: FloatArray,
        gram: FloatArray,
        is_swept: BoolArray | None,
        max_rank: int,
        capacity: int,
    ) -> None: ...
    def least_squares(
        self, offsets: IntArray, indices: IntArray, scales: FloatArray, whole_inverse: bool
    ) -> tuple[IntArray, FloatArray, FloatArray, FloatArray, FloatArray]: ...
    def inverse_factors(
        self, offsets: IntArray, indices: IntArray, scales: FloatArray
    ) -> FloatArray: ...
    def moment_sums(
        self,
        offsets: IntArray,
        indices: IntArray,
        weights: FloatArray,
        bayes_factor: BayesFactor,
        variance: Variance,
        centre: FloatArray,
        combinations: FloatArray,
    ) -> tuple[FloatArray, BoolArray]: ...
