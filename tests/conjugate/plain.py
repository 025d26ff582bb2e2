"""The conjugate posterior straight from its formulas."""

from types import SimpleNamespace

import mpmath
import numpy as np


def arrays(data):
    return data.drop(columns="y").to_numpy(), data["y"].to_numpy()


def posterior(data, k, b0=0, weights=None, intercept=True, new=None, digits=None):
    """With prior precision phi K, and the intercept at x = 0 as one more coefficient.

    With `digits`, the arithmetic has that many.
    """
    x, y = arrays(data)
    n, p = x.shape
    w = np.ones(n) if weights is None else weights
    b0, new = np.full(p, b0, dtype=float), x if new is None else arrays(new)[0]
    if intercept:
        x, new = (np.column_stack([np.ones(len(rows)), rows]) for rows in (x, new))
        k, b0 = np.pad(k, (1, 0)), np.append(0, b0)
    with mpmath.workdps(digits or 15):
        if digits:
            x, y, w, k, b0, new = map(np.frompyfunc(mpmath.mpf, 1, 1), (x, y, w, k, b0, new))
        precision = (x.T * w) @ x + k
        if digits:
            inverse = np.array(mpmath.inverse(mpmath.matrix(precision.tolist())).tolist())
        else:
            inverse = np.linalg.inv(precision)
        mean = inverse @ (x.T @ (w * y) + k @ b0)
        residuals, leverage = y - x @ mean, w * ((x @ inverse) * x).sum(axis=1)
        results = {
            "mean": mean,
            "inverse": inverse,
            "squares": w @ residuals**2 + (mean - b0) @ k @ (mean - b0),
            "fit": new @ mean,
            "row_variance": ((new @ inverse) * new).sum(axis=1),
            "trace": leverage.sum(),
            "loo": w @ (residuals / (1 - leverage)) ** 2 / w.sum(),
        }
    return SimpleNamespace(**{name: np.asarray(value, float) for name, value in results.items()})
