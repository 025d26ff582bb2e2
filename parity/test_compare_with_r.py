"""`compare_with_r` on each kind of fit: it names real defects of BAS, and excuses nothing else."""

import dataclasses
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import pybas
from parity.cases import USAIR, fit_quietly, seeded
from pybas.testing import RError, assert_matches_r, compare_with_r, session

usair, hald, pima = pybas.datasets.usair(), pybas.datasets.hald(), pybas.datasets.pima()
teeth = pybas.datasets.toothgrowth()


def lm(formula, data, **arguments):
    return fit_quietly("bas_lm", formula, data, **arguments)


def glm(formula, data, **arguments):
    return fit_quietly("bas_glm", formula, data, **arguments)


def tampered(fit, field, change):
    """The fit with one field changed at its second model or column."""
    values = getattr(fit, field)
    if field in ("mle", "mle_se"):
        cells = values.values.copy()
        cells[values.offsets[1] + 1] *= 1 + change
        values = dataclasses.replace(values, values=cells)
    else:
        values = values + change * (np.arange(len(values)) == 1)
    state = {field.name: getattr(fit, field.name) for field in dataclasses.fields(fit)}
    return type("Tampered", (type(fit),), {field: values})(**state)


FITS = {
    "default": lambda: lm(USAIR, usair),
    "few_stored": lambda: lm(USAIR, usair, keep=5),
    "offset": lambda: lm("SO2 ~ temp + wind + offset(raindays)", usair),
    "zero_weights": lambda: lm(USAIR, usair, weights=(usair.index < 30).astype(float)),
    "forced": lambda: lm(USAIR, usair, include_always=["wind"], initprobs=[0, *[0.5] * 5]),
    "all_forced": lambda: lm("Y ~ X1 + X2", hald, include_always="~ X1 + X2"),
    "bernoulli_0_and_1": lambda: lm("Y ~ .", hald, modelprior=pybas.bernoulli([1, 0.3, 0, 0.6])),
    "groups": lambda: lm("len ~ supp + factor(dose)", teeth, groups=True),
    "weak_heredity": lambda: lm("SO2 ~ temp * wind", usair, force_heredity="weak"),
    "heredity_after": lambda: pybas.force_heredity_bas(lm("SO2 ~ temp * wind", usair)),
    "heredity_prior": lambda: lm("SO2 ~ temp * wind", usair, modelprior=pybas.bernoulli_heredity()),
    "heredity_eb": lambda: lm("SO2 ~ temp * wind", usair, force_heredity=True, prior="EB-global"),
    "size_prior": lambda: lm(USAIR, usair, modelprior=pybas.size_prior([1, 3, 0, 2])),
    "benchmark": lambda: lm(USAIR, usair, prior="benchmark"),
    "prior_object": lambda: lm(USAIR, usair, prior=pybas.hyper_g(4)),
    "20_columns": lambda: lm("y ~ .", seeded(100, 20), keep=100),
    "20_columns_eb": lambda: lm("y ~ .", seeded(100, 20), keep=100, prior="EB-global"),
    "20_columns_5_free": lambda: lm("y ~ .", seeded(100, 20), initprobs=[0.5] * 5 + [1] * 15),
    "150_columns": lambda: lm("y ~ .", seeded(60, 150), modelprior=pybas.tr_poisson(1, 2)),
    "listed": lambda: lm(USAIR, usair, n_models=20, method="deterministic", initprobs="eplogp"),
    "hostile_names": lambda: lm("Y ~ .", hald.rename(columns={"X1": "stop('ran') + \"é"})),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_right_fit_matches(check, kind):
    comparison = check(assert_matches_r(FITS[kind](), n_models=12))
    assert {"logmarg", "mle", "predict(HPM).se_fit"} <= set(comparison.to_frame().index)
    assert "all numbers match" in str(comparison)


def test_a_sampled_fit_is_held_to_its_monte_carlo_error(check):
    fit = lm(USAIR, usair, method="MCMC", mcmc_iterations=20_000, seed=1)
    assert "probne0, sampled" in check(compare_with_r(fit)).to_frame().index
    assert not compare_with_r(tampered(fit, "probne0", -0.1)).ok


def test_a_chain_keeps_its_own_estimate_of_g(bas):
    """Live only, because what BAS is asked depends on the chain."""
    fit = lm("y ~ .", seeded(60, 8), prior="EB-global", method="MCMC", seed=1)
    assert "the g that pybas estimated" in " ".join(assert_matches_r(fit).notes)


def test_the_report_says_what_it_left_unchecked(check):
    comparison = check(compare_with_r(FITS["150_columns"](), n_models=5))
    assert "probne0" not in comparison.to_frame().index
    assert "inclusion probabilities are unchecked" in " ".join(comparison.notes)


def sharp(n, noise):
    return seeded(n, 3).assign(y=lambda frame: frame["x1"] + noise * frame["y"])


DEFECTS = {
    "JZS quadrature": lambda: lm(USAIR, usair, prior="JZS", alpha=41),
    "JZS at k = n - 2": lambda: lm("y ~ .", seeded(6, 4), prior="JZS"),
    "hyper-g with few rows": lambda: lm("y ~ .", seeded(8, 5, slopes=()), prior="hyper-g"),
    "hyper-g turns to Laplace": lambda: lm("y ~ .", seeded(3000, 3), prior="hyper-g"),
    "hyper-g-n with few rows": lambda: lm("y ~ .", seeded(7, 4), prior="hyper-g-n"),
    "rank depends on units": lambda: lm("SO2 ~ temp + I(mfgfirms * 1e-8) + popn", usair),
    "rounding in BAS": lambda: lm("I(SO2 + 1e7) ~ temp + mfgfirms + popn", usair),
    "nearly perfect fit": lambda: lm("y ~ .", sharp(1000, 1e-4), prior="hyper-g-n"),
    "aliased columns": lambda: lm("SO2 ~ temp + popn + I(2 * temp)", usair),
    "EB-global counts columns": lambda: lm("SO2 ~ temp + popn + I(temp)", usair, prior="EB-global"),
    "ZS-full counts columns": lambda: lm("SO2 ~ temp + popn + I(temp)", usair, prior="ZS-full"),
    "errors ignore weights": lambda: lm(USAIR, usair, weights="popn"),
    "BAS stops with an error": lambda: lm("SO2 ~ temp", usair),
}
# These follow from those above in the same fits.
COMPANIONS = (
    *("BAS stops with an error", "aliased columns", "errors of aliased models", "rounding in BAS"),
)


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_of_bas_is_named(check, defect):
    # Where BAS loses the mode, its shrinkage is noise, which with some BLAS is above 1.
    noise = ["shrinkage above 1"] if defect == "nearly perfect fit" else []
    comparison = check(compare_with_r(DEFECTS[defect]()), defect, *COMPANIONS, *noise)
    assert defect in comparison.causes
    assert comparison.causes[defect].split()[-1] in str(comparison)


def test_a_defect_is_named_only_for_the_models_that_have_it(check):
    fit = DEFECTS["hyper-g with few rows"]()
    comparison = check(compare_with_r(fit), "hyper-g with few rows")
    logmarg = next(one for one in comparison.differences if one.quantity == "logmarg")
    assert logmarg.causes == {"hyper-g with few rows": np.sum(fit.size - 1 >= 8 - 3 - 1)}


@pytest.mark.parametrize(
    "field", ["logmarg", "shrinkage", "postprobs", "priorprobs", "probne0", "r2", "mle", "mle_se"]
)
@pytest.mark.parametrize("defect", [None, "JZS quadrature", "rounding in BAS"])
def test_a_wrong_number_fails_even_beside_a_defect(check, defect, field):
    fit = DEFECTS[defect]() if defect else FITS["default"]()
    comparison = compare_with_r(tampered(fit, field, 1e-6))
    assert field in [failure.quantity for failure in comparison.failures]
    assert not comparison


def test_the_assertion_says_where(check):
    with pytest.raises(AssertionError, match=r"MISMATCH in logmarg(?s:.*)at the model temp \+"):
        assert_matches_r(tampered(FITS["default"](), "logmarg", 1e-6))


def test_tolerances_can_be_replaced(check):
    fit = tampered(FITS["default"](), "logmarg", 1e-6)
    assert compare_with_r(fit, tolerances={"logmarg": 2e-6}).ok


def test_an_error_in_bas_is_reported_as_such(monkeypatch):
    monkeypatch.setattr(session, "call", Mock(side_effect=[[True], RError("no root\n")]))
    with pytest.raises(RError, match=r"BAS could not fit these data: no root$"):
        compare_with_r(FITS["default"]())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: compare_with_r(pd.DataFrame()), TypeError, "fit must be"),
        (lambda: compare_with_r(lm("Y ~ .", hald, prior="robust")), ValueError, "no prior robust"),
        (lambda: compare_with_r(lm("Y ~ .", hald), n_models=0), ValueError, "n_models"),
        (lambda: compare_with_r(lm("Y ~ .", hald), tolerances={"bf": 1}), ValueError, "logmarg"),
    ],
)
def test_bad_arguments_are_refused_before_r_starts(monkeypatch, call, error, message):
    monkeypatch.delattr(session, "call")
    with pytest.raises(error, match=message):
        call()
