"""Every result pickles, also once all its fields have been read and cached."""

import inspect
import pickle
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import pybas
from tests.cases import quietly
from tests.generators.waves import labelled_waves
from tests.saving.cases import FITS

pytestmark = pytest.mark.filterwarnings("ignore::pybas.PybasWarning")

NEW = labelled_waves().iloc[:3]


def read_fields(result):
    members = inspect.getmembers(type(result), lambda m: isinstance(m, property | cached_property))
    found = {}
    for name in (name for name, _ in members if not name.startswith("_")):
        with suppress(ValueError):  # such as the marginal likelihood under an improper prior
            found[name] = getattr(result, name)
    return found


def assert_pickles(result):
    unread = pickle.loads(pickle.dumps(result))
    expected = read_fields(result)
    for copy in (unread, pickle.loads(pickle.dumps(result))):
        assert repr(copy) == repr(result)
        for name, value in read_fields(copy).items():
            if isinstance(value, pd.Series | pd.DataFrame):
                assert value.equals(expected[name]), name
            elif isinstance(value, np.ndarray | float) and np.asarray(value).dtype != object:
                np.testing.assert_array_equal(value, expected[name], err_msg=name)


def assert_estimates_pickle(fit):
    coefficients, prediction = fit.coef(), fit.predict(NEW, se_fit=True)
    intervals = [coefficients.confint(nsim=100), prediction.confint(nsim=100)]
    for result in (coefficients, prediction, fit.draws(10, seed=1), fit):
        assert_pickles(result)
    for interval in intervals:
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(interval)), interval)


@pytest.mark.parametrize(
    "case", ["enumerated", "partly stored", "informed", "probit, partly stored", "MCMC GLM"]
)
def test_averaged_fits_and_their_results(case):
    fit = quietly(FITS[case])
    assert_estimates_pickle(fit)
    for result in (
        fit.predict(NEW, se_fit=True, estimator="BPM"),
        fit.coef(estimator="MPM"),
        fit.inclusion(),
        fit.jointness(),
        fit.model_size(),
        fit.shrinkage_posterior(),
        fit.sensitivity(["BIC", "g-prior"]),
        fit.loo(),
        fit,
    ):
        assert_pickles(result)
    assert pickle.loads(pickle.dumps(fit.which))[0].tolist() == fit.which[0].tolist()


@pytest.mark.parametrize("prior", ["ridge", "g-prior", "flat"])
def test_conjugate_fits_and_their_results(prior):
    assert_estimates_pickle(pybas.conjugate_lm("y ~ a + b + f", labelled_waves(), prior=prior))


def test_other_results():
    data = labelled_waves()
    assert_pickles(pybas.ridge_path("y ~ a + b + f", data))
    assert_pickles(pybas.bayes_outlier("y ~ a", data=data, k=3))
    assert_pickles(pybas.bayesglm_fit(data[["a"]].assign(one=1), data.y > 1))
