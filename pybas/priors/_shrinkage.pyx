# pybas: vectorised
"""The posterior of 1 - u = 1 / (1+g) within a model: draws, quadrature rules and densities.

`Posteriors` gives each model's `Integrand`. Draws are by rejection over its quadrature nodes, and
Jacobi matrices give Gauss rules (Golub and Welsch 1969).
"""

import numpy as np

from libc.math cimport NAN, exp, isnan, log, sqrt
from libc.string cimport memcmp

from pybas.numerics._integrand cimport Integrand, Rule
from pybas.numerics._integrand_mode cimport log_integrand
from pybas.numerics._quadrature cimport (
    BLOCK, Block, beta_integrand, evaluate_block, evaluate_nodes, integrate, tcch_integrand,
)
from pybas.numerics._randomness cimport bitgen_t, stream_of, uniform
from pybas.numerics._vector_math cimport vector_dot, vector_exp, vector_sum
from pybas.priors._bayes_factor cimport BayesFactor

# Between two nodes the log density tops the larger end by at most step^2 curvature / 8 <= 0.05.
cdef double HEADROOM = 1.125

cdef struct Posterior:
    Integrand density  # of t = v (1 - u)
    double v
    double point  # the value of 1 - u if it is certain, else NaN


cdef class Posteriors:
    cdef readonly Py_ssize_t count

    cdef Posterior of(self, Py_ssize_t model) noexcept nogil:
        return _certain(NAN)


cdef class LinearPosteriors(Posteriors):
    """Takes ranks and values of e from `BayesFactor.checked_models`, flattened."""

    cdef BayesFactor prior
    cdef const int[::1] k
    cdef const double[::1] e

    def __init__(self, BayesFactor prior, k, e):
        self.prior, self.k, self.e, self.count = prior, k, e, len(k)

    cdef Posterior of(self, Py_ssize_t model) noexcept nogil:
        cdef int k = self.k[model]
        if not self.prior.is_mixed(k):
            return _certain(self.prior.exact_complement(k, self.e[model]).mean)
        return _posterior(self.prior.posterior(k, self.e[model]), self.prior.mixtures[k].v, NAN)


cdef class TCCHPosteriors(Posteriors):
    """Takes a row (a, b, r, s, v, theta, point) for each model."""

    cdef const double[:, ::1] rows

    def __init__(self, rows):
        self.rows, self.count = rows, len(rows)

    cdef Posterior of(self, Py_ssize_t model) noexcept nogil:
        cdef const double* row = &self.rows[model, 0]
        if not isnan(row[6]):
            return _certain(row[6])
        cdef double v = row[4]
        return _posterior(tcch_integrand(row[0], row[1], row[2], row[3], v, row[5]), v, NAN)


cdef inline Posterior _posterior(Integrand density, double v, double point) noexcept nogil:
    cdef Posterior posterior
    posterior.density, posterior.v, posterior.point = density, v, point
    return posterior


cdef inline Posterior _certain(double point) noexcept nogil:
    return _posterior(beta_integrand(1.0, 1.0), 1.0, point)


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

    cdef int lay_out(self, const Integrand* f) except -1 nogil:
        cdef Block block
        cdef Py_ssize_t start = 0, i
        self.f = f[0]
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

    cdef void draw(self, bitgen_t* stream, double* out, Py_ssize_t count) noexcept nogil:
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
                target = total * uniform(stream)
                cell, span = 0, n_cells
                while span > 1:
                    cell += span // 2 if cumulative[cell + span // 2] <= target else 0
                    span -= span // 2
                block.y[i] = self.rule.centre + self.rule.step * (
                    self.rule.first + cell + min((target - cumulative[cell]) / envelope[cell], 1.0)
                )
                height[i] = envelope[cell] * uniform(stream)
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


