"""Seeded linear problems, as a solver and a space."""

import numpy as np

import pybas
from pybas._runner import Runner
from pybas.design.build import build_design
from pybas.likelihoods.linear.enumerator import TreeEnumerator
from pybas.likelihoods.linear.solver import LinearSolver
from pybas.priors.linear import resolve_linear_prior
from pybas.space.build import build_space
from tests.generators.regressions import mixed_units, with_factors


def setup(data, formula="y ~ .", prior="g-prior", modelprior=None, weights=None, **constraints):
    design = build_design(formula, data, weights=weights)
    solver = LinearSolver(design, resolve_linear_prior(prior, None, *design.x.shape))
    return solver, build_space(design, modelprior or pybas.beta_binomial(), **constraints)


def enumerate_linear(solver, space, keep, runner, skip_mass=None):
    return TreeEnumerator(space, runner, skip_mass, solver).totals(keep)


def all_models(solver, space, summary):
    return TreeEnumerator(space, Runner(threads=1), None, solver).model_posterior(summary)


def with_copies():
    return mixed_units(30, 6).assign(
        copy=lambda d: -2 * d.x1, total=lambda d: d.x0 + d.x4 + d.x5, constant=0.1
    )


def ill_conditioned():
    data = mixed_units(40, 8)
    return data.assign(x3=data.x0 + 2e-6 * data.x3 / data.x3.std() * data.x0.std())


_ODDS = pybas.bernoulli([0.1, 0.9, 0.5, 0.2, 1e-9, 0.6, 0.3, 0.99])
_GROUPED = "y ~ f + x0 + x1 + g + x2 + x3 + x4"
_MODERATED = "y ~ x5 * (f + x0 + x1 + x2)"
_PAIRS = "y ~ x0*x1 + x2*x3 + x4*x5"

# Name: (a function that makes the problem, the tolerance of its probabilities).
PROBLEMS = {
    "plain": (lambda: setup(mixed_units(50, 10)), 1e-12),
    "no columns": (lambda: setup(mixed_units(9, 1), "y ~ 1"), 1e-12),
    "one column": (lambda: setup(mixed_units(9, 1), prior="JZS"), 1e-9),
    "mixture": (lambda: setup(mixed_units(25, 9, 1), prior="hyper-g"), 1e-9),
    "Laplace": (lambda: setup(mixed_units(25, 8, 2), prior="ZS-null"), 1e-9),
    "flat": (lambda: setup(mixed_units(300, 8, 3), prior="BIC"), 1e-11),
    "weights": (lambda: setup(mixed_units(40, 7), weights=np.arange(40) % 5 + 0.1), 1e-12),
    "forced": (lambda: setup(mixed_units(40, 9), include_always=["x7", "x2"], excluded=[4]), 1e-12),
    "odds": (lambda: setup(mixed_units(40, 8), modelprior=_ODDS, include_always=["x3"]), 1e-12),
    "truncated": (lambda: setup(mixed_units(60, 14), modelprior=pybas.tr_poisson(2, 3)), 1e-12),
    "single columns": (
        lambda: setup(mixed_units(20, 70), modelprior=pybas.tr_poisson(2, 1)),
        1e-12,
    ),
    "wide pairs": (
        lambda: setup(mixed_units(12, 55), modelprior=pybas.tr_power_prior(1, 2)),
        1e-11,
    ),
    "gaps": (
        lambda: setup(mixed_units(40, 9), modelprior=pybas.size_prior([0, 1, 0, 0, 2])),
        1e-12,
    ),
    "groups": (lambda: setup(with_factors(), _GROUPED, groups=["f", "g", ["x1", "x4"]]), 1e-12),
    "truncated groups": (
        lambda: setup(with_factors(), _GROUPED, modelprior=pybas.tr_poisson(2, 4), groups=True),
        1e-12,
    ),
    "groups with gaps": (
        lambda: setup(
            with_factors(), _GROUPED, modelprior=pybas.size_prior([0, 1, 0, 3, 2]), groups=True
        ),
        1e-12,
    ),
    "groups with odds": (
        lambda: setup(
            with_factors(), _GROUPED, modelprior=pybas.bernoulli(np.arange(1, 11) / 11), groups=True
        ),
        1e-12,
    ),
    "groups by columns": (
        lambda: setup(
            with_factors(),
            _GROUPED,
            modelprior=pybas.tr_poisson(2, 4),
            groups=True,
            size_by="columns",
        ),
        1e-12,
    ),
    "heredity by groups": (
        lambda: setup(
            with_factors(),
            _MODERATED,
            modelprior=pybas.tr_poisson(2, 5),
            force_heredity=True,
            size_by="groups",
        ),
        1e-11,
    ),
    "strong": (lambda: setup(with_factors(), "y ~ (f+x0+x1)^3 + x2", force_heredity=True), 1e-11),
    "weak": (lambda: setup(mixed_units(60, 4), "y ~ .^2", force_heredity="weak"), 1e-11),
    "moderator": (lambda: setup(with_factors(), _MODERATED, force_heredity=True), 1e-11),
    "weak pairs": (
        lambda: setup(
            mixed_units(40, 6), _PAIRS, modelprior=pybas.tr_poisson(2, 6), force_heredity="weak"
        ),
        1e-11,
    ),
    "chain of copies": (
        lambda: setup(with_copies(), "y ~ x0 * (x1 + copy + constant)", force_heredity=True),
        1e-11,
    ),
    "copies": (lambda: setup(with_copies()), 1e-11),
    "forced copy": (lambda: setup(with_copies(), include_always=["copy"]), 1e-11),
    "more columns than rows": (lambda: setup(mixed_units(7, 9)), 1e-9),
    "saturated and forced": (lambda: setup(mixed_units(6, 9), include_always=["x6"]), 1e-9),
    "ill-conditioned": (lambda: setup(ill_conditioned(), prior="hyper-g"), 1e-8),
    "rare near-perfect fits": (
        lambda: setup(
            mixed_units(40, 12, noise=1e-6), prior="JZS", modelprior=pybas.tr_poisson(2, 3)
        ),
        1e-7,
    ),
    "near-perfect": (lambda: setup(mixed_units(40, 8, noise=1e-6), prior="JZS"), 1e-7),
}
