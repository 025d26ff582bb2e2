from pybas.likelihoods.linear.cross_products import CrossProducts
from pybas.priors._bayes_factor import BayesFactor
from pybas.search._scorer import KernelScorer

class LinearKernel(KernelScorer):
    products: CrossProducts
    bayes_factor: BayesFactor
    def __init__(self, products: CrossProducts, bayes_factor: BayesFactor) -> None: ...
