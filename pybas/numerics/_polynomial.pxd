# Chebyshev interpolation on [-1, 1] to a checked error, and its evaluation at a Moebius image of e.
# See Trefethen (2013), Approximation Theory and Approximation Practice. Powers of x are stored.

from libc.math cimport M_PI, cos, fabs

from pybas.numerics._vector_math cimport LANES, vector_dot

cdef enum:
    # The powers of x are a well-conditioned basis only up to about this length.
    MAX_TERMS = 32
    WIDE = 4 * LANES

# With d = centre - e, the map x = d / (scale + bend d) takes [low, high] onto [-1, 1].
cdef struct Interval:
    double low
    double high
    double centre
    double scale
    double bend

cdef struct Polynomial:
    int n_terms  # even
    double coefficients[MAX_TERMS]


cdef inline double chebyshev_node(int i, int n_nodes) noexcept nogil:
    return cos(M_PI * (i + 0.5) / n_nodes)


cdef inline double point_at(const Interval* interval, double x) noexcept nogil:
    return interval.centre - x * interval.scale / (1 - x * interval.bend)


cdef inline bint interpolate(
    const double* nodes, const double* values, int n_nodes, double tolerance, Polynomial* out
) noexcept nogil:
    """The shortest polynomial within about `tolerance`; False if the series has not died out."""
    cdef double series[MAX_TERMS]
    cdef double centred[MAX_TERMS]
    cdef double older[MAX_TERMS + 1]
    cdef double newer[MAX_TERMS + 1]
    cdef double middle = values[n_nodes // 2]
    cdef int n_terms = 1, i, j
    for i in range(n_nodes):
        centred[i], older[i], newer[i] = values[i] - middle, nodes[i], 1.0
    for j in range(n_nodes):
        series[j] = vector_dot(centred, newer, n_nodes) * 2 / n_nodes
        if not fabs(series[j]) <= tolerance / 2:
            n_terms = j + 1
        for i in range(n_nodes):
            older[i], newer[i] = newer[i], 2 * nodes[i] * newer[i] - older[i]
    if n_terms > n_nodes - 3:
        return False
    series[0] = series[0] / 2 + middle
    out.n_terms = n_terms + n_terms % 2
    _to_powers(series, out)
    return True


cdef inline void _to_powers(const double* series, Polynomial* out) noexcept nogil:
    """Clenshaw's recurrence, on arrays of coefficients."""
    cdef double older[MAX_TERMS]
    cdef double following[MAX_TERMS]
    cdef double* newer = out.coefficients
    cdef double twice
    cdef int i, j
    for i in range(MAX_TERMS):
        older[i] = newer[i] = 0.0
    for j in range(out.n_terms - 1, -1, -1):
        twice = 2.0 if j > 0 else 1.0
        following[0] = series[j] - older[0]
        for i in range(1, MAX_TERMS):
            following[i] = twice * newer[i - 1] - older[i]
        for i in range(MAX_TERMS):
            older[i], newer[i] = newer[i], following[i]


cdef inline double value_at(
    const Interval* interval, const Polynomial* polynomial, double e
) noexcept nogil:
    cdef double value
    _evaluate_group(interval[0], polynomial, &e, 1, 0.0, &value)
    return value


cdef inline void evaluate(
    const Interval* interval, const Polynomial* polynomial, const double* e, Py_ssize_t count,
    double shift, double* out,
) noexcept nogil:
    """The polynomial plus `shift` at each e, clamped to the interval. `out` may be `e`."""
    cdef double last[LANES]
    cdef Py_ssize_t done = 0, i
    if count < LANES:
        for i in range(count):
            _evaluate_group(interval[0], polynomial, e + i, 1, shift, out + i)
        return
    # The last group overlaps the one before it, which spares a scalar remainder.
    _evaluate_group(interval[0], polynomial, e + count - LANES, LANES, shift, last)
    while done + WIDE <= count:
        _evaluate_group(interval[0], polynomial, e + done, WIDE, shift, out + done)
        done += WIDE
    while done + LANES < count:
        _evaluate_group(interval[0], polynomial, e + done, LANES, shift, out + done)
        done += LANES
    for i in range(LANES):
        out[count - LANES + i] = last[i]


cdef inline void _evaluate_group(
    Interval interval, const Polynomial* polynomial, const double* e, int width, double shift,
    double* out,
) noexcept nogil:
    """`width` is a constant at every call, so that the arrays stay in vector registers."""
    cdef double x[WIDE]
    cdef double square[WIDE]
    cdef double even[WIDE]
    cdef double odd[WIDE]
    cdef const double* coefficient = polynomial.coefficients + polynomial.n_terms - 2
    cdef double d
    cdef int i
    for i in range(width):
        d = interval.centre - min(max(e[i], interval.low), interval.high)
        x[i] = d / (interval.scale + interval.bend * d)
        square[i], even[i], odd[i] = x[i] * x[i], coefficient[0], coefficient[1]
    while coefficient != polynomial.coefficients:
        coefficient -= 2
        for i in range(width):
            even[i] = even[i] * square[i] + coefficient[0]
            odd[i] = odd[i] * square[i] + coefficient[1]
    for i in range(width):
        out[i] = (even[i] + odd[i] * x[i]) + shift
