# A node of the include/exclude tree: the triangular factor of the undecided columns and the
# response, given the included columns. It changes only by rotations, so it loses no digits.
# Including a column drops the first row and column; excluding it drops the column alone.

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from pybas.numerics._least_squares cimport alias_level
from pybas.numerics._vector_math cimport LANES, Output


cdef struct Node:
    double* factor  # row-major and upper trapezoidal from column `first`
    int stride, n_rows
    int first, response  # the undecided columns are first, ..., response - 1
    int* units  # the undecided units, in the order of their columns
    int n_units
    int level  # how many included units lie between it and the root
    int n_included, rank  # of the included columns
    int size  # of the included units, as the model prior counts it
    int room  # for more columns
    double log_odds
    bint is_free  # no undecided unit requires another


cdef inline double* entry(const Node* node, int row, int column) noexcept nogil:
    return node.factor + <Py_ssize_t>row * node.stride + node.first + column


cdef inline int n_undecided(const Node* node) noexcept nogil:
    return node.response - node.first


cdef inline double squared_diagonal(const Node* node, int column) noexcept nogil:
    """The least that is left of a column, whichever of those before it are included."""
    return entry(node, column, column)[0] ** 2 if column < node.n_rows else 0


cdef inline double residual_sum_of_squares(const Node* node) noexcept nogil:
    cdef double total = 0
    cdef int row
    for row in range(node.n_rows):
        total += entry(node, row, n_undecided(node))[0] ** 2
    return total


cdef inline void _rotate(Output upper, Output lower, double cosine, double sine) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double a, b
    for lane in range(LANES):
        a, b = upper[lane], lower[lane]
        upper[lane], lower[lane] = cosine * a + sine * b, cosine * b - sine * a


cdef inline void triangularise(Node* node, int n_subdiagonals) noexcept nogil:
    """Givens rotations on whole aligned vectors; what they do outside the node is never read."""
    cdef int n_columns = n_undecided(node) + 1, column, row
    cdef Py_ssize_t v
    cdef double a, b, scale
    cdef double* upper
    for column in range(min(n_columns, node.n_rows - 1)):
        for row in range(min(column + n_subdiagonals, node.n_rows - 1), column, -1):
            a, b = entry(node, row - 1, column)[0], entry(node, row, column)[0]
            if fabs(b) > 1e-100:
                scale = 1 / sqrt(a * a + b * b)
                upper = node.factor + <Py_ssize_t>(row - 1) * node.stride
                for v in range((node.first + column) // LANES, node.response // LANES + 1):
                    _rotate(
                        upper + v * LANES, upper + node.stride + v * LANES, a * scale, b * scale
                    )
            entry(node, row, column)[0] = 0
    node.n_rows = min(node.n_rows, n_columns)


cdef inline void drop_columns(Node* node, int count) noexcept nogil:
    node.first += count
    triangularise(node, count)


cdef inline void include_column(Node* node, int max_rank) noexcept nogil:
    """An aliased column adds to the size and not to the rank."""
    node.n_included += 1
    if squared_diagonal(node, 0) < alias_level() or node.rank == max_rank:
        drop_columns(node, 1)
        return
    node.factor += node.stride
    node.n_rows -= 1
    node.first += 1
    node.rank += 1


cdef inline Node copy_node(const Node* node, double* factor, int* units) noexcept nogil:
    cdef Node copy = node[0]
    cdef Py_ssize_t start = node.first // LANES * LANES, row
    copy.factor, copy.units, copy.level = factor, units, node.level + 1
    memcpy(units, node.units, node.n_units * sizeof(int))
    for row in range(node.n_rows):
        memcpy(
            factor + row * node.stride + start,
            node.factor + row * node.stride + start,
            ((node.response // LANES + 1) * LANES - start) * sizeof(double),
        )
    return copy


cdef inline void bring_forward(
    Node* node, int position, int column, int width, double* scratch
) noexcept nogil:
    """Make a unit the first. Its columns start at `column`. The factor is left to be repaired."""
    cdef int unit = node.units[position], i, row
    cdef double* values
    for i in range(position, 0, -1):
        node.units[i] = node.units[i - 1]
    node.units[0] = unit
    for row in range(node.n_rows):
        values = entry(node, row, 0)
        for i in range(width):
            scratch[i] = values[column + i]
        for i in range(column - 1, -1, -1):
            values[i + width] = values[i]
        for i in range(width):
            values[i] = scratch[i]
