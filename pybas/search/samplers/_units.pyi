from pybas._typing import IntArray
from pybas.space.model_space import ModelSpace

class Units:
    n_units: int
    def __init__(self, space: ModelSpace) -> None: ...
    def held_units(self) -> IntArray: ...
