"""Which models each estimator uses."""

import numpy as np

from pybas._typing import FloatArray
from pybas.results.average import Average
from pybas.results.selection import Selection
from pybas.search.posterior import Posterior, WeightedModels
from pybas.space.index_sets import IndexSets

ESTIMATORS = ("BMA", "HPM", "MPM", "BPM")


def most_probable(posterior: Posterior, count: int, estimator: str = "BMA") -> Selection:
    weights = posterior.postprobs[:count]
    top = WeightedModels(posterior.models.take(slice(count)), weights / weights.sum())
    return Selection(estimator, top, np.arange(count))


def median_model(posterior: Posterior) -> Selection:
    model = IndexSets.from_matrix(posterior.inclusion[None] > 0.5)
    return Selection("MPM", WeightedModels(model, np.ones(1)), None)


def best_predictive(pool: Average, x: FloatArray) -> Selection:
    """The listed model whose linear predictor is nearest the average's, over the complete rows."""
    listed, positions = pool.selection.listed, pool.selection.positions
    assert positions is not None
    best = np.array([np.argmin(_distances(pool, x))])
    return Selection("BPM", WeightedModels(listed.models.take(best), np.ones(1)), positions[best])


def _distances(pool: Average, x: FloatArray) -> FloatArray:
    """Each listed model's sum over the rows of its squared difference from the average."""
    listed = pool.selection.listed
    slopes = pool.slope_moments()[0]
    used = slopes != 0
    used[listed.models.indices] = True
    rows = x[:, used]
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        return np.zeros(1)

    # A difference is linear in x, so rows count only through their mean and a triangular factor.
    mean = rows.mean(axis=0)
    factor = rows - mean if len(rows) <= len(mean) else np.linalg.qr(rows - mean, mode="r")
    probes = np.zeros((len(factor) + 1, len(used)))
    probes[:, used] = mean
    probes[1:, used] += factor
    target = pool.row_moments(probes, variance=False).mean

    distances = []
    for _, fits, scales in pool.fitted_blocks(listed, covariances=False, n_rows=len(probes)):
        gaps = fits.project(probes)[0]
        gaps *= scales.shrinkage[:, None]
        gaps -= target
        at_mean = gaps[:, 0] + fits.level
        gaps -= gaps[:, :1]
        distances.append(len(rows) * at_mean**2 + np.einsum("ij,ij->i", gaps, gaps))
    return np.concatenate(distances)
