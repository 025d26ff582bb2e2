"""`ridge_path` against scikit-learn, refitting and single fits, and its pictures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV

import pybas
from tests.conjugate.plain import arrays
from tests.generators.regressions import weighted_regression

KAPPAS = np.geomspace(0.01, 1000, 11)


@pytest.mark.parametrize(("n", "p"), [(40, 6), (12, 11), (12, 12), (12, 40), (9000, 8)])
@pytest.mark.parametrize("intercept", [True, False])
def test_against_scikit_learn(n, p, intercept):
    data, weights, offset = weighted_regression(n, p)
    x, y = arrays(data)
    path = pybas.ridge_path(
        f"y ~ . + {intercept:d}", data, kappas=KAPPAS[::-1], weights=weights, offset=offset
    )
    search = RidgeCV(KAPPAS, fit_intercept=intercept, store_cv_results=True)
    search.fit(x, y - offset, sample_weight=weights)
    assert_allclose(path.loo_error, search.cv_results_.sum(axis=0) / weights.sum(), rtol=1e-7)
    assert path.best_kappa() == search.alpha_
    for kappa, row in path.coef(centered=False)[::5].iterrows():
        ridge = Ridge(kappa, fit_intercept=intercept).fit(x, y - offset, sample_weight=weights)
        assert_allclose(row, [ridge.intercept_] * intercept + list(ridge.coef_), rtol=1e-7)


@pytest.mark.parametrize("p", [3, 15])
def test_leave_one_out_error_against_refitting(p):
    data = weighted_regression(10, p)[0]
    fits = [pybas.conjugate_lm("y ~ .", data.drop(i), kappa=2) for i in data.index]
    predictions = pd.concat([fit.predict(data[i : i + 1]).fit for i, fit in enumerate(fits)])
    path = pybas.ridge_path("y ~ .", data, kappas=[2])
    assert_allclose(path.loo_error, ((data.y - predictions) ** 2).mean())


def test_shrinkage_factors_act_on_the_rotated_least_squares_slopes():
    data = weighted_regression(30, 5)[0]
    x = arrays(data)[0]
    _, values, vt = np.linalg.svd(x - x.mean(axis=0))
    path = pybas.ridge_path("y ~ .", data, kappas=[0, *KAPPAS])
    rotated = path.coef().to_numpy()[:, 1:] @ vt.T
    assert_allclose(path.singular_values, values)
    assert_allclose(path.shrinkage, rotated / rotated[0])
    assert_allclose(path.effective_df, path.shrinkage.sum(axis=1))
    assert_allclose(path.risk(1, phi=2).loc[0, "total"], np.sum(1 / (2 * values**2)))
    assert path.logmarg[0] == -np.inf
    assert path.fit(0).df == 30 - 6
    assert_allclose(path.loo_error[0], path.fit(0).loo_error)


@pytest.mark.parametrize("p", [5, 30])
@pytest.mark.parametrize("options", [{}, {"phi": 2}, {"nu0": 2, "ss0": 1, "standardize": True}])
def test_each_penalty_is_a_conjugate_fit(p, options):
    data = weighted_regression(20, p)[0]
    path = pybas.ridge_path("y ~ .", data, kappas=KAPPAS, **options)
    fits = [pybas.conjugate_lm("y ~ .", data, kappa=kappa, **options) for kappa in KAPPAS]
    expected = [[fit.effective_df, fit.logmarg, fit.loo_error] for fit in fits]
    assert_allclose(path.to_frame(), expected)
    assert_allclose(path.risk(0.5, phi=3), [fit.risk(0.5, phi=3) for fit in fits])
    best = max(fits, key=lambda fit: fit.logmarg)
    pd.testing.assert_frame_equal(path.fit("logmarg").summary(), best.summary())


def test_the_default_grid_spans_all_shrinkage():
    data = weighted_regression(30, 4)[0]
    path = pybas.ridge_path("y ~ .", data.assign(copy=data.x0, x1=1e6 * data.x1))
    assert path.shrinkage.shape == (100, 4)
    assert path.shrinkage.iloc[0].min() > 0.999
    assert path.shrinkage.iloc[-1].max() < 0.001
    assert f"kappa = {path.best_kappa():.5g}" in repr(path)
    assert "end of the grid" in repr(pybas.ridge_path("y ~ .", data, kappas=[1e4, 1e5]))


def test_the_trace_shows_the_slopes_and_the_best_penalties():
    data = weighted_regression(30, 3)[0].rename(columns={"x0": r"$\nonsense$"})
    path = pybas.ridge_path("y ~ .", data, kappas=[0, *KAPPAS])
    ax = path.plot(ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert_allclose(ax.lines[1 + names.index("x1")].get_ydata(), path.coef()["x1"])
    assert_allclose(ax.lines[-1].get_xdata(), path.best_kappa("logmarg"))
    assert ax.get_xscale() == "log"
    with pytest.raises(ValueError, match="not a column"):
        path.plot(subset="Intercept")


def test_pictures_of_a_wide_path():
    path = pybas.ridge_path("y ~ .", weighted_regression(10, 200)[0])
    trace, loo, logmarg = path.plot(["trace", "loo", "logmarg"], against="df")
    plt.close(trace.figure)
    assert trace.get_title() == "The 30 largest of 200 columns"
    assert_allclose(loo.lines[0].get_xydata(), path.to_frame()[["effective_df", "loo_error"]])
    assert_allclose(logmarg.lines[0].get_ydata(), path.logmarg)
