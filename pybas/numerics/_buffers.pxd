from pybas.numerics._vector_math cimport LANES, aligned, padded


cdef inline aligned_rows(Py_ssize_t n_rows, Py_ssize_t length):
    """An uninitialised matrix whose rows are padded to whole vectors and start on cache lines."""
    import numpy as np
    length = padded(length)
    cdef double[::1] block = np.empty(n_rows * length + LANES)
    cdef Py_ssize_t start = aligned(&block[0]) - &block[0]
    return block.base[start : start + n_rows * length].reshape(n_rows, length)
