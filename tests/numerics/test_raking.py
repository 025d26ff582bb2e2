import numpy as np
from numpy.testing import assert_allclose

from pybas.numerics._raking import rake
from pybas.space.index_sets import IndexSets


def test_raking_is_iterative_proportional_fitting():
    rng = np.random.default_rng(0)
    members, weights = rng.random((300, 5)) < 0.4, rng.dirichlet(np.ones(300))
    targets, models = np.array([0.3, 0.5, np.nan, 0.45, 0.38]), IndexSets.from_matrix(members)
    plain = weights.copy()
    for column in [0, 1, 3, 4] * 50:
        share = plain @ members[:, column]
        target = targets[column]
        plain *= np.where(members[:, column], target / share, (1 - target) / (1 - share))
    raked = rake(models.offsets, models.indices, weights, targets / (1 - targets))
    assert_allclose(raked, plain, rtol=1e-3)
