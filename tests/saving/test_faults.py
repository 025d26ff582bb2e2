"""Fits that the first release got wrong. It wrote these files and their results, in faults.json."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybas
from tests.generators.waves import labelled_waves
from tests.saving.cases import glm
from tests.saving.make_files import results
from tests.saving.test_bad_files import Opened

FOLDER = Path(__file__).parent / "format1"
RECORD = json.loads((FOLDER / "faults.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("name", "fault"),
    [("gamma-weights", "each Gamma weight as so many rows"), ("three-levels", "'C', 'B', 'A'")],
)
def test_they_keep_their_numbers_and_say_so(name, fault, tmp_path):
    path, newdata = FOLDER / f"{name}.pybas", RECORD["newdata"]
    for _ in range(2):  # the second time from today's format
        with pytest.warns(pybas.PybasWarning, match=f"{fault}.* wrong.*fit it again"):
            fit = pybas.load(path)
        assert len(fit.warnings) == 1 and fault in " ".join(str(fit).split())
        fit = pickle.loads(pickle.dumps(fit))
        found = results(fit, newdata)["numbers"]
        found["densities"] = fit.log_predictive_density(newdata)
        for field, values in RECORD["expected"][name]["numbers"].items():
            np.testing.assert_allclose(found[field], values, 1e-7, 1e-10, err_msg=field)
        fit.save(path := tmp_path / "again.pybas")
    again = fit.update(fit.betaprior)
    np.testing.assert_allclose(again.logmarg, fit.logmarg, rtol=1e-9)
    assert again.warnings == fit.warnings and np.isfinite(fit.loo().elpd)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weights", [None, np.ones(len(labelled_waves()))])
def test_a_gamma_fit_without_weights_was_right(weights, tmp_path):
    opened = Opened(glm("positive ~ a", family="gamma", weights=weights), tmp_path / "fit.pybas")
    opened.document["format_version"] = 1
    assert not opened.load().warnings


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("linear-rounded-total", ["fitted the rounding error of a, b, c, total"]),
        ("linear-aliased-copy", []),
        ("linear-groups", ['as size_by="columns" does']),
        ("linear-nested", ["the data say nothing of site"]),
        ("linear-missed-mode", ["miss the highest mode", "no chain visited"]),
        ("glm-overdispersed", ["overdispersed for the poisson family"]),
    ],
)
def test_each_fault_of_a_search_or_a_design_is_told(name, faults, tmp_path):
    expected = json.loads((FOLDER / "faulty-results.json").read_text("utf-8"))[name]
    path = FOLDER / f"{name}.pybas"
    for _ in range(2):
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit = pybas.load(path)
        assert len(caught) == len(faults)
        for fault, issued, kept in zip(faults, caught, fit.warnings, strict=False):
            assert fault in str(issued.message) and fault in kept
        found = fit.coef().to_frame()
        np.testing.assert_allclose(found, pd.DataFrame(expected)[found.columns], 1e-6, 1e-12)
        fit.save(path := tmp_path / "again.pybas")
