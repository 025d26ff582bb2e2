import numpy as np
from numpy.typing import NDArray

from pybas._typing import FloatArray
from pybas.search.samplers._proposal import Proposal

def most_probable_models(
    proposal: Proposal, count: int
) -> tuple[FloatArray, NDArray[np.uint64]]: ...
