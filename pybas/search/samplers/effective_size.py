"""How much a sampler's draws can tell."""

import numpy as np

from pybas.search.summary import PosteriorSummary
from pybas.space.model_space import ModelSpace


def effective_draws(posterior: PosteriorSummary, space: ModelSpace) -> float:
    """A cautious count of the independent models that a chain's sample is worth."""
    details = posterior.details
    sweeps = details["iterations"]
    if posterior.method not in ("informed", "Gibbs"):  # an iteration then tries one unit
        sweeps /= max(space.n_units, 1)
    in_doubt = np.minimum(posterior.inclusion, posterior.exclusion) > 0.01
    return max(float(np.fmin.reduce(details["ess"][in_doubt], initial=sweeps)), 1.0)


def has_chains(posterior: PosteriorSummary) -> bool:
    """Whether the estimates come from chains, and not from renormalising the stored models."""
    return not posterior.exact and posterior.sample is not None and "ess" in posterior.details
