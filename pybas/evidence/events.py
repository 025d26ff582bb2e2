"""Exact posterior probabilities of sets of models, however small they are.

An enumeration adds up its weights on one scale, where a rare event underflows or drowns in the
skipped mass. Summed alone, the models of that event have a scale of their own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pybas._typing import FloatArray
from pybas._warnings import silenced
from pybas.fit.base import Fit
from pybas.likelihoods.linear.enumerator import DEFAULT_SKIP_MASS
from pybas.search.dispatch import search
from pybas.search.options import SearchOptions
from pybas.search.samplers.visits import log_sum_exp
from pybas.search.summary import PosteriorSummary
from pybas.space.membership import admits
from pybas.space.model_space import ModelSpace

SMALLEST_SHARE = 1e-250  # a sum of weights above this lost nothing to underflow
_ABOVE_SKIPPED = 1e6


@dataclass(frozen=True, eq=False)
class Shares:
    """The posterior within a part of the space."""

    log_probability: float  # of the part
    inclusion: FloatArray  # by column, given the part
    exclusion: FloatArray
    resolution: float  # smaller shares cannot be trusted


def resolution(left_out: float) -> float:
    """The least probability that has six digits, when a sum leaves out this much mass."""
    return max(_ABOVE_SKIPPED * left_out, SMALLEST_SHARE)


def stores_everything(posterior: PosteriorSummary) -> bool:
    """Whether every admissible model is among the stored ones."""
    n_models = posterior.n_visited + posterior.n_skipped
    return posterior.exact and posterior.coverage == 1 and len(posterior.models) == n_models


def summing_options(fit: Fit, skip_mass: float | None = None) -> SearchOptions:
    """For an enumeration whose models are not wanted. By default it skips what the fit allowed."""
    choices = [skip_mass, fit.settings.options.skip_mass, DEFAULT_SKIP_MASS]
    skip_mass = next(choice for choice in choices if choice is not None)
    return SearchOptions(method="enumerate", keep=1, skip_mass=skip_mass, seed=0)


def searched_again(fit: Fit, options: SearchOptions, space: ModelSpace | None = None) -> Fit:
    """The fit after another search of its space or of a part, without its warnings again."""
    space = space or fit.space
    with silenced():
        posterior = search(fit.scorer, space, options, fit.settings.runner)
    again = replace(fit, space=space, posterior=posterior)
    again.__dict__["scorer"] = fit.scorer  # the data need not be reduced again
    return again


def shares_within(fit: Fit, part: ModelSpace, skip_mass: float | None = None) -> Shares:
    """Sum over a part of an exact fit's space."""
    whole = fit.posterior
    if stores_everything(whole):
        positions = np.flatnonzero(admits(part, whole.models))
        log_weights = (whole.logmarg + whole.log_prior)[positions]
        log_mass = log_sum_exp(log_weights)
        weights, models = np.exp(log_weights - log_mass), whole.models.take(positions)
        inclusion = models.sum_by_index(weights, part.n_columns)
        exclusion = 1 - inclusion
        for column in np.flatnonzero(inclusion > 0.999):
            lacks = np.ones(len(models), dtype=bool)
            lacks[models.owners[models.indices == column]] = False
            exclusion[column] = weights[lacks].sum()
        return Shares(log_mass - whole.log_evidence, inclusion, exclusion, SMALLEST_SHARE)
    found = searched_again(fit, summing_options(fit, skip_mass), part).posterior
    log_probability = found.log_evidence - whole.log_evidence
    return Shares(log_probability, found.inclusion, found.exclusion, resolution(found.skipped_mass))


def log_probability(fit: Fit, parts: Iterable[ModelSpace]) -> float:
    """Of some disjoint parts of an exact fit's space."""
    return log_sum_exp(np.array([shares_within(fit, part).log_probability for part in parts]))
