from pybas.likelihoods.glm._newton import Newton
from pybas.likelihoods.laplace._marginal import Marginal
from pybas.search._scorer import KernelScorer

class GlmKernel(KernelScorer):
    def __init__(self, newton: Newton, marginal: Marginal, cost: float) -> None: ...
