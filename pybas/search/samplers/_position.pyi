from pybas._typing import FloatArray, IntArray
from pybas.search._scorer import Cursor
from pybas.search.samplers._units import Units
from pybas.space.model_space import ModelSpace

class Position:
    cursor: Cursor
    units: Units
    log_posterior: float
    n_scored: int
    def __init__(self, cursor: Cursor, space: ModelSpace, start: IntArray) -> None: ...
    def neighbour_scores(self) -> FloatArray: ...
    def go_to(self, units: IntArray | list[int]) -> None: ...
