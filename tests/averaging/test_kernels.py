"""The kernels behind predictions, intervals and draws, against plain references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pybas.averaging._projection import correlate, project
from pybas.averaging.mixtures import IntervalRequest, Mixture
from pybas.numerics import simd
from pybas.space.index_sets import IndexSets
from tests.averaging.plain import PlainMixture


def awkward_mixture(seed):
    """Heavy tails, separate modes, scales that differ by orders of magnitude, and a spike."""
    rng = np.random.default_rng(seed)
    count, spike = rng.choice([1, 2, 3, 5, 20]), rng.choice([0, 0, 0.001, 0.04, 0.3, 0.9, 0.96])
    weights = rng.dirichlet(np.full(count, rng.choice([0.3, 2]))) * (1 - spike)
    locations = rng.normal(size=count) * rng.choice([0.1, 1, 10, 300]) + rng.choice([0, 2, -3])
    scales = np.exp(rng.normal(size=count) * rng.choice([0.1, 1, 3]))
    df = np.full(count, rng.choice([1, 3, 200, np.inf])) if seed % 3 else rng.uniform(1, 30, count)
    return weights, locations, scales, df, spike


def test_equal_tailed_intervals_are_the_quantiles(instruction_set):
    for seed in range(60):
        parts, level = awkward_mixture(seed), [0.5, 0.95, 0.999][seed % 3]
        plain = PlainMixture(*parts)
        ends = Mixture(*parts).interval(IntervalRequest(level, "equal-tailed"))
        for end, below in zip(ends, [(1 - level) / 2, (1 + level) / 2], strict=True):
            assert plain.cdf(end, closed=False) - 1e-8 < below < plain.cdf(end) + 1e-8


def test_shortest_intervals_hold_their_mass_and_none_is_shorter(instruction_set):
    for seed in range(40):
        parts, level = awkward_mixture(seed), [0.5, 0.95, 0.95, 0.999][seed % 4]
        plain = PlainMixture(*parts)
        lower, upper = Mixture(*parts).interval(IntervalRequest(level))
        assert plain.mass(lower, upper) == pytest.approx(max(level, plain.spike), abs=1e-8)
        assert upper - lower <= plain.least_length(level, steps=12) * (1 + 1e-6)


@pytest.mark.parametrize("spike", [0, 0.02, 0.4])
def test_many_components_give_ends_of_equal_density(instruction_set, spike):
    rng = np.random.default_rng(1)
    weights, scales = rng.dirichlet(np.ones(3000)) * (1 - spike), rng.uniform(0.5, 2, 3000)
    parts = weights, rng.gamma(2, size=3000) - 1.5, scales, np.full(3000, 9.0), spike
    plain, (lower, upper) = PlainMixture(*parts), Mixture(*parts).interval(IntervalRequest())
    assert plain.mass(lower, upper) == pytest.approx(0.95, abs=1e-9)
    assert plain.pdf(lower) == pytest.approx(plain.pdf(upper), rel=1e-5)


def test_densities(instruction_set):
    for seed in range(12):
        parts = awkward_mixture(seed)
        x = parts[1][0] + parts[2][0] * np.linspace(-3, 3, 5)
        assert_allclose(Mixture(*parts).density(x), [*map(PlainMixture(*parts).pdf, x)], rtol=1e-5)


@pytest.mark.parametrize("n_rows", [0, 1, 8, 9, 32, 71])
def test_projection_is_the_linear_and_the_quadratic_form(instruction_set, n_rows):
    rng = np.random.default_rng(n_rows)
    models = IndexSets.from_lists([[], [3], [0, 2, 3, 6], [], range(2, 7)])
    centres, slopes = rng.normal(size=(2, len(models.indices)))
    matrices = [(root := rng.normal(size=(k, k))) @ root.T for k in models.sizes]
    x = rng.normal(size=(n_rows, 7))
    x[:, 1], x[:1, 0] = np.nan, np.nan
    linear, quadratic = simd.fastest(project)(
        models.offsets, models.indices, centres, slopes, np.concatenate(matrices, axis=None), x
    )
    for i, (columns, matrix) in enumerate(zip(models, matrices, strict=True)):
        entries = slice(*models.offsets[i : i + 2])
        z = x[:, columns] - centres[entries]
        assert_allclose(linear[i], z @ slopes[entries], atol=1e-12)
        assert_allclose(quadratic[i], np.einsum("ri,ij,rj->r", z, matrix, z), atol=1e-12)


def test_correlated_normals_have_the_covariance_even_with_an_aliased_column(instruction_set):
    root = np.random.default_rng(0).normal(size=(4, 4)) * [[1e-6], [0], [1], [1e6]]
    owners = np.ones(4, dtype=np.intp)
    matrices = np.append(2.0, root @ root.T)
    draws = simd.fastest(correlate)(np.array([1, 4]), matrices, owners, np.eye(4).ravel())
    assert_allclose(draws.reshape(4, 4).T @ draws.reshape(4, 4), root @ root.T, rtol=1e-12)
