import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pybas
from pybas.results.intervals import Intervals
from tests.generators.regressions import named_regression
from tests.plots.drawn import line, named_points, segments, ticks


def test_each_coefficient_has_a_spike_and_a_curve_that_peaks_at_its_probability(fit):
    coef = fit.coef(variance="bas")
    axes = coef.plot()
    assert [ax.get_title() for ax in axes] == list(fit.namesx)
    for ax, name in zip(axes, fit.namesx, strict=True):
        means, scales = coef.conditionalmeans[name], coef.conditionalsd[name]
        held, (x, curve) = (scales > 0).to_numpy(), line(ax, "density").T
        mixture = (
            stats.t.pdf(x[:, None], coef.df[held], means[held], scales[held]) @ coef.postprobs[held]
        )
        assert_allclose(curve, mixture / mixture.max() * fit.probne0[name], atol=1e-5)
        if fit.probne0[name] < 0.999:
            assert_allclose(line(ax, "spike"), [[0, 0], [0, 1 - fit.probne0[name]]])
    assert line(axes[0], "spike") is None and axes[0].get_xlim()[0] > 0


def test_a_column_outside_the_model_is_a_spike_alone(fit):
    ax = fit.coef(estimator="MPM").plot(subset="raindays")
    assert_array_equal(line(ax, "spike"), [[0, 0], [0, 1]])
    assert line(ax, "density") is None


def test_e_sets_the_tails_left_out(fit):
    coef = fit.coef(estimator="HPM", variance="bas")
    given = plt.subplots()[1]
    (ax,) = coef.plot(0.01, ["mfgfirms"], ax=given)
    ends = stats.t.ppf([0.01, 0.99], coef.df[0], coef.postmean["mfgfirms"], coef.postsd["mfgfirms"])
    assert ax is given
    assert_allclose(line(ax, "density")[[0, -1], 0], ends)
    with pytest.raises(ValueError, match="e must"):
        coef.plot(e=0.5)


def test_heavy_tails_do_not_squeeze_the_peak():
    coef = pybas.bas_lm("Y ~ X1 + X2", pybas.datasets.hald()[:4], prior="BIC").coef(estimator="HPM")
    x, curve = line(coef.plot(subset="X2"), "density").T
    assert coef.df[0] == 1
    assert np.ptp(x[curve > 0.5]) > 0.02 * np.ptp(x)


def test_a_conjugate_fit_has_curves_without_spikes(usair):
    coef = pybas.conjugate_lm("SO2 ~ temp + wind", usair).coef()
    for ax, mean, sd in zip(coef.plot(), coef.postmean, coef.postsd, strict=True):
        x, curve = line(ax, "density").T
        assert x[curve.argmax()] == pytest.approx(mean, abs=0.02 * sd)
        assert line(ax, "spike") is None


def test_intervals_of_coefficients(fit):
    table = fit.coef().confint(level=0.9)
    ax = table.plot()
    assert_array_equal(segments(ax)[:, :, 1], table[["lower", "upper"]])
    assert_array_equal(line(ax, "estimate")[:, 1], table["beta"])
    assert ticks(ax.xaxis) == list(fit.namesx) and "90%" in ax.get_ylabel()
    assert_array_equal(ax.lines[-1].get_ydata(), [0, 0])
    sideways = table.plot(horizontal=True)
    assert_array_equal(segments(sideways)[:, :, 0], table[["lower", "upper"]])
    assert ticks(sideways.yaxis) == list(fit.namesx)


def test_an_interval_of_no_width_has_no_bar(fit):
    table = fit.coef(estimator="MPM").confint()
    assert_array_equal(segments(table.plot())[:, 0, 0], range(6))  # all but raindays


def test_intervals_of_predictions_skip_missing_rows(fit, usair):
    new = usair.iloc[:4].assign(temp=[50, np.nan, 55, 60])
    table = fit.predict(new).confint("mean")
    ax = table.plot(horizontal=False)
    assert_array_equal(segments(ax)[:, :, 1], table.dropna()[["lower", "upper"]])
    assert ticks(ax.xaxis) == list(new.index) and "Mean response" in ax.get_ylabel()
    assert not len(segments(table.iloc[:0].plot()))


def test_bars_thinner_than_a_pixel_are_merged_without_losing_an_extreme():
    fit = pybas.bas_lm("y ~ .", named_regression(30_001, list("abc")), threads=1)
    table = fit.predict(estimator="HPM").confint()
    ax = table.plot()
    ends = segments(ax)[:, :, 1]
    assert len(ends) <= 2000 and len(ticks(ax.xaxis)) <= 10
    assert (ends.min(), ends.max()) == (table["lower"].min(), table["upper"].max())
    assert_array_equal(line(ax, "estimate")[:, 1], table["pred"])


def test_a_few_effects_among_many_zeros_keep_their_bars_and_get_names():
    table = Intervals(np.zeros((50_000, 3)), columns=["lower", "upper", "beta"]).add_prefix(
        "x", axis=0
    )
    table.iloc[[7, 8, 40_000]] = [[1, 3, 2], [-1, 1, 0], [-5, -3, -4]]
    ax = table.plot()
    assert_array_equal(
        segments(ax), [[[7, 1], [7, 3]], [[8, -1], [8, 1]], [[40_000, -5], [40_000, -3]]]
    )
    assert named_points(ax) == {"x7": (7, 2), "x40000": (40_000, -4)}


def test_the_table_keeps_its_picture_while_it_keeps_its_columns(fit):
    table = fit.coef().confint()
    assert isinstance(table, pd.DataFrame)
    changed = [table.drop("Intercept"), table.sort_values("beta"), np.exp(table), table * 2]
    for other in changed:
        ax = other.plot()
        assert_array_equal(line(ax, "estimate")[:, 1], other["beta"])
        assert "95%" in ax.get_ylabel()
    assert type(pickle.loads(pickle.dumps(table))) is type(table)
    assert type(table.T) is type(table[["lower", "upper"]]) is pd.DataFrame
