# Small symmetric and lower triangular matrices, packed: (i, j <= i) is at i (i + 1) / 2 + j.

from libc.math cimport sqrt


cdef inline Py_ssize_t packed(Py_ssize_t row) noexcept nogil:
    """Where a row starts."""
    return row * (row + 1) // 2


cdef inline double entry(const double* symmetric, int i, int j) noexcept nogil:
    return symmetric[packed(i) + j] if j <= i else symmetric[packed(j) + i]


cdef inline bint factorise(
    const double* matrix, int size, double floor, double* factor
) noexcept nogil:
    """Cholesky's factor, with reciprocals on its diagonal. `factor` may be `matrix`.

    A pivot below `floor` is raised to it, and then the result is False.
    """
    cdef bint definite = True
    cdef double* row
    cdef double pivot
    cdef int i, j
    for i in range(size):
        row = factor + packed(i)
        pivot = matrix[packed(i) + i]
        for j in range(i):
            row[j] = matrix[packed(i) + j]
        pivot -= solve_lower(factor, i, row)
        if not pivot > floor:
            pivot, definite = floor, False
        row[i] = 1 / sqrt(pivot)
    return definite


cdef inline double solve_lower(const double* factor, int size, double* x) noexcept nogil:
    """Replace x by L^-1 x, and return its squared length."""
    cdef double value, squares = 0
    cdef int i, j
    for i in range(size):
        value = x[i]
        for j in range(i):
            value -= factor[j] * x[j]
        x[i] = value = value * factor[i]
        squares += value * value
        factor += i + 1
    return squares


cdef inline void solve_upper(const double* factor, int size, double* x) noexcept nogil:
    """Replace x by L'^-1 x."""
    cdef const double* row
    cdef double value
    cdef int i, j
    for i in range(size - 1, -1, -1):
        row = factor + packed(i)
        x[i] = value = x[i] * row[i]
        for j in range(i):
            x[j] -= row[j] * value


cdef inline void invert_lower(const double* factor, int size, double* inverse) noexcept nogil:
    """OUT inverse = L^-1, for a factor from `factorise`."""
    cdef double* row
    cdef int i, j
    for i in range(size):
        row = inverse + packed(i)
        for j in range(i + 1):
            row[j] = j == i
        solve_upper(factor, i + 1, row)


cdef inline double inverse_entry(const double* inverse, int size, int i, int j) noexcept nogil:
    """An entry of (L L')^-1, given L^-1."""
    cdef double total = 0
    cdef int row
    for row in range(max(i, j), size):
        total += inverse[packed(row) + i] * inverse[packed(row) + j]
    return total
