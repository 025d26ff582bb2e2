"""Values cross to R and back unchanged. These need base R only."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pybas.testing import RError, RUnavailableError, session


def test_arrays_keep_their_shape_and_bits(r):
    matrix = np.random.default_rng(0).normal(size=(3, 4))
    matrix[0, :2] = np.inf, np.nan
    assert_array_equal(r.call("t", matrix), matrix.T)
    assert r.call("dim", matrix).tolist() == [3, 4]
    assert r.call("identity", np.empty(0)).shape == (0,)


def test_lists_nest(r):
    back = r.call("identity", {"a": [1, None], "b": {"c": True}})
    assert back["a"][0] == 1
    assert back["a"][1] is None
    assert back["b"]["c"].dtype == bool


def test_text_is_never_run(r):
    text = '"); stop("ran"); (" `é` \\'
    assert r.call("identity", text).tolist() == [text]
    assert r.call("names", pd.DataFrame({text: [1.0]})).tolist() == [text]


def test_columns_get_the_types_that_r_would_give(r):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int8"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "text": ["NA", None, "b"],
            "grade": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
        },
        index=[7, 7, 2],
    )
    classes = r.call("function(d) sapply(d, function(x) class(x)[1])", frame)
    assert classes.tolist() == ["numeric", "logical", "character", "ordered"]
    assert_array_equal(r.call("is.na", frame), frame.isna())
    assert r.call("levels", frame["grade"]).tolist() == ["low", "mid", "high"]
    back = r.call("identity", frame)
    assert back["text"].tolist() == ["NA", None, "b"]
    assert back["grade"].tolist() == ["low", None, "high"]


def test_an_error_carries_the_message_of_r_and_prints_nothing(r, capfd):
    with pytest.raises(RError, match="no such model"):
        r.call("stop", "no such model")
    assert capfd.readouterr() == ("", "")


def test_threads_take_turns(r):
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: r.call("sum", np.arange(n + 1))[0], range(50)))
    assert sums == [n * (n + 1) / 2 for n in range(50)]


def test_without_rpy2_the_error_says_what_to_install():
    script = (
        "import sys; sys.modules['rpy2'] = None\n"
        "from pybas.testing import session; session.require_bas()"
    )
    message = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "pip install rpy2" in message
    assert 'install.packages("BAS")' in message


def test_without_bas_the_error_points_to_cran(monkeypatch):
    monkeypatch.setattr(session, "call", lambda function: np.array([False]))
    with pytest.raises(RUnavailableError, match="CRAN"):
        session.require_bas()


def test_a_crash_of_r_is_an_error_and_the_next_call_works(r):
    with pytest.raises(RError, match="R's process ended: last words"):
        r.call("function() { cat('last words\\n'); quit('no') }")
    assert r.call("sum", 1, 2) == 3


def test_ctrl_c_stops_r_and_the_next_call_gets_its_own_answer(r, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(session.pickle, "load", Mock(side_effect=KeyboardInterrupt))
        r.call("function() { Sys.sleep(600); 1 }")
    assert r.call("sum", 1, 2) == 3
