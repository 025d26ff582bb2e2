"""Changes to a call that must leave its results alone, or change only their units."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybas
from tests.properties.cases import (
    GLMS,
    LINEAR_PRIORS,
    NAMES,
    NUMERIC,
    assert_same,
    random_call,
    readings,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_call = pytest.mark.parametrize("name", NAMES)


@cache
def original(name):
    call = random_call(name)
    return call, readings(call.fit(), call.data)


def assert_unchanged(name, found):
    # Newton's method stops at 1e-8 of the deviance, and interval ends are found by iteration.
    assert_same(found, original(name)[1], 1e-6 if name in GLMS else 1e-9, 1e-5)


def read(call, **changes):
    return readings(call.fit(**changes), call.data)


@every_call
def test_order_of_rows_and_columns(name):
    call, _ = original(name)
    terms = list(np.random.default_rng(1).permutation(call.terms))
    shuffled = replace(call, data=call.data.sample(frac=1, random_state=0), terms=terms)
    assert_unchanged(name, readings(shuffled.fit(), call.data))


@every_call
def test_units_of_the_predictors(name):
    call, _ = original(name)
    units = pd.Series(np.random.default_rng(2).permutation([1e-150, -1e-9, 1e9, 1e150]), NUMERIC)
    pure, coef, prediction = read(call.with_columns(**(call.data[NUMERIC] * units)))
    coef = coef.mul(units.reindex(coef.index, fill_value=1), axis=0)
    coef["postsd"] = coef.postsd.abs()
    coef[["lower", "upper"]] = np.sort(coef[["lower", "upper"]])
    assert_unchanged(name, (pure, coef, prediction))


@pytest.mark.parametrize("name", LINEAR_PRIORS)
def test_units_of_the_response(name):
    call, _ = original(name)
    unit = 1e150 if NAMES.index(name) % 2 else 1e-150
    pure, coef, prediction = read(call.with_columns(y=call.data.y * unit))
    assert_unchanged(name, (pure, coef / unit, prediction / unit))


def test_units_of_a_gamma_response():
    call, (pure, coef, prediction) = original("gamma")
    for unit in 1e-150, 1e150:
        found = read(call.with_columns(y=call.data.y * unit))
        assert_same((*found[:2], found[2] / unit), (pure, coef[1:], prediction), 1e-6, 1e-5)


@every_call
def test_shifts(name):
    call, _ = original(name)
    shifts = {"a": call.data.a + 1e4, "c": call.data.c - 2020}
    shift = 0 if name in GLMS else 1e4
    pure, coef, prediction = read(call.with_columns(**shifts, y=call.data.y + shift))
    coef.loc["Intercept", ["postmean", "lower", "upper"]] -= shift
    prediction[["fit", "lower", "upper"]] -= shift
    assert_unchanged(name, (pure, coef, prediction))


@pytest.mark.parametrize("name", LINEAR_PRIORS)
def test_scale_of_the_weights(name):
    call, _ = original(name)
    scaled = call.with_columns(w=call.data.w * (1e100 if NAMES.index(name) % 3 else 1e-100))
    assert_unchanged(name, read(scaled))


@every_call
def test_number_of_stored_models(name):
    call, expected = original(name)
    # The intervals of unstored models rest on draws.
    assert_same(read(call, keep=2), expected, 1e-6 if name in GLMS else 1e-9, 0.03)


def test_rare_column_keeps_its_moments_when_its_models_are_not_stored():
    call, _ = original("g-prior")
    rare = {"modelprior": pybas.bernoulli([1, 1e-20, 1, 0, 0, 0]), "groups": None}
    assert_allclose(call.fit(keep=1, **rare).coef().postsd, call.fit(**rare).coef().postsd)


@every_call
@pytest.mark.filterwarnings("ignore::pybas.PybasWarning")
def test_probabilities_lie_between_0_and_1(name):
    call, _ = original(name)
    giveaway = call.data.y + 1e-5 * call.data.d
    for fit in call.fit(), call.with_columns(d=giveaway).fit():
        table = fit.inclusion()
        for values in fit.probne0, fit.postprobs, fit.shrinkage, fit.r2, table.prior:
            assert ((values >= 0) & (values <= 1)).all()
        assert fit.postprobs.sum() == pytest.approx(1, abs=1e-9)
        assert (np.diff(fit.postprobs) <= 0).all()
