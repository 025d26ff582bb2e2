"""Repeat a fit in R's BAS and compare the numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pybas._checks import check_choice, check_count, check_number
from pybas._typing import BoolArray, IntArray
from pybas.priors.models import Bernoulli, SizePrior, uniform
from pybas.results.fit import Fit
from pybas.space.index_sets import IndexSets
from pybas.space.membership import admits
from pybas.testing import session
from pybas.testing.bas import Query, run_bas
from pybas.testing.causes import STUDIED_VERSION
from pybas.testing.comparison import Comparison
from pybas.testing.quantities import compare, model_matrix
from pybas.testing.reference.problem import Problem
from pybas.testing.tolerances import tolerances as usual_tolerances
from pybas.testing.translation import bas_call, problem_of

# Limits that keep BAS to seconds. It refits from the rows for each GLM and each standard error.
_MOST_FREE_COLUMNS = 16
_MOST_GLM_ROWS = 2**24  # models x rows
_MOST_MODELS_WITH_ERRORS = 1024
_MOST_COLUMNS = 100  # beyond this, BAS gets only those of the models that it scores
_PREDICTED_ROWS = 50


def compare_with_r(
    fit: Fit, *, n_models: int = 200, tolerances: Mapping[str, float] | None = None
) -> Comparison:
    """Run the same analysis in R's BAS, and report the largest difference in each quantity.

    BAS gets the fit's own rows and design columns. It enumerates the models if there are at most 16
    free columns (fewer for a GLM with many rows); otherwise it scores the fit's best models. Log
    marginals, shrinkage, estimates and probabilities are compared model by model; then inclusion
    probabilities, and `coef` and `predict` with `variance="bas"`.

    A difference beyond its tolerance is put down to a defect or convention of BAS only for the
    models where that applies, and only if pybas agrees there with an independent calculation.

    Args:
        fit: A result of `bas_lm` or `bas_glm`.
        n_models: How many of the best models BAS scores when it cannot enumerate.
        tolerances: Replacements for the usual ones, by field, as in `{"logmarg": 1e-6}`. "se_fit"
            covers all standard errors and intervals of predictions.

    Returns:
        The report. Print it, or read `ok`, `failures`, `causes` and `to_frame()`.

    Raises:
        RUnavailableError: rpy2, R or BAS is missing. The message says what to install.
        RError: BAS could not fit these data.
        ValueError: BAS lacks the fit's prior, family or link.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a result of bas_lm or bas_glm, not {type(fit).__name__}")
    n_models, problem = check_count("n_models", n_models), problem_of(fit)
    if fit.n_vars == 1:
        raise ValueError("the fit has no column but the intercept, and BAS needs at least one")
    overrides = _checked_tolerances(tolerances, problem)
    session.require_bas()

    can_enumerate = _bas_can_enumerate(fit, problem)
    plan = _enumeration(fit) if can_enumerate else _best_models(fit, problem, n_models)
    problem = replace(problem, x=problem.x[:, plan.columns])
    ran_chains = fit.method not in ("enumerate", "BAS", "deterministic")
    if problem.prior == "EB-global" and (ran_chains or not plan.same_models):
        problem = _at_estimated_g(fit, problem, plan)
    if fit.design.offset is not None and problem.is_linear:
        plan.notes.append("BAS ignores a linear model's offset, so it was given y less the offset.")
    fitter, data, arguments = bas_call(fit, problem)
    if problem.prior == "EB-global" and plan.admitted is not None:
        arguments["prior"], plan.options["then"] = "EB-local", ("eb_global", {})
    if plan.borrows_prior:
        log_prior = fit.space.log_prior(_as_models(plan.admitted, plan.columns))
        plan.options["priorprobs"] = np.exp(log_prior - log_prior.max())
        plan.skip.append("priorprobs")
        plan.notes.append("BAS was given the prior probabilities of pybas, so they are unchecked.")
    arguments["modelprior"] = uniform() if plan.borrows_prior else fit.modelprior
    arguments["initprobs"] = _initprobs(fit)[plan.columns]

    queries = _queries(fit, problem, plan)
    arguments |= plan.search
    run = run_bas(fitter, "y ~ .", data, arguments, queries, admitted=plan.admitted, **plan.options)
    if not run.versions.startswith(f"BAS {STUDIED_VERSION} "):
        plan.notes.append(f"The known causes are those of BAS {STUDIED_VERSION}.")
    return compare(
        fit,
        problem,
        replace(run, names=["Intercept", *fit.namesx[plan.columns + 1]]),
        same_models=plan.same_models,
        covers_space=bool(plan.search),
        columns=plan.columns,
        skip=plan.skip,
        overrides=overrides,
        notes=plan.notes,
    )


