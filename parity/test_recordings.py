"""A recording answers only the request that it was made for, on any machine."""

import numpy as np
import pandas as pd
import pytest

import pybas
from parity.cases import in_both, linear_problems, seeded
from parity.fingerprint import Fingerprint, fingerprint
from parity.record import Replay, recording_of
from pybas.testing import session

DATA = seeded(5000, 3).assign(text="a", group=pd.Categorical(["u", "v"] * 2500))


def request(code="f", data=DATA, alpha=3.0, models=None, prior="JZS"):
    models = np.eye(3, dtype=bool) if models is None else models
    return fingerprint(code, data, {"alpha": alpha, "prior": prior}, models=models)


def test_a_fingerprint_is_the_same_on_every_machine():
    assert request().matches(Fingerprint("5b98c8d3a2a97469", 5.770510597706))


def test_the_last_bits_do_not_count():
    noise = np.random.default_rng(0).normal(1, 1e-14, len(DATA))
    blurred = DATA.assign(x1=DATA["x1"] * noise + 1e-17, text=DATA["text"].astype(object))
    assert request(data=blurred, alpha=3 + 1e-13).matches(request())


@pytest.mark.parametrize(
    "change",
    [
        {"code": "stop()"},
        {"alpha": 3 + 1e-8},
        {"prior": "BIC"},
        {"models": np.eye(3, dtype=bool)[::-1]},
        {"data": DATA.assign(y=DATA["y"] + 1e-6 * (DATA.index == 77))},
        {"data": DATA.assign(y=DATA["y"].mask(DATA.index == 77))},
        {"data": DATA.assign(y=DATA["y"].to_numpy()[::-1])},
        {"data": DATA.assign(y=2 * DATA["y"])},
        {"data": DATA.assign(x1=DATA["x2"], x2=DATA["x1"])},
        {"data": DATA.rename(columns={"x1": "z"})},
        {"data": DATA.assign(group=DATA["group"].cat.reorder_categories(["v", "u"]))},
    ],
)
def test_any_other_change_counts(change):
    assert not request(**change).matches(request())


def test_another_driver_gets_no_recorded_answer(monkeypatch):
    def compare():
        test = "test_usair_under_every_pair_of_priors[BIC-beta_binomial]"
        monkeypatch.setattr(session, "call", recording_of("test_linear").replay(test))
        return in_both("bas_lm", *linear_problems()["usair"], prior="BIC", modelprior=prior)

    prior = pybas.beta_binomial(2, 5)
    assert compare().ok
    monkeypatch.setattr(session, "script", lambda name: "stop()")
    with pytest.raises(pytest.fail.Exception, match="not those that were recorded"):
        compare()


def test_a_test_must_make_just_the_recorded_requests():
    replay = Replay([(fingerprint("sum", 1, 2), 3)])
    with pytest.raises(pytest.fail.Exception, match="asks less"):
        replay.finish()
    assert replay("sum", 1, 2) == 3
    with pytest.raises(pytest.fail.Exception, match="asks more"):
        replay("sum", 1, 2)
