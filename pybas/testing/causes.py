"""The defects and conventions of BAS 2.0.2 that make its numbers differ from those of pybas.

A cause accounts for a number only if its condition holds for that very model or call, and pybas
agrees there with the independent calculation in `reference`. Where several conditions hold, the
first in the list is named.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybas._typing import BoolArray, FloatArray
from pybas.testing.bas import BasRun, Query
from pybas.testing.reference.averages import Reference
from pybas.testing.reference.linear import LAPLACE_PRIORS, full_model


class Facts:
    """What the conditions look at. Arrays run over the models that BAS describes in detail."""

    def __init__(self, run: BasRun, reference: Reference):
        self.run, self.reference, self.problem = run, reference, reference.problem
        self.bas = run.models
        self.prior, self.n = self.problem.prior, len(self.problem.y)
        self.alpha = self.problem.parameters.get("alpha", np.nan)
        self.k = self.right("rank") - 1
        self.e = reference.fits.unexplained[run.detailed]
        self.aliased = self.right("rank") < self.right("size")
        self.weighted = bool(np.any(self.problem.weights != 1))

    def right(self, field: str) -> Any:
        return self.reference.models[field][self.run.detailed]

    def rounding(self) -> FloatArray:
        """A bound on the relative error of a residual sum of squares from raw cross-products."""
        fits, problem = self.reference.fits, self.problem
        uncentred = problem.weights @ problem.y**2 / fits.norms[-1] ** 2
        amplification = (uncentred + fits.inflation[self.run.detailed]) * np.sqrt(self.n)
        return 10 * np.finfo(float).eps * amplification / np.maximum(self.e, 1e-300)


@dataclass(frozen=True)
class ModelCause:
    """A cause of differences in the given fields of single models.

    `bound`, if given, is the largest difference in a field that the cause can produce.
    """

    name: str
    explanation: str
    fields: tuple[str, ...]
    condition: Callable[[Facts], BoolArray | bool]
    bound: Callable[[Facts, str], FloatArray | float] = lambda facts, field: np.inf


@dataclass(frozen=True)
class CallCause:
    """A cause of differences in the given fields of `coef`, `predict` or `fitted`."""

    name: str
    explanation: str
    fields: tuple[str, ...]
    condition: Callable[[Facts, Query], BoolArray | bool]


_SCORES = ("logmarg", "shrinkage")
_LINEAR = (*_SCORES, "r2", "mse", "mle", "mle_se")
_GLM_SCORES = (*_SCORES, "intercept")
_GLM = (*_GLM_SCORES, "r2", "deviance", "q", "mle", "mle_se")
_KUMMER_PRIORS = ("CCH", "hyper.g", "beta.prime", "Jeffreys")
_ERRORS = ("se_fit", "se_pred", "se_bma_fit", "se_bma_pred", "interval", "mean_interval")
_ANSWERS = (*_ERRORS, "fit", "ypred", "postmean", "postsd", "conditionalmeans", "conditionalsd")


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
    misjudged = (facts.bas["rank"] != facts.right("rank")) & (is_delicate | facts.aliased)
    # ZS-full scores every model against the full one.
    return misjudged | (facts.prior == "ZS-full" and misjudged.any())


def _nearly_perfect(facts: Facts) -> BoolArray:
    e = full_model(facts.problem).unexplained if facts.prior == "ZS-full" else facts.e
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
        (*_LINEAR, "rank", "df"),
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
        _LINEAR,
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
        lambda f: (f.prior == "hyper-g") & (f.right("logmarg") > np.where(f.e < 0.1, 300, 600)),
    ),
    ModelCause(
        "hyper-g at high R2",
        "BAS's 2F1 function loses digits when R2 exceeds 0.9.",
        _SCORES,
        lambda f: (f.prior == "hyper-g") & (f.e < 0.1),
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
        (*_GLM_SCORES, "df", "mle", "mle_se"),
        lambda f: f.aliased,
    ),
    ModelCause(
        "separation",
        "The likelihood has no maximum. BAS reports where its iteration happened to stop; pybas "
        "scores the supremum and reports a finite estimate.",
        _GLM,
        lambda f: f.right("separated"),
    ),
    ModelCause(
        "Gamma likelihood",
        "BAS takes a rate for a scale and uses the information of the Poisson family, so its "
        "probabilities depend on the units of y.",
        (*_GLM_SCORES, "q"),
        lambda f: f.problem.family == "gamma",
    ),
    ModelCause(
        "null deviance ignores weights",
        "BAS computes the deviance of the null model without the weights.",
        ("r2",),
        lambda f: f.weighted,
    ),
    ModelCause(
        "null deviance ignores weights",
        "BAS computes the deviance of the null model without the weights.",
        ("logmarg",),
        lambda f: f.weighted and f.prior == "testBF.prior",
    ),
    ModelCause(
        "n is ignored",
        "BAS discards the n that is given to bic.prior, robust and intrinsic.",
        _GLM_SCORES,
        lambda f: (
            f.prior in ("bic.prior", "robust", "intrinsic")
            and f.problem.parameters.get("n", f.n) != f.n
        ),
    ),
    ModelCause(
        "EB.local at g = 0",
        "When Q <= k, BAS leaves -Q/2 out of the log marginal, which favours useless models.",
        ("logmarg",),
        lambda f: (f.prior == "EB.local") & (f.k > 0) & (f.right("q") <= f.k),
    ),
    ModelCause(
        "Q = 0",
        "Under robust and TG, BAS gives NaN for a model whose slopes are all zero.",
        _GLM_SCORES,
        lambda f: (f.prior in ("robust", "TG")) & (f.k > 0) & (f.right("q") < 1e-12),
    ),
    ModelCause(
        "GLM stopping rule",
        "BAS stops iterating when the deviance changes by less than 1e-8 of itself. pybas goes on "
        "to the maximum.",
        _GLM,
        lambda f: True,
        lambda f, field: {"mle": 1e-3, "mle_se": 1e-2}.get(field, 1e-5),
    ),
    ModelCause(
        "1F1 series cut short",
        "BAS stops the series of Kummer's function after 200 terms, which is too few once the Wald "
        "statistic Q passes about 250. Beyond that it may turn to a wrong Laplace formula.",
        _GLM_SCORES,
        lambda f: (f.prior in _KUMMER_PRIORS) & (f.right("q") > 200),
    ),
    ModelCause(
        "1F1 at b = 2",
        "Under hyper.g and Jeffreys, BAS's Kummer function is also inexact at moderate Q.",
        _GLM_SCORES,
        lambda f: (f.prior in ("hyper.g", "Jeffreys")) & (f.k > 0),
    ),
    ModelCause(
        "tCCH quadrature",
        "BAS integrates to an absolute tolerance of 1e-4, which often exceeds the integral.",
        _GLM_SCORES,
        lambda f: (f.prior in ("hyper.g.n", "intrinsic", "tCCH")) & (f.k > 0),
    ),
)

CALL_CAUSES = (
    CallCause(
        "BAS stops with an error",
        "BAS gives no answer to this call, so pybas was compared with the reference alone.",
        _ANSWERS,
        lambda f, query: "error" in f.run.answers[query],
    ),
    CallCause(
        "MPM loses the settings",
        "BAS refits the median probability model with the default alpha, a new g and n - 1 "
        "degrees of freedom.",
        _ANSWERS,
        lambda f, query: query.estimator == "MPM" and _refit_differs(f),
    ),
    CallCause(
        "errors ignore weights",
        "BAS computes the standard errors of predictions without the weights.",
        _ERRORS,
        lambda f, query: f.weighted and query.method == "predict",
    ),
    CallCause(
        "errors of aliased models",
        "BAS inverts singular cross-products for the standard errors of predictions.",
        _ERRORS,
        lambda f, query: query.method == "predict" and bool(f.aliased.any()),
    ),
    CallCause(
        "top is not renormalised",
        "With top, BAS averages the variances with weights that add up to less than 1.",
        ("se_bma_fit", "se_bma_pred"),
        lambda f, query: query.top is not None and query.top < len(f.run.which),
    ),
    CallCause(
        "BPM takes another model's df",
        "BAS looks up the degrees of freedom of the best predictive model in the wrong place.",
        _ERRORS,
        lambda f, query: (
            query.estimator == "BPM" and (query.top is not None or f.prior in ("AIC", "BIC"))
        ),
    ),
    CallCause(
        "predictions drop the offset",
        "BAS leaves the offset out of a GLM's predictions.",
        ("fit", "ypred"),
        lambda f, query: not f.problem.is_linear and bool(f.problem.offset.any()),
    ),
    CallCause(
        "unshrunk intercept",
        "BAS's coef pairs a GLM's shrunken slopes with the unshrunk intercept. pybas reports the "
        "intercept that reproduces the predictions.",
        ("postmean", "postsd", "conditionalmeans", "conditionalsd"),
        lambda f, query: (not f.problem.is_linear) & (np.arange(len(f.run.names)) == 0),
    ),
)

# Named only if no cause in single models is large enough.
CANCELLATION = CallCause(
    "errors magnify rounding",
    "BAS's standard errors of predictions rest on 1 - shrinkage x R2. Near a perfect fit that "
    "magnifies errors which are within the tolerance of either factor.",
    _ERRORS,
    lambda f, query: query.method == "predict" and _residual_shares_differ(f),
)


def _residual_shares_differ(facts: Facts) -> bool:
    theirs = 1 - facts.bas["shrinkage"] * facts.bas["r2"]
    errors = np.abs(theirs / facts.reference.residual_shares[facts.run.detailed] - 1)
    return bool(facts.right("postprobs") @ errors > 1e-9)


def _refit_differs(facts: Facts) -> bool:
    default_alpha = {"g-prior": facts.n, "JZS": 1}.get(facts.prior, 3)
    uses_alpha = facts.prior in ("g-prior", "JZS") or facts.prior.startswith("hyper-g")
    return (uses_alpha and facts.alpha != default_alpha) or facts.prior in (
        "EB-global",
        "AIC",
        "BIC",
    )
