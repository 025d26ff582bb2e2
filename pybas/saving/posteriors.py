"""What a search found. The kernels check no index, so every one is checked here."""

import math
from typing import Any

import numpy as np

from pybas._typing import FloatArray
from pybas.saving.archive import Section
from pybas.search.options import METHODS
from pybas.search.summary import Diagnostics, PosteriorSummary, Traces, WeightedModels
from pybas.space.counting import count_models
from pybas.space.index_sets import IndexSets
from pybas.space.membership import admits
from pybas.space.model_space import ModelSpace

_ROUNDING = 1e-6

# The fields of `Diagnostics` that the format has.
_SCALARS: dict[str, type] = {
    "estimator": str, "converged": bool, "skip_mass": float, "chains": int, "iterations": int,
    "n_unique": int, "n_flagged": int, "calibrated": bool,
}  # fmt: skip
_BY_MODEL = ("postprobs_rn", "postprobs_mcmc", "sampleprobs", "freq")
_BY_COLUMN = ("probne0_rn", "probne0_mcmc", "rhat", "ess")


def dump_posterior(posterior: PosteriorSummary) -> dict[str, Any]:
    sample, order = posterior.sample, posterior.search_order
    return {
        "method": posterior.method,
        "exact": posterior.exact,
        "models": _dump_models(posterior.models),
        "logmarg": posterior.logmarg,
        "log_prior": posterior.log_prior,
        "postprobs": posterior.postprobs,
        "coverage": None if math.isnan(posterior.coverage) else float(posterior.coverage),
        "search_order": None if order is None else order.astype(np.int64),
        "inclusion": posterior.inclusion,
        "exclusion": posterior.exclusion,
        "inclusion_se": posterior.inclusion_se,
        "size_probs": posterior.size_probs,
        "log_evidence": float(posterior.log_evidence),
        "n_visited": int(posterior.n_visited),
        "n_skipped": int(posterior.n_skipped),
        "skipped_mass": float(posterior.skipped_mass),
        "sample": sample and {"models": _dump_models(sample.models), "weights": sample.weights},
        "details": _dump_diagnostics(posterior.diagnostics),
    }


def _dump_diagnostics(diagnostics: Diagnostics) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    given, defaults = vars(diagnostics), vars(Diagnostics())
    record = {n: kind(given[n]) for n, kind in _SCALARS.items() if given[n] != defaults[n]}
    record |= {n: given[n].astype(float) for n in (*_BY_MODEL, *_BY_COLUMN) if given[n] is not None}
    for name, values in vars(diagnostics.traces).items() if diagnostics.traces else ():
        record[f"trace_{name}"] = values.astype(np.int64 if name == "columns" else float)
    if diagnostics.best_model is not None:
        record["best_model"] = _dump_models(IndexSets.from_lists([diagnostics.best_model]))
    return record


def load_posterior(saved: Section, space: ModelSpace) -> PosteriorSummary:
    models, n_columns = _load_models(saved.section("models"), space), space.n_columns
    method, exact, count = saved.value("method", str), saved.value("exact", bool), len(models)
    saved.require("method", method in METHODS and exact == (method == "enumerate"), "is wrong")
    posterior = PosteriorSummary(
        method=method,
        exact=exact,
        models=models,
        logmarg=_logs(saved, "logmarg", count),
        log_prior=_logs(saved, "log_prior", count),
        postprobs=_shares(saved, "postprobs", count),
        coverage=saved.number("coverage", 0, 1 + _ROUNDING) if "coverage" in saved else math.nan,
        search_order=_load_order(saved, count) if "search_order" in saved else None,
        inclusion=_shares(saved, "inclusion", n_columns),
        exclusion=_shares(saved, "exclusion", n_columns),
        inclusion_se=saved.array("inclusion_se", "float64", n_columns),
        size_probs=_shares(saved, "size_probs", n_columns + 1),
        log_evidence=saved.number("log_evidence"),
        n_visited=saved.count("n_visited"),
        n_skipped=saved.count("n_skipped"),
        skipped_mass=saved.number("skipped_mass", 0, 1),
        sample=_load_sample(saved.section("sample"), space) if "sample" in saved else None,
        diagnostics=_load_diagnostics(saved.section("details"), space, count, exact),
    )
    saved.require("postprobs", posterior.postprobs[0] > 0, "must begin with the largest")
    if exact:
        _check_enumeration(saved, posterior, space)
    return posterior


