"""What someone who knows BAS tries first, and what they are shown."""

import numpy as np
import pandas as pd
import pytest

import pybas
from tests.results.cases import fit_waves, waves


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
    assert rows["suppVC"] == ["0.99107", "1", "1", "0", "0", "1"]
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
