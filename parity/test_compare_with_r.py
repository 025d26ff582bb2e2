"""`compare_with_r` on each kind of fit: it names real defects of BAS, and excuses nothing else."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import pybas
from parity.cases import USAIR, lm, seeded
from pybas.testing import RError, assert_matches_r, compare_with_r, session

usair, hald = pybas.datasets.usair(), pybas.datasets.hald()
teeth = pybas.datasets.toothgrowth()


FITS = {
    "default": lambda: lm(USAIR, usair),
    "few_stored": lambda: lm(USAIR, usair, keep=5),
    "offset": lambda: lm("SO2 ~ temp + wind + offset(raindays)", usair),
    "zero_weights": lambda: lm(USAIR, usair, weights=(usair.index < 30).astype(float)),
    "forced": lambda: lm(USAIR, usair, include_always=["wind"], initprobs=[0, *[0.5] * 5]),
    "all_forced": lambda: lm("Y ~ X1 + X2", hald, include_always="~ X1 + X2"),
    "bernoulli_0_and_1": lambda: lm("Y ~ .", hald, modelprior=pybas.bernoulli([1, 0.3, 0, 0.6])),
    "groups": lambda: lm("len ~ supp + factor(dose)", teeth, groups=True),
    "groups_by_column": lambda: lm(
        "len ~ factor(dose) + supp", teeth, groups=True, size_by="columns"
    ),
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


CAUSES = {
    "zero_weights": ["rows of weight 0"],
    "heredity_eb": ["MPM loses the settings"],
    "prior_object": ["MPM loses the settings"],
}
ADMITTED, PRIOR = "which models the constraints admit", "priorprobs"
TOO_MANY = ["the other models, and so inclusion probabilities", "averages over all the models"]
UNCHECKED = {
    "groups": [ADMITTED, PRIOR],
    "groups_by_column": [ADMITTED],
    "weak_heredity": [ADMITTED],
    "heredity_after": [ADMITTED, PRIOR],
    "heredity_prior": [ADMITTED, PRIOR],
    "heredity_eb": [ADMITTED],
    "size_prior": [PRIOR],
    "20_columns": TOO_MANY,
    "20_columns_eb": [*TOO_MANY, "g"],
    "150_columns": [*TOO_MANY, PRIOR],
}


@pytest.mark.parametrize("kind", FITS)
def test_a_right_fit_matches_and_the_verdict_lists_the_gaps(check, kind):
    comparison = assert_matches_r(FITS[kind](), n_models=12)
    check(comparison, *CAUSES.get(kind, []), may_be_loose=kind in UNCHECKED)
    compared = {"x", "logmarg", "mle", "predict(HPM, new rows).se_fit", "default coef(MPM).postsd"}
    assert compared <= set(comparison.to_frame().index)
    assert set(comparison.unchecked) == set(UNCHECKED.get(kind, []))
    assert comparison.complete == (kind not in UNCHECKED)
    verdict = " ".join(str(comparison).partition("\n\n")[0].split())
    assert all(gap in verdict for gap in comparison.unchecked)
    assert ("all numbers match" in verdict) == (kind not in UNCHECKED | CAUSES)


SAMPLERS = {
    "MCMC": {"method": "MCMC", "mcmc_iterations": 400_000, "thin": 3},
    "informed": {"method": "informed"},
    "importance": {"method": "AMCMC", "importance_sampling": True},
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_precise_sample_matches(check, sampler):
    comparison = check(compare_with_r(lm(USAIR, usair, seed=1, **SAMPLERS[sampler])))
    assert {"probne0, sampled", "default coef(BMA).postsd"} <= set(comparison.to_frame().index)
    assert "all numbers match" in str(comparison)


def test_a_sample_with_rare_columns_is_averaged_over_its_best_models(check):
    fit = lm("y ~ .", seeded(400, 7), modelprior=pybas.bernoulli(0.01), method="MCMC", seed=1)
    comparison = check(compare_with_r(fit, n_models=2), may_be_loose=True)
    assert "too few with some columns" in comparison.unchecked["averages over all the models"]


def test_a_short_chain_is_too_loose_to_tell(check):
    fit = lm(USAIR, usair, method="MCMC", mcmc_iterations=500, seed=1)
    comparison = check(compare_with_r(fit), may_be_loose=True)
    assert comparison.to_frame()["verdict"]["probne0, sampled"] == "too loose to tell"
    assert "INCOMPLETE.\nToo loose to tell: " in str(comparison)
    assert not comparison.complete


@pytest.mark.parametrize("method", ["MCMC+BAS", "MCMC"])
def test_a_sample_that_is_renormalised_is_compared_exactly(bas, method):
    """Live only, because what BAS is asked depends on the chain."""
    fit = lm(USAIR, usair, method=method, n_models=30, renormalize=True, seed=1)
    assert "all numbers match" in str(compare_with_r(fit))


def test_a_chain_keeps_its_own_estimate_of_g(bas):
    """Live only, because what BAS is asked depends on the chain."""
    fit = lm("y ~ .", seeded(60, 8), prior="EB-global", method="MCMC", seed=1)
    assert "the g that pybas estimated" in assert_matches_r(fit).unchecked["g"]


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
    "MPM loses the settings",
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


def test_an_error_in_bas_is_reported_as_such(monkeypatch):
    monkeypatch.setattr(session, "call", Mock(side_effect=[[True], *[RError("no root\n")] * 2]))
    with pytest.raises(RError, match=r"BAS could not fit these data: no root$"):
        compare_with_r(FITS["default"]())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: compare_with_r(pd.DataFrame()), TypeError, "fit must be"),
        (lambda: compare_with_r(lm("Y ~ .", hald, prior="robust")), ValueError, "no prior robust"),
        (lambda: compare_with_r(lm("Y ~ .", hald), n_models=0), ValueError, "n_models"),
        (lambda: compare_with_r(lm("Y ~ .", hald), tolerances={"bf": 1}), ValueError, "logmarg"),
        (
            lambda: compare_with_r(lm("Y ~ X1", hald), usair),
            ValueError,
            "'X1', which is in neither",
        ),
        (lambda: compare_with_r(lm("Y ~ X1", hald), 200), TypeError, "data must be"),
    ],
)
def test_bad_arguments_are_refused_before_r_starts(monkeypatch, call, error, message):
    monkeypatch.delattr(session, "call")
    with pytest.raises(error, match=message):
        call()
