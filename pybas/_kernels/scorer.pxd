# The interface between the searches and a likelihood.
# A model is its columns, ascending, the forced ones included. An object serves one thread.

from libc.stdint cimport int64_t


cdef class KernelScorer:
    cdef readonly int n_columns
    # Rough nanoseconds for one `score`, from the size of the problem alone. It sizes the tasks.
    cdef readonly double cost

    # The log marginal likelihood, or -inf if the model has none; never NaN. Successive models
    # are mostly neighbours, so a subclass may start from its last fit.
    cdef double score(self, const int* columns, int size) noexcept nogil

    # OUT gains, by column: roughly how much `score` rises if that one column joins or leaves.
    # Samplers correct for the error, so it costs only speed; but the gains must be finite and a
    # function of the model alone. The model is mostly the one last scored. The default is 0.
    cdef void estimate_flips(self, const int* columns, int size, double* gains) noexcept nogil

    # OUT out: the scores of `count` models, laid out as in IndexSets. The default calls `score`.
    cdef void score_many(
        self, const int64_t* offsets, const int* columns, Py_ssize_t count, double* out
    ) noexcept nogil
