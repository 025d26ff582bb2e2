# From the moments of 1 - u to those of the coefficients, in loops that vectorise.

from libc.math cimport INFINITY

from pybas.priors._bayes_factor cimport (
    AGAINST_FULL, BAS_COEF, PENALTY, POSTERIOR, ModelMoments, Scoring, Variance,
)
from pybas.numerics._vector_math cimport Input, Output


cdef inline ModelMoments moments_from(ModelMoments out, Py_ssize_t start) noexcept nogil:
    return ModelMoments(
        out.complement + start, out.spread + start, out.slope_scale + start, out.noise + start
    )


cdef inline void finish_moments(
    Scoring scoring, double n, int k, Input e, Py_ssize_t count, Variance variance,
    Output complement, Output spread, Output slope_scale, Output noise,
) noexcept nogil:
    """IN complement, noise, spread: a `Complement`'s reported, mean and variance. OUT: all four."""
    cdef bint flat = scoring == PENALTY or scoring == AGAINST_FULL
    cdef double df = n - 1, per_df, mean, residual, slope
    cdef double unsaturated = k < n - 1, has_slopes = k > 0
    cdef Py_ssize_t i
    if variance == POSTERIOR:
        df -= k + 2 if flat else 2
        per_df = 1 / df if df > 0 else INFINITY
        for i in range(count):
            mean = noise[i]
            residual = e[i] + (1 - e[i]) * mean
            slope = has_slopes * ((1 - mean) * residual - (1 - e[i]) * spread[i])
            complement[i] = min(max(complement[i], 0.0), 1.0)
            slope_scale[i] = slope * per_df if slope > 0 else 0.0
            noise[i] = residual * per_df
        return
    if variance == BAS_COEF or scoring == PENALTY:
        df -= k
    per_df = 1 / df if df > 0 else 0.0
    cdef double shrunk_part = variance != BAS_COEF
    for i in range(count):
        mean = min(max(complement[i], 0.0), 1.0)
        residual = (unsaturated * e[i] + shrunk_part * (1 - e[i]) * mean) * per_df
        complement[i] = mean
        spread[i] = 0.0
        slope_scale[i] = has_slopes * (1 - mean) * residual
        noise[i] = residual
