# Branch-free exp and log that the compiler can vectorise, and reductions over arrays.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    # The compiler vectorises a loop over these without run-time checks for overlap.
    ctypedef double* Output "double* __restrict"
    ctypedef const double* Input "const double* __restrict"

cdef enum:
    LANES = 8  # doubles in the widest vector


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) & -LANES


cdef inline double* aligned(double* block) noexcept nogil:
    """The first of the next LANES places from which a vector does not straddle cache lines."""
    return <double*>((<size_t>block + 8 * LANES - 1) // (8 * LANES) * (8 * LANES))


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double vector_exp(double x) noexcept nogil:
    """exp(x) to 2 ulp for x <= 709; exactly 0 below -700, so that no subnormal arises."""
    # Adding 1.5 * 2^52 rounds to an integer, which is left in the low bits.
    cdef double rounded = x * 1.4426950408889634 + 6755399441055744.0
    cdef double n = rounded - 6755399441055744.0
    cdef double r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10
    cdef double r2 = r * r
    # Chebyshev fit of (exp(r) - 1 - r) / r^2 on |r| <= log(2) / 2, split to shorten the chain.
    cdef double even = 2.7620088445409746e-07 * r2 + 2.4801521295954376e-05
    even = even * r2 + 0.0013888888917213717
    even = even * r2 + 0.04166666666662413
    even = even * r2 + 0.5000000000000001
    cdef double odd = 2.510038549551032e-08 * r2 + 2.7557268459997064e-06
    odd = odd * r2 + 0.00019841269863053618
    odd = odd * r2 + 0.008333333333330062
    odd = odd * r2 + 0.16666666666666669
    cdef double value = (1.0 + (r + r2 * (even + r * odd))) * from_bits(
        (bits_of(rounded) + 1023) << 52
    )
    return 0.0 if x < -700.0 else value


cdef inline double vector_log(double x) noexcept nogil:
    """log(x) to 2 ulp for positive, normal, finite x."""
    # x = 2^n m with m in [sqrt(1/2), sqrt(2)); then log m = 2 atanh((m - 1) / (m + 1)).
    cdef uint64_t shifted = bits_of(x) + 0x00095F619980C433ULL
    cdef double n = from_bits((shifted >> 52) | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double m = from_bits((shifted & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    cdef double s = (m - 1.0) / (m + 1.0)
    cdef double z = s * s
    cdef double series = 0.14616449685043406 * z + 0.15331721600556042
    series = series * z + 0.18182889125261723
    series = series * z + 0.2222221113479508
    series = series * z + 0.28571428625975487
    series = series * z + 0.39999999999899505
    series = series * z + 0.666666666666667
    return n * 0.6931471805599453 + s * (2.0 + z * series)


cdef inline void add_multiple(Output x, double factor, Input y, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        x[i] += factor * y[i]


cdef inline double vector_sum(const double* x, Py_ssize_t count) noexcept nogil:
    cdef double lane[LANES]
    cdef double total = 0.0
    cdef Py_ssize_t whole = count - count % LANES, i, j
    for j in range(LANES):
        lane[j] = 0.0
    for i in range(whole // LANES):
        for j in range(LANES):
            lane[j] += x[i * LANES + j]
    for i in range(whole, count):
        total += x[i]
    return total + _sum_of_lanes(lane)


cdef inline double vector_dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    cdef double lane[LANES]
    cdef double total = 0.0
    cdef Py_ssize_t whole = count - count % LANES, i, j
    for j in range(LANES):
        lane[j] = 0.0
    for i in range(whole // LANES):
        for j in range(LANES):
            lane[j] += x[i * LANES + j] * y[i * LANES + j]
    for i in range(whole, count):
        total += x[i] * y[i]
    return total + _sum_of_lanes(lane)


cdef inline double _sum_of_lanes(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline void vector_range(
    const double* x, Py_ssize_t count, double* low, double* high
) noexcept nogil:
    """The least and the greatest of `count` >= 1 values."""
    cdef int64_t lowest = _ordered(<int64_t>bits_of(x[0])), highest = lowest, key
    cdef Py_ssize_t i
    # Compilers vectorise the minimum of integers, but that of doubles only under -ffast-math.
    for i in range(count):
        key = _ordered(<int64_t>bits_of(x[i]))
        lowest, highest = min(lowest, key), max(highest, key)
    low[0], high[0] = from_bits(_ordered(lowest)), from_bits(_ordered(highest))


cdef inline int64_t _ordered(int64_t bits) noexcept nogil:
    """Maps a double's bits to an integer of the same order, and back."""
    return bits ^ <int64_t>(<uint64_t>(bits >> 63) >> 1)
