"""A linear model that stands in for any likelihood while a search looks for places to start."""

import numpy as np

from pybas.priors.linear import resolve_linear_prior
from pybas.scoring.base import Scorer
from pybas.scoring.glm import GlmScorer
from pybas.scoring.linear import LinearScorer
from pybas.scoring.standardise import standardise

_PREDICTOR_VARIANCE = 4.0  # around the null model's
_SCORING_STEPS = 16


def linear_approximation(scorer: Scorer) -> LinearScorer:
    """A linear model itself, and for a GLM the weighted regression of its working response.

    Each row's log likelihood is expanded near its own maximum, shrunk to the null model so that it
    is finite. An expansion at a fitted model would favour that model, right or wrong.
    """
    if isinstance(scorer, LinearScorer):
        return scorer
    assert isinstance(scorer, GlmScorer)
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
    return LinearScorer(design, resolve_linear_prior("g-prior", None, *design.x.shape), working)
