"""Checks on what a partial search found, and warnings about what it may have missed."""

import math
from dataclasses import replace

import numpy as np

from pybas._kernels.model_table import model_keys
from pybas._runner import Runner
from pybas._warnings import warn
from pybas.scoring.base import Scorer
from pybas.search.chains import Chains
from pybas.search.informed import Sweeps
from pybas.search.options import SearchOptions
from pybas.search.posterior import Posterior
from pybas.search.saturation import is_saturated
from pybas.search.visits import VisitLog
from pybas.space.model_space import ModelSpace

_LEAST_COVERAGE = 0.8
_CHECK_SWEEPS, _CHECK_WORK = 256, 1e8
_CHECK_STREAM = 2**20  # clear of the chains'


def audit(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, runner: Runner, found: Posterior
) -> Posterior:
    """Returns the posterior with an estimate of its coverage."""
    scorer.check_models(found.models)
    coverage, estimator = found.coverage, found.details["estimator"]
    if math.isnan(coverage):
        found = replace(found, coverage=_estimate_coverage(scorer, space, options, runner, found))
        coverage = found.coverage
    elif estimator == "importance" or found.method == "MCMC+BAS":  # it may overrate its own
        coverage = _estimate_coverage(scorer, space, options, runner, found)
    # Importance weights make up for the share that they know to be missing.
    needed = {"renormalised": 1.0, "importance": found.coverage}.get(estimator, 0.0)
    if coverage < _LEAST_COVERAGE * needed:
        share = "under 1%" if coverage < 0.01 else f"only about {coverage:.0%}"
        warn(
            f"the {len(found.models):,} models that {found.method} kept hold {share} of the "
            "posterior, so probabilities taken from them alone may be far off. Use "
            'method="informed" without n_models, which reports its error'
        )
    if is_saturated(scorer, space, found.size_probs, found.log_evidence):
        n = len(scorer.design.y)
        warn(
            f"modelprior gives much of the posterior to saturated models, those with {n - 1} or "
            "more columns, which fit any data and which a search cannot cover. Use "
            f"modelprior=tr_beta_binomial(1, {space.n_columns}, {n // 2})"
        )
    return found


def _estimate_coverage(
    scorer: Scorer, space: ModelSpace, options: SearchOptions, runner: Runner, found: Posterior
) -> float:
    """The share of its time that a short chain from the best model spends in the stored ones."""
    rng = options.generator(_CHECK_STREAM)
    start = np.setdiff1d(space.unit_of_column[found.models[0]], -1)
    moves = Sweeps.without_jumps(space, eagerness=0.5, swap_rate=0.25)
    chain = Chains(scorer, space, runner, moves, VisitLog(1, rng), [start], [rng])
    chain.run(np.array([[_CHECK_SWEEPS * space.n_units]]), lambda steps: None, _CHECK_WORK)
    sample = chain.log.draws()
    stored = np.sort(model_keys(found.models.offsets, found.models.indices))
    keys = sample.keys
    is_stored = stored[stored.searchsorted(keys).clip(max=len(stored) - 1)] == keys
    # The start is a sure hit, so a small share is better told from the mass that the chain saw.
    log_share = found.log_evidence - chain.log.log_evidence(space.n_units)
    share = float(sample.weights @ is_stored)
    return min(share, 1.0) if share > 0.05 else math.exp(min(log_share, math.log(0.05)))
