from pybas._kernels.proposal import Proposal
from pybas._typing import FloatArray, IntArray

def likeliest_models(proposal: Proposal, count: int) -> tuple[FloatArray, IntArray]: ...
