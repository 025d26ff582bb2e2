import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybas
from tests.generators.regressions import regression

NAME = r"$\bad{$"


@pytest.fixture(scope="module")
def fit():
    data = regression(40, 3, [3, 0.3]).rename(columns={"x1": NAME})
    return pybas.bas_lm("y ~ .", data.set_axis([NAME + str(i) for i in range(40)]))


def drawn(ax):
    ax.figure.draw_without_rendering()  # text that was read as TeX would fail here
    return ax


def test_inclusion(fit):
    table = fit.inclusion().sort_values("log_bayes_factor")
    ax = drawn(table.plot())
    assert_allclose([bar.get_width() for bar in ax.patches], table["log_bayes_factor"].dropna())
    assert NAME in [label.get_text() for label in ax.get_yticklabels()]
    assert type(table[["prior"]]) is pd.DataFrame


def test_bounds_are_marked():
    fit = pybas.bas_lm("y ~ .", regression(80, 3, [3]), method="Gibbs", seed=1, threads=1)
    assert [text.get_text() for text in fit.inclusion().plot().get_legend().texts] == [
        "lower bound"
    ]


@pytest.mark.parametrize("measure", ["joint", "ley_steel_share", "doppelhofer_weeks"])
def test_jointness(fit, measure):
    found = fit.jointness()
    cells = drawn(found.plot(measure)).collections[-1].get_array()
    assert_allclose(cells[1, 1], getattr(found, measure).iloc[2, 1])
    assert cells.mask[0, 1]


def test_model_size(fit):
    table = fit.model_size()
    ax = table.plot(ax=plt.subplots()[1])
    assert_allclose([bar.get_height() for bar in ax.patches], table["posterior"])
    assert_allclose(ax.lines[0].get_ydata(), table["prior"])


def test_shrinkage(fit):
    found = fit.shrinkage_posterior()
    u, heights = found.plot().lines[0].get_data()
    assert_allclose(heights, found.density(u), atol=0.005 * heights.max())
    local = fit.update("EB-local").shrinkage_posterior().plot()
    assert_allclose(sum(bar.get_height() for bar in local.patches), 1, atol=0.002)
    assert_allclose(
        fit.update("g-prior").shrinkage_posterior().plot().lines[0].get_xdata(), 40 / 41
    )


def test_sensitivity(fit):
    grid = fit.sensitivity(["BIC", "JZS"], modelpriors=[pybas.uniform(), pybas.bernoulli(0.1)])
    assert_allclose(drawn(grid.plot()).collections[0].get_array(), grid.wide().T)
    by_g = fit.sensitivity(g=[100, 1, 10])
    line = drawn(by_g.plot()).lines[1]
    assert_allclose(line.get_xdata(), [1, 10, 100])
    assert_allclose(line.get_ydata(), by_g.wide().iloc[1, [1, 2, 0]])


def test_loo(fit):
    found = fit.loo()
    ax, values = drawn(found.plot(1)), found.pointwise["log_density"]
    assert_allclose(ax.lines[0].get_ydata(), values)
    assert [text.get_text() for text in ax.texts] == [values.index[np.argmin(values)]]
