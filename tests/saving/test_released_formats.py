"""The files that released versions wrote still open, whole. Mend the reader, never these files."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pybas
from tests.saving.make_files import ENV, results

FOLDERS = sorted(Path(__file__).parent.glob("format*"))


@pytest.mark.parametrize("name", ["linear-exact", "linear-sampled", "glm-exact", "glm-sampled"])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_file_gives_its_results(folder, name):
    record = json.loads((folder / "expected.json").read_text("utf-8"))
    fit, expected = pybas.load(folder / f"{name}.pybas", env=ENV), record["expected"][name]
    found = results(fit, record["newdata"])
    assert found["labels"] == expected["labels"]
    for field, values in expected["numbers"].items():
        np.testing.assert_allclose(found["numbers"][field], values, 1e-7, 1e-10, err_msg=field)
    if not fit.exact:
        plt.switch_backend("agg")
        assert len(fit.diagnostics("trace").lines) == 2  # one for each chain
        plt.close("all")
