"""The cross-products that the samplers score linear models from."""

from functools import lru_cache

import numpy as np

from pybas._blas import one_blas_thread
from pybas._typing import FloatArray
from pybas.likelihoods.linear._scorer import LinearKernel
from pybas.numerics.simd import fastest
from pybas.priors._bayes_factor import BayesFactor
from pybas.search._scorer import KernelScorer

_MAX_COLUMNS_UP_FRONT = 2500  # 50 MB
_CACHE_BYTES = 2**26


class CrossProducts:
    """Z'Z for Z = [X, y]: all at once, or for wide data a row at a time as a search needs it.

    Args:
        data: The standardised columns, or any matrix with the same cross-products, such as their
            triangular factor. It is not copied if it is in Fortran order.
        max_rank: The number of rows of the design, less one.
    """

    @one_blas_thread
    def __init__(self, data: FloatArray, max_rank: int) -> None:
        self.columns = np.ascontiguousarray(data.T)
        self.max_rank = max_rank
        is_small = len(self.columns) <= max(_MAX_COLUMNS_UP_FRONT, len(data))
        self.matrix = self.columns @ self.columns.T if is_small else None
        columns = self.columns  # a closure over self would keep the data until a collection
        row = one_blas_thread(lambda j: columns @ columns[j])
        self.row = lru_cache(_CACHE_BYTES // (8 * len(columns)))(row)

    def __reduce__(self) -> tuple[type["CrossProducts"], tuple[FloatArray, int]]:
        return CrossProducts, (self.columns.T, self.max_rank)

    def kernel(self, bayes_factor: BayesFactor) -> KernelScorer:
        """A fresh kernel that scores models with the given `BayesFactor`."""
        return fastest(LinearKernel)(self, bayes_factor)
