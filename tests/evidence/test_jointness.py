import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybas
from tests.evidence.plain import Listing
from tests.generators.regressions import regression, with_interaction


def listed_cells(fit, names):
    listing = Listing(fit)
    holds = listing.members[:, fit.namesx.get_indexer(names) - 1].T
    return np.array(
        [
            [
                [[listing.log_probability((i == a) & (j == b)) for j in holds] for i in holds]
                for b in (False, True)
            ]
            for a in (False, True)
        ]
    )


@pytest.mark.parametrize("storage", [{}, {"keep": 1, "skip_mass": 1e-9}], ids=str)
@pytest.mark.parametrize(("n", "strength"), [(60, 0.3), (2000, 6.0)])
@pytest.mark.parametrize(
    "settings",
    [
        {"include_always": ["b"]},
        {"force_heredity": "weak"},
        {"force_heredity": True, "modelprior": pybas.tr_beta_binomial(1, 1, 4)},
    ],
    ids=["forced", "weak", "strong and truncated"],
)
def test_every_cell_is_right_on_the_log_scale(settings, n, strength, storage):
    fit = pybas.bas_lm("y ~ a * f + a * b", with_interaction(n, strength), **settings, **storage)
    found = fit.jointness()
    assert found.exact
    assert_allclose(found.log_cells, listed_cells(fit, found.names), rtol=1e-9, atol=1e-5)


@pytest.mark.parametrize("keep", [None, 3])
def test_a_glm(keep):
    fit = pybas.bas_glm("type ~ .", pybas.datasets.pima("all"), keep=keep, threads=1)
    found = fit.jointness(["glu", "bmi", "skin", "age"])
    assert_allclose(found.log_cells, listed_cells(fit, found.names), atol=1e-5)


def test_measures_tell_substitutes_from_complements():
    data = regression(200, 4, [])
    data["x1"] = data["x0"] + 0.05 * data["x1"]
    data["x3"] = data["x2"] + 0.1 * data["x3"]
    data["y"] += data["x0"] + 2.5 * (data["x2"] - data["x3"])
    found = pybas.bas_lm("y ~ .", data).jointness()
    pairs, cells = found.to_frame(), np.exp(found.log_cells)[:, :, 2, 3]
    assert pairs.loc[("x0", "x1"), "doppelhofer_weeks"] < -2
    assert pairs.loc[("x2", "x3"), "doppelhofer_weeks"] > 2
    one = cells[0, 1] + cells[1, 0]
    odds_ratio = cells[1, 1] * cells[0, 0] / (cells[0, 1] * cells[1, 0])
    expected = [cells[1, 1], cells[1, 1] / one, cells[1, 1] / (1 - cells[0, 0]), np.log(odds_ratio)]
    assert_allclose(pairs.loc[("x2", "x3")], expected)
    assert "x0 & x1" in repr(found)


def test_a_sample_estimates_the_table_and_claims_no_infinity():
    data = regression(60, 6, [3, 0.3, 0.3], shared=1)
    exact = pybas.bas_lm("y ~ .", data).jointness()
    found = pybas.bas_lm("y ~ .", data, method="informed", seed=1, threads=1).jointness()
    assert not found.exact
    assert_allclose(found.joint, exact.joint, atol=0.02)
    assert found.doppelhofer_weeks["x0"].isna().all()
    assert_allclose(
        found.doppelhofer_weeks.iloc[1, 2], exact.doppelhofer_weeks.iloc[1, 2], atol=0.3
    )
    assert np.isfinite(exact.doppelhofer_weeks["x0"].iloc[1:]).all()


def test_wide_data_show_the_most_probable_columns():
    data = regression(40, 150, [0, 2])
    fit = pybas.bas_lm("y ~ .", data, modelprior=pybas.tr_beta_binomial(1, 1, 2))
    joint = fit.jointness().joint
    assert joint.shape == (100, 100) and "x1" in joint.index
    assert_allclose(np.diag(joint), fit.probne0[joint.index], rtol=1e-8)


@pytest.mark.parametrize(
    ("subset", "message"), [("x0", "from 2 to"), (["x0", "z"], "subset names")]
)
def test_a_bad_subset_is_refused(subset, message):
    with pytest.raises(ValueError, match=message):
        pybas.bas_lm("y ~ .", regression(20, 3, [1])).jointness(subset)
