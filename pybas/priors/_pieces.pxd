# Polynomial pieces of a prior's log marginal and moments at one rank, built when first needed.
#
# The coordinate is q = R^2 / e + offset, with the offset about the R^2 at which the data begin to
# outweigh the prior. The functions are then analytic for Re q > 0, so a polynomial in
# (q - centre) / (q + centre) converges at a rate set by the number of octaves of q that it spans,
# and takes one division but no logarithm. The bits of q serve as its logarithm, the "position".
#
# Pieces span 1, 2 or 4 octaves and overlap by half. One that fails its error check has two halves
# instead. A piece depends only on its place, so threads that race to build it get the same bits.

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from pybas.numerics._polynomial cimport (
    MAX_TERMS, Interval, Polynomial, chebyshev_node, interpolate, point_at,
)
from pybas.numerics._vector_math cimport bits_of, from_bits
from pybas.priors._bayes_factor cimport AGAINST_FULL, LOCAL_G, BayesFactor, Complement, PriorOfG

cdef extern from "<stdatomic.h>" nogil:
    ctypedef void* Slot "_Atomic(void*)"
    enum: memory_order_acquire
    void* atomic_load_explicit(Slot* slot, int order)
    bint atomic_compare_exchange_strong(Slot* slot, void** expected, void* desired)

cdef enum Quantity:
    LOG_MARGINAL
    MOMENTS  # the fields of a `Complement`, in order

cdef enum:
    OCTAVE = 52  # a piece of level L spans 2^L positions
    WIDEST = OCTAVE + 2
    NARROWEST = OCTAVE - 8
    HALF_OCTAVES = 320  # q / offset is at most 1e32 * 1e15

cdef struct Piece:
    bint converged
    int level
    int64_t start
    Slot halves[2]
    Interval interval
    Polynomial polynomials[3]

cdef struct Table:
    int k
    Quantity quantity
    double full_e  # 0 unless models are scored against the full one; then q grows with e
    double origin  # q = 1 / e - origin, or e / full_e - origin
    int64_t base  # the bits of the offset
    # `_new_piece`. Inlined copies of it would fuse different multiplications, and differ in bits.
    Piece* (*build)(BayesFactor, const Table*, Slot*, int, int64_t) noexcept nogil
    Slot slots[WIDEST - OCTAVE + 1][HALF_OCTAVES]


cdef inline void* read_slot(Slot* slot) noexcept nogil:
    return atomic_load_explicit(slot, memory_order_acquire)


cdef inline void* _publish(Slot* slot, void* built) noexcept nogil:
    cdef void* earlier = NULL
    if atomic_compare_exchange_strong(slot, &earlier, built):
        return built
    free(built)
    return earlier


cdef inline Table* new_table(
    BayesFactor prior, int k, Quantity quantity, Slot* slot
) noexcept nogil:
    """NULL if memory has run out; so for pieces. The caller then computes each value afresh."""
    cdef Table* table = <Table*>calloc(1, sizeof(Table))
    cdef double m = prior.n - 1, offset, prior_pull
    cdef const PriorOfG* mixture
    if table == NULL:
        return NULL
    table.k, table.quantity, table.build = k, quantity, _new_piece
    # With many rows a small offset keeps large values, and their rounding, off the first piece.
    offset = min((k + 4096) / m, 1.0)
    if prior.scoring == LOCAL_G:
        # The table starts at the kink, R^2 = k / m. Below it the log marginal is 0.
        offset = k / (m - k)
    elif prior.scoring == AGAINST_FULL:
        table.full_e = prior.full_e
    else:
        mixture = &prior.mixtures[k]
        prior_pull = max(mixture.density.b + mixture.density.c + mixture.density.s, 0.0)
        offset = min(mixture.v * (0.5 * k + 1 + 2 * prior_pull) / m, offset)
    table.origin = 1.0 if prior.scoring == LOCAL_G else 1 - offset
    table.base = bits_of(offset)
    return <Table*>_publish(slot, table)


cdef inline void free_table(Table* table) noexcept nogil:
    cdef int level, i
    if table != NULL:
        for level in range(WIDEST - OCTAVE + 1):
            for i in range(HALF_OCTAVES):
                if read_slot(&table.slots[level][i]) != NULL:
                    _free_piece(<Piece*>read_slot(&table.slots[level][i]))
        free(table)


cdef inline void _free_piece(Piece* piece) noexcept nogil:
    if piece != NULL:
        _free_piece(<Piece*>read_slot(&piece.halves[0]))
        _free_piece(<Piece*>read_slot(&piece.halves[1]))
        free(piece)


cdef inline int64_t position_of(const Table* table, double e) noexcept nogil:
    cdef double q = (e / table.full_e if table.full_e else 1 / e) - table.origin
    cdef int64_t position = <int64_t>bits_of(max(q, 0.0)) - table.base
    return min(max(position, 0), (<int64_t>HALF_OCTAVES << (OCTAVE - 1)) - 1)


