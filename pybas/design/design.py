"""The numeric design that every later stage works on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import FloatArray, IntArray
from pybas.design.expansion import expand_terms
from pybas.design.layout import Term
from pybas.design.recipe import NewRows, Recipe
from pybas.design.spelling import listing, shorten, spell_name, suggestion

__all__ = ["Design", "NewRows", "Recipe", "Term"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """The rows used in a fit. Its arrays are finite, read-only and not shared with the caller."""

    x: FloatArray  # rows x columns, column-major, uncentred, without the intercept
    y: FloatArray  # the offset is not subtracted
    weights: FloatArray | None  # positive
    offset: FloatArray | None
    names: tuple[str, ...]  # of the columns of x
    terms: tuple[Term, ...]
    response_name: str
    index: pd.Index  # the caller's labels of the rows used
    recipe: Recipe  # how to build the same columns for new rows
    has_intercept: bool = True

    def new_rows(
        self, newdata: Any, *, weights: Any = None, offset: Any = None, response: bool = False
    ) -> NewRows:
        """The same columns for other rows, with the levels and constants of the fit.

        Args:
            newdata: A frame or a mapping of arrays; also a matrix if the design was built from one.
            weights: The new rows' weights. Those of the fit never carry over.
            offset: Stands for the fit's `offset` argument, and is needed if that was an array.
            response: Whether to read the response too.
        """
        return self.recipe.new_rows(newdata, weights, offset, response)

    def columns_of(
        self, chosen: str | Iterable[str] | None, argument: str = "include_always"
    ) -> IntArray:
        """The sorted positions in x of some terms or columns.

        Args:
            chosen: A formula such as "~ a + b", or a list of terms and names of columns.
            argument: What errors call `chosen`.
        """
        if chosen is None:
            chosen = []
        items = (
            list(chosen)
            if isinstance(chosen, Iterable) and not isinstance(chosen, str)
            else [chosen]
        )
        if not all(isinstance(item, str) for item in items):
            raise TypeError(f"{argument} must be a formula such as '~ a + b', or a list of names")
        if not items:
            return np.empty(0, dtype=np.intp)
        known = {name: range(j, j + 1) for j, name in enumerate(self.names)}
        known |= {term.label: term.columns for term in self.terms}
        known.setdefault("Intercept", range(0))
        found: set[int] = set()
        for item in items:
            name = item if item in known else spell_name(item)
            found.update(known[name] if name in known else self._expand(item, known, argument))
        return np.array(sorted(found), dtype=np.intp)

    def _expand(self, text: str, known: dict[str, range], argument: str) -> list[int]:
        variables = self.recipe.expansion.variables
        main_effects = {t.label: variables[t.label] for t in self.terms if len(t.variables) == 1}
        try:
            wanted = expand_terms(text, main_effects).terms
        except ValueError as error:
            raise ValueError(f"{argument}: {error}") from None
        by_variables = {frozenset(term.variables): term.columns for term in self.terms}
        found: list[int] = []
        for term in wanted:
            label = ":".join(term)
            if (columns := by_variables.get(frozenset(term), known.get(label))) is None:
                raise ValueError(
                    f"{argument} names {shorten(label)}, which is not a term or column of the model"
                    + (
                        suggestion(label, known)
                        or f"; its terms are {listing(t.label for t in self.terms)}"
                    )
                )
            found += columns
        return found
