# For loops whose steps may be so expensive that a task takes minutes. See pybas/_interrupts.py.

cdef inline int _poll() except -1 with gil:
    from pybas._interrupts import poll
    poll()
    return 0


cdef inline int spend(double* unpolled, double work) except -1 nogil:
    """Count work, in rough nanoseconds, and look for Ctrl-C after each tenth of a second."""
    unpolled[0] += work
    if unpolled[0] < 1e8:
        return 0
    unpolled[0] = 0
    return _poll()
