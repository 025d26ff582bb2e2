"""The QR factorisation of a large matrix, in steps between which Ctrl-C can act."""

import numpy as np
from scipy.linalg import lapack

from pybas._blas import one_blas_thread
from pybas._interrupts import poll
from pybas._typing import FloatArray

_PANEL = 64  # columns


@one_blas_thread
def triangular_factor(matrix: FloatArray) -> FloatArray:
    """R, with as many rows as the matrix has rows or columns. It may overwrite the matrix."""
    factor = np.zeros((min(matrix.shape), matrix.shape[1]))
    for start in range(0, len(factor), _PANEL):
        poll()
        width = min(_PANEL, len(factor) - start)
        rows = factor[start : start + width, start:]
        reflections, mixing, _ = lapack.dgeqrt(width, matrix[:, :width])
        rows[:, :width] = np.triu(reflections[:width])
        if width < matrix.shape[1]:
            rest = lapack.dgemqrt(reflections, mixing, matrix[:, width:], trans="T", overwrite_c=1)
            rows[:, width:], matrix = rest[0][:width], np.asfortranarray(rest[0][width:])
    return factor