cdef inline Piece* covering_piece(
    BayesFactor prior, Table* table, int64_t first, int64_t last
) noexcept nogil:
    """The narrowest piece that holds both positions, if it exists and has converged."""
    cdef Piece* piece
    cdef int64_t index
    cdef int level
    for level in range(OCTAVE, WIDEST + 1):
        index = first >> (level - 1)
        if (last >> (level - 1)) - index <= 1:
            piece = _piece(
                prior, table, &table.slots[level - OCTAVE][index], level, index << (level - 1)
            )
            return piece if piece != NULL and piece.converged else NULL
    return NULL


cdef inline Piece* piece_at(
    BayesFactor prior, Table* table, int64_t position, int level
) noexcept nogil:
    """The converged piece at a position, among those of this level that do not overlap."""
    cdef int64_t index = position >> level
    cdef Piece* piece = _piece(
        prior, table, &table.slots[level - OCTAVE][2 * index], level, index << level
    )
    while piece != NULL and not piece.converged:
        level -= 1
        if level < NARROWEST:
            return NULL
        index = position >> level
        piece = _piece(prior, table, &piece.halves[index & 1], level, index << level)
    return piece


cdef inline Piece* _piece(
    BayesFactor prior, Table* table, Slot* slot, int level, int64_t start
) noexcept nogil:
    cdef Piece* piece = <Piece*>read_slot(slot)
    return piece if piece != NULL else table.build(prior, table, slot, level, start)


cdef inline double _e_at(const Table* table, double q) noexcept nogil:
    return (q + table.origin) * table.full_e if table.full_e else 1 / (q + table.origin)


cdef inline Interval _interval(const Table* table, double first, double last) noexcept nogil:
    """(q - middle) / (q + middle), scaled to [-1, 1] between two values of q."""
    cdef double middle = sqrt(first * last), reach = (last - middle) / (last + middle)
    cdef double centre = _e_at(table, middle), start = _e_at(table, first), end = _e_at(table, last)
    if table.full_e:
        return Interval(start, end, centre, -2 * middle * table.full_e * reach, reach)
    return Interval(
        end, start, centre, 2 * middle * centre * centre * reach, (1 - 2 * middle * centre) * reach
    )


cdef inline Piece* _new_piece(
    BayesFactor prior, const Table* table, Slot* slot, int level, int64_t start
) noexcept nogil:
    cdef Piece* piece = <Piece*>calloc(1, sizeof(Piece))
    if piece == NULL:
        return NULL
    cdef double last = from_bits(table.base + start + (<int64_t>1 << level))
    cdef int n_nodes = 20 if level == OCTAVE else MAX_TERMS
    cdef double nodes[MAX_TERMS]
    cdef int i
    piece.level, piece.start = level, start
    piece.interval = _interval(table, from_bits(table.base + start), last)
    for i in range(n_nodes):
        nodes[i] = chebyshev_node(i, n_nodes)
    # The rounding error of e itself, and of the large terms that cancel in a log marginal.
    cdef double rounding = 1e-16 * (prior.n + table.k * max(log(last), 0.0))
    if table.quantity == LOG_MARGINAL:
        piece.converged = _fit_log_marginal(prior, table.k, piece, nodes, n_nodes, rounding)
    else:
        piece.converged = _fit_moments(prior, table.k, piece, nodes, n_nodes, rounding)
    return <Piece*>_publish(slot, piece)


cdef inline bint _fit_log_marginal(
    BayesFactor prior, int k, Piece* piece, const double* nodes, int n_nodes, double rounding
) noexcept nogil:
    cdef double values[MAX_TERMS]
    cdef int i
    for i in range(n_nodes):
        values[i] = prior.exact_log_marginal(k, point_at(&piece.interval, nodes[i]))
    cdef double tolerance = 1e-11 + rounding + 5e-16 * fabs(values[0])
    return interpolate(nodes, values, n_nodes, tolerance, &piece.polynomials[0])


cdef inline bint _fit_moments(
    BayesFactor prior, int k, Piece* piece, const double* nodes, int n_nodes, double rounding
) noexcept nogil:
    cdef double values[3][MAX_TERMS]
    cdef double min_mean = INFINITY, min_variance = INFINITY, tolerance = 5e-11 + rounding
    cdef Complement complement
    cdef int i
    for i in range(n_nodes):
        complement = prior.exact_complement(k, point_at(&piece.interval, nodes[i]))
        values[0][i], values[1][i] = complement.reported, complement.mean
        values[2][i] = complement.variance
        min_mean = min(min_mean, complement.mean * max(1 - complement.mean, 0.02))
        min_variance = min(min_variance, complement.variance)
    for i in range(3):
        if not interpolate(
            nodes, values[i], n_nodes, tolerance * (min_mean if i < 2 else min_variance),
            &piece.polynomials[i],
        ):
            return False
    return True
