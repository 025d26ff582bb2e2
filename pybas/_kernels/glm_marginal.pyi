from enum import IntEnum

from pybas._typing import FloatArray

class Scoring(IntEnum):
    PENALTY = ...
    FIXED_G = ...
    TEST_BASED = ...
    LOCAL_G = ...
    MIXTURE = ...

class Marginal:
    def __init__(
        self,
        scoring: Scoring,
        parameter: float,
        constant: float,
        null_deviance: float,
        null_information: float,
        shape_weights: tuple[FloatArray, FloatArray] | None,
    ) -> None: ...
