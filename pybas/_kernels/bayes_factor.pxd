# How a coefficient prior scores a linear model, from its rank k and e = 1 - R^2.
# Every method is safe to call from several threads at once.

# Which variances `BayesFactor.moments` gives: the posterior's, or BAS's plug-in t scales.
cpdef enum Variance:
    POSTERIOR
    BAS_COEF
    BAS_PREDICT

# Arrays with one entry a model. With b the least-squares slopes, V = (X'X)^-1 and SSY = 1:
#   E[beta] = (1 - complement) b,  Cov[beta] = slope_scale V + spread b b',  E[sigma^2] = noise.
cdef struct ModelMoments:
    double* complement
    double* spread
    double* slope_scale
    double* noise


cdef class BayesFactor:
    cdef double log_marginal(self, int k, double e) noexcept nogil

    # IN e: `count` values, all within [low, high]. OUT out: the log marginals plus `shift`.
    cdef void log_marginals(
        self, int k, const double* e, Py_ssize_t count, double low, double high, double shift,
        double* out,
    ) noexcept nogil

    cdef void moments(
        self, int k, const double* e, Py_ssize_t count, double low, double high, Variance variance,
        ModelMoments out,
    ) noexcept nogil
