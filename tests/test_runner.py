import threading

from pybas._runner import Runner


def test_the_default_number_of_threads_is_within_the_cpu_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats it as it does a quota
    threads = Runner().map(lambda task: threading.current_thread(), range(4))
    assert set(threads) == {threading.current_thread()}
