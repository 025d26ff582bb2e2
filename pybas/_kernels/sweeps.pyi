from numpy.random import Generator

from pybas._kernels.position import Position
from pybas._kernels.walk import Walk
from pybas._typing import FloatArray
from pybas.space.index_sets import IndexSets

class Sweeper(Walk):
    def __init__(
        self,
        position: Position,
        generator: Generator,
        clock: int,
        eagerness: float,
        swap_rates: FloatArray,
        jumps: IndexSets,
        jump_rates: FloatArray,
        ceiling: float,
    ) -> None: ...
