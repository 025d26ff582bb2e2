from numpy.random import Generator

from pybas._typing import FloatArray, IntArray
from pybas.space._model_table import ModelTable
from pybas.space.model_space import ModelSpace

class Proposal:
    def __init__(
        self,
        space: ModelSpace,
        order: IntArray,
        chances: FloatArray,
        slopes: FloatArray | None = None,
        min_chance: float = 0,
    ) -> None: ...
    def log_probabilities(self, offsets: IntArray, columns: IntArray) -> FloatArray: ...
    def draw(self, count: int, generator: Generator, table: ModelTable) -> None: ...
    def draw_without_replacement(
        self,
        start: float,
        horizon: float,
        generator: Generator,
        seen: ModelTable,
        arrivals: ModelTable,
    ) -> None: ...
