"""What an enumeration costs beyond its number of models. It depends on the problem alone."""

import numpy as np

from pybas.space.model_space import ModelSpace

MOST_WORKSPACE_BYTES = 2**31  # for each thread
MOST_STORED_BITS = 2**33  # models x columns

_USUAL_OPERATIONS = 400  # for a linear model; the limit on their number allows for so many
_MODELS_PER_TAIL = 2**14
_USUAL_GLM_SIZE = 32


def linear_effort(space: ModelSpace) -> float:
    """How many ordinary models one of these is worth, given wide groups and forced columns."""
    # The narrowest unit is decided last: once for every model, the next for every second, ...
    widths = np.sort(space.units.sizes)[:64].astype(float)
    deciding = 0.5 ** np.arange(1, len(widths) + 1) @ (widths * widths.cumsum() ** 2)
    solving = (len(space.forced) + space.max_size / 2) ** 3 / _MODELS_PER_TAIL  # for moments
    return max((deciding + solving) / _USUAL_OPERATIONS, 1.0)


def glm_effort(space: ModelSpace) -> float:
    """As `linear_effort`. Each step of a fit forms the products of all pairs of its columns."""
    return max((len(space.forced) + space.max_size / 2) / _USUAL_GLM_SIZE, 1.0) ** 2


def workspace_bytes(space: ModelSpace, n_rows: int) -> int:
    """A linear enumeration keeps a triangular factor for each unit that a model holds."""
    n_levels, n_variables = min(space.n_units, space.max_size) + 1, space.n_columns + 1
    return 8 * n_levels * min(n_rows, n_variables) * n_variables
