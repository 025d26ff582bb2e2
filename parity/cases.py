"""The data of the parity tests, and the same call in pybas and in BAS."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import pybas
from parity.runs import compare
from pybas.testing import Comparison, Difference
from pybas.testing.bas import Query, run_bas
from pybas.testing.comparison import distance
from pybas.testing.translation import problem_of
from tests.public_data import load

USAIR = "log(SO2) ~ temp + log(mfgfirms) + log(popn) + wind + precip + raindays"
LINEAR_PRIORS = [
    *("g-prior", "hyper-g", "hyper-g-laplace", "hyper-g-n", "JZS", "ZS-null", "ZS-full"),
    *("EB-local", "EB-global", "AIC", "BIC"),
]
COEF = Query("coef", ("postmean", "postsd"))


def seeded(n, p, *, slopes=(1, -0.7, 0.5), family="gaussian", seed=1):
    """y on correlated columns x1, ..., xp, rounded so that every platform has the same numbers.

    NumPy never changes the stream of its legacy generator, on which the recordings depend.
    """
    rng = np.random.RandomState(seed)
    x = (rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))).round(4)
    eta = x[:, : len(slopes)] @ np.array(slopes, dtype=float)
    y = {
        "gaussian": lambda: (eta + rng.standard_normal(n)).round(4),
        "binomial": lambda: (eta + rng.logistic(size=n) > 0).astype(float),
        "poisson": lambda: rng.poisson(np.exp(eta / 4).round(4)).astype(float),
    }[family]()
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(p)]).assign(y=y)


@cache
def linear_problems():
    crime = pybas.datasets.uscrime()
    return {
        "usair": (USAIR, pybas.datasets.usair()),
        "Hald": ("Y ~ .", pybas.datasets.hald()),
        "UScrime": ("y ~ .", np.log(crime.drop(columns="So")).assign(So=crime["So"])),
        "Boston": ("medv ~ .", load("boston")),
        "30x8": ("y ~ .", seeded(30, 8)),
        "200x10": ("y ~ .", seeded(200, 10, seed=2)),
        "5000x5": ("y ~ .", seeded(5000, 5, slopes=(0.2, -0.05), seed=3)),
        "noise": ("y ~ .", seeded(60, 5, slopes=(), seed=4)),
    }


def fit_quietly(fitter, formula, data, **arguments):
    with warnings.catch_warnings(action="ignore", category=pybas.PybasWarning):
        return getattr(pybas, fitter)(formula, data, threads=1, **arguments)


def lm(formula, data, **arguments):
    return fit_quietly("bas_lm", formula, data, **arguments)


def glm(formula, data, **arguments):
    return fit_quietly("bas_glm", formula, data, **arguments)


def in_both(fitter, formula, data, queries=(COEF,), *, then=None, **arguments):
    """Make one call in pybas and in BAS, which here evaluates the formula itself, and compare."""
    arguments = {"method": "deterministic", **arguments}
    fit = fit_quietly(fitter, formula, data, **arguments)
    if then:
        name, settings = then
        fit = getattr(type(fit) if name == "update" else pybas, name)(fit, **settings)
    run = run_bas(fitter, formula, data, arguments, queries, then=then, seed=1)
    assert list(fit.namesx) == run.names
    return compare(fit, problem_of(fit), run)


def values(tolerance, *, relative=False, **pairs):
    """A comparison of plain arrays, given as quantity=(ours, theirs)."""
    differences = []
    for quantity, (ours, theirs) in pairs.items():
        ours, theirs = np.ravel(ours), np.ravel(theirs)
        assert ours.shape == theirs.shape != (0,)
        largest = float(distance(ours, theirs, theirs if relative else 1).max())
        failure = f"pybas has {ours} and R {theirs}" if largest > tolerance else ""
        differences.append(
            Difference(quantity, ours.size, largest, largest, tolerance, failure=failure)
        )
    return Comparison("BAS", tuple(differences))
