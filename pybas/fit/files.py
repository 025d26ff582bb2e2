"""Whole fits, to a file and back."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pybas._files import check_writable
from pybas._version import __version__
from pybas._warnings import warn
from pybas.design.design import Design
from pybas.design.recipe import Recipe, check_env
from pybas.design.spelling import listing, shorten
from pybas.fit.base import Fit
from pybas.fit.faults import FAULT, GammaOfFormat1, aliased_as_in_format_1, faults_of
from pybas.fit.glm import GlmFit
from pybas.fit.linear import LinearFit
from pybas.likelihoods.glm.arguments import resolve_family
from pybas.likelihoods.glm.data import Control
from pybas.likelihoods.glm.families import Gamma
from pybas.likelihoods.glm.family import Family
from pybas.results.printing import printable
from pybas.saving import arguments
from pybas.saving.archive import DOCUMENT, Members, Section, read_document, write_archive
from pybas.saving.posteriors import dump_posterior, load_posterior
from pybas.saving.row_labels import dump_index, load_index
from pybas.search.settings import settled_space

FORMAT, FORMAT_VERSION = "pybas fit", 2
# The document is the first member, and its name follows the 30 bytes of a ZIP header.
_ZIP_SIGNATURE, _NAME_START = b"PK\x03\x04", 30


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """See `Fit.save`."""
    target, design = check_writable("path", path), fit.design
    if isinstance(fit, GlmFit):
        control = fit.control
        model = {
            "model": "glm",
            "family": _dump_family(fit.family),
            "control": {"epsilon": control.epsilon, "maxit": control.maxit},
            "prior": arguments.dump_glm_prior(fit.coefficient_prior),
        }
    else:
        model = {"model": "linear", "prior": arguments.dump_linear_prior(fit.coefficient_prior)}
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "pybas_version": __version__,
        **model,
        **arguments.dump_settings(fit.settings),
        "warnings": {"data": fit.data_warnings, "search": fit.search_warnings},
        "recipe": design.recipe.to_dict(),
        "data": {
            "names": design.names,
            "x": design.x,
            "y": design.y,
            "weights": design.weights,
            "offset": design.offset,
            "index": dump_index(design.index),
        },
        "posterior": dump_posterior(fit.posterior),
    }
    write_archive(target, document)


def load(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a fit that `fit.save` wrote, in this release or an earlier one. No code in it is run.

    Args:
        path: The file.
        env: The functions that the formula took from `env`, which a file cannot hold. Values from
            `env` are in the file.

    Returns:
        A `LinearFit` or a `GlmFit`. If a fault of the release that made it shaped its numbers,
        it keeps them, and a warning says so.

    Raises:
        ValueError: If the file is not a saved fit, is damaged or is in a newer format; or if `env`
            lacks a function, which is named.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a path, not {path!r}")
    env = check_env(env)
    with Path(path).open("rb") as file:
        saved = _open(file, path)
        with _blaming(path):
            functions = saved.section("recipe").texts("functions")
        if missing := [name for name in functions if not callable(env.get(name))]:
            raise ValueError(
                f"the formula of {path} calls {listing(missing)}, and a file holds no functions: "
                f"pass them again, as in load(path, env={{{shorten(missing[0])!r}: ...}})"
            )
        with _blaming(path):
            fit = _load_fit(saved, env)
    for text in fit.data_warnings:
        if text.startswith(FAULT):
            warn(printable(text))
    return fit


def _open(file: BinaryIO, path: object) -> Section:
    """The document of a file in a known format."""
    foreign = ValueError(f"{path} is not a saved fit: pybas.load reads what fit.save writes")
    head = file.read(_NAME_START + len(DOCUMENT))
    if not head.startswith(_ZIP_SIGNATURE) or head[_NAME_START:] != DOCUMENT.encode():
        raise foreign
    with _blaming(path):
        saved = read_document(Members(file))
    if saved.entries.get("format") != FORMAT:
        raise foreign
    with _blaming(path):
        version, writer = saved.count("format_version"), saved.value("pybas_version", str)
        saved.require("format_version", version > 0, "is out of range")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by pybas {shorten(writer, 20)!r} in format {version}, which is "
            f"newer than pybas {__version__} reads (format {FORMAT_VERSION}): upgrade pybas"
        )
    return saved


@contextmanager
def _blaming(path: object) -> Iterator[None]:
    """Blame the file for any value from it that is refused, be it by our checks or by pandas."""
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise ValueError(f"the saved fit {path} is damaged: {shorten(str(error), 300)}") from error


def _load_fit(saved: Section, env: Mapping[str, Any]) -> Fit:
    design = _load_design(saved.section("data"), Recipe.from_dict(saved.entries["recipe"], env))
    is_format_1, stored = saved.count("format_version") == 1, design.x
    if is_format_1:
        design = replace(design, x=aliased_as_in_format_1(stored))
    model, settings = saved.value("model", str), arguments.load_settings(saved)
    saved.require("model", model in ("linear", "glm"), "is not a kind of model")
    load_prior = arguments.load_glm_prior if model == "glm" else arguments.load_linear_prior
    prior = load_prior(saved.section("prior"), *design.x.shape)
    space = settled_space(design, settings, prior.excludes_null)
    state: dict[str, Any] = {
        "design": design,
        "coefficient_prior": prior,
        "settings": settings,
        "space": space,
        "posterior": load_posterior(saved.section("posterior"), space),
        "data_warnings": saved.section("warnings").texts("data"),
        "search_warnings": saved.section("warnings").texts("search"),
    }
    fit = _glm_fit(saved, state) if model == "glm" else _linear_fit(saved, state)
    faults = faults_of(fit, stored) if is_format_1 else []
    return replace(fit, data_warnings=(*faults, *fit.data_warnings)) if faults else fit


def _linear_fit(saved: Section, state: dict[str, Any]) -> LinearFit:
    fit = LinearFit(**state)
    fit.scorer.check_space(fit.space)
    if fit.exact:  # later passes weigh the models that they score against the stored total
        rescored = fit.scorer.log_marginals(fit.posterior.models.take(slice(1)))
        agrees = np.isclose(rescored, fit.logmarg[0], rtol=1e-4, atol=0.1)
        saved.require("posterior", agrees, "does not belong to the data and the prior")
    return fit


def _glm_fit(saved: Section, state: dict[str, Any]) -> GlmFit:
    family = _load_family(saved, state["design"])
    fit = GlmFit(
        **state, family=family, control=Control.from_argument(saved.value("control", dict))
    )
    fit.scorer.check_space(fit.space)
    return fit


def _dump_family(family: Family) -> dict[str, Any]:
    entries = {"name": family.name, "link": family.link, **family.parameters}
    return entries | ({"weights": "rows"} if isinstance(family, GammaOfFormat1) else {})


def _load_family(saved: Section, design: Design) -> Family:
    given = saved.section("family")
    name, link = given.value("name", str), given.value("link", str)
    family = resolve_family(name, link, given.entries.get("dispersion"), given.entries.get("theta"))
    given.require(str(family.shared_parameter), not family.lacks_parameter, "is missing")
    counts_rows = saved.count("format_version") == 1 or given.entries.get("weights") == "rows"
    is_weighted = design.weights is not None and (design.weights != 1).any()
    if isinstance(family, Gamma) and is_weighted and counts_rows:
        return GammaOfFormat1(family.link)
    return family


def _load_design(saved: Section, recipe: Recipe) -> Design:
    saved.require("names", saved.texts("names") == recipe.names, "are not those of the formula")
    y = saved.finite("y", None)
    saved.require("y", len(y) > 1, "must have at least two rows")
    x = saved.finite("x", len(y), len(recipe.names))
    weights = saved.finite("weights", len(y)) if "weights" in saved else None
    saved.require("weights", weights is None or weights > 0, "must be positive")
    offset = saved.finite("offset", len(y)) if "offset" in saved else None
    for array in (x, y, weights, offset):
        if array is not None:
            array.flags.writeable = False
    return Design(
        x=x,
        y=y,
        weights=weights,
        offset=offset,
        names=recipe.names,
        terms=recipe.terms,
        response_name=str(recipe.expansion.response),
        index=load_index(saved.section("index"), len(y)),
        recipe=recipe,
    )
