from numpy.random import Generator

from pybas._kernels.position import Position
from pybas._kernels.proposal import Proposal
from pybas._kernels.walk import Walk

class FlipAndSwap(Walk):
    def __init__(
        self, position: Position, generator: Generator, clock: int, thin: int, prob_rw: float
    ) -> None: ...

class Independence(Walk):
    def __init__(
        self, position: Position, generator: Generator, clock: int, thin: int, proposal: Proposal
    ) -> None: ...
