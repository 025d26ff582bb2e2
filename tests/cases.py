"""Calls that the tests of several packages share."""

import warnings

import pybas
from tests.generators.waves import waves

ESTIMATORS = ["BMA", "HPM", "MPM", "BPM"]
FOUR_COLUMNS = "y ~ x1 + x2 + x3 + x4"


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore", category=pybas.PybasWarning):
        return function(*args, **kwargs)


def quiet_fit(formula, data, function=pybas.bas_lm, **options):
    """On one thread, with a seed, and with the warnings left on the fit."""
    if function is pybas.bas_lm:
        options = {"prior": "g-prior", **options}
    return quietly(function, formula, data, **{"threads": 1, "seed": 1, **options})


def fit_waves(formula=FOUR_COLUMNS, data=None, **options):
    """The g-prior with g = n and a uniform model prior, unless the options say otherwise."""
    options = {"prior": "g-prior", "modelprior": pybas.uniform()} | options
    return pybas.bas_lm(formula, waves() if data is None else data, **options)


def fit_usair(formula="SO2 ~ .", data=None, **options):
    return pybas.bas_lm(formula, pybas.datasets.usair() if data is None else data, **options)
