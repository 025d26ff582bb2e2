"""Causes in the results of `coef`, `predict` and `fitted`."""

import numpy as np

from pybas._typing import BoolArray
from pybas.testing.bas import Query
from pybas.testing.causes.facts import CallCause, Facts
from pybas.testing.reference.glm import INFORMATION_CRITERIA

_ERRORS = ("se_fit", "se_pred", "se_bma_fit", "se_bma_pred", "interval", "mean_interval")
_ANSWERS = (*_ERRORS, "fit", "ypred", "postmean", "postsd", "conditionalmeans", "conditionalsd")


def _is_shrunken_intercept(facts: Facts, query: Query) -> BoolArray | bool:
    if facts.problem.is_linear or query.method != "coef" or facts.prior in INFORMATION_CRITERIA:
        return False
    return np.arange(len(facts.run.names)) == 0


def _residual_shares_differ(facts: Facts) -> bool:
    theirs = 1 - facts.bas["shrinkage"] * facts.bas["r2"]
    errors = np.abs(theirs / facts.reference.residual_shares[facts.run.detailed] - 1)
    return bool(facts.expected("postprobs") @ errors > 1e-9)


def _refit_differs(facts: Facts) -> bool:
    default_alpha = {"g-prior": facts.n, "JZS": 1}.get(facts.prior, 3)
    uses_alpha = facts.prior in ("g-prior", "JZS") or facts.prior.startswith("hyper-g")
    always_differs = facts.prior in ("EB-global", "AIC", "BIC")
    return always_differs or (uses_alpha and facts.alpha != default_alpha)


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
        ("postmean", "postsd", "conditionalmeans", "conditionalsd", "interval"),
        _is_shrunken_intercept,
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
