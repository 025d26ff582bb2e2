import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import same_color, to_rgba
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from pybas.plots import style
from pybas.plots.smoother import lowess
from tests.generators.regressions import named_regression
from tests.plots.drawn import line, named_points, segments, ticks


def test_four_panels_with_the_titles_of_bas(fit):
    before = dict(plt.rcParams)
    assert [ax.get_title() for ax in fit.plot()] == [
        "Residuals vs Fitted",
        "Model Probabilities",
        "Model Complexity",
        "Inclusion Probabilities",
    ]
    assert len(plt.get_fignums()) == 1
    assert dict(plt.rcParams) == before


def test_given_axes_are_used_and_returned(fit):
    figure, grid = plt.subplots(2, 2)
    assert list(fit.plot([4, "residuals"], ax=grid)) == list(grid[0])
    assert fit.plot(3, ax=grid[1, 0]) is grid[1, 0]
    assert not grid[1, 1].has_data()
    assert plt.get_fignums() == [figure.number]


def test_residuals_and_the_rows_that_fit_worst(fit):
    ax = fit.plot(1)
    fitted = fit.fitted()
    residuals = fit.y - fitted
    assert_allclose(ax.lines[0].get_xydata(), np.column_stack([fitted, residuals]))
    worst = residuals.abs().nlargest(3).index
    assert named_points(ax) == {city: (fitted[city], residuals[city]) for city in worst}
    assert line(ax, "smooth") is not None
    bare = fit.plot(1, id_n=0, add_smooth=False)
    assert not bare.texts and line(bare, "smooth") is None


def test_residuals_allow_for_an_offset(usair):
    fit = pybas.bas_lm("SO2 ~ temp + offset(raindays)", usair)
    assert fit.plot(1).lines[0].get_ydata().mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.filterwarnings("ignore:the data are overdispersed")
def test_the_residuals_of_a_glm_are_on_the_scale_of_the_response(family):
    data = pybas.datasets.pima()
    formula = {"binomial": "type ~ glu + bmi", "poisson": "npreg ~ age + bmi"}[family]
    fit = pybas.bas_glm(formula, data, family=family, threads=1)
    ax = fit.plot()[0]
    fitted, residuals = ax.lines[0].get_xydata().T
    assert_allclose(fitted, fit.predict(type="response").fit)
    assert_allclose(fitted + residuals, fit.y, atol=1e-12)
    assert_allclose(line(ax, "smooth").T, lowess(fitted, residuals, 0))


@pytest.mark.filterwarnings("ignore:the 100 models that BAS kept")
def test_a_search_with_an_order_of_discovery_accumulates_in_it():
    data = named_regression(40, list("abcdefghij"))
    fit = pybas.bas_lm("y ~ .", data, method="BAS", n_models=100, seed=1, threads=1)
    ax = fit.plot(2)
    assert_allclose(ax.lines[0].get_ydata(), np.cumsum(fit.postprobs[fit.search_order]))
    assert "search order" in ax.get_xlabel()


def test_a_column_of_labels_follows_the_rows_that_were_kept(usair):
    data = usair.reset_index(names="city")
    fit = pybas.bas_lm("SO2 ~ temp + wind", data, subset="temp > 48")
    row = (fit.y - fit.fitted()).abs().idxmax()
    assert list(named_points(fit.plot(1, id_n=1, labels_id=data["city"]))) == [data["city"][row]]


def test_a_panel_function_draws_the_residuals(fit):
    ax = fit.plot(1, panel=lambda ax, x, y: ax.plot(x, y, "+", label="mine"))
    assert_allclose(line(ax, "mine").sum(axis=1), fit.y)
    assert line(ax, "smooth") is None


def test_cumulative_probability_ends_at_the_coverage(usair):
    fit = pybas.bas_lm("SO2 ~ .", usair, keep=5)
    ax = fit.plot(2)
    assert_array_equal(ax.lines[0].get_xdata(), [1, 2, 3, 4, 5])
    assert_allclose(ax.lines[0].get_ydata(), np.cumsum(fit.postprobs))
    assert f"{fit.coverage:.0%}" in ax.get_xlabel()
    assert "5 most probable of 64" in fit.plot(3).get_xlabel()


def test_complexity_names_the_highest_marginals_by_rank(fit):
    ax = fit.plot("complexity")
    assert_array_equal(ax.lines[0].get_xydata(), np.column_stack([fit.size, fit.logmarg]))
    best = np.argsort(fit.logmarg)[-3:]
    assert named_points(ax) == {str(i + 1): (fit.size[i], fit.logmarg[i]) for i in best}


