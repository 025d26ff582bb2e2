"""With two or three rows, a variance is infinite unless its slope is zero in every model."""

import pytest
from numpy.testing import assert_allclose

from pybas._runner import Runner
from pybas.likelihoods.linear import enumerator as enumeration
from pybas.priors._bayes_factor import Variance
from tests.enumeration.problems import frame, setup


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [2, 3])
@pytest.mark.parametrize("prior", ["g-prior", "EB-local"])
@pytest.mark.parametrize("forced", [[], [0, 1]])
def test_infinite_variances_are_those_of_the_single_models(n_rows, prior, forced):
    scorer, space = setup(frame(n_rows, 9), prior=prior, forced=forced)
    posterior = enumeration.enumerate_linear(scorer, space, 512, Runner(1))
    found = enumeration.coefficient_moments(scorer, space, posterior, Variance.POSTERIOR, Runner(1))
    expected = scorer.moments(posterior.models, posterior.postprobs, Variance.POSTERIOR)
    assert_allclose(found.mean, expected.mean, rtol=1e-9)
    assert_allclose(found.sd, expected.sd, rtol=1e-9)
