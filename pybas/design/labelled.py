"""Arguments with a value for each column of a design, which the caller may give by name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from pybas.design.spelling import listing, shorten, spell_name, suggestion


class Labelled(tuple[Any, ...]):
    """Values given by name, which `in_column_order` sorts once the design is known."""

    labels: list[str]


def unlabelled(given: Any) -> Any:
    """The values alone, if `given` is a mapping."""
    return list(given.values()) if isinstance(given, Mapping) else given


def with_labels_of(given: Any, values: Iterable[Any]) -> tuple[Any, ...]:
    """`values`, under the names that `given` has. A Series whose labels are not text has none."""
    if isinstance(given, Labelled):
        labels = given.labels
    elif isinstance(given, Mapping) or (isinstance(given, pd.Series) and _has_names(given)):
        labels = [str(label) for label in given.keys()]  # noqa: SIM118, a Series yields its values
    else:
        return tuple(values)
    labelled = Labelled(values)
    labelled.labels = labels
    return labelled


def chosen_names(given: Any) -> Any:
    """The names at which a Series of booleans is True. Anything else is returned as given."""
    is_mask = isinstance(given, pd.Series) and given.dtype.kind == "b"
    return list(given.index[given]) if is_mask and _has_names(given) else given


def in_column_order(argument: str, values: Any, columns: Sequence[str]) -> Any:
    """Labelled values as a plain tuple, without the intercept's. Others are returned as given."""
    if not isinstance(values, Labelled):
        return values
    intercepts = {"Intercept", "const"}.difference(columns)  # the second is statsmodels' name
    kept = [i for i, label in enumerate(values.labels) if label not in intercepts]
    order = label_positions(argument, [values.labels[i] for i in kept], columns, "column")
    return tuple(values[kept[i]] for i in order)


def label_positions(
    argument: str, labels: Sequence[Any], columns: Sequence[str], noun: str
) -> list[int]:
    """Where each of the columns is among the labels. A name needs no backticks."""
    known = set(columns)
    positions = {}
    for position, label in enumerate(map(str, labels)):
        name = label if label in known else spell_name(label)
        if name not in known:
            hint = suggestion(label, columns)
            raise ValueError(f"{argument} names {shorten(label)}, which is not a {noun}{hint}")
        positions[name] = position
    if len(positions) < len(labels):
        raise ValueError(f"{argument} names a {noun} more than once")
    if missing := [name for name in columns if name not in positions]:
        raise ValueError(f"{argument} has no value for {listing(missing)}")
    return [positions[name] for name in columns]


def _has_names(series: pd.Series) -> bool:
    return any(isinstance(label, str) for label in series.index)
