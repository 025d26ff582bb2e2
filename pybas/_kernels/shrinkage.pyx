# pybas: vectorised
"""The posterior of 1 - u = 1 / (1+g) within a model: draws, quadrature rules and densities.

Each function takes ranks and values of e from `BayesFactor.checked_models`, flattened.
"""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport exp, log, sqrt
from numpy.random cimport bitgen_t

from pybas._kernels.bayes_factor cimport BayesFactor
from pybas._kernels.integrand cimport Integral, Integrand, Rule
from pybas._kernels.integrand_mode cimport log_integrand
from pybas._kernels.quadrature cimport BLOCK, Block, evaluate_block, evaluate_nodes, integrate
from pybas._kernels.vector_math cimport vector_dot, vector_exp, vector_sum

# Between two nodes the log density tops the larger end by at most step^2 curvature / 8 <= 0.05.
cdef double HEADROOM = 1.125


cdef class Grid:
    """The quadrature nodes of one model at a time, in arrays that grow as needed."""

    cdef Integrand f
    cdef Rule rule
    cdef Py_ssize_t size
    cdef double[::1] t, term, first_work, second_work

    def __init__(self):
        self.reserve(16 * BLOCK)

    cdef int reserve(self, Py_ssize_t size) except -1:
        self.t, self.term, self.first_work, self.second_work = np.empty((4, size))

    cdef int lay_out(self, BayesFactor prior, int k, double e) except -1 nogil:
        cdef Block block
        cdef Py_ssize_t start = 0, i
        self.f = prior.posterior(k, e)
        self.rule = integrate(&self.f).rule
        self.size = self.rule.stop - self.rule.first
        if self.size > self.t.shape[0]:
            with gil:
                self.reserve(2 * self.size)
        cdef double* t = &self.t[0]
        cdef double* term = &self.term[0]
        cdef double peak = self.rule.peak
        while start < self.size:
            evaluate_nodes(&self.f, &self.rule, self.rule.first + start, &block)
            for i in range(BLOCK):
                t[start + i] = block.t[i]
                term[start + i] = vector_exp(block.log_term[i] - peak) * block.stretch[i]
            start += BLOCK

    cdef void draw(self, bitgen_t* bits, double* out, Py_ssize_t count) noexcept nogil:
        """Values of t, by rejection from an envelope that is constant between nodes."""
        cdef double* envelope = &self.first_work[0]
        cdef double* cumulative = &self.second_work[0]
        cdef double height[BLOCK]
        cdef double total = 0.0, peak = self.rule.peak, target
        cdef Block block
        cdef Py_ssize_t n_cells = self.size - 1, done = 0, cell, span
        cdef int batch, i
        for cell in range(n_cells):
            envelope[cell] = HEADROOM * max(self.term[cell], self.term[cell + 1])
            cumulative[cell] = total
            total += envelope[cell]
        while done < count:
            batch = min(<Py_ssize_t>BLOCK, (count - done + 7) // 8 * 8)
            for i in range(batch):
                target = total * bits.next_double(bits.state)
                cell, span = 0, n_cells
                while span > 1:
                    cell += span // 2 if cumulative[cell + span // 2] <= target else 0
                    span -= span // 2
                block.y[i] = self.rule.centre + self.rule.step * (
                    self.rule.first + cell + min((target - cumulative[cell]) / envelope[cell], 1.0)
                )
                height[i] = envelope[cell] * bits.next_double(bits.state)
            evaluate_block(&self.f, &self.rule, &block, batch)
            for i in range(batch):
                height[i] -= vector_exp(block.log_term[i] - peak) * block.stretch[i]
            for i in range(batch):
                if done < count:
                    out[done] = block.t[i]
                    done += height[i] < 0

    cdef void recurrence(self, double* diagonal, double* beside, int order) noexcept nogil:
        """The Jacobi matrix of the polynomials orthogonal in t, by Lanczos's process."""
        cdef double* t = &self.t[0]
        cdef double* current = &self.term[0]
        cdef double* previous = &self.first_work[0]
        cdef double* following = &self.second_work[0]
        cdef double scale = 1 / vector_sum(current, self.size), centre, norm = 0.0
        cdef Py_ssize_t size = self.size, i
        cdef int j
        for i in range(size):
            current[i], previous[i] = sqrt(current[i] * scale), 0.0
        for j in range(order):
            for i in range(size):
                following[i] = t[i] * current[i] - norm * previous[i]
            centre = vector_dot(following, current, size)
            for i in range(size):
                following[i] -= centre * current[i]
            norm = sqrt(vector_dot(following, following, size))
            scale = 1 / norm if norm > 0 else 0.0
            for i in range(size):
                previous[i], current[i] = current[i], following[i] * scale
            diagonal[j], beside[j] = centre, norm


def draw_complement(BayesFactor prior, const int[::1] k, const double[::1] e, bit_generator):
    """One draw for each model. Equal models share their set-up if they are adjacent."""
    cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef Grid grid = Grid()
    result = np.empty(k.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t start = 0, stop, i
    with bit_generator.lock, nogil:
        while start < k.shape[0]:
            stop = start + 1
            while stop < k.shape[0] and k[stop] == k[start] and e[stop] == e[start]:
                stop += 1
            if prior.is_mixed(k[start]):
                grid.lay_out(prior, k[start], e[start])
                grid.draw(bits, &out[start], stop - start)
                for i in range(start, stop):
                    out[i] /= prior.mixtures[k[start]].v
            else:
                out[start:stop] = prior.exact_complement(k[start], e[start]).mean
            start = stop
    return result


def complement_nodes(BayesFactor prior, const int[::1] k, const double[::1] e, double least):
    """How many nodes of each model weigh more than `least`, the nodes, and their weights."""
    cdef Grid grid = Grid()
    sizes, result = np.ones(k.shape[0], dtype=np.intp), np.empty((16 * k.shape[0], 2))
    cdef Py_ssize_t[::1] counts = sizes
    cdef double[:, ::1] out = result
    cdef Py_ssize_t used = 0, size, i, j
    cdef double floor, total
    for i in range(k.shape[0]):
        size = 1
        if prior.is_mixed(k[i]):
            grid.lay_out(prior, k[i], e[i])
            size = grid.size
        if used + size > out.shape[0]:
            out = result = np.concatenate([result, np.empty((used + size, 2))])
        if not prior.is_mixed(k[i]):
            out[used, 0], out[used, 1] = prior.exact_complement(k[i], e[i]).mean, 1.0
            used += 1
            continue
        floor, total, counts[i] = least * vector_sum(&grid.term[0], size), 0.0, 0
        for j in range(size):
            if grid.term[j] > floor:
                out[used + counts[i], 0] = grid.t[j] / prior.mixtures[k[i]].v
                out[used + counts[i], 1] = grid.term[j]
                total += grid.term[j]
                counts[i] += 1
        for j in range(used, used + counts[i]):
            out[j, 1] /= total
        used += counts[i]
    return sizes, result[:used, 0].copy(), result[:used, 1].copy()


def jacobi_matrices(BayesFactor prior, const int[::1] k, const double[::1] e, int order):
    """For each model, the diagonal of the Jacobi matrix of 1 - u, and the entries beside it."""
    cdef Grid grid = Grid()
    result = np.zeros((2, k.shape[0], order))
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(k.shape[0]):
            if not prior.is_mixed(k[i]):
                out[0, i, :] = prior.exact_complement(k[i], e[i]).mean
                continue
            grid.lay_out(prior, k[i], e[i])
            grid.recurrence(&out[0, i, 0], &out[1, i, 0], order)
            for j in range(order):
                out[0, i, j] /= prior.mixtures[k[i]].v
                out[1, i, j] /= prior.mixtures[k[i]].v
    return result[0], result[1, :, : order - 1]


def shrinkage_density(
    BayesFactor prior, const int[::1] k, const double[::1] e, const double[::1] u
):
    """Each model's density at the points u; 0 in a model where u has no density."""
    result = np.zeros((k.shape[0], u.shape[0]))
    cdef double[:, ::1] out = result
    cdef Integrand f
    cdef Integral integral
    cdef double v, t, rest
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(k.shape[0]):
            if not prior.is_mixed(k[i]):
                continue
            f, v = prior.posterior(k[i], e[i]), prior.mixtures[k[i]].v
            integral = integrate(&f)
            for j in range(u.shape[0]):
                t, rest = v * (1 - u[j]), v * u[j] - (v - 1)
                if t > 0 and rest > 0:
                    out[i, j] = exp(
                        log_integrand(&f, rest / t) - integral.log_value + log(v / (t * rest))
                    )
    return result
