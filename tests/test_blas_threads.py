import threading

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController

import pybas
from pybas._blas import one_blas_thread

BLAS = ThreadpoolController().select(user_api="blas")


def thread_counts():
    return {library.num_threads for library in BLAS.lib_controllers}


@pytest.fixture
def two_threads():
    with BLAS.limit(limits=2):
        if thread_counts() != {2}:
            pytest.skip("this BLAS has no threads that can be set")
        yield


def test_the_limit_is_lifted_after_an_error(two_threads):
    @one_blas_thread
    def fail():
        raise KeyError(thread_counts())

    with pytest.raises(KeyError, match=r"\{1\}"):
        fail()
    assert thread_counts() == {2}


def test_the_limit_lasts_until_the_last_of_overlapping_calls_ends(two_threads):
    entered, may_leave = threading.Event(), threading.Event()

    @one_blas_thread
    def second():
        entered.set()
        may_leave.wait()

    other = threading.Thread(target=second)

    @one_blas_thread
    def first():
        other.start()
        entered.wait()

    first()
    meanwhile = thread_counts()
    may_leave.set()
    other.join()
    assert (meanwhile, thread_counts()) == ({1}, {2})


def test_results_have_the_same_bits_for_any_number_of_blas_threads(two_threads):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_normal((700, 300))).add_prefix("x")
    data["y"] = data.x1 + rng.standard_normal(700)

    def results():
        fit = pybas.bas_lm("y ~ .", data, modelprior=pybas.tr_beta_binomial(1, 1, 2))
        predicted = fit.predict(se_fit=True)
        return np.concatenate([fit.logmarg, fit.coef().postsd, predicted.se_bma_fit])

    with BLAS.limit(limits=1):
        expected = results()
    np.testing.assert_array_equal(results(), expected)
