"""The formulas that the release of format 1 accepted and got wrong.

Its files hold dates as plain numbers, so a comparison is judged by the types of its sides alone.
Nothing is computed, which keeps loading quick and calls no function from `env`.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pybas.design.evaluation import Memory
from pybas.design.expansion import Expansion
from pybas.design.functions.comparable import comparable
from pybas.design.layout import Layout
from pybas.design.spelling import shorten
from pybas.design.syntax import (
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Parentheses,
    Unary,
    check_unchained,
    children,
    deparse,
    parse,
)
from pybas.design.values import Factor, Logical, Value, strings

_MAX_ORDERED_LEVELS = 45  # with more, its polynomial contrasts lost most of their digits
_LOGICAL_OPERATORS = {"==", "!=", "<", ">", "<=", ">=", "%in%", "&", "|", "!"}
_MAY_GIVE_TEXT = {
    "factor", "as.factor", "ordered", "as.ordered", "droplevels", "relevel", "C", "interaction",
    "cut", "ifelse", "as.character", "as.matrix", "c", "rep",
}  # fmt: skip
_NUMBERS = np.empty(0)


def find_fault(
    expansion: Expansion, offset: str | bool, layout: Layout, memory: Memory
) -> str | None:
    """Why the stored columns are not those of the formula, if they are not."""
    for label, coding in layout.codings.items():
        match coding:
            case Factor(levels=levels, contrast="contr.poly") if len(levels) > _MAX_ORDERED_LEVELS:
                return f"the polynomial contrasts of {shorten(label)} were not orthogonal"
    labels = [expansion.response, *expansion.predictors, *expansion.offsets]
    roots = [expansion.variables[str(label)] for label in labels]
    if isinstance(offset, str):
        with suppress(ValueError):  # the name of a column need not be an expression
            roots.append(parse(offset))
    for chain in (chain for root in roots for chain in _chains(root)):
        try:
            _check(chain, memory)
        except ValueError as error:
            return f"in {shorten(deparse(chain))}: {error}"
    return None


def _chains(node: Node) -> Iterator[Chain]:
    if isinstance(node, Chain):
        yield node
    for child in children(node):
        yield from _chains(child)


def _check(chain: Chain, memory: Memory) -> None:
    check_unchained(chain)
    operator, operand = chain.rest[0]
    if operator in ("==", "!=", "%in%"):
        left, right = _stand_in(chain.first, memory), _stand_in(operand, memory)
        if left is not None and right is not None:
            comparable(left, right)


def _stand_in(node: Node, memory: Memory) -> Value | None:
    """A value of the expression's type, with its levels. None if that is not known."""
    match node:
        case Name(name):
            return memory.constants.get(name, memory.columns.get(name, _NUMBERS))
        case Literal(str(string)):
            return strings([string])
        case Literal(bool(truth)):
            return Logical(np.array([float(truth)]))
        case Literal(float(number)):
            return np.array([number])
        case Call(function) if function in memory.functions:
            return None
        case Parentheses(inner) | Call("I" | "as.character", ((_, inner),)):
            return _stand_in(inner, memory)
        case Call("c", arguments) if all(isinstance(item, Literal) for _, item in arguments):
            items = [item.value for _, item in arguments if isinstance(item, Literal)]
            if quoted := [item for item in items if isinstance(item, str)]:
                return strings(quoted)
            return np.array(items, dtype=np.float64)
        case Call("factor" | "as.factor" | "ordered" | "as.ordered" | "droplevels", (_,)):
            return memory.learnt.get(deparse(node))
        case Call("relevel", ((None, inner), _)):
            return _stand_in(inner, memory)
        case Call("ifelse", (_, (None, yes), (None, no))):
            is_numeric = all(isinstance(_stand_in(side, memory), np.ndarray) for side in (yes, no))
            return _NUMBERS if is_numeric else None
        case Call(function) if function.rpartition("::")[2] in _MAY_GIVE_TEXT:
            return None
        case Chain(_, ((operator, _), *_)) | Unary(operator) if operator in _LOGICAL_OPERATORS:
            return Logical(_NUMBERS)
        case Call("is.na" | "as.logical"):
            return Logical(_NUMBERS)
    return _NUMBERS
