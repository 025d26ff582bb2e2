# pybas: vectorised
"""The likelihood of each family over a block of rows."""

from libc.math cimport fabs, log

from pybas._kernels.glm_links cimport (
    RowTerms,
    cloglog_terms,
    gamma_terms,
    logit_terms,
    poisson_terms,
    probit_terms,
    vector_log1p,
)
from pybas._kernels.glm_rows cimport BLOCK, ROW_MULTIPLE, Likelihood, Responses, RowState, aligned
from pybas._kernels.vector_math cimport LANES, Input, Output, vector_exp, vector_sum


cdef inline double log_of_product(Input factors, Py_ssize_t count) noexcept nogil:
    """Of factors up to 2, so that a block's product is finite."""
    cdef double lane[LANES]
    cdef double product = 1.0
    cdef Py_ssize_t step, j
    for j in range(LANES):
        lane[j] = 1.0
    for step in range(count // LANES):
        for j in range(LANES):
            lane[j] *= factors[step * LANES + j]
    for j in range(LANES):
        product *= lane[j]
    return log(product)


cdef double logit_block(
    Input predictor, Input offset, Input up, Input down, Py_ssize_t count, bint single_trials,
    Output score, Output curvature, Output terms, Output odds,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef RowTerms row
    for i in range(count):
        odds[i] = vector_exp(-fabs(predictor[i] + offset[i]))
    if single_trials:  # one logarithm serves the whole block
        for i in range(count):
            row = logit_terms(predictor[i] + offset[i], odds[i], up[i], down[i], False)
            terms[i], score[i], curvature[i] = row.log_likelihood, row.score, row.curvature
            odds[i] = 1.0 + (up[i] + down[i]) * odds[i]
        return vector_sum(terms, count) - log_of_product(odds, count)
    for i in range(count):
        row = logit_terms(predictor[i] + offset[i], odds[i], up[i], down[i], False)
        terms[i] = row.log_likelihood - (up[i] + down[i]) * vector_log1p(odds[i])
        score[i], curvature[i] = row.score, row.curvature
    return vector_sum(terms, count)


cdef double other_block(
    Likelihood likelihood, Input predictor, Input offset, Input up, Input down, Py_ssize_t count,
    Output score, Output curvature, Output terms,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef RowTerms row
    if likelihood == Likelihood.POISSON:
        for i in range(count):
            row = poisson_terms(predictor[i] + offset[i], up[i], down[i])
            terms[i], score[i], curvature[i] = row.log_likelihood, row.score, row.curvature
    elif likelihood == Likelihood.GAMMA:
        for i in range(count):
            row = gamma_terms(predictor[i] + offset[i], up[i])
            terms[i], score[i], curvature[i] = row.log_likelihood, row.score, row.curvature
    elif likelihood == Likelihood.PROBIT:
        for i in range(count):
            row = probit_terms(predictor[i] + offset[i], up[i], down[i])
            terms[i], score[i], curvature[i] = row.log_likelihood, row.score, row.curvature
    else:
        for i in range(count):
            row = cloglog_terms(predictor[i] + offset[i], up[i], down[i])
            terms[i], score[i], curvature[i] = row.log_likelihood, row.score, row.curvature
    return vector_sum(terms, count)


cdef void expected_information(
    Likelihood likelihood, Input predictor, Input offset, Input up, Input down, Py_ssize_t count,
    Output out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double t
    if likelihood == Likelihood.PROBIT:
        for i in range(count):
            out[i] = probit_terms(predictor[i] + offset[i], up[i], down[i]).information
    elif likelihood == Likelihood.CLOGLOG:
        for i in range(count):
            out[i] = cloglog_terms(predictor[i] + offset[i], up[i], down[i]).information
    else:
        for i in range(count):
            t = predictor[i] + offset[i]
            out[i] = logit_terms(t, vector_exp(-fabs(t)), up[i], down[i], True).information


cdef void information_tilts(
    Likelihood likelihood, Input predictor, Input offset, Py_ssize_t count, Output out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double t
    cdef bint is_count = likelihood == Likelihood.NEGATIVE_BINOMIAL
    if likelihood == Likelihood.PROBIT:
        for i in range(count):
            out[i] = probit_terms(predictor[i] + offset[i], 1.0, 1.0).tilt
    elif likelihood == Likelihood.CLOGLOG:
        for i in range(count):
            out[i] = cloglog_terms(predictor[i] + offset[i], 1.0, 1.0).tilt
    elif likelihood == Likelihood.POISSON:
        for i in range(count):
            out[i] = poisson_terms(0.0, 1.0, 1.0).tilt
    else:
        for i in range(count):
            t = predictor[i] + offset[i]
            out[i] = logit_terms(t, vector_exp(-fabs(t)), 1.0, 1.0, is_count).tilt


cdef class VectorResponses(Responses):
    cdef double evaluate(self, Py_ssize_t start, Py_ssize_t count, RowState state) noexcept nogil:
        cdef double buffer[2 * BLOCK + ROW_MULTIPLE]
        cdef double* terms = aligned(buffer)
        count &= -ROW_MULTIPLE  # it is a multiple already: this spares the loops their remainders
        if self.likelihood in (Likelihood.LOGIT, Likelihood.NEGATIVE_BINOMIAL):
            return logit_block(
                state.predictor + start, &self.offset[start], &self.up[start], &self.down[start],
                count, self.single_trials, state.score + start, state.curvature + start, terms,
                terms + count,
            )
        return other_block(
            self.likelihood, state.predictor + start, &self.offset[start], &self.up[start],
            &self.down[start], count, state.score + start, state.curvature + start, terms,
        )

    cdef const double* information(self, RowState state, double* scratch) noexcept nogil:
        if self.likelihood in (Likelihood.LOGIT, Likelihood.POISSON):
            return state.curvature
        if self.likelihood == Likelihood.GAMMA:
            return &self.up[0]
        expected_information(
            self.likelihood, state.predictor, &self.offset[0], &self.up[0], &self.down[0],
            self.length, scratch,
        )
        return scratch

    cdef void tilts(self, RowState state, double* out) noexcept nogil:
        information_tilts(self.likelihood, state.predictor, &self.offset[0], self.length, out)
