"""Run the usair example on an installed pybas, with every build of the kernels that runs here."""

import json
import os
import subprocess
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pybas
from pybas.numerics.simd import supported_instruction_sets

FORMULA = "log(SO2) ~ temp + log(mfgfirms) + log(popn) + wind + precip + raindays"
INCLUSION_IN_BAS = [1, 0.9115853, 0.3171892, 0.0922396, 0.2939445, 0.2838494, 0.2290326]

package = files("pybas")
assert Path(pybas.__file__).is_relative_to(sysconfig.get_path("platlib")), pybas.__file__
for name in ("py.typed", "priors/_bayes_factor.pyi", "testing/driver.R"):
    assert package.joinpath(name).is_file(), name

usair = pybas.datasets.usair()
fit = pybas.bas_lm(FORMULA, usair, prior="JZS", alpha=41, modelprior=pybas.uniform())
np.testing.assert_allclose(fit.probne0, INCLUSION_IN_BAS, atol=1e-6)
print(fit, fit.summary(), fit.coef().confint(), sep="\n\n")
assert pybas.bas_glm("type ~ .", pybas.datasets.pima()).probne0["glu"] > 0.99

with TemporaryDirectory() as scratch:
    folder, command = Path(scratch), Path(sysconfig.get_path("scripts"), "pybas")
    usair.to_csv(folder / "usair.csv", index=False)
    options = "--prior JZS --alpha 41 --modelprior uniform --json - --save fit --plots ."
    for level in supported_instruction_sets():
        report = subprocess.check_output(
            [command, "fit", "usair.csv", FORMULA, *options.split()],
            cwd=folder,
            env=os.environ | {"PYBAS_SIMD": level},
        )
        inclusion = [column["probne0"] for column in json.loads(report)["coefficients"].values()]
        np.testing.assert_allclose(inclusion, fit.probne0, rtol=1e-10)
    np.testing.assert_allclose(pybas.load(folder / "fit").fitted(), fit.fitted(), rtol=1e-10)
    assert (folder / "models.png").is_file()
print(f"\npybas {pybas.__version__} works on Python {sys.version.split()[0]}")
