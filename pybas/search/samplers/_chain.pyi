import numpy as np

from pybas._typing import FloatArray
from pybas.search.samplers._position import Position
from pybas.space._model_table import ModelTable

class MarkovChain:
    position: Position
    clock: int
    n_moves: int
    on_plateau: float
    best: ModelTable
    draws: ModelTable
    def __init__(
        self, position: Position, generator: np.random.Generator, clock: int, thin: int
    ) -> None: ...
    def start_tables(self, floor: float, spacing: float) -> None: ...
    def advance(self, until: int, work_limit: float, sums: FloatArray) -> None: ...
