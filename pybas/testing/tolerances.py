"""How far a number of pybas may be from BAS's and still count as the same.

Probabilities, log marginals, shrinkage and R^2 are compared absolutely. A coefficient or a
prediction is compared in units of its size or its uncertainty, whichever is larger, and the rest
relatively. No tolerance is widened for a defect of BAS: see `causes`.
"""

import numpy as np

from pybas._typing import FloatArray
from pybas.testing.reference.problem import Problem

DESIGN_TOLERANCE = 1e-9  # over the size of a cell, or the mean size in its column
# BAS finds these by a quadrature or a root finder that is less exact than its arithmetic.
_LINEAR_SCORES = {"JZS": (1e-7, 1e-7), "hyper-g-n": (1e-6, 1e-7)}  # logmarg, shrinkage
_EXACT = dict.fromkeys(("size", "rank", "df"), 0.0) | {"priorprobs": 1e-10, "r2": 1e-10}
# BAS takes standard errors from the weights before its last step.
_GLM = {"mle": 4e-6, "mle_se": 2e-4, "q": 3e-7, "intercept": 2e-7, "deviance": 1e-8, "r2": 1e-8}


def tolerances(problem: Problem, logmarg: FloatArray, r2: FloatArray) -> dict[str, float]:
    """The tolerance of each field for these models. "postsd" and "se_fit" cover intervals too."""
    if problem.is_linear:
        of_logmarg, of_shrinkage = _LINEAR_SCORES.get(problem.prior, (1e-8, 1e-8))
        fits = dict.fromkeys(("mle", "mle_se", "mse"), 1e-8)
    else:
        of_logmarg, of_shrinkage, fits = 1e-7, 4e-8, _GLM
    # A large log marginal cannot be held to more than ten digits, and neither can what follows.
    of_logmarg = max(of_logmarg, 1e-10 * np.abs(logmarg[np.isfinite(logmarg)]).max(initial=0))
    of_mean = max(of_logmarg, fits["mle"])
    of_spread = of_errors = max(of_mean, fits["mle_se"])
    if problem.is_linear:
        # Near a perfect fit, a prediction's variance is a small difference of large numbers.
        unexplained = 1 - r2[r2 < 1].max(initial=0)
        of_errors = max(of_spread, 1e-14 * len(problem.y) / unexplained)
    return {
        **_EXACT,
        "design": DESIGN_TOLERANCE,
        **fits,
        **dict.fromkeys(("logmarg", "postprobs", "probne0"), of_logmarg),
        "shrinkage": of_shrinkage,
        **dict.fromkeys(("postmean", "fit"), of_mean),
        "postsd": of_spread,
        "se_fit": of_errors,
    }
