import matplotlib.pyplot as plt
import pytest

import pybas


@pytest.fixture(autouse=True)
def clean_pyplot(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda *_, **__: pytest.fail("a picture called show"))
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def usair():
    return pybas.datasets.usair(by_city=True)


@pytest.fixture(scope="session")
def fit(usair):
    return pybas.bas_lm("SO2 ~ .", usair, threads=1)
