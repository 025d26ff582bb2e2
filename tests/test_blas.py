import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import pybas
from pybas import _blas
from pybas._blas import one_blas_thread
from pybas._runner import Runner
from tests.generators.regressions import regression

BLAS = ThreadpoolController().select(user_api="blas")


def thread_counts():
    return {library.num_threads for library in BLAS.lib_controllers}


@pytest.fixture
def two_threads():
    with BLAS.limit(limits=2):
        if thread_counts() != {2}:
            pytest.skip("this BLAS has no threads that can be set")
        yield


class LimitedPerThread:
    """Behaves as threadpoolctl's controller of MKL does."""

    internal_api = "mkl"

    def __init__(self):
        self.local = threading.local()

    @property
    def num_threads(self):
        return getattr(self.local, "count", 2)

    def set_num_threads(self, count):
        self.local.count = count


@pytest.fixture(params=["installed", "limited per thread"])
def blas_counts(request, monkeypatch):
    """A function that gives the calling thread's counts, which begin at 2."""
    if request.param == "installed":
        request.getfixturevalue("two_threads")
        return thread_counts
    library = LimitedPerThread()
    monkeypatch.setattr(_blas, "_loaded", lambda: [library])
    monkeypatch.setattr(_blas, "_libraries", _blas._libraries.__wrapped__)  # without its cache
    return lambda: {library.num_threads}


def test_the_limit_is_lifted_after_an_error(two_threads):
    @one_blas_thread
    def fail():
        raise KeyError(thread_counts())

    with pytest.raises(KeyError, match=r"\{1\}"):
        fail()
    assert thread_counts() == {2}


def test_overlapping_calls_each_have_the_limit_and_leave_none(blas_counts):
    entered, may_leave, seen = threading.Event(), threading.Event(), []

    @one_blas_thread
    def second():
        entered.set()
        may_leave.wait()
        seen.append(blas_counts())

    other = threading.Thread(target=second)

    @one_blas_thread
    def first():
        other.start()
        entered.wait()
        seen.append(blas_counts())

    first()
    may_leave.set()
    other.join()
    assert (seen, blas_counts()) == ([{1}, {1}], {2})


def test_workers_have_the_limit(blas_counts):
    with ThreadPoolExecutor(2) as executor:
        for runner in (Runner(threads=1), Runner(threads=2), Runner(executor=executor)):
            assert list(runner.map(lambda task: blas_counts(), range(4))) == [{1}] * 4
    assert blas_counts() == {2}


def test_results_have_the_same_bits_for_any_number_of_blas_threads(two_threads):
    data = regression(700, 300, [0, 1], seed=1)

    def results():
        fit = pybas.bas_lm("y ~ .", data, modelprior=pybas.tr_beta_binomial(1, 1, 2))
        predicted = fit.predict(se_fit=True)
        return np.concatenate([fit.logmarg, fit.coef().postsd, predicted.se_bma_fit])

    with BLAS.limit(limits=1):
        expected = results()
    np.testing.assert_array_equal(results(), expected)


def test_so_have_those_of_conjugate_regression(two_threads):
    data = regression(700, 300, [0, 1], seed=2)

    def results():
        fit, path = pybas.conjugate_lm("y ~ .", data, g=50), pybas.ridge_path("y ~ .", data)
        parts = [
            *(fit.coef().cov, fit.precision, fit.predict(se_fit=True).to_frame()),
            *(fit.draws(300, seed=1).means(), fit.update(data).summary()),
            *(path.to_frame(), path.coef(centered=False), path.fit(0).summary()),
            path.risk(np.ones(300), phi=1),
        ]
        return np.concatenate([np.ravel(part) for part in parts])

    with BLAS.limit(limits=1):
        expected = results()
    np.testing.assert_array_equal(results(), expected)
