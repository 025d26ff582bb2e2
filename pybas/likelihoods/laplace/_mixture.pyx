# pybas: vectorised
"""A GLM's marginal likelihood under a tCCH mixture of g (Li and Clyde 2018).

E[u^(k/2) exp(-Q u / 2)] is the ratio of the `tcch_integral` at a + k and s + Q to that at a and s.
"""

import numpy as np

from libc.math cimport INFINITY

from pybas.likelihoods.laplace._marginal cimport FitSummary, Marginal, Score
from pybas.numerics._integrand cimport Integral
from pybas.numerics._quadrature cimport tcch_integral


cdef class MixtureMarginal(Marginal):
    """`parameters` has a row (a, b, r, s, v, theta) for each rank."""

    cdef const double[:, ::1] parameters
    cdef double[::1] log_constants
    cdef bint proper

    def __init__(self, const double[:, ::1] parameters, bint proper, *arguments):
        super().__init__(*arguments)
        self.parameters, self.proper = parameters, proper
        self.log_constants = np.zeros(len(parameters))
        cdef const double* p
        cdef Py_ssize_t k
        for k in range(1, len(parameters) if proper else 0):
            p = &parameters[k, 0]
            if p[1] > 0:
                self.log_constants[k] = tcch_integral(p[0], p[1], p[2], p[3], p[4], p[5]).log_value

    cdef Score score(self, const FitSummary* fit) noexcept nogil:
        if fit.rank == 0 and not self.proper:
            return Score(-INFINITY, 0.0, 0.0)
        return Marginal.score(self, fit)

    cdef Score shrink(self, int k, double wald) noexcept nogil:
        cdef const double* p = &self.parameters[k, 0]
        if not (p[1] > 0 and wald < 1e200):
            return Score(-INFINITY, 0.0, 0.0)
        cdef Integral integral = tcch_integral(p[0] + k, p[1], p[2], p[3] + wald, p[4], p[5])
        return Score(integral.log_value - self.log_constants[k], integral.mean, integral.variance)
