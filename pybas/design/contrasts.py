"""How a factor's levels become columns: R's five contrasts, or the caller's matrix."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybas._checks import check_choice
from pybas._typing import FloatArray
from pybas.design.limits import MAX_DEGREE, check_size
from pybas.design.polynomials import on_even_grid
from pybas.design.reading import read_value
from pybas.design.spelling import listing, shorten, spell_name, suggestion
from pybas.design.syntax import deparse, parse
from pybas.design.values import Factor, Matrix, Value, as_factor, as_matrix, cells

_CONTRASTS = ("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS")


def resolve_contrasts(codings: Mapping[str, Value], contrasts: object) -> dict[str, Value]:
    """`codings`, with each factor's contrast set: the caller's, or else the default."""
    if contrasts is None:
        contrasts = {}
    if not isinstance(contrasts, Mapping):
        raise TypeError("contrasts must map factors to contrasts, as in {'g': 'contr.sum'}")
    factors = {label: value for label, value in codings.items() if isinstance(value, Factor)}
    chosen = {}
    for key, contrast in contrasts.items():
        label = key if key in factors else spell_name(str(key))
        if label not in factors and "(" in label:
            label = deparse(parse(str(key)))
        if label not in factors:
            raise ValueError(
                f"contrasts names {shorten(label)}, which is not a factor in the formula"
                + suggestion(label, factors)
            )
        chosen[label] = contrast
    resolved = dict(codings)
    for label, factor in factors.items():
        contrast = check_contrast(label, factor, chosen.get(label, factor.contrast))
        resolved[label] = replace(factor, contrast=contrast)
    return resolved


def check_contrast(label: str, factor: Factor, contrast: Any) -> str | Matrix:
    argument, n_levels = f"the contrast of {shorten(label)}", len(factor.levels)
    if contrast is None:
        contrast = "contr.poly" if factor.ordered else "contr.treatment"
    if isinstance(contrast, str):
        prefix = "" if contrast.lower().startswith("contr.") else "contr."
        name = check_choice(argument, prefix + shorten(contrast), _CONTRASTS)
        if name == "contr.poly" and n_levels > MAX_DEGREE + 1:
            raise ValueError(
                f"{shorten(label)} has {n_levels:,} ordered levels; polynomial contrasts allow"
                f" {MAX_DEGREE + 1}"
            )
        if name in ("contr.sum", "contr.helmert"):
            check_size(argument, n_levels, n_levels)
        return name
    if isinstance(contrast, pd.DataFrame) and not contrast.index.equals(pd.RangeIndex(n_levels)):
        rows = pd.Index(cells(as_factor(read_value(contrast.index, argument))))
        if not rows.is_unique or not set(factor.levels) <= set(rows):
            raise ValueError(f"{argument} must have a row for each of {listing(factor.levels)}")
        contrast = contrast.iloc[rows.get_indexer(factor.levels)]
    value = contrast if isinstance(contrast, Matrix) else read_value(contrast, argument)
    if isinstance(value, Factor):
        raise TypeError(f"{argument} must be a name, such as 'contr.sum', or a matrix of numbers")
    values = np.array(as_matrix(value).values)
    if len(values) != n_levels or not 1 <= values.shape[1] < n_levels:
        raise ValueError(
            f"{argument} must have a row for each of the {n_levels} levels in use"
            f" ({listing(factor.levels)}) and fewer columns than rows, not shape {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{argument} must be finite")
    return Matrix(values, value.names if isinstance(value, Matrix) else None)


def dummy_levels(factor: Factor, is_full: bool) -> range | None:
    """The levels that get a column of zeros and ones; None if the contrast is of another kind."""
    n_levels = len(factor.levels)
    if is_full:
        return range(n_levels)
    if isinstance(factor.contrast, Matrix):
        return None
    return {"contr.treatment": range(1, n_levels), "contr.SAS": range(n_levels - 1)}.get(
        str(factor.contrast)
    )


def contrast_suffixes(factor: Factor, is_full: bool) -> tuple[str, ...]:
    """What R appends to the factor's label to name each of its columns."""
    if (levels := dummy_levels(factor, is_full)) is not None:
        return factor.levels[levels.start : levels.stop]
    if isinstance(factor.contrast, Matrix):
        return factor.contrast.suffixes
    degrees = range(1, len(factor.levels))
    if factor.contrast == "contr.poly":
        return tuple({1: ".L", 2: ".Q", 3: ".C"}.get(k, f"^{k}") for k in degrees)
    return tuple(map(str, degrees))


def contrast_matrix(factor: Factor) -> FloatArray:
    """Levels by columns, for a contrast that is not made of dummies."""
    if isinstance(factor.contrast, Matrix):
        return factor.contrast.values
    return _MATRICES[str(factor.contrast)](len(factor.levels))


def _sum_to_zero(n_levels: int) -> FloatArray:
    """Each level but the last, against the last."""
    matrix = np.eye(n_levels, n_levels - 1)
    matrix[-1] = -1
    return matrix


def _helmert(n_levels: int) -> FloatArray:
    """Each level but the first, against those before it."""
    matrix = np.triu(np.full((n_levels, n_levels - 1), -1.0))
    np.fill_diagonal(matrix[1:], np.arange(1, n_levels))
    return matrix


_MATRICES = {"contr.sum": _sum_to_zero, "contr.helmert": _helmert, "contr.poly": on_even_grid}
