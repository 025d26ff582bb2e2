"""The predictors of a formula on one table, from their values to the design matrix."""

from collections.abc import Collection, Iterator

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.design.evaluation import Evaluator
from pybas.design.expansion import Expansion
from pybas.design.layout import Layout, fill_term, fill_tiles
from pybas.design.limits import check_size
from pybas.design.spelling import shorten
from pybas.design.syntax import Name
from pybas.design.tables import Table
from pybas.design.values import Value, width

_MAX_UNTILED = 8  # up to here, reading columns one by one beats setting up tiles


class Predictors:
    """The predictors' values. Untransformed numeric columns stay in the table until copied.

    Attributes:
        values: The other predictors, by label.
        plain: The names in the table of those numeric columns, by label.
    """

    def __init__(
        self, expansion: Expansion, evaluator: Evaluator, coded: Collection[str] = ()
    ) -> None:
        """`coded` are the labels that are already known to be factors or matrices."""
        self.table = table = evaluator.table
        labels = expansion.predictors
        check_size("the design", table.n_rows, len(labels))
        self.plain: dict[str, str] = {}
        if len(labels) > _MAX_UNTILED:
            memory = evaluator.memory
            numeric = table.numeric_names() - memory.columns.keys() - memory.constants.keys()
            others = {label for term in expansion.terms if len(term) > 1 for label in term}
            others.update(coded)
            for label in labels:
                node = expansion.variables[label]
                if isinstance(node, Name) and node.name in numeric and label not in others:
                    self.plain[label] = node.name
        self.values: dict[str, Value] = {}
        n_columns = len(labels)
        for label in labels:
            if label not in self.plain:
                self.values[label] = evaluator.variable(expansion.variables[label])
                n_columns += width(self.values[label]) - 1
                check_size("the design", table.n_rows, n_columns)

    def non_finite_plain(self) -> Iterator[tuple[str, Value]]:
        """The labels and values of the plain columns that are missing or infinite somewhere."""
        labels, names = list(self.plain), list(self.plain.values())
        is_non_finite = np.zeros(len(names), dtype=bool)
        for _, chosen, tile in self.table.tiles(names) if names else ():
            if not (finite := np.isfinite(tile)).all():
                is_non_finite[chosen] |= ~finite.all(axis=0)
        for position in np.flatnonzero(is_non_finite):
            yield labels[position], self.table.column(names[position])

    def matrix(self, layout: Layout, rows: IntArray | None) -> FloatArray:
        """The design on `rows` of the table (or all), to which `values` are already cut."""
        n_rows = self.table.n_rows if rows is None else len(rows)
        x = np.empty((n_rows, len(layout.names)), order="F")
        names, destinations = [], []
        with np.errstate(all="ignore"):
            for term in layout.terms:
                if term.label in self.plain:
                    names.append(self.plain[term.label])
                    destinations.append(term.columns.start)
                else:
                    fill_term(x, term, layout, self.values)
        if names:
            fill_tiles(x, destinations, self.table.tiles(names), rows)
        for term in layout.terms:
            if len(term.variables) > 1:  # a product can overflow
                for column in term.columns:
                    check_finite(layout.names[column], x[:, column], self.table, rows)
        return x


def check_finite(name: str, values: FloatArray, table: Table, rows: IntArray | None) -> None:
    """Refuse an infinity. `values` has an entry, or a row, for each of `rows` of the table."""
    if (infinite := np.isinf(values)).any():
        position = tuple(np.argwhere(infinite)[0])
        row = table.row_name(position[0], rows)
        raise ValueError(
            f"{shorten(name)} is infinite ({values[position]}) in {row} of {table.argument}"
        )
