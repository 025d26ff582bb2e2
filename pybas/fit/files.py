"""Whole fits, to a file and back."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from pybas._files import check_writable
from pybas._version import __version__
from pybas._warnings import warn
from pybas.design.design import Design
from pybas.design.recipe import Recipe, check_env
from pybas.design.spelling import listing, shorten
from pybas.fit.faults import FAULT, aliased_as_in_format_1, faults_of
from pybas.likelihoods.base import Likelihood
from pybas.results.printing import printable
from pybas.results.state import FitState
from pybas.saving import arguments
from pybas.saving.archive import DOCUMENT, Members, Section, read_document, write_archive
from pybas.saving.posteriors import dump_posterior, load_posterior
from pybas.saving.row_labels import dump_index, load_index
from pybas.search.settings import saved_space

FORMAT, FORMAT_VERSION = "pybas fit", 2
# The document is the first member, and its name follows the 30 bytes of a ZIP header.
_ZIP_SIGNATURE, _NAME_START = b"PK\x03\x04", 30


def save_state(state: FitState, path: str | os.PathLike[str]) -> None:
    """See `Fit.save`."""
    target, design = check_writable("path", path), state.design
    entries = state.likelihood.to_entries()  # first, since it refuses a kind that no file holds
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "pybas_version": __version__,
        "model": state.likelihood.kind,
        **entries,
        **arguments.dump_settings(state.settings),
        "warnings": {"data": state.data_warnings, "search": state.search_warnings},
        "recipe": design.recipe.to_dict(),
        "data": {
            "names": design.names,
            "x": design.x,
            "y": design.y,
            "weights": design.weights,
            "offset": design.offset,
            "index": dump_index(design.index),
        },
        "posterior": dump_posterior(state.posterior),
    }
    write_archive(target, document)


def load_state(
    path: str | os.PathLike[str], env: Mapping[str, Any] | None, kinds: Iterable[type[Likelihood]]
) -> FitState:
    """See `load`. The file may hold any of these likelihoods."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a path, not {path!r}")
    env = check_env(env)
    with Path(path).open("rb") as file:
        saved = _open(file, path)
        with _reporting_damage(path):
            functions = saved.section("recipe").texts("functions")
        if missing := [name for name in functions if not callable(env.get(name))]:
            raise ValueError(
                f"the formula of {path} calls {listing(missing)}, and a file holds no functions: "
                f"pass them again, as in load(path, env={{{shorten(missing[0])!r}: ...}})"
            )
        with _reporting_damage(path):
            state = _load_state(saved, env, {one.kind: one for one in kinds})
    for text in state.data_warnings:
        if text.startswith(FAULT):
            warn(printable(text))
    return state


def _open(file: BinaryIO, path: object) -> Section:
    """The document of a file in a known format."""
    foreign = ValueError(f"{path} is not a saved fit: pybas.load reads what fit.save writes")
    head = file.read(_NAME_START + len(DOCUMENT))
    if not head.startswith(_ZIP_SIGNATURE) or head[_NAME_START:] != DOCUMENT.encode():
        raise foreign
    with _reporting_damage(path):
        saved = read_document(Members(file))
    if saved.entries.get("format") != FORMAT:
        raise foreign
    with _reporting_damage(path):
        version, writer = saved.count("format_version"), saved.value("pybas_version", str)
        saved.require("format_version", version > 0, "is out of range")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by pybas {shorten(writer, 20)!r} in format {version}, which is "
            f"newer than pybas {__version__} reads (format {FORMAT_VERSION}): upgrade pybas"
        )
    return saved


@contextmanager
def _reporting_damage(path: object) -> Iterator[None]:
    """Report the file as damaged if a value from it is refused, by our checks or by pandas."""
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise ValueError(f"the saved fit {path} is damaged: {shorten(str(error), 300)}") from error


def _load_state(
    saved: Section, env: Mapping[str, Any], kinds: Mapping[str, type[Likelihood]]
) -> FitState:
    design = _load_design(saved.section("data"), Recipe.from_dict(saved.entries["recipe"], env))
    is_format_1, stored = saved.count("format_version") == 1, design.x
    if is_format_1:
        design = replace(design, x=aliased_as_in_format_1(stored))
    model, settings = saved.value("model", str), arguments.load_settings(saved)
    saved.require("model", model in kinds, "is not a kind of model")
    likelihood = kinds[model].from_entries(saved, design)
    space = saved_space(design, settings, likelihood.prior.excludes_null)
    posterior = load_posterior(saved.section("posterior"), space)
    likelihood.check_space(space)
    state = FitState(
        likelihood=likelihood,
        settings=settings,
        space=space,
        posterior=posterior,
        data_warnings=saved.section("warnings").texts("data"),
        search_warnings=saved.section("warnings").texts("search"),
    )
    if posterior.exact:
        agrees = state.enumerated.matches_data()
        saved.require("posterior", agrees, "does not belong to the data and the prior")
    faults = faults_of(state, stored) if is_format_1 else []
    return replace(state, data_warnings=(*faults, *state.data_warnings))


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
