from typing import Any

from pybas._typing import FloatArray
from pybas.likelihoods.laplace._marginal import Marginal

class MixtureMarginal(Marginal):
    def __init__(self, parameters: FloatArray, proper: bool, *arguments: Any) -> None: ...
