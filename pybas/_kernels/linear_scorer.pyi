from pybas._kernels.bayes_factor import BayesFactor
from pybas._kernels.scorer import KernelScorer
from pybas.scoring.cross_products import CrossProducts

class LinearKernel(KernelScorer):
    products: CrossProducts
    bayes_factor: BayesFactor
    def __init__(self, products: CrossProducts, bayes_factor: BayesFactor) -> None: ...
