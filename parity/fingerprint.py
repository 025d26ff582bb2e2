"""What ties a recorded answer to the R code and the arguments that it answers."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

# Above the last bits in which builds of NumPy and BLAS differ, and below any tolerance of a test.
CHECKSUM_TOLERANCE = 1e-10


class Fingerprint(NamedTuple):
    """Rounding before hashing would fail on a value at a boundary, so floats get a checksum.

    Attributes:
        digest: A hash of the code, names, shapes, text, integers and truth values.
        checksum: A continuous function of all the floating-point numbers.
    """

    digest: str
    checksum: float

    def matches(self, other):
        is_near = abs(self.checksum - other.checksum) <= CHECKSUM_TOLERANCE
        return self.digest == other.digest and is_near


def fingerprint(function, /, *args, **kwargs):
    """That of a request to `session.call`."""
    floats = []
    outline = json.dumps(_outline([function, args, kwargs], floats))
    checksum = math.fsum(_weights(len(floats)) * [_checksum(values) for values in floats])
    return Fingerprint(hashlib.sha256(outline.encode()).hexdigest()[:16], round(checksum, 12))


def _outline(value, floats):
    """Plain data for all but the finite floats, which are appended to `floats`."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Mapping | pd.DataFrame):
        return {str(name): _outline(item, floats) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(item, floats) for item in value]
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        factor = pd.Categorical(value)
        return [list(map(str, factor.categories)), factor.codes.tolist(), bool(factor.ordered)]
    array = np.asarray(value)
    if array.dtype.kind == "f":
        floats.extend(array.T if array.ndim == 2 else [array])
        cells = [[int(i), str(array.flat[i])] for i in np.flatnonzero(~np.isfinite(array))]
    elif array.dtype.kind in "biu":
        cells = hashlib.sha256(array.astype("<i8").tobytes()).hexdigest()
    else:
        cells = [None if pd.isna(cell) else str(cell) for cell in array.ravel()]
    return [array.shape, cells]


def _checksum(values):
    """Each vector counts alike, whatever its units."""
    values = np.where(np.isfinite(values), values, 0).astype(float).ravel()
    if not (size := np.abs(values).max(initial=0)):
        return 0.0
    return math.log(size) + math.fsum(_weights(len(values)) * values / size) / len(values) ** 0.5


def _weights(count):
    """Unrelated and far from 0. NumPy never changes the stream of its legacy generator."""
    draws = np.random.RandomState(0).uniform(-1, 1, count)
    return draws + np.sign(draws)
