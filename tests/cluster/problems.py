"""Searches of many tasks, for this process and for others."""

import numpy as np
import pandas as pd

import pybas


def noise(n_rows, n_columns):
    """Weak effects, so that no models can be skipped."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_normal((n_rows, n_columns))).add_prefix("x")
    return data.assign(y=0.3 * data.x0 + rng.standard_normal(n_rows))


def linear(n_columns=24, **options):
    options = {"prior": "JZS", "keep": 100, "method": "enumerate", "seed": 1} | options
    return pybas.bas_lm("y ~ .", noise(80, n_columns), skip_mass=0, **options)


def glm(n_columns=12, **options):
    options = {"keep": 100, "seed": 1} | options
    return pybas.bas_glm("I(y > 0) ~ .", noise(300, n_columns), **options)
