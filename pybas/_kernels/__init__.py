"""Cython kernels: arrays in, arrays out.

A kernel marked "# pybas: vectorised" is built for each instruction set; get it with `load`.
Columns are numbered from 0 without the intercept, and sizes and ranks leave the intercept out.
"""

import os
from functools import cache
from importlib import import_module
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__

from pybas._checks import check_choice

_REQUIRED_FEATURES = {"baseline": [], "avx2": ["AVX2", "FMA3"], "avx512": ["AVX512_SKX"]}


def supported_instruction_sets() -> list[str]:
    """The builds of the kernels that this processor can run, the fastest last."""
    return [
        level
        for level, features in _REQUIRED_FEATURES.items()
        if all(__cpu_features__.get(feature) for feature in features)
    ]


@cache
def instruction_set() -> str:
    """The fastest supported build, unless the environment variable PYBAS_SIMD names another."""
    supported = supported_instruction_sets()
    return check_choice("PYBAS_SIMD", os.environ.get("PYBAS_SIMD") or supported[-1], supported)


@cache
def load(kernel: str) -> Any:
    """The build of a vectorised kernel for `instruction_set()`."""
    level = instruction_set()
    return import_module(f"{__name__}.{kernel}" + ("" if level == "baseline" else f"_{level}"))
