"""Searches of many tasks, for this process and for others."""

import pybas
from tests.generators.regressions import regression


def weak_effects(n_rows, n_columns):
    """So weak that no models can be skipped."""
    return regression(n_rows, n_columns, [0.3], seed=1)


def linear(n_columns=24, **options):
    options = {"prior": "JZS", "keep": 100, "method": "enumerate", "seed": 1} | options
    return pybas.bas_lm("y ~ .", weak_effects(80, n_columns), skip_mass=0, **options)


def glm(n_columns=12, **options):
    options = {"keep": 100, "seed": 1} | options
    return pybas.bas_glm("I(y > 0) ~ .", weak_effects(300, n_columns), **options)
