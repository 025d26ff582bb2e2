"""The enumeration kernel against one model at a time in extended precision."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pybas._runner import Runner
from pybas.likelihoods.linear import enumerator
from pybas.numerics import simd
from pybas.priors._bayes_factor import Variance
from pybas.space.counting import count_models, prior_summary
from pybas.space.index_sets import IndexSets
from pybas.space.membership import admits
from tests.likelihoods.linear import plain
from tests.likelihoods.linear.cases import PROBLEMS, all_models, enumerate_linear
from tests.space.plain import admissible_models

SERIAL = Runner(threads=1)
pytestmark = [
    pytest.mark.parametrize("name", PROBLEMS),
    pytest.mark.filterwarnings("ignore:some columns are nearly linearly dependent"),
]


@cache
def solved(name):
    make, tolerance = PROBLEMS[name]
    solver, space = make()
    return solver, space, plain.average(solver, space), tolerance


@pytest.fixture
def tasks(request, monkeypatch):
    if request.param == "many tasks":
        monkeypatch.setattr(enumerator, "_SMALL_TASK", 40)
        monkeypatch.setattr(enumerator, "_MIN_WORTH_ORDERING", 1)


# Each build in one task, and the usual build in many.
each_route = pytest.mark.parametrize(
    ("instruction_set", "tasks"),
    [(level, "one task") for level in simd.supported_instruction_sets()]
    + [(simd.instruction_set(), "many tasks")],
    indirect=True,
)


def assert_same_moments(moments, truth, tolerance):
    sd = np.sqrt(truth.covariance.diagonal())
    sd[sd == 0] = 1
    assert_allclose((moments.mean - truth.mean) / sd, 0, atol=100 * tolerance)
    assert_allclose(
        (moments.covariance() - truth.covariance) / np.outer(sd, sd), 0, atol=100 * tolerance
    )
    assert moments.noise == pytest.approx(truth.noise, rel=100 * tolerance)


@each_route
def test_posterior(name, instruction_set, tasks):
    solver, space, truth, tolerance = solved(name)
    posterior = enumerate_linear(solver, space, len(truth.models), SERIAL)
    order = [truth.models.index(tuple(model)) for model in posterior.models]
    assert sorted(order) == list(range(len(truth.models))) == list(range(posterior.n_visited))
    assert_allclose(posterior.logmarg, truth.logmarg[order], rtol=tolerance, atol=100 * tolerance)
    assert_allclose(posterior.postprobs, truth.probs[order], rtol=0, atol=tolerance)
    assert_allclose(posterior.inclusion, truth.inclusion, rtol=0, atol=tolerance)
    assert_allclose(
        posterior.exclusion, truth.probs @ ~truth.members, rtol=1e3 * tolerance, atol=1e-290
    )
    by_size = np.bincount(sizes_of(truth, space), truth.probs, space.n_columns + 1)
    assert_allclose(posterior.size_probs, by_size, rtol=0, atol=tolerance)


@each_route
def test_sums_over_all_models_when_few_are_stored(name, instruction_set, tasks):
    solver, space, truth, tolerance = solved(name)
    posterior = enumerate_linear(solver, space, 3, SERIAL)
    assert_allclose(posterior.postprobs, np.sort(truth.probs)[::-1][:3], rtol=0, atol=tolerance)
    moments = all_models(solver, space, posterior).moments(Variance.POSTERIOR)
    assert_same_moments(moments, truth, tolerance)
    whole = all_models(solver, space, posterior)
    joint = whole.joint_inclusion(np.arange(space.n_columns))[0][1, 1]
    assert_allclose(joint, (truth.probs * truth.members.T) @ truth.members, rtol=0, atol=tolerance)
    rank, e, weights = enumerator.fit_profile(solver, whole)
    expected = truth.probs @ (truth.rank * truth.unexplained)
    assert weights @ (rank * e) == pytest.approx(expected, abs=max(tolerance, 1e-9))


@each_route
def test_draws_follow_the_posterior(name, instruction_set, tasks):
    solver, space, truth, _ = solved(name)
    posterior = enumerate_linear(solver, space, 1, SERIAL)
    models, picks = all_models(solver, space, posterior).draw(5000, np.random.default_rng(1))
    draws = models.take(picks)
    assert len(draws) == 5000
    assert admits(space, draws).all()
    counts = draws.to_matrix(space.n_columns).sum(axis=0)
    low, high = stats.binom.interval(1 - 1e-6, 5000, truth.inclusion.clip(0, 1))
    assert ((low <= counts) & (counts <= high)).all()


def test_listed_models(name):
    solver, _, truth, tolerance = solved(name)
    models = IndexSets.from_lists(truth.models)
    fits = solver.fit_models(models)
    assert (fits.rank == truth.rank).all()
    assert_allclose(fits.unexplained, truth.unexplained, rtol=100 * tolerance, atol=1e-25)
    assert_same_moments(solver.moments(models, truth.probs, Variance.POSTERIOR), truth, tolerance)


def sizes_of(truth, space):
    return space.forced_size + truth.members[:, space.leaders] @ space.unit_sizes


def test_counts_and_prior(name):
    _, space, truth, _ = solved(name)
    log_priors = np.array(list(admissible_models(space).values()))
    assert count_models(space) == len(truth.models)
    assert count_models(space, len(truth.models) - 1) == np.inf
    assert_allclose(space.log_prior(IndexSets.from_lists(truth.models)), log_priors, atol=1e-12)
    prior, summary = np.exp(log_priors) / np.exp(log_priors).sum(), prior_summary(space)
    assert_allclose(summary.inclusion, prior @ truth.members, atol=1e-12)
    by_size = np.bincount(sizes_of(truth, space), prior, space.n_columns + 1)
    assert_allclose(summary.size_probs, by_size, atol=1e-12)


def test_membership(name):
    _, space, truth, _ = solved(name)
    flips = np.random.default_rng(0).random(truth.members.shape) < 1 / max(space.n_columns, 1)
    candidates, admissible = IndexSets.from_matrix(truth.members ^ flips), set(truth.models)
    assert admits(space, candidates).tolist() == [tuple(m) in admissible for m in candidates]
