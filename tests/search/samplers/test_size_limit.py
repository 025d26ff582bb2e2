"""A chain at the largest size looks at neighbours that the model prior rules out."""

import pytest

import pybas
from tests.generators.regressions import mixed_units


@pytest.mark.filterwarnings("ignore::pybas.PybasWarning")
@pytest.mark.parametrize("method", ["informed", "Gibbs"])
@pytest.mark.parametrize("groups", [None, [["x0", "x1"]]])
def test_saturated_neighbours_do_not_spoil_the_probabilities(method, groups):
    arguments = {"prior": "BIC", "modelprior": pybas.tr_poisson(2, 3), "groups": groups}
    arguments["size_by"] = "columns"
    exact = pybas.bas_lm("y ~ .", mixed_units(5, 6), **arguments)
    sampled = pybas.bas_lm(
        "y ~ .",
        mixed_units(5, 6),
        method=method,
        mcmc_iterations=20_000,
        seed=0,
        threads=1,
        **arguments,
    )
    assert ((sampled.probne0 - exact.probne0).abs() <= 4 * sampled.probne0_se + 1e-9).all()
