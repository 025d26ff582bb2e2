"""Singular vectors and projections that stay accurate when columns differ widely in scale."""

import numpy as np
from scipy import linalg

from pybas._typing import FloatArray, IntArray

EPSILON = float(np.finfo(np.float64).eps)
# Up to this condition number, the quick methods lose few enough digits.
_MILD_CONDITION = 1e5
_NEARLY_IN_SPAN = 1e-2


def singular_triplets(
    matrix: FloatArray, norms: FloatArray, max_rank: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """U, s and V with `matrix` = U diag(s) V', for the non-zero s in descending order.

    Args:
        matrix: Tall or wide. No square array of its longer side is made.
        norms: For each column, the size to which its rounding error is proportional.
        max_rank: A known bound on the rank.
    """
    n_rows, n_columns = matrix.shape
    if not (max_rank and norms.any()):
        return np.empty((n_rows, 0)), np.empty(0), np.empty((n_columns, 0))
    is_wide, tolerance = n_columns > n_rows, EPSILON * max(n_rows, n_columns, 16)
    tall = matrix.T if is_wide else matrix
    squares, vectors = np.linalg.eigh(tall.T @ tall)
    squares, vectors = squares[::-1], np.ascontiguousarray(vectors[:, ::-1])
    largest = max(squares[0], norms.max() ** 2)
    rank = np.count_nonzero(squares[:max_rank] * _MILD_CONDITION**2 > largest)
    unresolved = tall @ vectors[:, rank:]
    if rank < min(n_columns, max_rank):
        # Cross-products still serve if what they cannot resolve is zero, as with a repeated row.
        sizes = np.linalg.norm(unresolved, axis=1 if is_wide else None)
        if np.any(sizes > tolerance * (norms if is_wide else norms[norms > 0].min())):
            return _graded_triplets(matrix, np.where(norms > 0, norms, 1), max_rank, tolerance)
    values, short = np.sqrt(squares[:rank]), vectors[:, :rank]
    long = tall @ (short / values)
    if rank and squares[rank - 1] * _MILD_CONDITION < largest:
        # `long` is only nearly orthonormal. Its own cross-products restore the lost digits.
        triangle = np.linalg.cholesky(long.T @ long).T
        inverse = np.linalg.inv(triangle)
        core = np.hstack([triangle * values, inverse.T @ (long.T @ unresolved)])
        left, values, right = np.linalg.svd(core, full_matrices=False)
        long, short = long @ (inverse @ left), vectors @ right.T
    return (short, values, long) if is_wide else (long, values, short)


def _graded_triplets(
    matrix: FloatArray, norms: FloatArray, max_rank: int, tolerance: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """An SVD whose small singular values keep their digits, as no step mixes unlike scales.

    The rank is that of the scaled columns. A second QR, with sorted rows and pivoted columns,
    leaves a graded triangle, on which QR iteration has high relative accuracy.
    """
    left, factor, pivots = pivoted_qr(matrix / norms)
    rank = min(np.count_nonzero(np.abs(factor.diagonal()) > tolerance), max_rank)
    if not rank:
        return left[:, :0], np.empty(0), np.empty((len(norms), 0))
    order = np.argsort(-norms[pivots], kind="stable")
    columns = pivots[order]
    right, triangle, rows = pivoted_qr((factor[:rank, order] * norms[columns]).T)
    diagonal = np.abs(triangle.diagonal())
    driver = "gesdd" if diagonal[-1] * _MILD_CONDITION > diagonal[0] else "gesvd"
    u, values, vt = linalg.svd(triangle.T, check_finite=False, lapack_driver=driver)
    return left[:, rows] @ u, values, (right @ vt.T)[np.argsort(columns)]


def pivoted_qr(scratch: FloatArray) -> tuple[FloatArray, FloatArray, IntArray]:
    """The thin Q, R and the order of the columns. `scratch` is overwritten."""
    return linalg.qr(scratch, overwrite_a=True, mode="economic", pivoting=True, check_finite=False)


def split(rows: FloatArray, basis: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coordinates of each row along orthonormal columns, and what is left of it.

    The second pass removes the rounding error of the first, which would swamp a small remainder.
    """
    coordinates = rows @ basis
    if basis.shape[0] == basis.shape[1]:
        return coordinates, np.zeros(rows.shape)
    remainder = rows - coordinates @ basis.T
    correction = remainder @ basis
    remainder -= correction @ basis.T
    return coordinates + correction, remainder


def squared_distances_of_axes(basis: FloatArray) -> FloatArray:
    """The diagonal of I - B B', without cancellation for an axis that nearly lies in B's span."""
    if basis.shape[0] == basis.shape[1]:
        return np.zeros(len(basis))
    distances = 1 - squared_norms(basis)
    near = np.flatnonzero(distances < _NEARLY_IN_SPAN)  # about as many as B has columns, at most
    distances[near] = squared_norms(split(axes(near, len(basis)), basis)[1])
    return distances


def axes(positions: IntArray, length: int) -> FloatArray:
    """Some rows of the identity matrix."""
    return (positions[:, None] == np.arange(length)).astype(float)


def squared_norms(rows: FloatArray) -> FloatArray:
    return np.einsum("...j,...j->...", rows, rows)
