"""Small data sets, and the calls that the tests of results share."""

import numpy as np
import pandas as pd

import pybas

ESTIMATORS = ["BMA", "HPM", "MPM", "BPM"]
FOUR_COLUMNS = "y ~ x1 + x2 + x3 + x4"


def waves(n=40):
    """Data that need no random numbers. y depends on x1 and, weakly, on x2."""
    i = np.arange(1, n + 1)
    data = pd.DataFrame(
        {"x1": np.sin(i), "x2": np.cos(2 * i), "x3": np.sin(3 * i + 1), "x4": np.cos(5 * i)}
    )
    data["e"] = (7 * i**2 % 23 - 11) / 10
    return data.assign(
        y=1 + data.x1 + 0.3 * data.x2 + data.e, w=1.0 + i % 4, f=np.array(list("abc"))[i % 3]
    )


def fit_waves(formula=FOUR_COLUMNS, data=None, **options):
    """The g-prior with g = n and a uniform model prior, unless the options say otherwise."""
    options = {"prior": "g-prior", "modelprior": pybas.uniform()} | options
    return pybas.bas_lm(formula, waves() if data is None else data, **options)


def fit_usair(formula="SO2 ~ .", data=None, **options):
    return pybas.bas_lm(formula, pybas.datasets.usair() if data is None else data, **options)


def correlated(n, p, slopes=(0.5, -0.4, 0.3), seed=0):
    """Equicorrelated columns x0, x1, ..., of which the first few matter."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    return data.assign(y=x[:, : len(slopes)] @ np.array(slopes) + rng.standard_normal(n))
