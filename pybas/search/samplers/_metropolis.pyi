from typing import final

from numpy.random import Generator

from pybas.search.samplers._chain import MarkovChain
from pybas.search.samplers._position import Position
from pybas.search.samplers._proposal import Proposal

@final
class FlipAndSwap(MarkovChain):
    def __init__(
        self, position: Position, generator: Generator, clock: int, thin: int, prob_rw: float
    ) -> None: ...

class Independence(MarkovChain):
    def __init__(
        self, position: Position, generator: Generator, clock: int, thin: int, proposal: Proposal
    ) -> None: ...
