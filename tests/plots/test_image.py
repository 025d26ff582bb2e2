import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from tests.generators.regressions import named_regression
from tests.plots.drawn import ticks


def cells(ax):
    return ax.collections[0].get_array()


def band_widths(ax):
    return np.diff(ax.collections[0].get_coordinates()[:, 0, 1])


def test_cells_hold_the_log_odds_of_the_models_that_include_them(fit):
    ax = fit.image()
    held = np.asarray(pybas.list2matrix_which(fit))[:20] == 1
    odds = np.log(fit.postprobs[:20] / fit.postprobs[19])
    assert_array_equal(~cells(ax).mask, held)
    assert_allclose(cells(ax).filled(0), held * odds[:, None], atol=1e-12)
    assert ticks(ax.xaxis) == list(fit.namesx)
    assert ticks(ax.yaxis)[:3] == ["1", "2", "3"] and ax.yaxis_inverted()
    assert "model 20" in ax.collections[0].colorbar.ax.get_ylabel()


def test_widths_follow_the_odds_and_the_last_model_stays_visible(fit):
    widths = band_widths(fit.image(6))
    odds = np.log(fit.postprobs[:6] / fit.postprobs[5])
    assert_allclose(widths[:3] / widths[0], odds[:3] / odds[0])
    assert widths[-1] > 0.02
    top = fit.postprobs[:4]
    assert_allclose(band_widths(fit.image(4, log=False)), top / top.sum())
    assert_allclose(band_widths(fit.image(4, prob=False)), 0.25)


def test_rotation_transposes(fit):
    upright, sideways = fit.image(), fit.image(rotate=False)
    assert_array_equal(cells(sideways).filled(-1), cells(upright).filled(-1).T)
    assert ticks(sideways.yaxis) == list(fit.namesx)


def test_the_intercept_is_left_out_by_name_and_not_by_a_negative_position(fit):
    assert ticks(fit.image(subset=fit.namesx.drop("Intercept")).xaxis) == list(fit.namesx[1:])
    with pytest.raises(ValueError, match="subset = -1, pass drop_always_included=True"):
        fit.image(subset=-1)


def test_a_subset_keeps_its_order(fit):
    ax = fit.image(1000, subset=["wind", "Intercept", "temp"])
    assert_array_equal(cells(ax).filled(-1), cells(fit.image(64)).filled(-1)[:, [4, 0, 1]])
    assert "Intercept" not in ticks(fit.image(drop_always_included=True).xaxis)


@pytest.mark.parametrize("color", ["rainbow", "blackandwhite"])
def test_colours_darken_with_the_odds_and_differ_from_exclusion_in_grey(fit, color):
    palette = fit.image(color=color).collections[0].cmap
    luma = [0.299, 0.587, 0.114, 0]
    lightness = palette(np.linspace(0, 1, 20)) @ luma
    assert (np.diff(lightness) < 0).all()
    assert palette.get_bad() @ luma - lightness[0] > 0.2


def test_without_intensity_there_is_one_colour(fit):
    mesh = fit.image(intensity=False).collections[0]
    assert len(np.unique(mesh.to_rgba(mesh.get_array().compressed()), axis=0)) == 1
    assert mesh.colorbar is None


def test_odds_survive_probabilities_that_underflow():
    fit = pybas.bas_lm("y ~ .", named_regression(5000, list("abc")), modelprior=pybas.uniform())
    assert fit.postprobs[-1] == 0
    assert_allclose(cells(fit.image())[:, 0], fit.logmarg - fit.logmarg[-1])


def test_label_directions(fit):
    ax = fit.image(vlas=2, rlas=0, ax=plt.subplots()[1])
    assert ax.get_xticklabels()[0].get_rotation() == ax.get_yticklabels()[0].get_rotation() == 90
    assert fit.image(vlas=1).get_xticklabels()[0].get_rotation() == 0


@pytest.mark.parametrize(
    "arguments", [{"top_models": 0}, {"color": "mauve"}, {"vlas": 4}, {"offset": 2}, {"log": "no"}]
)
def test_bad_arguments_are_named(fit, arguments):
    with pytest.raises((ValueError, TypeError), match=next(iter(arguments))):
        fit.image(**arguments)
    assert not plt.get_fignums()
