"""The curve through the residuals: Cleveland's (1979) LOWESS, with R's default span."""

import numpy as np

from pybas._typing import FloatArray

_SPAN = 2 / 3
_MAX_KNOTS = 100
_MAX_ROWS = 20_000


def lowess(x: FloatArray, y: FloatArray, iterations: int) -> tuple[FloatArray, FloatArray]:
    """Knots, and the smooth at them after so many rounds that discount outliers.

    Many rows are pooled into short runs of x, which leaves the curve as it is to the eye.
    """
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    knots = np.unique(x)
    if len(knots) > _MAX_KNOTS:
        by_rank = x[np.linspace(0, len(x) - 1, _MAX_KNOTS // 2).astype(int)]
        knots = np.union1d(by_rank, np.linspace(x[0], x[-1], _MAX_KNOTS // 2))
    starts = np.arange(0, len(x), -(-len(x) // _MAX_ROWS))
    centres = np.add.reduceat(x, starts) / np.diff(starts, append=len(x))
    gaps = centres - knots[:, None]
    nearness = _tricube(np.abs(gaps))

    robustness = np.ones(len(x))
    for _ in range(iterations + 1):
        weights = nearness * np.add.reduceat(robustness, starts)
        weighted_y = nearness * np.add.reduceat(robustness * y, starts)
        smooth = _local_lines(gaps, weights, weighted_y, 1e-3 * (x[-1] - x[0]))
        empty = np.isnan(smooth)  # every neighbour is an outlier
        smooth[empty] = y[np.searchsorted(x, knots[empty])]
        errors = np.abs(y - np.interp(x, knots, smooth))
        if (cutoff := 6 * np.median(errors)) <= 1e-7 * errors.mean():
            break
        robustness = (1 - np.minimum(errors / cutoff, 1) ** 2) ** 2
    return knots, smooth


def _tricube(distances: FloatArray) -> FloatArray:
    last = min(max(int(_SPAN * distances.shape[1] + 1e-7), 2), distances.shape[1]) - 1
    bandwidth = np.partition(distances, last, axis=1)[:, last, None]
    ratios = np.divide(distances, bandwidth, out=(distances > 0) * 1.0, where=distances < bandwidth)
    return (1 - ratios**3) ** 3


def _local_lines(
    gaps: FloatArray, weights: FloatArray, weighted_y: FloatArray, min_spread: float
) -> FloatArray:
    """Each knot's weighted least-squares line at gap 0; its mean, if x hardly varies there."""
    total = weights.sum(axis=1)
    total[total == 0] = np.nan
    centre = (weights * gaps).sum(axis=1) / total
    centred = gaps - centre[:, None]
    variance = (weights * centred**2).sum(axis=1) / total
    variance[variance <= min_spread**2] = np.inf
    slope = (weighted_y * centred).sum(axis=1) / total / variance
    return weighted_y.sum(axis=1) / total - slope * centre
