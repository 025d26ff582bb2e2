"""What the reference needs to know of an analysis."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from pybas._typing import FloatArray

Fields: TypeAlias = dict[str, Any]  # arrays by field; the first axis runs over models


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """The data and the coefficient prior, in BAS's terms."""

    x: FloatArray
    y: FloatArray  # for a linear model, less the offset
    weights: FloatArray
    offset: FloatArray
    family: str  # "gaussian", "binomial", "poisson" or "gamma"
    prior: str  # the string of bas.lm, or the name of the function that makes bas.glm's prior
    parameters: dict[str, float]

    @property
    def is_linear(self) -> bool:
        return self.family == "gaussian"
