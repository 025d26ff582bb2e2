from pybas.priors._bayes_factor import BayesFactor
from pybas.search._scorer import KernelScorer

class LinearKernel(KernelScorer):
    # `products` is a `CrossProducts`, whose module imports this one.
    def __init__(self, products: object, bayes_factor: BayesFactor) -> None: ...
