from pybas._kernels.least_squares cimport LeastSquares, attach, workspace_size
from pybas._kernels.moment_sums cimport MomentSums, scratch_size


cdef class Solver:
    """Owns the memory of a `LeastSquares` for up to `most` variables."""

    cdef LeastSquares fit
    cdef const double[:, ::1] vectors, gram
    cdef double[::1] workspace
    cdef int[::1] variables

    def __init__(self, vectors, gram, int max_rank, Py_ssize_t most):
        self.vectors, self.gram = vectors, gram
        self.fit.vectors, self.fit.gram = &self.vectors[0, 0], &self.gram[0, 0]
        self.fit.n_variables, self.fit.n_rows = vectors.shape
        self.fit.max_rank = max_rank
        self.workspace = np.empty(workspace_size(&self.fit, most))
        self.variables = np.empty(most, dtype=np.intc)
        attach(&self.fit, &self.workspace[0], most)


cdef class MomentStore:
    """Owns the memory of a `MomentSums`."""

    cdef MomentSums sums
    cdef double[::1] centre, values, infinite, scratch
    cdef int[::1] centre_columns, touched

    def __init__(self, centre):
        cdef Py_ssize_t p = len(centre)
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

    def contents(self):
        """The sums of the noise variance, of the first moments and of the second ones, flat;
        and which columns have an infinite variance."""
        return np.asarray(self.values), np.asarray(self.infinite)[: self.sums.n_columns] > 0
