"""Causes in single linear models."""

import numpy as np

from pybas._typing import BoolArray, FloatArray
from pybas.testing.causes.facts import Facts, ModelCause
from pybas.testing.reference.linear import LAPLACE_PRIORS, full_model

_SCORES = ("logmarg", "shrinkage")
_FIELDS = (*_SCORES, "r2", "mse", "mle", "mle_se")


def _rounding_bound(facts: Facts, field: str) -> FloatArray:
    bound = facts.rounding() * (facts.n if field == "logmarg" else 1)
    return np.where(facts.rounding() > 0.1, np.inf, bound)


def _misses_g(facts: Facts) -> bool:
    if facts.run.g is None:
        return False
    return not np.allclose(facts.run.g, facts.reference.models["g"], rtol=1e-10, atol=1e-10)


def _misjudges_rank(facts: Facts) -> BoolArray:
    fits, rows = facts.reference.fits, facts.run.detailed
    is_delicate = (fits.variances[rows].max(axis=1) > 1e6) | (fits.inflation[rows] > 1e13)
    misjudged = (facts.bas["rank"] != facts.expected("rank")) & (is_delicate | facts.aliased)
    # ZS-full scores every model against the full one.
    return misjudged | (facts.prior == "ZS-full" and misjudged.any())


def _nearly_perfect(facts: Facts) -> BoolArray:
    e = full_model(facts.problem).unexplained if facts.prior == "ZS-full" else facts.unexplained
    return (facts.prior in LAPLACE_PRIORS) & (e < max(1e-3, facts.n / 1e6))


LINEAR_CAUSES = (
    ModelCause(
        "another model's rank",
        "force.heredity.bas leaves the ranks of the models that it drops in the list, so later "
        "models get the wrong ones.",
        ("rank",),
        lambda f: f.run.misaligned,
    ),
    ModelCause(
        "rank depends on units",
        "BAS decides the rank with an absolute threshold, so it drops columns in small units and "
        "keeps copies in large ones.",
        (*_FIELDS, "rank", "df"),
        _misjudges_rank,
    ),
    ModelCause(
        "aliased columns",
        "Of columns that repeat each other, pybas sets the later coefficient to zero, and BAS "
        "whichever its pivoting reaches last. The fit is the same.",
        ("mle", "mle_se"),
        lambda f: f.aliased,
    ),
    ModelCause(
        "EB-global counts columns",
        "BAS estimates the common g from each model's size instead of its rank.",
        _SCORES,
        lambda f: _misses_g(f) and bool(f.aliased.any()),
    ),
    ModelCause(
        "ZS-full counts columns",
        "BAS takes the size of the full model for its rank.",
        ("logmarg",),
        lambda f: f.prior == "ZS-full" and not full_model(f.problem).active.all(),
    ),
    ModelCause(
        "rounding in BAS",
        "BAS solves from raw cross-products, which lose digits when the response has a large mean, "
        "columns are nearly collinear or the fit is nearly perfect.",
        _FIELDS,
        lambda f: True,
        _rounding_bound,
    ),
    ModelCause(
        "EB-global misses the maximum",
        "BAS's iteration does not end at the g that maximises the marginal likelihood.",
        _SCORES,
        _misses_g,
    ),
    ModelCause(
        "saturated model",
        "With no residual degrees of freedom the data say nothing about g. pybas reports the "
        "prior mean of the shrinkage.",
        ("shrinkage",),
        lambda f: (f.k == f.n - 1) & (f.prior in ("JZS", "hyper-g")),
    ),
    ModelCause(
        "JZS at k = n - 2",
        "BAS gives a model with one residual degree of freedom the log marginal 0.",
        _SCORES,
        lambda f: (f.prior == "JZS") & (f.k == f.n - 2) & (f.bas["logmarg"] == 0),
    ),
    ModelCause(
        "JZS quadrature",
        "BAS's integration over g can miss the peak. The shrinkage suffers most, and more so with "
        "many rows or a large alpha.",
        _SCORES,
        lambda f: (f.prior == "JZS") & (f.k > 0),
    ),
    ModelCause(
        "hyper-g with few rows",
        "When n <= k + alpha + 1, BAS gives the log marginal 0, and mostly the shrinkage 1.",
        _SCORES,
        lambda f: (f.prior == "hyper-g") & (f.n <= f.k + f.alpha + 1),
    ),
    ModelCause(
        "hyper-g turns to Laplace",
        "When its 2F1 function overflows, BAS silently uses a Laplace approximation.",
        _SCORES,
        lambda f: (
            (f.prior == "hyper-g")
            & (f.expected("logmarg") > np.where(f.unexplained < 0.1, 300, 600))
        ),
    ),
    ModelCause(
        "hyper-g at high R2",
        "BAS's 2F1 function loses digits when R2 exceeds 0.9.",
        _SCORES,
        lambda f: (f.prior == "hyper-g") & (f.unexplained < 0.1),
    ),
    ModelCause(
        "hyper-g-n with few rows",
        "When k >= n - 3, BAS reports exp(-logmarg) as the shrinkage.",
        ("shrinkage",),
        lambda f: (f.prior == "hyper-g-n") & (f.k >= f.n - 3),
    ),
    ModelCause(
        "shrinkage above 1",
        "A Laplace approximation can put the shrinkage above 1. pybas clips it.",
        ("shrinkage",),
        lambda f: (f.prior in LAPLACE_PRIORS) & (f.bas["shrinkage"] > 1),
    ),
    ModelCause(
        "nearly perfect fit",
        "BAS loses the mode of its Laplace approximation as R2 passes 0.999, or n / (1 - R2) "
        "passes a million.",
        _SCORES,
        _nearly_perfect,
    ),
)
