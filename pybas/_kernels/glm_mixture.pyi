from typing import Any

from pybas._kernels.glm_marginal import Marginal
from pybas._typing import FloatArray

class MixtureMarginal(Marginal):
    def __init__(self, parameters: FloatArray, proper: bool, *arguments: Any) -> None: ...
