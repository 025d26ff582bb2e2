# Draws from a NumPy generator without the GIL. The generator must belong to one task.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log
from libc.stdint cimport uint64_t

cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint64_t (*next_uint64)(void* state) noexcept nogil
        double (*next_double)(void* state) noexcept nogil


cdef inline bitgen_t* stream_of(bit_generator) except NULL:
    """Valid while the generator lives."""
    return <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef inline double uniform(bitgen_t* stream) noexcept nogil:
    """In [0, 1)."""
    return stream.next_double(stream.state)


cdef inline int below(bitgen_t* stream, Py_ssize_t count) noexcept nogil:
    return <int>(uniform(stream) * count)


cdef inline double exponential(bitgen_t* stream) noexcept nogil:
    return -log(1 - uniform(stream))
