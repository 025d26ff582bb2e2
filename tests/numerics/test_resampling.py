"""Thinning keeps heavy items and the total, and is unbiased for the light ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pybas.numerics.resampling import thin, threshold_for

WEIGHTS = np.random.default_rng(0).dirichlet(np.full(300, 0.2))


def thinned(threshold, offset=None):
    positions, weights = thin(WEIGHTS, threshold, offset)
    return np.bincount(positions, weights, len(WEIGHTS))


@pytest.mark.parametrize("size", [5, 40, 120])
def test_heavy_items_and_the_total_stay(size):
    threshold = threshold_for(WEIGHTS, size)
    found, is_heavy = thinned(threshold), threshold <= WEIGHTS
    assert abs(np.count_nonzero(found) - size) <= 2
    assert (found[is_heavy] == WEIGHTS[is_heavy]).all()
    assert found.sum() == pytest.approx(1)


def test_a_uniform_offset_is_unbiased():
    offsets = (np.arange(2000) + 0.5) / 2000
    mean = np.mean([thinned(0.01, offset) for offset in offsets], axis=0)
    assert_allclose(mean, WEIGHTS, atol=0.01 / 2000)


def test_thinning_keeps_heavy_items_and_every_partial_sum():
    weights = np.random.default_rng(0).dirichlet(np.full(5000, 0.05))
    positions, thinned = thin(weights, 0.002)
    spread = np.bincount(positions, thinned, len(weights))
    assert len(positions) <= 501
    assert_allclose(spread[weights >= 0.002], weights[weights >= 0.002], rtol=0)
    assert np.abs(np.cumsum(spread - weights)).max() <= 0.002
    assert thinned.sum() == pytest.approx(1, abs=1e-12)
