"""Seeded problems, and the conjugate posterior straight from its formulas."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pandas as pd


def problem(n, p, seed=0):
    """A frame with y, x0, x1, ...; and weights and an offset for it."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + rng.normal(0, 2, p)
    y = 3 + x[:, :3] @ np.array([1, -0.7, 0.5])[:p] + rng.standard_normal(n)
    return frame(x, y), rng.uniform(0.3, 3, n), rng.standard_normal(n)


def frame(x, y):
    return pd.DataFrame(np.column_stack([y, x]), columns=["y", *map("x{}".format, range(len(x.T)))])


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
