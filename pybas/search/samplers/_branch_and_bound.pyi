import numpy as np
from numpy.typing import NDArray

from pybas._typing import FloatArray
from pybas.search.samplers._proposal import Proposal

def likeliest_models(proposal: Proposal, count: int) -> tuple[FloatArray, NDArray[np.uint64]]: ...
