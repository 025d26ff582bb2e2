# pybas: vectorised
"""The forms z'b and z'Vz of many small models at many rows z, and draws from N(0, V).

Models lie end to end as in `IndexSets`, each V as k x k doubles. Rows pass in blocks of WIDTH,
stored column by column so that each vector lane has one row.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from pybas.numerics._vector_math cimport LANES, Input, Output

cdef enum:
    WIDTH = 4 * LANES  # rows that a model takes at once, in registers


cdef inline void _combine(
    Output total, const double* factors, Input vectors, Py_ssize_t count, Py_ssize_t width
) noexcept nogil:
    cdef double sums[WIDTH]
    cdef Py_ssize_t i, row
    for row in range(width):
        sums[row] = 0
    for i in range(count):
        for row in range(width):
            sums[row] += factors[i] * vectors[i * width + row]
    for row in range(width):
        total[row] = sums[row]


cdef inline void _project_model(
    const int32_t* columns, const double* centres, const double* slopes, const double* v,
    bint is_factor, Py_ssize_t k, Input x, Output z, Output linear, Output quadratic,
    Py_ssize_t width,
) noexcept nogil:
    cdef double earlier[WIDTH]
    cdef Py_ssize_t i, row
    for i in range(k):
        for row in range(width):
            z[i * width + row] = x[columns[i] * width + row] - centres[i]
    _combine(linear, slopes, z, k, width)
    if v == NULL:
        return
    for row in range(width):
        quadratic[row] = 0
    if is_factor:
        for i in range(k):
            _combine(earlier, v + i * k, z, k, width)
            for row in range(width):
                quadratic[row] += earlier[row] * earlier[row]
        return
    for i in range(k):
        _combine(earlier, v + i * k, z, i, width)
        for row in range(width):
            quadratic[row] += z[i * width + row] * (
                2 * earlier[row] + v[i * k + i] * z[i * width + row]
            )
    for row in range(width):
        quadratic[row] = 0.0 if quadratic[row] < 0 else quadratic[row]


def project(
    const int64_t[::1] offsets,
    const int32_t[::1] indices,
    const double[::1] centres,
    const double[::1] slopes,
    const double[::1] covariances,
    const double[:, :] x,
    bint is_factor=False,
):
    """With z = x - centres: z' slopes and z' V z (None without `covariances`). Models x rows.

    If `is_factor`, `covariances` holds matrices U in place of V = U'U.
    """
    cdef Py_ssize_t n_models = offsets.shape[0] - 1, n_rows = x.shape[0]
    cdef bint with_v = covariances is not None
    linear_array = np.empty((n_models, n_rows))
    quadratic_array = np.empty((n_models, n_rows if with_v else 0))
    cdef double[:, ::1] linear_out = linear_array, quadratic_out = quadratic_array

    # Only the columns in use are copied, so wide data costs no more than narrow.
    is_used = np.zeros(x.shape[1], dtype=bool)
    is_used[np.asarray(indices)] = True
    cdef const Py_ssize_t[::1] used = np.flatnonzero(is_used)
    cdef const int32_t[::1] columns = np.append(
        np.cumsum(is_used, dtype=np.int32)[np.asarray(indices)] - 1, np.int32(0)
    )
    cdef double[:, ::1] work = np.zeros((2, (used.shape[0] + 1) * WIDTH))
    cdef double* block = &work[0, 0]
    cdef double* z = &work[1, 0]
    cdef const double* all_centres = &centres[0] if indices.shape[0] else block
    cdef const double* all_slopes = &slopes[0] if indices.shape[0] else block
    cdef const double* v
    cdef double linear[WIDTH]
    cdef double quadratic[WIDTH]
    cdef Py_ssize_t first = 0, count, width, model, start, k, i, row
    with nogil:
        while first < n_rows:
            count = min(n_rows - first, <Py_ssize_t>WIDTH)
            width = WIDTH if count > LANES else LANES
            for i in range(used.shape[0]):
                for row in range(count):
                    block[i * width + row] = x[first + row, used[i]]
            v = (&covariances[0] if indices.shape[0] else block) if with_v else NULL
            for model in range(n_models):
                start = offsets[model]
                k = offsets[model + 1] - start
                # A constant width lets the compiler unroll each call.
                if width == WIDTH:
                    _project_model(
                        &columns[start], all_centres + start, all_slopes + start, v, is_factor,
                        k, block, z, linear, quadratic, WIDTH,
                    )
                else:
                    _project_model(
                        &columns[start], all_centres + start, all_slopes + start, v, is_factor,
                        k, block, z, linear, quadratic, LANES,
                    )
                for row in range(count):
                    linear_out[model, first + row] = linear[row]
                if with_v:
                    v += k * k
                    for row in range(count):
                        quadratic_out[model, first + row] = quadratic[row]
            first += count
    return linear_array, quadratic_array if with_v else None


cdef void _cholesky(double* v, Py_ssize_t k) noexcept nogil:
    """In place, in the lower triangle. A variable that the earlier ones fix gets a zero column."""
    cdef Py_ssize_t i, j, c
    cdef double rest
    for i in range(k):
        for j in range(i + 1):
            rest = v[i * k + j]
            for c in range(j):
                rest -= v[i * k + c] * v[j * k + c]
            if j < i:
                v[i * k + j] = rest / v[j * k + j] if v[j * k + j] > 0 else 0.0
            else:
                v[i * k + i] = sqrt(rest) if rest > 4e-16 * v[i * k + i] else 0.0


def correlate(
    const int64_t[::1] sizes,
    covariances,
    const Py_ssize_t[::1] owners,
    const double[::1] normals,
    bint is_factor=False,
):
    """Turn standard normals into one N(0, V) vector for each entry of `owners`, end to end.

    `is_factor` is as in `project`.
    """
    cdef double[::1] factors = np.append(covariances, 0.0)
    cdef const int64_t[::1] starts = np.cumsum(np.square(sizes)) - np.square(sizes)
    result = np.zeros(normals.shape[0])
    cdef double[::1] out = result
    cdef const double* factor
    cdef Py_ssize_t model, draw, k, i, j, first = 0
    with nogil:
        for model in range(0 if is_factor else sizes.shape[0]):
            _cholesky(&factors[starts[model]], sizes[model])
        for draw in range(owners.shape[0]):
            k, factor = sizes[owners[draw]], &factors[starts[owners[draw]]]
            for i in range(k):
                for j in range(k if is_factor else i + 1):
                    out[first + i] += (
                        factor[j * k + i] if is_factor else factor[i * k + j]
                    ) * normals[first + j]
            first += k
    return result
