import numpy as np
import pytest
from numpy.testing import assert_allclose

from pybas.numerics.resampling import thin


def test_thinning_keeps_heavy_items_and_every_partial_sum():
    weights = np.random.default_rng(0).dirichlet(np.full(5000, 0.05))
    positions, thinned = thin(weights, 0.002)
    spread = np.bincount(positions, thinned, len(weights))
    assert len(positions) <= 501
    assert_allclose(spread[weights >= 0.002], weights[weights >= 0.002], rtol=0)
    assert np.abs(np.cumsum(spread - weights)).max() <= 0.002
    assert thinned.sum() == pytest.approx(1, abs=1e-12)
