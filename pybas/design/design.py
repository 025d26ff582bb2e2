"""The numeric design that every later stage works on."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pybas._typing import FloatArray


@dataclass(frozen=True)
class Term:
    """One term of a formula and the design columns that code it."""

    label: str
    variables: tuple[str, ...]
    columns: range


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """The rows used in a fit. Its arrays are finite, read-only and not shared with the caller."""

    x: FloatArray  # rows x columns, uncentred, without the intercept
    y: FloatArray
    weights: FloatArray | None  # positive
    offset: FloatArray | None
    names: tuple[str, ...]  # of the columns of x
    terms: tuple[Term, ...]
    response_name: str
    index: pd.Index  # the caller's labels of the rows used
    recipe: Any  # how to build the same columns for new rows
