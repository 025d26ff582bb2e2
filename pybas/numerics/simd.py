"""Chooses among the builds of a kernel that is marked "# pybas: vectorised"."""

import os
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from pybas._checks import check_choice
from pybas.numerics._cpu import instruction_sets

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def supported_instruction_sets() -> list[str]:
    """The instruction sets that were built and that this processor has, the fastest last."""
    return [
        level
        for level in instruction_sets()
        if find_spec(_module_name("pybas.numerics._special", level))
    ]


@cache
def instruction_set() -> str:
    """The fastest supported instruction set, unless the variable PYBAS_SIMD names another."""
    supported = supported_instruction_sets()
    return check_choice("PYBAS_SIMD", os.environ.get("PYBAS_SIMD") or supported[-1], supported)


def fastest(kernel: Kernel) -> Kernel:
    """A vectorised class or function, in the build for `instruction_set()`."""
    return _in_build(kernel, instruction_set())


def baseline(kernel: Kernel) -> Kernel:
    """The build that every processor runs, which a pickle for another machine must name."""
    return _in_build(kernel, "baseline")


def construct(kind: Callable[..., Any], arguments: tuple, keywords: dict[str, Any]) -> Any:
    """Unpickles an object of a vectorised class, in the build for the machine that reads it."""
    return fastest(kind)(*arguments, **keywords)


@cache
def _in_build(kernel: Any, level: str) -> Any:
    return getattr(import_module(_module_name(kernel.__module__, level)), kernel.__name__)


def _module_name(module: str, level: str) -> str:
    return re.sub(r"_avx\d+$", "", module) + ("" if level == "baseline" else f"_{level}")
