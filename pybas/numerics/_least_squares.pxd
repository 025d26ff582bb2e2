# Least squares for one model, on centred columns of unit norm. It sweeps the cross-products
# (Goodnight 1979), and uses Householder reflections of the columns when that would lose digits.

from libc.math cimport copysign, sqrt
from libc.string cimport memcpy

from pybas.numerics._vector_math cimport LANES, add_multiple, padded, vector_dot


# Fill the first six fields, call `workspace_size`, and pass that many doubles to `attach`.
cdef struct LeastSquares:
    const double* vectors  # variables x n_rows; the response is the last variable
    const double* gram  # their cross-products
    const unsigned char* is_swept  # NULL, or the variables that `gram` has already eliminated
    Py_ssize_t n_variables, n_rows
    int max_rank  # observations less one

    # After `solve`, row i < k starts at solution + i * stride. It holds row i of (X'X)^-1, then
    # the coefficients of variable i in each target's regression. An aliased variable's is zero.
    double* solution
    Py_ssize_t stride
    double unexplained  # the last target's residual sum of squares
    double* scratch

    # If `needs_factor`, row c < rank of U starts at factor + c * k, where (X'X)^-1 = U'U. Unlike
    # the inverse itself, it keeps the digits of z'(X'X)^-1 z when columns are nearly dependent.
    bint needs_factor
    const double* factor


cdef inline double alias_level() noexcept nogil:
    """A column is aliased when its residual sum of squares is below this."""
    return 1e-16


cdef inline double clamp_unexplained(double e) noexcept nogil:
    """1 - R^2 in the range that `BayesFactor` takes."""
    return min(max(e, 1e-32), 1.0)


cdef inline Py_ssize_t workspace_size(const LeastSquares* fit, Py_ssize_t capacity) noexcept nogil:
    """For solves that name at most `capacity` variables, targets included."""
    return (capacity + 1) * padded(capacity) + capacity * (fit.n_rows + capacity + 1)


cdef inline void attach(LeastSquares* fit, double* workspace, Py_ssize_t capacity) noexcept nogil:
    fit.solution = workspace
    fit.scratch = workspace + capacity * padded(capacity)


cdef inline int solve(LeastSquares* fit, const int* variables, int k, int total) noexcept nogil:
    """Regress each of variables[k:total] on variables[:k], and return the rank.

    Of variables that depend on each other, the later one is the aliased one.
    """
    fit.stride = padded(total)
    if k < fit.max_rank and not fit.needs_factor and _sweep(fit, variables, k, total):
        return k
    return _solve_by_reflections(fit, variables, k, total)


cdef inline bint _sweep(LeastSquares* fit, const int* variables, int k, int total) noexcept nogil:
    """Gauss-Jordan elimination. False if it may have kept fewer than about eleven digits."""
    cdef Py_ssize_t stride = padded(total), i, j, c, lane
    cdef double* pivot_row = fit.scratch
    cdef double* row
    cdef double* other
    cdef const double* source
    cdef double inverse
    for i in range(k + 1):
        row = fit.solution + i * stride
        source = fit.gram + variables[i if i < k else total - 1] * fit.n_variables
        for lane in range(LANES):
            row[stride - LANES + lane] = 0
        for j in range(total):
            row[j] = source[variables[j]]
    for c in range(k):
        if fit.is_swept != NULL and fit.is_swept[variables[c]]:
            continue
        row = fit.solution + c * stride
        if not row[c] > 1e-4:
            return False
        inverse = 1 / row[c]
        # With 1 + inverse in column c, the same row operation also writes the new column c.
        for j in range(stride):
            pivot_row[j] = row[j] * inverse + (inverse if j == c else 0.0)
        for i in range(k + 1):
            if i != c:
                other = fit.solution + i * stride
                add_multiple(other, -other[c], pivot_row, stride)
        for j in range(stride):
            row[j] = inverse if j == c else pivot_row[j]
    fit.unexplained = fit.solution[k * stride + total - 1]
    for c in range(k):
        if not fit.solution[c * stride + c] < 1e4:
            return False
    return fit.unexplained > 1e-3


cdef inline int _solve_by_reflections(
    LeastSquares* fit, const int* variables, int k, int total
) noexcept nogil:
    cdef Py_ssize_t n = fit.n_rows, i, j, c, end
    cdef double* columns = fit.scratch
    cdef double* inverse = columns + total * n  # row c: column c of R^-1, by variable
    cdef double* pivot
    cdef double* column
    cdef double* row
    cdef double norm, head, factor
    cdef int rank = 0
    fit.factor = inverse
    for j in range(total):
        memcpy(columns + j * n, fit.vectors + variables[j] * fit.n_rows, n * sizeof(double))
    for i in range(k * fit.stride):
        fit.solution[i] = 0

    for c in range(k):
        pivot, end = columns + c * n, n
        while end > rank and pivot[end - 1] == 0:
            end -= 1
        norm = vector_dot(pivot + rank, pivot + rank, end - rank)
        if norm < alias_level() or rank == fit.max_rank:
            continue
        norm = copysign(sqrt(norm), pivot[rank])
        head = pivot[rank] = pivot[rank] + norm
        for j in range(c + 1, total):
            column = columns + j * n
            factor = vector_dot(pivot + rank, column + rank, end - rank) / (norm * head)
            for i in range(rank, end):
                column[i] -= factor * pivot[i]

        row = inverse + rank * k
        for i in range(k):
            row[i] = 0
        row[c] = -1 / norm
        for j in range(rank):
            factor = pivot[j] / norm
            for i in range(c):
                row[i] += factor * inverse[j * k + i]
        for i in range(c + 1):
            column = fit.solution + i * fit.stride
            for j in range(c + 1):
                column[j] += row[i] * row[j]
            for j in range(k, total):
                column[j] += row[i] * columns[j * n + rank]
        rank += 1

    column = columns + (total - 1) * n + rank
    fit.unexplained = 0 if rank == fit.max_rank else vector_dot(column, column, n - rank)
    return rank