def draw(Posteriors posteriors, const Py_ssize_t[::1] order, bit_generator):
    """A draw for each model in `order`. Equal models share their set-up if they are adjacent."""
    cdef bitgen_t* stream = stream_of(bit_generator)
    cdef Grid grid = Grid()
    result = np.empty(order.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t start = 0, stop, i
    cdef Posterior posterior, following
    with bit_generator.lock, nogil:
        while start < order.shape[0]:
            posterior, stop = posteriors.of(order[start]), start + 1
            while stop < order.shape[0]:
                following = posteriors.of(order[stop])
                if memcmp(&following, &posterior, sizeof(Posterior)):
                    break
                stop += 1
            if isnan(posterior.point):
                grid.lay_out(&posterior.density)
                grid.draw(stream, &out[start], stop - start)
            for i in range(start, stop):
                out[i] = out[i] / posterior.v if isnan(posterior.point) else posterior.point
            start = stop
    return result


def nodes(Posteriors posteriors, double min_share):
    """How many nodes of each model are kept, the nodes, and their weights.

    A node is kept if it holds over `min_share` of the mass, or of the mean. In a near-perfect fit
    with few rows, the mean, and so E[sigma^2], comes from far lighter nodes near g = 0.
    """
    cdef Grid grid = Grid()
    sizes, result = np.ones(posteriors.count, dtype=np.intp), np.empty((posteriors.count, 2))
    cdef Py_ssize_t[::1] counts = sizes
    cdef double[:, ::1] out = result
    cdef Py_ssize_t used = 0, size, i, j
    cdef Posterior posterior
    cdef double floor, mean_floor, total
    for i in range(posteriors.count):
        posterior, size = posteriors.of(i), 1
        if isnan(posterior.point):
            grid.lay_out(&posterior.density)
            size = grid.size
        if used + size > out.shape[0]:
            result = np.concatenate([result, np.empty((used + size, 2))])
            out = result
        if not isnan(posterior.point):
            out[used, 0], out[used, 1] = posterior.point, 1.0
            used += 1
            continue
        floor, total, counts[i] = min_share * vector_sum(&grid.term[0], size), 0.0, 0
        mean_floor = min_share * vector_dot(&grid.term[0], &grid.t[0], size)
        for j in range(size):
            if grid.term[j] > floor or grid.term[j] * grid.t[j] > mean_floor:
                out[used + counts[i], 0] = grid.t[j] / posterior.v
                out[used + counts[i], 1] = grid.term[j]
                total += grid.term[j]
                counts[i] += 1
        for j in range(used, used + counts[i]):
            out[j, 1] /= total
        used += counts[i]
    return sizes, result[:used, 0].copy(), result[:used, 1].copy()


def jacobi_matrices(Posteriors posteriors, int order):
    """For each model, the diagonal of the Jacobi matrix of 1 - u, and the entries beside it."""
    cdef Grid grid = Grid()
    result = np.zeros((2, posteriors.count, order))
    cdef double[:, :, ::1] out = result
    cdef Posterior posterior
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(posteriors.count):
            posterior = posteriors.of(i)
            if not isnan(posterior.point):
                out[0, i, :] = posterior.point
                continue
            grid.lay_out(&posterior.density)
            grid.recurrence(&out[0, i, 0], &out[1, i, 0], order)
            for j in range(order):
                out[0, i, j] /= posterior.v
                out[1, i, j] /= posterior.v
    return result[0], result[1, :, : order - 1]


def density(Posteriors posteriors, const double[::1] u):
    """Each model's density at the points u; 0 in a model where u is certain."""
    result = np.zeros((posteriors.count, u.shape[0]))
    cdef double[:, ::1] out = result
    cdef Posterior posterior
    cdef double log_total, v, t, rest
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(posteriors.count):
            posterior = posteriors.of(i)
            if not isnan(posterior.point):
                continue
            log_total, v = integrate(&posterior.density).log_value, posterior.v
            for j in range(u.shape[0]):
                t, rest = v * (1 - u[j]), v * u[j] - (v - 1)
                if t > 0 and rest > 0:
                    out[i, j] = exp(
                        log_integrand(&posterior.density, rest / t) - log_total
                        + log(v / (t * rest))
                    )
    return result
