import numpy as np
from numpy.typing import NDArray

from pybas._kernels.proposal import Proposal
from pybas._typing import FloatArray

def likeliest_models(proposal: Proposal, count: int) -> tuple[FloatArray, NDArray[np.uint64]]: ...
