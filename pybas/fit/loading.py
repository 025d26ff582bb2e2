"""A saved fit, as the class that goes with its likelihood."""

import os
from collections.abc import Mapping
from typing import Any

from pybas.fit.base import Fit
from pybas.fit.files import load_state
from pybas.fit.glm import GlmFit
from pybas.fit.linear import LinearFit
from pybas.likelihoods.base import Likelihood
from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.likelihoods.linear.likelihood import LinearLikelihood

FITS: dict[type[Likelihood], type[Fit]] = {LinearLikelihood: LinearFit, GlmLikelihood: GlmFit}


def load(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a fit that `fit.save` wrote, in this release or an earlier one. No code in it is run.

    Args:
        path: The file.
        env: The functions that the formula took from `env`, which a file cannot hold. Values from
            `env` are in the file.

    Returns:
        A `LinearFit` or a `GlmFit`. If a fault of the release that made it shaped its numbers,
        it keeps them, and a warning says so.

    Raises:
        ValueError: If the file is not a saved fit, is damaged or is in a newer format; or if `env`
            lacks a function, which is named.

    Examples:
        >>> fit.save("usair.pybas")
        >>> pybas.load("usair.pybas").n_models
        64
    """
    state = load_state(path, env, FITS)
    return FITS[type(state.likelihood)](state)
