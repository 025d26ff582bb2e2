"""Columns that all of a list of models hold, such as forced ones, are eliminated only once."""

import numpy as np
from scipy.linalg import lapack

from pybas._typing import BoolArray, FloatArray
from pybas.space.index_sets import IndexSets

_MIN_SHARED, _MIN_MODELS = 12, 32  # for which it pays


def sweep_shared(gram: FloatArray, models: IndexSets) -> tuple[FloatArray, BoolArray | None]:
    """The cross-products after Gauss-Jordan steps on the shared columns, and which those are.

    With the shared columns first, [[A, B], [B', D]] becomes [[V, V B], [-B' V, D - B' V B]], where
    V is the inverse of A. If there is little to gain, or A is singular, it is `gram` and None.
    """
    if len(models) < _MIN_MODELS or models.sizes.min() < _MIN_SHARED:
        return gram, None
    is_shared = np.bincount(models.indices, minlength=len(gram)) == len(models)
    shared = np.flatnonzero(is_shared)
    if len(shared) < _MIN_SHARED or len(models) * len(shared) ** 2 < len(gram) ** 2:
        return gram, None
    factor, failure = lapack.dpotrf(gram[np.ix_(shared, shared)], lower=True)
    if failure:
        return gram, None
    inverse_factor = lapack.dtrtri(factor, lower=True)[0]
    whitened = inverse_factor @ gram[shared]
    swept, regressions = gram - whitened.T @ whitened, inverse_factor.T @ whitened
    swept[:, shared], swept[shared] = -regressions.T, regressions
    swept[np.ix_(shared, shared)] = inverse_factor.T @ inverse_factor
    return swept, is_shared
