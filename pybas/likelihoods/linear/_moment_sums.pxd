# Weighted sums of the first two posterior moments of the slopes, on the standardised scale.
# They are taken about a fixed centre near the mean, so that a tiny variance keeps its digits.
# Within a model they are those of `ModelMoments` in priors/_bayes_factor.pxd.

from libc.math cimport isinf

from pybas.numerics._least_squares cimport LeastSquares
from pybas.numerics._vector_math cimport vector_dot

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
cdef struct ModelBatch:
    const int* variables  # the shared columns in formula order, the optional ones, the response
    int k, r
    double weight
    const double* mean  # of z
    const double* with_shrinkage  # the covariance of z with its last entry
    double slope_scale  # its mean; see `ModelMoments`
    const double* squares  # the means of the optional slopes' squares
    const double* products  # those of their products, r x r; NULL if no model has two of them


cdef inline Py_ssize_t scratch_size(Py_ssize_t n_columns) noexcept nogil:
    return 5 * (n_columns + 1)


cdef inline void add_batch(
    MomentSums* sums, const LeastSquares* fit, const ModelBatch* batch
) noexcept nogil:
    """`fit` holds the regressions of the optional columns and the response on the shared ones."""
    cdef int k = batch.k, r = batch.r, i, j, a
    cdef const int* variables = batch.variables
    cdef double* means = sums.scratch
    cdef double* with_z = means + sums.n_columns + 1  # covariances of minus one shared slope
    cdef double* target
    cdef const double* row
    cdef const double* ratios
    cdef double value, weight = batch.weight
    cdef bint is_infinite = isinf(batch.slope_scale)

    for i in range(k):
        row = fit.solution + i * fit.stride
        ratios, target = row + k, sums.second + variables[i] * sums.n_columns
        if is_infinite and row[i] > 0:
            sums.infinite[variables[i]] = 1
        value = vector_dot(ratios, batch.mean, r)
        means[i] = -value - ratios[r] * batch.mean[r]
        with_z[r] = vector_dot(ratios, batch.with_shrinkage, r + 1)
        for j in range(r):
            with_z[j] = ratios[r] * batch.with_shrinkage[j] - value * batch.mean[j]
        for a in range(r):
            if batch.products:
                for j in range(r):
                    with_z[j] += ratios[a] * batch.products[a * r + j]
            else:
                with_z[a] += ratios[a] * batch.squares[a]
        for j in range(i + 1):
            value = 0 if is_infinite else batch.slope_scale * row[j]
            value += vector_dot(with_z, fit.solution + j * fit.stride + k, r + 1)
            target[variables[j]] += weight * value
        for j in range(r):
            target[variables[k + j]] -= weight * with_z[j]
    for i in range(r):
        means[k + i] = batch.mean[i]
        target = sums.second + variables[k + i] * sums.n_columns
        target[variables[k + i]] += weight * batch.squares[i]
        for j in range(i if batch.products else 0):
            target[variables[k + j]] += weight * batch.products[i * r + j]
    _add_means(sums, batch, means)


cdef inline void _add_means(
    MomentSums* sums, const ModelBatch* batch, const double* means
) noexcept nogil:
    """Add the means' deviation from the centre and its outer product, less the outer product of
    the optional columns' means, which their raw moments hold. Where the centre is 0 they cancel.
    """
    cdef double* is_listed = sums.scratch + 2 * (sums.n_columns + 1)
    cdef double* deviations = is_listed + sums.n_columns + 1
    cdef double* counted = deviations + sums.n_columns + 1
    cdef int* columns = sums.touched
    cdef double* target
    cdef double deviation, own
    cdef int total = 0, n_cancelling = 0, i, j, column
    cdef int cancels
    for i in range(sums.n_centre_columns):
        is_listed[sums.centre_columns[i]] = 0
    for cancels in range(1, -1, -1):
        n_cancelling = total
        for i in range(batch.k + batch.r):
            column = batch.variables[i]
            if cancels == (i >= batch.k and sums.centre[column] == 0):
                columns[total], deviations[total] = column, means[i] - sums.centre[column]
                counted[total], is_listed[column] = means[i] if i >= batch.k else 0, 1
                total += 1
    for i in range(sums.n_centre_columns):
        column = sums.centre_columns[i]
        if not is_listed[column]:
            columns[total], deviations[total], counted[total] = column, -sums.centre[column], 0
            total += 1
    for i in range(total):
        deviation, own = batch.weight * deviations[i], batch.weight * counted[i]
        sums.first[columns[i]] += deviation
        target = sums.second + columns[i] * sums.n_columns
        for j in range(i + 1 if i >= n_cancelling else 0):
            target[columns[j]] += deviation * deviations[j] - own * counted[j]
