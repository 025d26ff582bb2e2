# The model prior within a tail. A tail sorts its models by their number of columns, their width.
# A prior that counts groups gives the models of one width a range of sizes.

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY


cdef struct SizeRanges:
    const double* log_prior  # by size
    int max_size
    int* low  # by width: the sizes of the subsets of the undecided units; empty if low > high
    int* high


cdef inline void find_ranges(
    SizeRanges* sizes, const int* widths, int n_units, int max_width
) noexcept nogil:
    """For units of size 1, by the recursion of the 0-1 knapsack problem."""
    cdef int unit, width
    for width in range(1, max_width + 1):
        sizes.low[width], sizes.high[width] = INT_MAX // 2, -(INT_MAX // 2)
    for unit in range(n_units):
        for width in range(max_width, widths[unit] - 1, -1):
            sizes.low[width] = min(sizes.low[width], sizes.low[width - widths[unit]] + 1)
            sizes.high[width] = max(sizes.high[width], sizes.high[width - widths[unit]] + 1)


cdef inline double size_prior_bound(const SizeRanges* sizes, int held, int width) noexcept nogil:
    """The largest log prior of a size that `width` more columns can give a model of size `held`."""
    cdef double bound = -INFINITY
    cdef int size
    for size in range(held + sizes.low[width], min(held + sizes.high[width], sizes.max_size) + 1):
        bound = max(bound, sizes.log_prior[size])
    return bound


cdef inline bint admits_only_some(const SizeRanges* sizes, int held, int max_width) noexcept nogil:
    """Whether some width may have both admissible models and others, which a tail cannot count."""
    cdef int width, size
    for width in range(1, max_width + 1):
        if size_prior_bound(sizes, held, width) > -INFINITY:
            for size in range(held + sizes.low[width], held + sizes.high[width] + 1):
                if size > sizes.max_size or sizes.log_prior[size] == -INFINITY:
                    return True
    return False
