"""The probabilities of a fit that averages over other models than BAS does.

Most of what a sampler reports follows exactly from the models that it found and their scores. That
part is compared exactly, and only the rest within the error of the search.
"""

import numpy as np
from scipy.special import softmax

from pybas._typing import FloatArray, IntArray
from pybas.fit.base import Fit
from pybas.testing.comparison import MAX_TELLING_TOLERANCE
from pybas.testing.judge import Judge

# An estimate may miss by so many of its standard errors. Batch means can understate that of a
# column which rarely moves, so it may also miss by a multiple of the largest, or by the floor.
_OWN_ERRORS, _LARGEST_ERRORS, _FLOOR = 5, 3, 0.01
_COVERAGE_ERROR = 0.25  # allowed for an estimate of `coverage`, which has no standard error


def compare_estimates(
    judge: Judge, fit: Fit, ours: IntArray, rows: IntArray, covers_space: bool
) -> None:
    """Compare probabilities. The fit's models at `ours` are at `rows` of `judge.run.models`."""
    _compare_shares(judge, "postprobs_rn", fit.postprobs_rn[ours], rows, np.zeros(len(ours)))
    record = fit.posterior.diagnostics
    estimator = record.estimator
    if estimator == "frequency":
        assert fit.freq is not None
        visits = fit.freq[ours] / (record.iterations // fit.settings.options.thin)
        tolerance = judge.tolerances["postprobs"]
        judge.findings.check(
            "postprobs, from freq", fit.postprobs[ours], visits, tolerance, other="freq"
        )
    else:
        log_chances = _log_chances(fit)[ours] if estimator == "importance" else np.zeros(len(ours))
        _compare_shares(judge, "postprobs", fit.postprobs[ours], rows, log_chances)
    is_sum = estimator != "Rao-Blackwell"
    if is_sum or not covers_space:
        _compare_sums(judge, fit, is_sum)
    _compare_sample(judge, fit)
    if covers_space:
        _compare_with_enumeration(judge, fit, ours, rows)


def _log_chances(fit: Fit) -> FloatArray:
    """The log probability that each model is drawn at all, for the Horvitz-Thompson weights."""
    assert fit.sampleprobs is not None
    return np.log(-np.expm1(fit.posterior.diagnostics.iterations * np.log1p(-fit.sampleprobs)))


def _compare_shares(
    judge: Judge, field: str, probabilities: FloatArray, rows: IntArray, log_chances: FloatArray
) -> None:
    """Compare probabilities renormalised over some models, which the others do not affect."""
    positions = judge.run.detailed[rows]
    log_factors = np.log(judge.run.priorprobs[positions]) - log_chances
    judge.probabilities(
        f"{field}, as shares",
        probabilities / probabilities.sum(),
        softmax(judge.run.models["logmarg"][rows] + log_factors),
        lambda: softmax(judge.reference.models["logmarg"][positions] + log_factors),
        judge.tolerances["postprobs"],
    )


def _compare_sums(judge: Judge, fit: Fit, is_sum: bool) -> None:
    """Check that `probne0` is the stored models' sum, plus at most the mass of the others."""
    stored = np.append(1, fit.posterior.models.sum_by_index(fit.postprobs, fit.n_vars - 1))
    rest = max(1 - fit.postprobs.sum(), 0)
    slack = judge.tolerances["probne0"] if is_sum else _COVERAGE_ERROR + _allowed_errors(fit).max()
    judge.findings.check(
        "probne0, from postprobs",
        fit.probne0,
        stored + rest / 2 * (np.arange(fit.n_vars) > 0),
        rest / 2 + slack,
        label=fit.namesx.__getitem__,
        other="its models",
    )


def _compare_sample(judge: Judge, fit: Fit) -> None:
    """`coef` and `predict` average over a sample of models, which must bear `probne0` out."""
    if (sample := fit.posterior.sample) is not None:
        judge.findings.check(
            "probne0, from the sample",
            fit.probne0,
            np.append(1, sample.models.sum_by_index(sample.weights, fit.n_vars - 1)),
            max(_allowed_errors(fit).max() + _counting_error(fit), MAX_TELLING_TOLERANCE),
            label=fit.namesx.__getitem__,
            other="its sample",
        )


def _counting_error(fit: Fit) -> float:
    """The error allowed in a visit frequency, if `probne0_se` is a Rao-Blackwell estimate's."""
    record = fit.posterior.diagnostics
    is_better = record.estimator == "Rao-Blackwell"
    return _OWN_ERRORS * 0.5 / record.iterations**0.5 if is_better else 0.0


def _compare_with_enumeration(judge: Judge, fit: Fit, ours: IntArray, rows: IntArray) -> None:
    reference, exact = judge.reference, judge.run.models["postprobs"][rows]
    if np.isfinite(fit.probne0_se).all():
        of_columns = _allowed_errors(fit)
        of_models = max(_OWN_ERRORS * float(np.linalg.norm(fit.probne0_se)), _FLOOR)
        if fit.method == "Gibbs":  # its coverage is a share of visits
            of_models = max(of_models, _counting_error(fit))
    else:
        # With no standard error, the bound is the share of the posterior that the fit misplaces.
        of_models = 1 - np.minimum(fit.postprobs[ours], exact).sum() + judge.tolerances["probne0"]
        of_columns = np.full(fit.n_vars, of_models)
    judge.probabilities(
        "postprobs, sampled",
        fit.postprobs[ours],
        exact,
        lambda: reference.models["postprobs"][judge.run.detailed[rows]],
        of_models,
    )
    judge.probabilities(
        "probne0, sampled", fit.probne0, judge.run.probne0, lambda: reference.probne0, of_columns
    )


def _allowed_errors(fit: Fit) -> FloatArray:
    errors = np.nan_to_num(fit.probne0_se.to_numpy())
    return np.maximum(_OWN_ERRORS * errors, max(_LARGEST_ERRORS * errors.max(), _FLOOR))
