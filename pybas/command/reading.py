"""From a file to the frame that a model reads."""

import io
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybas._warnings import warn
from pybas.command.cells import MISSING, Notation, Role, find_decimal_mark, tidy
from pybas.command.formats import read_file
from pybas.command.table_layout import TableLayout, Text, find_footer, find_layout
from pybas.design.reading import read_value
from pybas.design.spelling import listing, shorten, spell_level, suggestion
from pybas.design.values import as_factor

# From pandas 3.1 on, numbers are always read to the last bit, and this argument is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}

Roles = Mapping[str, Role]  # by name, for the columns that the model reads
Chooser = Callable[[list[str]], Roles]  # picks those columns from the names of all


def read_table(path: Path, options: Namespace, choose: Chooser) -> pd.DataFrame:
    """The table, with its rows numbered from 1 unless it has labels for them."""

    def roles_of(names: list[str]) -> Roles:
        index = [] if options.index is None else [options.index]
        for option, given in {"text": options.text, "codes": options.codes, "index": index}.items():
            for name in (name for name in given if names.count(name) != 1):
                hint = "is not a column" + suggestion(name, names)
                problem = "names several columns" if name in names else hint
                raise ValueError(f"--{option} {shorten(name)!r} {problem}")
        used = choose([name for name in names if name and name not in index])
        if len(names) == 1 and {*used} - {*names} and len(names[0].split()) > 1:
            raise ValueError(f"the only column is {shorten(names[0], 40)!r}: pass --sep space")
        return {**used, **dict.fromkeys([*options.text, *index], "text")}

    try:
        if isinstance(table := read_file(path, options), Text):
            layout = find_layout(table, options.skip_rows, options.skip_footer)
            table = _parse(table, layout, roles := roles_of(layout.names), options)
        else:
            table = table.reset_index() if options.index in {*table.index.names} - {None} else table
            roles = roles_of(list(map(str, table.columns)))
        return _apply_options(table, options, roles)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(text: Text, layout: TableLayout, roles: Roles, options: Namespace) -> pd.DataFrame:
    names, missing = layout.names, [*MISSING, *options.na]
    used = [j for j, name in enumerate(names) if roles.get(name, "text") != "text"]
    sample = list(zip_longest(*layout.sample, fillvalue=""))
    decimal = options.decimal or find_decimal_mark(sample, used, layout.separator)
    notation = Notation(decimal, options.thousands, options.date_format)
    # pandas reads plain numbers itself, and leaves any other column as text.
    as_text = [j for j, name in enumerate(names) if not name or roles.get(name) == "text"]
    cells = pd.read_csv(
        io.BytesIO(b"".join(map(str.encode, text.lines[layout.top :]))),
        sep=layout.separator,
        skipinitialspace=True,
        names=range(layout.width),
        usecols=range(len(names)),
        index_col=False,
        nrows=layout.records[-1] + 1,
        skip_blank_lines=False,
        dtype=dict.fromkeys(as_text if decimal == "." else as_text + used, object),
        keep_default_na=False,
        na_values=missing,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    cells = cells.take(layout.records).set_axis(layout.lines)
    is_plain = np.array([dtype.kind in "biuf" for dtype in cells.dtypes])
    numbers = np.full(cells.shape, np.nan, order="F")
    numbers[:, is_plain] = cells.loc[:, is_plain]
    unread = [j for j, name in enumerate(names) if name in roles and not is_plain[j]]
    for j in {*unread} & {*used}:
        numbers[:, j] = notation.numbers(cells[j])
    if options.skip_footer != 0 and (line := find_footer(cells, numbers)):
        message = (
            f"line {line} looks like a total or a note, or holds means: pass --skip-footer with "
            "the number of all such rows, or --skip-footer 0 if it is data"
        )
        if options.skip_footer is None:
            raise ValueError(message)
        warn(message)
    for j in unread:
        cells[j] = notation.read(names[j], cells[j], numbers[:, j], roles[names[j]], missing)

    table = cells.set_axis(names, axis=1).loc[:, list(map(bool, names))].reset_index(drop=True)
    unnamed = [j for j, name in enumerate(names) if not name and cells[j].count()]
    if unnamed and not any(names[: unnamed[0]]):  # row names, as R and pandas write them
        table.index = cells[unnamed.pop(0)].map(tidy, na_action="ignore").to_numpy()
    if unnamed:
        warn(f"column {listing(str(j + 1) for j in unnamed)} has no name, and is left out")
    return table


def _apply_options(table: pd.DataFrame, options: Namespace, roles: Roles) -> pd.DataFrame:
    labels = table.attrs.pop("value_labels", {})
    if options.na:
        is_numeric = np.array([dtype.kind in "iuf" for dtype in table.dtypes])
        is_code = table.isin(pd.to_numeric(options.na, errors="coerce")).to_numpy(bool) & is_numeric
        table = table.mask(is_code | table.isin(options.na).to_numpy(bool))
    for name in sorted({*labels} & {*roles} - {*options.codes}):
        table[name] = _with_labels(name, table[name], labels[name], roles[name], options)
    for name in options.text:
        factor = as_factor(read_value(table[name], name))
        table[name] = pd.Categorical.from_codes(factor.codes, factor.levels, factor.ordered)
    if options.index is not None:
        return table.set_index(options.index)
    is_unlabelled = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)) if is_unlabelled else table


def _with_labels(
    name: str, column: pd.Series, labels: dict[Any, str], role: Role, options: Namespace
) -> pd.Series:
    """Apply Stata's or SPSS's value labels: a factor in the codes' order, if any has a label."""
    column = column.mask(column.map(labels).isin(options.na))
    codes = sorted(column.dropna().unique())
    labelled = [code for code in codes if code in labels]
    if not labelled:
        return column
    spelt = {code: code if isinstance(code, str) else spell_level(code) for code in codes}
    if len(labelled) < len(codes) and role == "value" and column.dtype.kind in "if":
        code = labelled[-1]
        raise ValueError(
            f"{shorten(name)} has a label for {spelt[code]}, {shorten(labels[code], 40)!r}, but "
            f"not for all its values: pass --na={spelt[code]} if that means missing, --codes "
            f"{shorten(name)!r} if all are numbers, or --text {shorten(name)!r} for a factor"
        )
    uses = Counter(labels.values())
    for code in labelled:
        spelt[code] = labels[code] if uses[labels[code]] == 1 else f"{labels[code]} ({spelt[code]})"
    return column.astype(pd.CategoricalDtype(codes)).cat.rename_categories(spelt)
