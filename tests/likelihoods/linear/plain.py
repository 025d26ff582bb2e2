"""Plain, slow references for linear model averaging: one model at a time, in extended precision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from pybas.priors._bayes_factor import Variance
from pybas.space.index_sets import IndexSets
from tests.space.plain import admissible_models


def centred(design):
    """The weighted, centred [X, y]."""
    response = design.y if design.offset is None else design.y - design.offset
    data = np.column_stack([design.x, response]).astype(np.longdouble)
    weights = np.ones(len(data)) if design.weights is None else design.weights
    for _ in range(2):
        data = data - weights @ data / weights.sum()
    return data * np.sqrt(weights)[:, None]


def least_squares(data, model):
    """Rank, 1 - R^2, slopes and (X'X)^-1 of one model, by Gram-Schmidt run twice."""
    p = data.shape[1] - 1
    basis, recipes = np.zeros((0, len(data)), np.longdouble), np.zeros((0, p), np.longdouble)
    for column in [*model, p]:
        residual, slopes = data[:, column], np.zeros(p, np.longdouble)
        for _ in range(2):
            along = basis @ residual
            residual, slopes = residual - along @ basis, slopes + along @ recipes
        norm, whole = np.sqrt(residual @ residual), np.sqrt(data[:, column] @ data[:, column])
        if column < p and norm > 1e-8 * whole:
            basis = np.vstack([basis, residual / norm])
            recipes = np.vstack([recipes, (np.eye(p)[column] - slopes) / norm])
    e = float(np.clip((norm / whole) ** 2, 1e-32, 1))
    return len(basis), e, slopes.astype(float), (recipes.T @ recipes).astype(float)


@dataclass
class Average:
    models: list
    rank: np.ndarray
    unexplained: np.ndarray
    logmarg: np.ndarray
    probs: np.ndarray
    log_evidence: float
    members: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    noise: float

    @property
    def inclusion(self):
        return self.probs @ self.members


def average(scorer, space, variance=Variance.POSTERIOR):
    """The whole posterior. Only the Bayes factor of a given rank and R^2 is pybas's own."""
    priors, data = admissible_models(space), centred(scorer.design)
    fits = [least_squares(data, model) for model in priors]
    rank, e, slopes, inverses = map(np.array, zip(*fits, strict=True))
    logmarg = scorer.bayes_factor.scores(rank, e)[0]
    log_weights = logmarg + list(priors.values())
    probs = np.exp(log_weights - logsumexp(log_weights))
    complement, spread, slope_scale, noise = scorer.bayes_factor.model_moments(rank, e, variance)
    ssy = float(data[:, -1] @ data[:, -1])
    means = (1 - complement)[:, None] * slopes
    mean = probs @ means
    with np.errstate(invalid="ignore"):
        covariance = (
            np.einsum("m,mij->ij", probs * slope_scale * ssy, inverses)
            + (probs * spread * slopes.T) @ slopes
            + (probs * (means - mean).T) @ (means - mean)
        )
    members = IndexSets.from_lists(priors).to_matrix(space.n_columns)
    return Average(
        list(priors),
        rank,
        e,
        logmarg,
        probs,
        logsumexp(log_weights),
        members,
        mean,
        covariance,
        probs @ noise * ssy,
    )