def assert_matches_r(
    fit: Fit, *, n_models: int = 200, tolerances: Mapping[str, float] | None = None
) -> Comparison:
    """`compare_with_r`, but a difference with no known cause raises an AssertionError.

    The error's message is the whole report. The arguments are those of `compare_with_r`.
    """
    comparison = compare_with_r(fit, n_models=n_models, tolerances=tolerances)
    if not comparison.ok:
        raise AssertionError(str(comparison))
    return comparison


@dataclass(kw_only=True)
class _Plan:
    """How BAS is to reach the fit's models."""

    columns: IntArray  # those that BAS gets
    admitted: BoolArray | None  # the models, if BAS's own arguments cannot describe them
    same_models: bool  # whether these are all that the fit averages over
    borrows_prior: bool
    notes: list[str]
    search: dict[str, Any] = field(default_factory=dict)  # arguments for an enumeration
    options: dict[str, Any] = field(default_factory=dict)  # for `run_bas`
    skip: list[str] = field(default_factory=list)


def _bas_can_enumerate(fit: Fit, problem: Problem) -> bool:
    free = len(fit.space.units.indices)
    if free > _MOST_FREE_COLUMNS or fit.n_vars - 1 > _MOST_COLUMNS or free == 0:
        return False
    if fit.n_vars - 1 > _MOST_FREE_COLUMNS and fit.n <= fit.n_vars:
        return False  # BAS would cap the number of models at 2^n
    return problem.is_linear or 2**free * fit.n <= _MOST_GLM_ROWS


def _enumeration(fit: Fit) -> _Plan:
    space, columns = fit.space, np.arange(fit.n_vars - 1)
    free = len(space.units.indices)
    plan = _Plan(
        columns=columns,
        admitted=None,
        same_models=fit.exact or _renormalises(fit),
        borrows_prior=_lacks_model_prior(fit),
        notes=["BAS enumerated the models on the fit's rows and design columns."],
        search={"method": "deterministic"},
    )
    if len(columns) > _MOST_FREE_COLUMNS:
        plan.search["n_models"] = 2**free  # BAS would otherwise list some models twice
    if _renormalises(fit):
        plan.admitted = model_matrix(fit, columns)
        plan.notes.append("It then averaged over those that the fit's search found.")
    elif len(space.clauses) or free > space.n_units or plan.borrows_prior:
        every = np.zeros((2**free, len(columns)), dtype=bool)
        every[:, space.forced] = True
        every[:, space.units.indices] = np.arange(2**free)[:, None] >> np.arange(free) & 1
        plan.admitted = every[admits(space, IndexSets.from_matrix(every))]
        plan.notes.append("It then kept those that pybas admits under the fit's constraints.")
    return plan


