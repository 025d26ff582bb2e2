from collections.abc import Iterable

from pybas._kernels.best_models import BestModels
from pybas._kernels.glm_scorer import GlmKernel
from pybas._typing import FloatArray, IntArray
from pybas.space.model_space import ModelSpace

def log_lots(offsets: IntArray, indices: IntArray) -> FloatArray: ...

class Walk:
    n_scored: int
    n_flagged: int
    def __init__(
        self, kernel: GlmKernel, space: ModelSpace, best: BestModels, by_lot: bool
    ) -> None: ...
    def run(
        self, depth: int, units: Iterable[int]
    ) -> tuple[FloatArray, FloatArray, FloatArray]: ...
