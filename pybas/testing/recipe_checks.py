"""What can be told of a design without the data from which it was built."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import FloatArray
from pybas.design.design import Design
from pybas.design.recipe import Recipe
from pybas.design.source import Source
from pybas.design.syntax import Call, Chain, Name, Node, names_in
from pybas.design.values import Factor
from pybas.testing.causes.design import in_full
from pybas.testing.findings import Findings
from pybas.testing.r_design import build_in_r
from pybas.testing.session import RError


def check_recipe(findings: Findings, design: Design, source: Source) -> None:
    """Look for lost weights or offsets, and compare the order of levels with R's."""
    recipe = design.recipe
    if source.weights is not None:
        findings.check_text("has weights", [str(design.weights is not None)], ["True"])
    if source.offset is not None or recipe.offset or recipe.expansion.offsets:
        findings.check_text("has an offset", [str(design.offset is not None)], ["True"])

    # R makes each factor again, from a row for each level of the columns behind it.
    columns = {name: c for name, c in recipe.memory.columns.items() if isinstance(c, Factor)}
    n_rows = max(map(len, (*recipe.levels.values(), *(c.levels for c in columns.values()), ())))
    data: dict[str, Any] = {
        name: replace(column, codes=np.arange(n_rows) % len(column.levels))
        for name, column in columns.items()
        if column.levels
    }
    factors: dict[str, Node] = {}
    for label, levels in recipe.levels.items():
        match node := recipe.expansion.variables[label]:
            case Call("factor" | "as.factor" | "ordered", ((None, Name(name)),)):
                if name not in recipe.memory.columns:
                    data[name] = np.resize(np.array(levels, dtype=float), n_rows)
                factors[label] = node
            case Name() | Call("relevel" | "droplevels") if names_in(node) <= columns.keys():
                factors[label] = node
    factors = {label: node for label, node in factors.items() if names_in(node) <= data.keys()}
    if factors:
        _compare_levels(findings, recipe, factors, data, n_rows)


def _compare_levels(
    findings: Findings, recipe: Recipe, factors: dict[str, Node], data: dict[str, Any], n_rows: int
) -> None:
    response = "y" * (1 + max(map(len, data)))
    first, *rest = factors.values()
    terms = Chain(first, tuple(("+", node) for node in rest)) if rest else first
    columns = {name: _as_column(value) for name, value in data.items()}
    source = Source(data=columns | {response: np.zeros(n_rows)})
    try:
        built = build_in_r(Chain(Name(response), (("~", terms),)), source, set(source.data))
    except RError as error:
        findings.unchecked["the order of levels"] = f"R stopped: {str(error).strip()}"
        return
    ours, theirs = [], []
    for label, levels in zip(factors, built.levels[1:], strict=True):
        used = dict.fromkeys(map(in_full, recipe.levels[label]))
        ours += [label + level for level in used]
        theirs += [label + level for level in map(in_full, levels) if level in used]
    findings.check_text("order of levels", ours, theirs)


def _as_column(value: Factor | FloatArray) -> Any:
    if not isinstance(value, Factor):
        return value
    column = pd.Categorical.from_codes(value.codes, value.levels, ordered=value.ordered)
    return np.asarray(column, dtype=object) if value.is_text else column
