# Heredity (Chipman 1996), as the clauses of a `ModelSpace`: a unit may be in a model only if each
# of its clauses has a parent that is. A model is one byte a unit, which is OUT, IN or UNDECIDED.

from libc.stdint cimport int64_t

cdef enum:
    OUT = 0
    IN = 1
    UNDECIDED = 2

cdef struct Clauses:
    const int64_t* starts  # unit u has the clauses starts[u], ..., starts[u + 1] - 1
    const int64_t* offsets  # clause c has the parents parents[offsets[c] : offsets[c + 1]]
    const int* parents


cdef inline object load_clauses(Clauses* clauses, space):
    """Returns the owner of their memory, which the caller must keep."""
    import numpy as np
    cdef const int64_t[::1] starts = space.clause_owners.searchsorted(np.arange(space.n_units + 1))
    cdef const int64_t[::1] offsets = space.clauses.offsets
    cdef const int[::1] parents = space.clauses.indices
    clauses.starts, clauses.offsets = &starts[0], &offsets[0]
    clauses.parents = &parents[0] if parents.shape[0] else NULL
    return starts.base, offsets.base, parents.base


cdef inline int count_parents(
    const Clauses* clauses, int64_t clause, const unsigned char* states, int state, int* last
) noexcept nogil:
    """How many parents of a clause are in this state. OUT last: the last of them, if any."""
    cdef int count = 0, matches
    cdef int64_t i
    for i in range(clauses.offsets[clause], clauses.offsets[clause + 1]):
        matches = states[clauses.parents[i]] == state
        count, last[0] = count + matches, clauses.parents[i] if matches else last[0]
    return count


cdef inline int64_t first_unmet_clause(
    const Clauses* clauses, int unit, const unsigned char* states
) noexcept nogil:
    """The first of the unit's clauses that has no parent in the model, or -1."""
    cdef int64_t clause
    cdef int parent = 0
    for clause in range(clauses.starts[unit], clauses.starts[unit + 1]):
        if not count_parents(clauses, clause, states, IN, &parent):
            return clause
    return -1
