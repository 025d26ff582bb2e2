import numpy as np
import pytest
from numpy.testing import assert_allclose

from pybas.numerics.large_factor import triangular_factor


@pytest.mark.parametrize("shape", [(200, 130), (130, 200), (128, 128), (65, 1)])
def test_large_factor(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    expected = np.linalg.qr(matrix, mode="r")
    assert_allclose(np.abs(triangular_factor(matrix.copy())), np.abs(expected), atol=1e-12)
