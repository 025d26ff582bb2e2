from typing import Any

from pybas.likelihoods.glm._rows import Responses, RowLikelihood

class VectorResponses(Responses):
    def __init__(self, likelihood: RowLikelihood, *rows: Any) -> None: ...
