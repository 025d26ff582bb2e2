"""The functions of BAS that need no fit of its own. Where BAS is wrong, tests/ uses mpmath."""

import itertools

import numpy as np
import pytest

import pybas
from parity.cases import USAIR, linear_problems, values
from pybas.testing import session
from pybas.testing.bas import r_name

EACH_ROW = """function(name, grid, ...) {
  apply(grid, 1, function(row) do.call(getExportedValue("BAS", name), c(as.list(row), list(...))))
}"""


@pytest.mark.parametrize(
    ("name", "tolerance", "axes"),
    [
        ("hypergeometric2F1", 1e-10, [(0.5, 12, 20), (1, 2), (2.5, 4), (0, 0.3, 0.65, 0.85)]),
        ("hypergeometric1F1", 1e-10, [(0.5, 2), (2.5, 30), (-60, -3, 0, 0.01, 8, 100)]),
        ("phi1", 1e-7, [(1, 2), (0.5, 2), (2.5, 6), (-20, 0, 1, 40), (0, 0.1, 0.9)]),
        # BAS integrates to an absolute tolerance, so these integrals are kept far from 0.
        ("trCCH", 1e-5, [(1, 2), (1, 2), (0, 1.5), (0, 3), (1, 2), (0.5, 1)]),
    ],
    ids=["2F1", "1F1", "phi1", "trCCH"],
)
def test_special_functions(check, name, tolerance, axes):
    grid = np.array(list(itertools.product(*axes)), dtype=float)
    ours = getattr(pybas, name.lower())(*grid.T, log=True)
    theirs = session.call(EACH_ROW, name, grid, log=True)
    check(values(tolerance, **{f"log {name.lower()}": (ours, theirs)}))


def test_special_functions_have_the_default_scales_of_bas(check):
    arguments = {
        "hypergeometric2F1": (12, 1, 2, 0.65),
        "hypergeometric1F1": (11.14756, 0.5, 0.00175097),
        "phi1": (1, 2, 1.5, 1, 0.01),
        "trCCH": (1, 2, 1.5, 1, 1, 0.5),
    }
    pairs = {
        name.lower(): (
            getattr(pybas, name.lower())(*row),
            session.call(EACH_ROW, name, np.array([row])),
        )
        for name, row in arguments.items()
    }
    check(values(1e-7, relative=True, **pairs))


@pytest.mark.parametrize("limits", [{}, {"thresh": 0.3, "max": 0.9}], ids=["default", "limits"])
@pytest.mark.parametrize("data", ["usair", "Hald", "UScrime"])
def test_probabilities_from_p_values(check, data, limits):
    formula, frame = linear_problems()[data]
    theirs = session.call(
        """function(formula, data, ...) {
          full <- lm(as.formula(formula), data, x = TRUE, y = TRUE)
          list(joint = BAS::eplogprob(full, ...), marg = BAS::eplogprob.marg(full$y, full$x, ...))
        }""",
        *(formula, frame),
        **limits,
    )
    fit = pybas.bas_lm(formula, frame, keep=1)
    comparison = values(
        1e-10,
        eplogprob=(pybas.eplogprob(formula, frame, **limits), theirs["joint"]),
        eplogprob_marg=(pybas.eplogprob_marg(fit.y, fit.x, **limits), theirs["marg"]),
    )
    check(comparison)


@pytest.mark.parametrize("score", ["squared-error", "miss-class"])
def test_cv_summary_bas(check, score):
    pred, truth = np.abs(np.sin(np.arange(30))), (np.arange(30) % 3 == 0).astype(float)
    theirs = session.call("BAS::cv.summary.bas", pred, truth, score)
    check(values(1e-12, cv_summary_bas=(pybas.cv_summary_bas(pred, truth, score), theirs)))


@pytest.mark.parametrize("threshold", [{"k": 3}, {"prior_prob": 0.95}], ids=["k", "prior_prob"])
@pytest.mark.parametrize(
    ("formula", "data"),
    [("stack.loss ~ .", pybas.datasets.stackloss()), (USAIR, pybas.datasets.usair())],
    ids=["stackloss", "usair"],
)
def test_bayes_outlier(check, formula, data, threshold):
    theirs = session.call(
        "function(formula, data, ...) BAS::Bayes.outlier(lm(as.formula(formula), data), ...)",
        *(formula, data),
        **{r_name(name): value for name, value in threshold.items()},
    )
    ours = pybas.bayes_outlier(formula, data, **threshold)
    exact = {
        name: (getattr(ours, name), theirs[r_name(name)]) for name in ("e", "hat", "prior_prob")
    }
    check(values(1e-10, **exact))
    # That is the tolerance of R's integrate(), which BAS uses.
    check(values(1.2e-4, prob_outlier=(ours.prob_outlier, theirs["prob.outlier"])))
