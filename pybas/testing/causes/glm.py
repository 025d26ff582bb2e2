"""Causes in single generalized linear models."""

import numpy as np

from pybas._typing import BoolArray, FloatArray
from pybas.testing.causes.facts import Facts, ModelCause
from pybas.testing.comparison import distance

_SCORES = ("logmarg", "shrinkage", "intercept")
_FIELDS = (*_SCORES, "r2", "deviance", "q", "mle", "mle_se")
_KUMMER_PRIORS = ("CCH", "hyper.g", "beta.prime", "Jeffreys")


def _gaps(facts: Facts) -> FloatArray:
    """How far BAS's estimates are from the maximum, in standard errors."""
    return distance(facts.bas["mle"], facts.expected("mle"), facts.expected("mle_se")).max(axis=1)


def _diverges(facts: Facts) -> BoolArray:
    has_worse_fit = ~(facts.bas["r2"] >= facts.expected("r2") - 1e-8)
    return has_worse_fit & (_gaps(facts) >= 1e-2)


def _has_b_of_2(facts: Facts) -> bool:
    is_cch = facts.prior == "CCH" and facts.problem.parameters["beta"] == 2
    return is_cch or facts.prior in ("hyper.g", "Jeffreys")


def _stopping_bound(facts: Facts, field: str) -> FloatArray:
    gaps = _gaps(facts)
    # Its standard errors are one step older still, and Newton's method squares the error.
    bound = np.sqrt(gaps) if field == "mle_se" else gaps * np.sqrt(1 + facts.expected("q"))
    return np.where(gaps < 1e-2, 3 * bound, 0)


GLM_CAUSES = (
    ModelCause(
        "another model's intercept",
        "When BAS drops the models of prior zero, it leaves their intercepts and deviances in the "
        "list, so later models get the wrong ones.",
        ("intercept", "deviance"),
        lambda f: f.run.misaligned,
    ),
    ModelCause(
        "aliased columns",
        "BAS counts a column that repeats others as a parameter. pybas counts the rank.",
        (*_SCORES, "df", "mle", "mle_se"),
        lambda f: f.aliased,
    ),
    ModelCause(
        "separation",
        "The likelihood has no maximum. BAS reports where its iteration happened to stop; pybas "
        "scores the supremum and reports a finite estimate.",
        _FIELDS,
        lambda f: f.expected("separated"),
    ),
    ModelCause(
        "iteration diverges",
        "BAS never shortens a step, so its iteration can run away from the maximum unannounced.",
        _FIELDS,
        _diverges,
    ),
    ModelCause(
        "Gamma likelihood",
        "BAS takes a rate for a scale and uses the information of the Poisson family, so its "
        "probabilities depend on the units of y.",
        (*_SCORES, "q"),
        lambda f: f.problem.family == "gamma",
    ),
    ModelCause(
        "null deviance ignores weights",
        "BAS computes the deviance of the null model without the weights.",
        ("r2", "logmarg"),
        lambda f: f.weighted,
        lambda f, field: np.inf if field == "r2" or f.prior == "testBF.prior" else 0,
    ),
    ModelCause(
        "n is ignored",
        "BAS discards the n that is given to bic.prior, robust and intrinsic.",
        _SCORES,
        lambda f: (
            f.prior in ("bic.prior", "robust", "intrinsic")
            and f.problem.parameters.get("n", f.n) != f.n
        ),
    ),
    ModelCause(
        "EB.local at g = 0",
        "When Q <= k, BAS leaves -Q/2 out of the log marginal, which favours useless models.",
        ("logmarg",),
        lambda f: (f.prior == "EB.local") & (f.k > 0) & (f.expected("q") <= f.k),
    ),
    ModelCause(
        "Q = 0",
        "Under robust and TG, BAS gives NaN for a model whose slopes are all zero.",
        _SCORES,
        lambda f: (f.prior in ("robust", "TG")) & (f.k > 0) & (f.expected("q") < 1e-12),
    ),
    ModelCause(
        "1F1 series cut short",
        "BAS stops the series of Kummer's function after 200 terms, which is too few once the Wald "
        "statistic Q passes about 250. Beyond that it may turn to a wrong Laplace formula.",
        _SCORES,
        lambda f: (f.prior in _KUMMER_PRIORS) & (f.expected("q") > 200),
    ),
    ModelCause(
        "1F1 at b = 2",
        "Under hyper.g, Jeffreys and CCH with beta = 2, BAS's Kummer function is also inexact at "
        "moderate Q.",
        _SCORES,
        lambda f: _has_b_of_2(f) & (f.k > 0),
    ),
    ModelCause(
        "tCCH quadrature",
        "BAS integrates to an absolute tolerance of 1e-4, which often exceeds the integral.",
        _SCORES,
        lambda f: (f.prior in ("hyper.g.n", "intrinsic", "tCCH")) & (f.k > 0),
    ),
    ModelCause(
        "GLM stopping rule",
        "BAS stops iterating when the deviance changes by less than 1e-8 of itself. pybas goes on "
        "to the maximum.",
        _FIELDS,
        lambda f: True,
        _stopping_bound,
    ),
)
