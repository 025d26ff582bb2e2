"""What someone who knows BAS tries first, and what they are shown."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pybas
from tests.cases import fit_waves
from tests.generators.waves import waves


@pytest.mark.parametrize(
    ("name", "advice"),
    [("CCH", "write pybas.cch$"), ("confint", r"fit\.coef\(\)\.confint"), ("lasso", "'lasso'$")],
)
def test_a_name_in_rs_spelling_gets_advice(name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(pybas, name)


def test_the_summary_prints_every_model_with_plain_indicators():
    teeth = pybas.datasets.toothgrowth()
    table = pybas.bas_lm(
        "len ~ supp * factor(dose)", teeth, modelprior=pybas.uniform(), force_heredity=True
    ).summary()
    rows = {line.split()[0]: line.split()[1:] for line in str(table).splitlines()}
    assert rows["suppVC"] == ["0.991070", "1", "1", "0", "0", "1"]
    assert rows["BF"][3] == "2.81e-15"
    assert rows["dim"] == ["4", "6", "3", "1", "2"]
    assert type(table.round(2)) is pd.DataFrame


def test_names_in_the_summary_stay_text_in_a_notebook():
    data = waves()[["y", "x1"]].rename(columns={"x1": "<b>"})
    assert "<b>" not in pybas.bas_lm("y ~ .", data).summary()._repr_html_()


def test_the_print_out_names_a_constant_column():
    assert "constant" not in str(fit_waves())
    fit = fit_waves("y ~ x1 + site", waves().assign(site=7))
    assert "constant column: site" in str(fit)
    assert fit.probne0["site"] == pytest.approx(0.5)


def test_the_fit_has_the_contrasts_that_it_used():
    assert fit_waves("y ~ x1 + f").contrasts == {"f": "contr.treatment"}
    matrix = [[1, 0], [0, 1], [-1, -1]]
    np.testing.assert_array_equal(
        fit_waves("y ~ f", contrasts={"f": matrix}).contrasts["f"], matrix
    )


def test_new_rows_may_hold_booleans_as_a_category():
    data = waves().assign(t=lambda frame: frame.x1 > 0)
    fit = fit_waves("y ~ t + x2", data)
    for categories in ([False, True], [True, False]):
        new = data.assign(t=pd.Categorical(data.t, categories))
        assert fit.predict(new).fit.equals(fit.predict(data).fit)
    with pytest.raises(ValueError, match="t was True or False in the fit"):
        fit.predict(data.assign(t="yes"))


def test_values_by_name_go_to_their_columns(tmp_path):
    ordered = [0.1, 0.2, 0.3, 0.9]
    named = {"x4": 0.9, "x1": 0.1, "x3": 0.3, "x2": 0.2}
    expected = fit_waves(modelprior=pybas.bernoulli(ordered))
    for probs in (named, pd.Series(named), pd.Series(named | {"Intercept": 1}), pd.Series(ordered)):
        fit = fit_waves(modelprior=pybas.bernoulli(probs))
        assert fit.probne0.equals(expected.probne0)
        fit.save(tmp_path / "fit")
        assert pybas.load(tmp_path / "fit").modelprior == expected.modelprior
        grid = fit_waves().sensitivity(modelpriors=[pybas.bernoulli(probs)])
        np.testing.assert_allclose(grid["inclusion"][-4:], expected.probne0[1:])

    forced = fit_waves(initprobs=pd.Series({"x4": 1, "x3": 0, "x2": 0.5, "x1": 0.5}))
    assert forced.probne0[["x3", "x4"]].tolist() == [0, 1]
    first = fit_waves(n_models=1, bestmodel={"x4": 1, "x3": 0, "x2": 0, "x1": 0})
    assert first.which[0].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initprobs": {"x1": 0.5}}, "initprobs has no value for x2, x3, x4"),
        ({"modelprior": pybas.bernoulli({"X1": 0.5})}, "not a column; did you mean x1"),
        ({"groups": [["x1", "x9"]]}, "groups names x9"),
    ],
)
def test_a_wrong_name_is_traced_to_its_argument(options, message):
    with pytest.raises(ValueError, match=message):
        fit_waves(**options)


def test_the_standard_deviation_under_the_zellner_siow_prior():
    fit = pybas.bas_lm("Y ~ X1 + X2", pybas.datasets.hald(), prior="JZS")
    for variance, expected in [("posterior", 0.1435), ("bas", 0.1208)]:
        found = fit.coef(estimator="HPM", variance=variance).postsd["X1"]
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_sorted_mask_chooses_columns_by_name():
    fit = fit_waves()
    mask = fit.probne0.sort_values() > 0.5
    assert list(fit.coef().confint(mask).index) == ["x2", "x1", "Intercept"]
    ax = fit.image(subset=mask, rotate=False, ax=Figure().subplots())
    assert {label.get_text() for label in ax.get_yticklabels()} == {"Intercept", "x1", "x2"}


def test_a_score_refuses_rows_in_another_order():
    with pytest.raises(ValueError, match="same labels in different orders"):
        pybas.cv_summary_bas(fit_waves().fitted(), waves().y.sort_values())


def test_the_print_out_says_which_level_is_success():
    assert "success is 'Yes'" in str(pybas.bas_glm("type ~ glu", pybas.datasets.pima()))