def _check_enumeration(saved: Section, posterior: PosteriorSummary, space: ModelSpace) -> None:
    """Later passes over the space take its size and its total mass on trust."""
    n_models = posterior.n_visited + posterior.n_skipped
    # The count is an estimate if heredity is intricate.
    is_whole = n_models / 4 <= count_models(space) <= 4 * n_models
    saved.require("n_visited", is_whole, "is not the number of admissible models")
    log_probs = posterior.logmarg + space.log_prior(posterior.models) - posterior.log_evidence
    agree = np.isclose(np.exp(log_probs.clip(max=1)), posterior.postprobs, rtol=1e-4, atol=1e-12)
    saved.require("log_evidence", agree, "disagrees with the models' probabilities")
    total = posterior.postprobs.sum()
    is_sum = abs(total - posterior.coverage) < _ROUNDING and total * n_models > 0.5
    saved.require("coverage", is_sum, "disagrees with the models' probabilities")


def _dump_models(models: IndexSets) -> dict[str, Any]:
    return {"sizes": models.sizes.astype(np.int32), "columns": models.indices.astype(np.int32)}


def _load_models(saved: Section, space: ModelSpace) -> IndexSets:
    sizes, columns = saved.array("sizes", "int32", None), saved.array("columns", "int32", None)
    add_up = len(sizes) and sizes.min() >= 0 and sizes.sum(dtype=np.int64) == len(columns)
    saved.require("sizes", add_up, "do not add up to the number of columns listed")
    saved.require("columns", (columns >= 0) & (columns < space.n_columns), "are out of range")
    models = IndexSets.from_sizes(sizes, columns)
    begins_model = np.zeros(len(columns) + 1, dtype=bool)
    begins_model[models.offsets] = True
    saved.require("columns", (np.diff(columns) > 0) | begins_model[1:-1], "must ascend")
    saved.require("columns", admits(space, models), "hold a model that the arguments rule out")
    return models


def _load_order(saved: Section, count: int) -> np.ndarray:
    order = saved.array("search_order", "int64", count)
    saved.require("search_order", np.sort(order) == np.arange(count), "is not a permutation")
    return order


def _load_sample(saved: Section, space: ModelSpace) -> WeightedModels:
    models = _load_models(saved.section("models"), space)
    weights = _shares(saved, "weights", len(models))
    saved.require("weights", abs(weights.sum() - 1) < 1e-9, "must add up to 1")
    return WeightedModels(models, weights)


def _load_diagnostics(saved: Section, space: ModelSpace, count: int, exact: bool) -> Diagnostics:
    details: dict[str, Any] = {
        name: saved.value(name, kind) for name, kind in _SCALARS.items() if name in saved
    }
    saved.require("skip_mass", 0 <= details.get("skip_mass", 0) <= 1e-6, "is out of range")
    if exact:
        details["best_model"] = _load_models(saved.section("best_model"), space)[0]
    for names, length in ((_BY_MODEL, count), (_BY_COLUMN, space.n_columns)):
        for name in filter(saved.__contains__, names):
            if name in ("rhat", "ess", "freq"):
                details[name] = saved.array(name, "float64", length)
            else:
                details[name] = _shares(saved, name, length)
    if (freq := details.get("freq")) is not None:
        saved.require("freq", (freq >= 0) & (freq < 2**53), "is out of range")
        details["freq"] = freq.astype(np.int64)
    has_chain = "probne0_mcmc" in details
    saved.require("postprobs_mcmc", has_chain == ("postprobs_mcmc" in details), "is wrong")
    traces = _load_traces(saved, space.n_columns) if "trace_steps" in saved else None
    return Diagnostics(**details, traces=traces)


def _load_traces(saved: Section, n_columns: int) -> Traces:
    steps, columns = saved.finite("trace_steps", None), saved.array("trace_columns", "int64", None)
    saved.require("trace_columns", (columns >= 0) & (columns < n_columns), "are out of range")
    saved.require("trace_steps", len(steps) > 0, "is empty")
    log_posterior = saved.array("trace_log_posterior", "float64", None, len(steps))
    traces = (
        steps,
        log_posterior,
        saved.array("trace_size", "float64", *log_posterior.shape),
        columns,
        saved.array("trace_inclusion", "float64", *log_posterior.shape, len(columns)),
    )
    return Traces(*map(np.ascontiguousarray, traces))


def _shares(saved: Section, key: str, length: int) -> FloatArray:
    values = saved.array(key, "float64", length)
    saved.require(key, (values >= 0) & (values <= 1 + _ROUNDING), "must lie between 0 and 1")
    return values


def _logs(saved: Section, key: str, length: int) -> FloatArray:
    values = saved.array(key, "float64", length)
    saved.require(key, values < np.inf, "must be numbers")
    return values
