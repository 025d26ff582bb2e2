# An include, since a .pxd cannot define classes and these are compiled for each instruction set.

from pybas.likelihoods.linear._moment_sums cimport ModelBatch, MomentSums, add_batch, scratch_size
from pybas.numerics._least_squares cimport LeastSquares, attach, workspace_size
from pybas.numerics._vector_math cimport vector_dot


cdef class Solver:
    """Owns the memory of a `LeastSquares` for up to `capacity` variables."""

    cdef LeastSquares fit
    cdef const double[:, ::1] vectors, gram
    cdef double[::1] workspace
    cdef int[::1] variables

    def __init__(self, vectors, gram, int max_rank, Py_ssize_t capacity):
        self.vectors, self.gram = vectors, gram
        self.fit.vectors, self.fit.gram = &self.vectors[0, 0], &self.gram[0, 0]
        self.fit.n_variables, self.fit.n_rows = vectors.shape
        self.fit.max_rank = max_rank
        self.workspace = np.empty(workspace_size(&self.fit, capacity))
        self.variables = np.empty(capacity, dtype=np.intc)
        attach(&self.fit, &self.workspace[0], capacity)


cdef class MomentStore:
    """Owns the memory of a `MomentSums`.

    Each row of `combinations` weighs the slopes, and the result is summed as one more slope.
    """

    cdef MomentSums sums
    cdef double[::1] centre, values, infinite, scratch
    cdef int[::1] centre_columns, touched
    cdef const double[:, ::1] combinations
    cdef double[:, ::1] loadings, solution  # of the combinations; of them and the shared columns
    cdef int[::1] variables

    def __init__(self, centre, combinations):
        self.combinations = combinations
        centre = np.append(centre, combinations @ centre)
        cdef Py_ssize_t p = len(centre)
        if len(combinations):
            self.loadings, self.solution = np.empty((2, p + 1, p + 1))
            self.variables = np.empty(p + 1, dtype=np.intc)
        # One spare entry keeps each array addressable when there are no columns.
        self.centre = np.append(centre, 0.0)
        self.centre_columns = np.append(np.flatnonzero(centre), 0).astype(np.intc)
        self.values = np.zeros(1 + p + p * p)  # the noise variance, first, second
        self.infinite = np.zeros(p + 1)
        self.scratch = np.empty(scratch_size(p))
        self.touched = np.empty(p + 1, dtype=np.intc)
        self.sums = MomentSums(
            p, &self.centre[0], &self.centre_columns[0], self.centre_columns.shape[0] - 1,
            &self.values[0] + 1, &self.values[0] + 1 + p, &self.infinite[0], &self.scratch[0],
            &self.touched[0],
        )

    cdef void add(self, const LeastSquares* fit, int rank, const ModelBatch* batch) noexcept nogil:
        cdef int s = self.combinations.shape[0], k = batch.k, r = batch.r, a, i, j
        if s == 0:
            add_batch(&self.sums, fit, batch)
            return
        # A combination is like a shared slope: a row of covariances, then one of regressions.
        cdef LeastSquares extended
        cdef ModelBatch larger = batch[0]
        cdef double* weights = &self.scratch[0]
        cdef double* row
        extended.solution, extended.stride = &self.solution[0, 0], self.solution.shape[1]
        larger.k, larger.variables = k + s, &self.variables[0]
        for i in range(k + r):
            self.variables[i if i < k else i + s] = batch.variables[i]
        for i in range(k):
            for j in range(k + r + 1):
                self.solution[i, j if j < k else j + s] = fit.solution[i * fit.stride + j]
        for a in range(s):
            self.variables[k + a], row = self.combinations.shape[1] + a, &self.solution[k + a, 0]
            for j in range(k + s):
                row[j] = 0
            for j in range(r + 1):
                row[k + s + j] = -self.combinations[a, batch.variables[k + j]] if j < r else 0
            for i in range(k):
                weights[i] = self.combinations[a, batch.variables[i]]
                for j in range(r + 1):
                    row[k + s + j] += weights[i] * fit.solution[i * fit.stride + k + j]
            for i in range(rank):
                self.loadings[a, i] = vector_dot(weights, fit.factor + i * k, k)
                for j in range(k):
                    row[j] += self.loadings[a, i] * fit.factor[i * k + j]
            for j in range(a + 1):
                row[k + j] = vector_dot(&self.loadings[a, 0], &self.loadings[j, 0], rank)
        add_batch(&self.sums, &extended, &larger)

    def contents(self):
        """The sums of the noise variance, of the first moments and of the second ones, flat;
        and which columns have an infinite variance."""
        return np.asarray(self.values), np.asarray(self.infinite)[: self.sums.n_columns] > 0
