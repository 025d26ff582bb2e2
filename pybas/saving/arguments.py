"""A fit's priors and options, under their public names. Loading checks them as a call does."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, fields
from inspect import signature
from typing import Any

from pybas._checks import check_number
from pybas._runner import Runner
from pybas.priors import coefficients, models
from pybas.priors.coefficients import CoefficientPrior
from pybas.priors.glm import GlmPrior, resolve_glm_prior
from pybas.priors.linear import NAMES, LinearPrior, resolve_linear_prior
from pybas.saving.archive import Section
from pybas.search.options import SearchOptions
from pybas.search.settings import Constraints, Settings


def dump_linear_prior(prior: LinearPrior) -> dict[str, Any]:
    if prior.name not in NAMES:
        return _dump_definition(prior.definition)
    estimate = {"g": prior.g} if prior.name == "EB-global" else {}
    alpha = None if prior.alpha is None else float(prior.alpha)
    return {"name": prior.name, "alpha": alpha, **estimate}


def load_linear_prior(saved: Section, n: int, n_columns: int) -> LinearPrior:
    if "function" in saved:
        return resolve_linear_prior(_call(saved, coefficients.MAKERS), None, n, n_columns)
    prior = resolve_linear_prior(saved.value("name", str), saved.entries.get("alpha"), n, n_columns)
    if prior.name == "EB-global":
        return prior.with_g(check_number("g", saved.entries.get("g"), at_least=0))
    return prior


def dump_glm_prior(prior: GlmPrior) -> dict[str, Any]:
    # With over a million rows, the default is beyond what `cch` accepts from a caller.
    is_default = prior == resolve_glm_prior(None, prior.n, 0)
    return {"name": "default"} if is_default else _dump_definition(prior.definition)


def load_glm_prior(saved: Section, n: int, n_columns: int) -> GlmPrior:
    is_default = saved.entries.get("name") == "default"
    return resolve_glm_prior(
        None if is_default else _call(saved, coefficients.MAKERS), n, n_columns
    )


def dump_settings(settings: Settings) -> dict[str, Any]:
    """All but where the search ran, on which no result depends."""
    modelprior, limits = settings.modelprior, settings.constraints
    assert modelprior is not None
    _refuse_subclass("modelprior", modelprior)
    # A prior's fields are the first arguments of its maker.
    names = signature(models.MAKERS[modelprior.name]).parameters
    arguments = dict(zip(names, astuple(modelprior), strict=False))
    groups: Any = limits.groups
    if isinstance(groups, Mapping):
        groups = {str(name): group for name, group in groups.items()}
    return {
        "modelprior": {"function": modelprior.name, "arguments": arguments},
        "constraints": {
            "include_always": limits.include_always,
            "force_heredity": limits.force_heredity,
            "groups": groups,
            "size_by": limits.size_by,
            "normalised": limits.normalised,
        },
        "search": asdict(settings.options),
    }


def load_settings(saved: Section) -> Settings:
    limits, options = saved.section("constraints"), saved.section("search")
    options.value("seed", int)
    known = {field.name for field in fields(SearchOptions)}
    saved.require("search", options.entries.keys() <= known, "has an unknown argument")
    return Settings(
        modelprior=_call(saved.section("modelprior"), models.MAKERS),
        constraints=Constraints(
            include_always=limits.entries.get("include_always"),
            force_heredity=limits.entries.get("force_heredity", False),
            groups=(groups := limits.entries.get("groups")),
            # Format 1 has no such entry, and counted columns.
            size_by=limits.entries.get("size_by", "columns" if groups else None),
            normalised=limits.value("normalised", bool),
        ),
        options=SearchOptions(**options.entries),
        runner=Runner(),
    )


def _dump_definition(prior: CoefficientPrior) -> dict[str, Any]:
    _refuse_subclass("prior", prior)
    return {"function": prior.name, "arguments": prior.arguments()}


def _refuse_subclass(argument: str, prior: object) -> None:
    if type(prior).__module__ not in (models.__name__, coefficients.__name__):
        raise TypeError(
            f"a file holds no code, so a {argument} of your own class {type(prior).__name__} "
            "cannot be saved: pickle the fit instead"
        )


def _call(saved: Section, makers: Mapping[str, Callable[..., Any]]) -> Any:
    name = saved.value("function", str)
    saved.require("function", name in makers, "is not a prior")
    return makers[name](**saved.value("arguments", dict))
