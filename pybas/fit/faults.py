"""Fits that an earlier release got wrong. They open with their own numbers, and a warning."""

import numpy as np

from pybas._typing import FloatArray
from pybas.design.aliasing import (
    is_too_wide,
    make_dependencies_exact,
    make_dependencies_exact_around,
)
from pybas.design.spelling import listing, shorten
from pybas.likelihoods.glm.families import GammaOfFormat1
from pybas.likelihoods.glm.likelihood import GlmLikelihood
from pybas.likelihoods.glm.overdispersion import describe_rejection
from pybas.priors.models import Uniform
from pybas.results.span import describe_unidentified, probable_columns
from pybas.results.state import FitState
from pybas.search.samplers.modes import highest_mode
from pybas.search.samplers.starts import model_of

FAULT = "this fit is from a release that"  # how each warning begins
_ALIASED_THEN = 1e-7
_MODE_SEARCH_WORK = 1e9  # in the kernels' rough nanoseconds


def aliased_as_in_format_1(x: FloatArray) -> FloatArray:
    """x, with the dependencies made exact that the first release counted as aliasing."""
    return make_dependencies_exact(
        x, is_exact=lambda one: one.residuals[one.columns.argmax()] < _ALIASED_THEN
    ).x


def faults_of(state: FitState, x: FloatArray) -> list[str]:
    """A warning for each fault that shaped a fit of format 1, whose file has the columns `x`."""
    checks = (_sizes, _unidentified, _missed_mode, _unvisited, _gamma, _levels, _dispersion)
    faults = [_rounding(state, x), *(check(state) for check in checks)]
    return [f"{FAULT} {fault}" for fault in faults if fault]


def _rounding(state: FitState, x: FloatArray) -> str | None:
    design = state.design
    columns = probable_columns(design, state.posterior.inclusion)
    settled = (
        make_dependencies_exact_around(x, columns)
        if is_too_wide(*x.shape)
        else make_dependencies_exact(x)
    )
    if not (wrong := [one.columns for one in settled.moved if one.residuals.max() > _ALIASED_THEN]):
        return None
    names = listing(design.names[j] for j in np.unique(np.hstack(wrong)))
    return (
        f"fitted the rounding error of {names}, which are linearly dependent but for it. That made "
        "its probabilities, coefficients and standard errors wrong: fit it again"
    )


def _sizes(state: FitState) -> str | None:
    space = state.space
    has_groups = state.settings.constraints.groups and len(space.units.indices) > space.n_units
    if not has_groups or isinstance(state.modelprior, Uniform):
        return None
    return (
        'counted columns in the model prior of grouped columns, as size_by="columns" does. So the '
        "number of levels of one factor moved every other probability: fit it again"
    )


def _unidentified(state: FitState) -> str | None:
    text = describe_unidentified(state.design, state.space)
    return text and f"gave no warning that {text}"


def _missed_mode(state: FitState) -> str | None:
    if state.posterior.method != "informed":
        return None
    scorer, space, posterior = state.likelihood, state.space, state.posterior
    start, rng = space.units_of(posterior.models[0]), state.settings.options.generator(0)
    mode = model_of(space, highest_mode(scorer, space, start, _MODE_SEARCH_WORK, rng))
    log_mode = state.problem.log_marginals(mode)[0] + space.log_prior(mode)[0]
    if log_mode < posterior.log_evidence + 1:
        return None
    return (
        "had a sampler that could miss the highest mode. Here it did: one model that it never met "
        "outweighs all that it found. Its results are wrong: fit it again"
    )


def _unvisited(state: FitState) -> str | None:
    posterior = state.posterior
    if posterior.sample is None:
        return None
    visits = np.bincount(posterior.sample.models.indices, minlength=state.space.n_columns)
    if not len(columns := np.flatnonzero((visits == 0) & (posterior.inclusion > 0))):
        return None
    names = listing(state.design.names[j] for j in columns)
    return (
        "gave a column that no chain visited the mean 0 and the standard deviation 0. Those of "
        f"{names} are wrong: fit it again if you need them"
    )


def _gamma(state: FitState) -> str | None:
    if not isinstance(state.likelihood.response, GammaOfFormat1):
        return None
    return (
        "counted each Gamma weight as so many rows, not as a precision. That made its "
        "probabilities wrong, and every result that follows from them, update included. It keeps "
        "those numbers: fit it again with bas_glm"
    )


def _levels(state: FitState) -> str | None:
    if len(levels := state.design.recipe.response_levels or ()) <= 2:
        return None
    return (
        f"made the response {shorten(state.design.response_name)} binary, although it has the "
        f"levels {listing(map(repr, levels))}. Its numbers are for {shorten(levels[0])!r} against "
        "all the others, and wrong for any other contrast: fit it again with the one that you mean"
    )


def _dispersion(state: FitState) -> str | None:
    likelihood, best = state.likelihood, state.posterior.models[0]
    text = isinstance(likelihood, GlmLikelihood) and describe_rejection(likelihood.solver, best)
    return f"gave no warning that {text}" if text else None
