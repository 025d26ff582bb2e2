# Weighted sums of the first two posterior moments of the slopes, on the standardised scale.
# They are taken about a fixed centre near the mean, so that a tiny variance keeps its digits.

from libc.math cimport isinf

from pybas._kernels.least_squares cimport LeastSquares

cdef struct MomentSums:
    Py_ssize_t n_columns
    const double* centre
    const int* centre_columns  # where the centre is not zero
    Py_ssize_t n_centre_columns
    double* first
    double* second  # n_columns x n_columns; each pair is in one of its two places
    double* infinite  # 1 where a variance is infinite
    double* scratch  # see `scratch_size`
    int* touched  # n_columns of scratch


# The models that share k columns and differ in r optional ones. With u the shrinkage, the
# slopes of the shared columns follow from z = (slopes of the optional columns, -u).
cdef struct Family:
    const int* variables  # the shared columns in formula order, the optional ones, the response
    int k, r
    double weight
    const double* mean  # of z
    const double* covariance  # of z, (r + 1) x (r + 1)
    double slope_scale  # its mean; see `ModelMoments`


cdef inline Py_ssize_t scratch_size(Py_ssize_t n_columns) noexcept nogil:
    return 3 * (n_columns + 1)


cdef inline void add_family(
    MomentSums* sums, const LeastSquares* fit, const Family* family
) noexcept nogil:
    """`fit` holds the regressions of the optional columns and the response on the shared ones."""
    cdef int k = family.k, n_z = family.r + 1, i, j, a
    cdef const int* variables = family.variables
    cdef double* means = sums.scratch
    cdef double* product = means + sums.n_columns + 1
    cdef double* target
    cdef const double* row
    cdef double value, weight = family.weight, slope_scale = family.slope_scale
    cdef bint is_infinite = isinf(slope_scale)

    for i in range(k):
        row = fit.solution + i * fit.stride
        target = sums.second + variables[i] * sums.n_columns
        if is_infinite and row[i] > 0:
            sums.infinite[variables[i]] = 1
        means[i] = 0
        for j in range(n_z):
            product[j] = 0
        for a in range(n_z):
            value = row[k + a]
            means[i] -= value * family.mean[a]
            for j in range(n_z):
                product[j] += value * family.covariance[a * n_z + j]
        for j in range(i + 1):
            value = 0 if is_infinite else slope_scale * row[j]
            for a in range(n_z):
                value += product[a] * fit.solution[j * fit.stride + k + a]
            target[variables[j]] += weight * value
        for j in range(family.r):
            target[variables[k + j]] -= weight * product[j]
    for i in range(family.r):
        means[k + i] = family.mean[i]
        target = sums.second + variables[k + i] * sums.n_columns
        for j in range(i + 1):
            target[variables[k + j]] += weight * family.covariance[i * n_z + j]
    _add_mean(sums, variables, k + family.r, means, weight)


cdef inline void _add_mean(
    MomentSums* sums, const int* columns, int count, double* means, double weight
) noexcept nogil:
    """Add the deviation of these means from the centre, and its outer product."""
    cdef double* is_listed = sums.scratch + 2 * (sums.n_columns + 1)
    cdef double* target
    cdef double value
    cdef int total = count, i, j, column
    for i in range(sums.n_centre_columns):
        is_listed[sums.centre_columns[i]] = 0
    for i in range(count):
        sums.touched[i] = columns[i]
        is_listed[columns[i]] = 1
        means[i] -= sums.centre[columns[i]]
    for i in range(sums.n_centre_columns):
        column = sums.centre_columns[i]
        if not is_listed[column]:
            sums.touched[total], means[total] = column, -sums.centre[column]
            total += 1
    for i in range(total):
        value = weight * means[i]
        sums.first[sums.touched[i]] += value
        target = sums.second + sums.touched[i] * sums.n_columns
        for j in range(i + 1):
            target[sums.touched[j]] += value * means[j]
