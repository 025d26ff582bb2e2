"""Some rows of a fit, in the form in which `predict` takes new ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pybas._typing import FloatArray, IntArray
from pybas.design.arrow import unpacked
from pybas.design.design import Design
from pybas.design.source import Source, used_names
from pybas.design.syntax import Name
from pybas.design.tables import as_table
from pybas.testing.r_design import RDesign


@dataclass(frozen=True, eq=False)
class NewData:
    data: Mapping[str, Any]  # the caller's columns
    weights: FloatArray | None
    offset: FloatArray | None
    x: FloatArray  # the design columns that they must give

    def arguments(self) -> dict[str, Any]:
        return {"newdata": self.data, "weights": self.weights, "offset": self.offset}


def rows_of_data(design: Design, source: Source, built: RDesign, rows: IntArray) -> NewData:
    """These rows of the fit from the caller's data, with the design that R built of them."""
    table, recipe, positions = as_table(source.data, "data"), design.recipe, built.rows[rows]
    names, env, data = used_names(recipe, table, source.offset), source.env or {}, {}
    for name in sorted(names - recipe.memory.constants.keys()):
        if name in table.positions:
            data[name] = _take(table.raw(name), positions)
        elif name in env and not callable(env[name]):
            data[name] = _take(table.aligned(env[name], name), positions)
    offset = _take(built.offset_argument, rows) if recipe.offset is True else None
    return NewData(data, _take(design.weights, rows), offset, built.x[rows])


def rows_of_design(design: Design, rows: IntArray) -> NewData | None:
    """These rows from the design itself, if its columns are the data's, untransformed."""
    recipe = design.recipe
    nodes = [recipe.expansion.variables.get(term.label) for term in design.terms]
    names = [node.name for node in nodes if isinstance(node, Name)]
    if len(names) < len(nodes) or recipe.layout.codings or recipe.expansion.offsets:
        return None
    x = design.x[rows]
    data = dict(zip(names, x.T, strict=True))
    return NewData(data, _take(design.weights, rows), _take(design.offset, rows), x)


def _take(raw: Any, positions: IntArray) -> Any:
    if raw is None:
        return None
    if isinstance(raw, pd.Series | pd.DataFrame):
        return raw.iloc[positions].reset_index(drop=True)
    if isinstance(raw, list | tuple | range):
        return [raw[position] for position in positions]
    return unpacked(raw)[positions]
