# An orthonormal basis of some columns, for when their cross-products would lose digits.
# A column x leaves x - QQ'x, by modified Gram-Schmidt (Golub and Van Loan 2013, section 5.2).

from libc.math cimport sqrt
from libc.string cimport memcpy

from pybas.numerics._vector_math cimport add_multiple, vector_dot


cdef struct GramSchmidt:
    const double* columns  # variables x length
    double* vectors  # the first `rank` rows are the basis, and the next is the last residual
    Py_ssize_t length
    int rank


cdef inline double* last_residual(const GramSchmidt* basis) noexcept nogil:
    return basis.vectors + basis.rank * basis.length


cdef inline double residual_squares(GramSchmidt* basis, int column) noexcept nogil:
    """Leave the column's residual in `last_residual`, and return its sum of squares."""
    cdef Py_ssize_t n = basis.length, i
    cdef double* residual = last_residual(basis)
    cdef double squares = 1
    cdef int _attempt
    memcpy(residual, basis.columns + column * n, n * sizeof(double))
    for _attempt in range(2):  # twice is enough (Kahan and Parlett)
        for i in range(basis.rank):
            add_multiple(
                residual, -vector_dot(residual, basis.vectors + i * n, n), basis.vectors + i * n, n
            )
        squares = vector_dot(residual, residual, n)
        if squares > 0.01:
            break
    return squares


cdef inline void accept_residual(GramSchmidt* basis, double squares) noexcept nogil:
    """Make the last residual a vector of the basis."""
    cdef double* residual = last_residual(basis)
    cdef double scale = 1 / sqrt(squares)
    cdef Py_ssize_t i
    for i in range(basis.length):
        residual[i] *= scale
    basis.rank += 1
