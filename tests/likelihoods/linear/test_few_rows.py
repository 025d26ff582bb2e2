"""With two or three rows, a variance is infinite unless its slope is zero in every model."""

import pytest
from numpy.testing import assert_allclose

from pybas._runner import Runner
from pybas.priors._bayes_factor import Variance
from tests.generators.regressions import mixed_units
from tests.likelihoods.linear.cases import all_models, enumerate_linear, setup


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [2, 3])
@pytest.mark.parametrize("prior", ["g-prior", "EB-local"])
@pytest.mark.parametrize("forced", [[], [0, 1]])
def test_infinite_variances_are_those_of_the_single_models(n_rows, prior, forced):
    solver, space = setup(mixed_units(n_rows, 9), prior=prior, forced=forced)
    posterior = enumerate_linear(solver, space, 512, Runner(1))
    found = all_models(solver, space, posterior).moments(Variance.POSTERIOR)
    expected = solver.moments(posterior.models, posterior.postprobs, Variance.POSTERIOR)
    assert_allclose(found.mean, expected.mean, rtol=1e-9)
    assert_allclose(found.sd, expected.sd, rtol=1e-9)
