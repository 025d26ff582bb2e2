"""Eliminating once the columns that all models hold gives the fits of each model alone."""

import numpy as np
import pytest

from pybas.likelihoods.linear.shared_columns import sweep_shared
from pybas.priors._bayes_factor import Variance
from pybas.space.index_sets import IndexSets
from tests.generators.regressions import mixed_units
from tests.likelihoods.linear.cases import setup

SHARED = range(1, 40, 2)
CHANGES = {
    "plain": {},
    "a free column copies a shared one": {"x0": lambda d: 2 * d.x3},
    "shared columns nearly coincide": {"x5": lambda d: d.x3 + 1e-5 * d.x5},
    "shared columns are aliased": {"x5": lambda d: d.x1 - d.x3},
}


def models_with_shared_columns(n_columns):
    members = np.zeros((40, n_columns), dtype=bool)
    members[:, :40] = np.random.default_rng(1).random((40, 40)) < 0.3
    members[:, SHARED] = True
    return IndexSets.from_matrix(members)


@pytest.mark.parametrize("n_columns", [40, 1100])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.filterwarnings("ignore:some columns are nearly linearly dependent")
def test_fits_equal_those_of_each_model_alone(change, n_columns):
    solver, _ = setup(mixed_units(80, n_columns).assign(**change))
    models = models_with_shared_columns(n_columns)
    together = solver.fit_models(models, covariances=True)
    alone = [solver.fit_models(models.take([i]), covariances=True) for i in range(len(models))]
    for field, found in vars(together).items():
        expected = np.concatenate([getattr(fit, field) for fit in alone])
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=field)


def test_moments_are_the_average_of_each_model_alone():
    solver, _ = setup(mixed_units(80, 40))
    models, weights = models_with_shared_columns(40), np.full(40, 1 / 40)
    assert np.flatnonzero(sweep_shared(solver.gram, models)[1]).tolist() == list(SHARED)
    together = solver.moments(models, weights, Variance.POSTERIOR)
    alone = [solver.moments(models.take([i]), np.ones(1), Variance.POSTERIOR) for i in range(40)]
    means, sds = np.array([(one.mean, one.sd) for one in alone]).swapaxes(0, 1)
    np.testing.assert_allclose(together.mean, means.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(together.sd**2, (sds**2).mean(axis=0) + means.var(axis=0), rtol=1e-9)
