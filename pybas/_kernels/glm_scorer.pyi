from pybas._kernels.glm_marginal import Marginal
from pybas._kernels.glm_newton import Newton
from pybas._kernels.scorer import KernelScorer

class GlmKernel(KernelScorer):
    newton: Newton
    def __init__(self, newton: Newton, marginal: Marginal, cost: float) -> None: ...