def _best_models(fit: Fit, problem: Problem, n_models: int) -> _Plan:
    count, columns = min(n_models, fit.n_models), np.arange(fit.n_vars - 1)
    best = fit.posterior.models.take(slice(count))
    narrowed = len(columns) > _MOST_COLUMNS and problem.prior != "ZS-full"
    if narrowed:
        columns = np.union1d(best.indices, [0])
    is_whole = _renormalises(fit) or (fit.exact and fit.n_models == fit.n_visited + fit.n_skipped)
    plan = _Plan(
        columns=columns,
        admitted=model_matrix(fit, columns)[:count],
        same_models=is_whole and count == fit.n_models,
        borrows_prior=narrowed or _lacks_model_prior(fit),
        notes=[f"BAS scored the fit's {count:,} best models on its rows and design columns."],
        options={"one_by_one": True},
    )
    if not plan.same_models:
        plan.notes.append("BAS cannot enumerate this space: inclusion probabilities are unchecked.")
    return plan


def _at_estimated_g(fit: Fit, problem: Problem, plan: _Plan) -> Problem:
    """BAS cannot repeat a g from a chain or from unseen models, so it gets the g-prior."""
    plan.skip.append("shrinkage")  # it is g / (1 + g), and the priors differ for the null model
    plan.notes.append("BAS was given the g that pybas estimated, so that is unchecked.")
    return replace(problem, prior="g-prior", parameters={"alpha": fit.coefficient_prior.g})


def _queries(fit: Fit, problem: Problem, plan: _Plan) -> list[Query]:
    if not (fit.exact or _renormalises(fit)):
        plan.notes.append("The fit's coefficients and predictions are random, and unchecked.")
        return []
    count = 2 ** len(fit.space.units.indices) if plan.admitted is None else len(plan.admitted)
    top = None if plan.same_models else count
    rows = np.unique(np.linspace(0, fit.n - 1, _PREDICTED_ROWS).astype(int))
    averaged, single = ["fit"], ["fit"]
    if problem.is_linear:
        single += ["se_fit", "se_pred", "interval"]
        if count <= _MOST_MODELS_WITH_ERRORS and count * fit.n <= _MOST_GLM_ROWS:
            averaged += ["se_bma_fit", "se_bma_pred"]
    queries = [
        Query("coef", ("postmean", "postsd"), top=top),
        Query("predict", tuple(averaged), top=top, rows=rows),
    ]
    if np.isclose(fit.postprobs[1:2], fit.postprobs[0], rtol=1e-6, atol=0).any():
        plan.notes.append("The two best models tie, so the HPM is unchecked.")
        return queries
    return [*queries, Query("predict", tuple(single), "HPM", rows=rows)]


def _renormalises(fit: Fit) -> bool:
    """Whether the fit is a partial search whose posterior is its stored models, renormalised."""
    estimator, options = fit.posterior.details.get("estimator"), fit.settings.options
    adjusted = options.importance_sampling or options.fps != "none"
    return estimator == "renormalised" and not adjusted and fit.n_models == fit.n_unique


def _lacks_model_prior(fit: Fit) -> bool:
    prior = fit.modelprior
    # BAS turns Bernoulli(0.5) into the uniform prior, whose constant is another.
    is_fair_coin = isinstance(prior, Bernoulli) and prior.probs == (0.5,)
    return is_fair_coin or isinstance(prior, SizePrior) or fit.settings.constraints.normalised


def _initprobs(fit: Fit) -> Any:
    probabilities = np.where(fit.space.unit_of_column >= 0, 0.5, 0.0)
    probabilities[fit.space.forced] = 1
    return probabilities


def _as_models(members: Any, columns: IntArray) -> IndexSets:
    return IndexSets.from_sizes(members.sum(axis=1), columns[np.nonzero(members)[1]])


def _checked_tolerances(given: Mapping[str, float] | None, problem: Problem) -> dict[str, float]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"tolerances must map fields to numbers, not {given!r}")
    fields = usual_tolerances(problem, np.zeros(1), np.zeros(1))
    return {
        check_choice("each key of tolerances", key, fields): check_number(
            f"tolerances[{key!r}]", value, at_least=0
        )
        for key, value in (given or {}).items()
    }