def test_inclusion_probabilities_above_one_half_stand_out(fit):
    ax = fit.plot(4)
    assert_array_equal(segments(ax)[:, 1, 1], fit.probne0)
    assert ticks(ax.xaxis) == list(fit.namesx)
    colors = [to_rgba(style.VERMILION if p > 0.5 else style.GREY) for p in fit.probne0]
    assert_array_equal(ax.collections[0].get_colors(), colors)
    sideways = fit.plot(4, horizontal=True, col_in="green", col_ex=1)
    assert_array_equal(segments(sideways)[:, 1, 0], fit.probne0)
    assert ticks(sideways.yaxis) == list(fit.namesx)
    colors = ["green" if p > 0.5 else "black" for p in fit.probne0]
    assert same_color(sideways.collections[0].get_colors(), colors)


def test_subset_and_dropping_what_is_always_included(usair):
    fit = pybas.bas_lm("SO2 ~ temp + wind + precip", usair, include_always="~ wind")
    assert ticks(fit.plot(4, drop_always_included=True).xaxis) == ["temp", "precip"]
    ax = fit.plot(4, subset=["precip", 1, 2], drop_always_included=True)
    assert ticks(ax.xaxis) == ["precip", "temp"]
    assert_array_equal(segments(ax)[:, 1, 1], fit.probne0[["precip", "temp"]])
    assert ticks(fit.plot(4, subset=fit.probne0 == 1).xaxis) == ["Intercept", "wind"]


def test_captions_go_by_panel_number_or_by_place(fit):
    assert fit.plot(4, caption=list("abcd")).get_title() == "d"
    axes = fit.plot([4, 2], caption=["a", "b"], main="top", sub_caption="foot")
    assert [ax.get_title() for ax in axes] == ["a", "b"]
    assert (axes[0].figure.get_suptitle(), axes[0].figure.get_supxlabel()) == ("top", "foot")


def test_many_rows_are_all_drawn_but_rasterised():
    fit = pybas.bas_lm("y ~ .", named_regression(100_000, list("abc")), threads=1)
    marks = fit.plot(1).lines[0]
    assert len(marks.get_xdata()) == 100_000 and marks.get_rasterized()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"which": 0}, ValueError, "which"),
        ({"which": [1, 5]}, ValueError, "which"),
        ({"which": []}, ValueError, "which is empty"),
        ({"which": "resid"}, ValueError, "'residuals'"),
        ({"caption": ["a", "b"]}, ValueError, "caption"),
        ({"subset": ["tmep"]}, ValueError, "subset names 'tmep'.*temp"),
        ({"subset": [7]}, ValueError, "subset must be at most 6"),
        ({"subset": [True, False]}, ValueError, "2 booleans for 7"),
        ({"subset": 0, "drop_always_included": True}, ValueError, "no column"),
        ({"labels_id": ["a"]}, ValueError, "labels_id"),
        ({"col_in": "blurple"}, ValueError, "col_in"),
        ({"id_n": -1}, ValueError, "id_n"),
        ({"label_pos": 5}, ValueError, "label_pos"),
        ({"panel": "points"}, TypeError, "panel"),
        ({"ax": "left"}, TypeError, "ax must be"),
        ({"ax": []}, ValueError, "needs 4"),
    ],
)
def test_bad_arguments_are_named_before_a_figure_opens(fit, arguments, error, message):
    with pytest.raises(error, match=message):
        fit.plot(**arguments)
    assert not plt.get_fignums()


@pytest.mark.parametrize("iterations", [0, 3])
@pytest.mark.parametrize(("n", "tolerance"), [(60, 1e-9), (1500, 2e-3)])
def test_the_smoother_is_lowess(n, tolerance, iterations):
    from statsmodels.nonparametric.smoothers_lowess import lowess as reference

    rng = np.random.default_rng(1)
    x = rng.normal(size=n)
    y = np.sin(2 * x) + rng.standard_t(2, size=n)
    knots, smooth = lowess(x, y, iterations)
    assert_allclose(smooth, reference(y, x, it=iterations, xvals=knots), atol=tolerance)


def test_pooled_rows_give_the_curve_of_all_rows():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=70_001)
    y = np.sin(5 * x) + rng.normal(size=len(x))
    knots, smooth = lowess(x, y, 0)
    for knot, value in zip(knots[::20], smooth[::20], strict=True):
        distances = np.abs(x - knot)
        weights = (1 - np.minimum(distances / np.quantile(distances, 2 / 3), 1) ** 3) ** 3
        assert value == pytest.approx(np.polyfit(x - knot, y, 1, w=weights**0.5)[1], abs=1e-3)


def test_the_smoother_gives_the_means_of_tied_groups():
    x, y = np.repeat([1.0, 2.0], [8, 2]), np.arange(10.0)
    assert_allclose(lowess(x, y, 0), [[1, 2], [3.5, 8.5]])
    assert_allclose(lowess(np.ones(10), y, 3), [[1], [4.5]])


def test_matplotlib_is_imported_only_to_draw():
    code = (
        "import sys, pybas; pybas.bas_lm('Y ~ .', pybas.datasets.hald()).coef().confint(); "
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
