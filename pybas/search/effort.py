"""The time and memory of a search, beyond its number of models. Only the problem decides them."""

import numpy as np

from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.search.options import DEFAULT_STORED_MODELS
from pybas.search.scorer import Scorer
from pybas.space.model_space import ModelSpace

_MAX_WORKSPACE_BYTES = 2**31  # for each thread
_MAX_STORED_BITS = 2**33  # models x columns
_FEW_MODELS = 4096  # a sampler would score about as many
_USUAL_OPERATIONS = 400  # for a linear model; the limit on their number allows for so many
_MODELS_PER_TAIL = 2**14
_USUAL_GLM_SIZE = 32


def is_worth_enumerating(scorer: Scorer, space: ModelSpace, n_models: float) -> bool:
    """Whether "auto" enumerates a space of so many models."""
    if n_models > scorer.enumeration_limit or _workspace(scorer, space) > _MAX_WORKSPACE_BYTES:
        return False
    return n_models <= _FEW_MODELS or n_models * _effort(scorer, space) <= scorer.enumeration_limit


def check_workspace(scorer: Scorer, space: ModelSpace) -> None:
    if (size := _workspace(scorer, space)) > _MAX_WORKSPACE_BYTES:
        raise ValueError(
            f"enumerating models of up to {space.max_width:,} free columns would take "
            f"{size / 2**30:,.1f} GiB for each thread, and the limit is "
            f'{_MAX_WORKSPACE_BYTES // 2**30}: use method="informed"'
        )


def check_storage(argument: str, n_stored: int, space: ModelSpace) -> None:
    most = max(_MAX_STORED_BITS // max(space.n_columns, 1), DEFAULT_STORED_MODELS)
    if n_stored > most:
        raise ValueError(
            f"{argument} asks to store {n_stored:,} models, but a fit stores at most {most:,} "
            f"models of {space.n_columns:,} columns"
        )


def _effort(scorer: Scorer, space: ModelSpace) -> float:
    """How many ordinary models one of these costs, given wide groups and forced columns."""
    usual_size = len(space.forced) + space.max_width / 2
    if not isinstance(scorer, LinearLikelihood):
        return max(usual_size / _USUAL_GLM_SIZE, 1.0) ** 2
    # The narrowest unit is decided last: once for every second model, the next for every fourth.
    widths = np.sort(space.units.sizes)[:64].astype(float)
    deciding = 0.5 ** np.arange(1, len(widths) + 1) @ (widths * widths.cumsum() ** 2)
    solving = usual_size**3 / _MODELS_PER_TAIL  # for the moments
    return max((deciding + solving) / _USUAL_OPERATIONS, 1.0)


def _workspace(scorer: Scorer, space: ModelSpace) -> int:
    """In bytes. A linear enumeration keeps a triangular factor for each unit that a model holds."""
    if not isinstance(scorer, LinearLikelihood):
        return 0
    n_levels, n_variables = min(space.n_units, space.max_size) + 1, space.n_columns + 1
    return 8 * n_levels * min(scorer.max_rank + 1, n_variables) * n_variables
