"""A linear model that stands in for any likelihood while a search looks for places to start."""

import numpy as np

from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.numerics.standardise import standardise
from pybas.priors.linear import resolve_linear_prior
from pybas.search.scorer import Scorer

_PREDICTOR_VARIANCE = 4.0  # around the null model's
_SCORING_STEPS = 16


def linear_approximation(scorer: Scorer) -> LinearLikelihood:
    """A linear model itself, and for a GLM the weighted regression of its working response.

    Each row's log likelihood is expanded near its own maximum, shrunk to the null model so that it
    is finite. An expansion at a fitted model would favour that model, right or wrong.
    """
    if isinstance(scorer, LinearLikelihood):
        return scorer
    assert isinstance(scorer, GlmLikelihood)
    design, family = scorer.design, scorer.data.family
    offset = np.zeros(len(design.y)) if design.offset is None else design.offset
    weights = 1 if design.weights is None else design.weights
    null, shift = offset + scorer.data.null[0], np.zeros(len(offset))
    for _ in range(_SCORING_STEPS):
        score, information = family.derivatives(design.y, null + shift)
        gradient = weights * score - shift / _PREDICTOR_VARIANCE
        shift += (gradient / (weights * information + 1 / _PREDICTOR_VARIANCE)).clip(-1, 1)
    score, information = family.derivatives(design.y, null + shift)
    working = standardise(design.x, shift + score / information, weights * information)
    return LinearLikelihood(design, resolve_linear_prior("g-prior", None, *design.x.shape), working)
