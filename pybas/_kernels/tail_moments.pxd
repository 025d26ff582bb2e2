# The way back up a tail: moments of the slopes over all its models, in constant time a model.
#
# Let z hold the slopes of a subset's later columns and, last, minus the shrinkage. The second
# arena holds the weighted sums of E[z] and E[z z'] over the models below each subset, and of their
# slope scale c. Where column p is included, its slope is -t'z plus noise of variance c / A[p, p],
# with t = A[p, :] / A[p, p].

from libc.string cimport memset

from pybas._kernels.tail cimport (
    DIAGONAL, INVERSE, MEAN, RESPONSE, SLOPE_SCALE, Row, Step, Tail, has_later_columns, run_length,
    slot, source_row, target_row,
)
from pybas._kernels.vector_math cimport LANES, Input, Output


cdef inline void clear_moments(Tail* tail) noexcept nogil:
    """Call before filling the response rows. In a plain tail, every entry is assigned anyway."""
    if not tail.is_plain:
        memset(tail.adjoint, 0, tail.arena_size * sizeof(double))


cdef inline void _pass_up(
    Output parent, Input child, Input ratio, Output sums, Py_ssize_t lanes
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(lanes):
        parent[lane] += child[lane]
        sums[lane] -= ratio[lane] * child[lane]


cdef inline void _subtract(Output sums, Input a, Input b, Py_ssize_t lanes) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(lanes):
        sums[lane] -= a[lane] * b[lane]


cdef inline void _copy(Output out, Input values, Py_ssize_t lanes) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(lanes):
        out[lane] = values[lane]


cdef inline void _last_column_back(
    Output mean, Output with_response, Output square,
    Output parent_mean, Output parent_square, Output parent_scale,
    Input child_mean, Input child_square, Input child_scale,
    Input product, Input pivot, Py_ssize_t count, bint indicators,
) noexcept nogil:
    """The pivot's row as if only the response came after it."""
    cdef Py_ssize_t i
    cdef double inverse, ratio
    for i in range(count):
        inverse = 1 / pivot[i]
        ratio = 1.0 if indicators else product[i] * inverse
        mean[i] = -ratio * child_mean[i]
        with_response[i] = -ratio * child_square[i]
        square[i] = ratio * ratio * child_square[i] + inverse * child_scale[i]
        parent_mean[i] += child_mean[i]
        parent_square[i] += child_square[i]
        parent_scale[i] += child_scale[i]


cdef inline void _later_columns_back(
    Tail* tail, const Step* step, bint indicators, double* scratch, Py_ssize_t start,
    Py_ssize_t lanes,
) noexcept nogil:
    """What the later columns add to the pivot's row, for one vector of subsets."""
    cdef const Row* source = tail.rows + step.source
    cdef const Row* target = tail.rows + step.target
    cdef Row pivot = source[step.pivot]
    cdef int r = tail.n_columns, first = step.pivot + 1, i, j
    cdef double* ratios = scratch
    cdef double* crosses = scratch + r * LANES
    cdef double* arena = tail.arena + step.start + start
    cdef double* parents = tail.adjoint + step.start + start
    cdef double* children = tail.adjoint + step.offset + start
    cdef double inverse[LANES]
    cdef double response_ratio[LANES]
    cdef double ratio[LANES]
    cdef double cross[LANES]
    cdef double mean[LANES]
    cdef double with_response[LANES]
    cdef double square[LANES]
    cdef double* parent
    cdef double* child
    cdef Py_ssize_t lane, parent_stride, child_stride
    for lane in range(lanes):
        inverse[lane] = slot(arena, pivot, INVERSE)[lane]
        response_ratio[lane] = slot(arena, pivot, RESPONSE)[lane] * inverse[lane]
        response_ratio[lane] = 1.0 if indicators else response_ratio[lane]
        inverse[lane] = 0.0 if indicators else inverse[lane]
        with_response[lane] = 0
    _copy(mean, slot(parents, pivot, MEAN), lanes)
    _copy(square, slot(parents, pivot, DIAGONAL), lanes)
    for i in range(first, r):
        child = slot(arena, pivot, DIAGONAL + i - step.pivot)
        for lane in range(lanes):
            ratio[lane], cross[lane] = child[lane] * inverse[lane], 0
        _copy(ratios + i * LANES, ratio, lanes)
        _copy(crosses + i * LANES, cross, lanes)
    for i in range(first, r):
        _copy(ratio, ratios + i * LANES, lanes)
        _copy(cross, crosses + i * LANES, lanes)
        parent, parent_stride = slot(parents, source[i], MEAN), source[i].stride
        child, child_stride = slot(children, target[i], MEAN), target[i].stride
        _pass_up(parent, child, ratio, mean, lanes)
        parent, child = parent + parent_stride, child + child_stride
        _pass_up(parent, child, ratio, with_response, lanes)
        _subtract(cross, response_ratio, child, lanes)
        parent, child = parent + parent_stride, child + child_stride
        _pass_up(parent, child, ratio, cross, lanes)
        for j in range(i + 1, r if step.room > 1 else 0):
            parent, child = parent + parent_stride, child + child_stride
            _pass_up(parent, child, ratios + j * LANES, cross, lanes)
            _subtract(crosses + j * LANES, ratio, child, lanes)
        _copy(slot(parents, pivot, DIAGONAL + i - step.pivot), cross, lanes)
        _subtract(square, ratio, cross, lanes)
    _subtract(square, response_ratio, with_response, lanes)
    for lane in range(lanes):
        with_response[lane] += slot(parents, pivot, RESPONSE)[lane]
    _copy(slot(parents, pivot, MEAN), mean, lanes)
    _copy(slot(parents, pivot, RESPONSE), with_response, lanes)
    _copy(slot(parents, pivot, DIAGONAL), square, lanes)


cdef inline void gather_moments(Tail* tail, bint indicators, double* scratch) noexcept nogil:
    """Carry the sums from the response rows of all layers up to the empty subset.

    With `indicators`, a slope is 1 where its column is included, which gives joint inclusion.
    `scratch` holds 2 * LANES doubles for each column.
    """
    cdef int r = tail.n_columns
    cdef double* sums = tail.adjoint
    cdef Row pivot, parent, child
    cdef Step step
    cdef Py_ssize_t i, v, length
    for i in range(tail.n_steps - 1, -1, -1):
        step = tail.steps[i]
        pivot = source_row(tail, &step, step.pivot)
        parent, child = source_row(tail, &step, r), target_row(tail, &step, r)
        length = run_length(&step)
        _last_column_back(
            slot(sums, pivot, MEAN), slot(sums, pivot, RESPONSE), slot(sums, pivot, DIAGONAL),
            slot(sums, parent, MEAN), slot(sums, parent, RESPONSE), slot(sums, parent, SLOPE_SCALE),
            slot(sums, child, MEAN), slot(sums, child, RESPONSE), slot(sums, child, SLOPE_SCALE),
            slot(tail.arena, pivot, RESPONSE), slot(tail.arena, pivot, DIAGONAL), length,
            indicators,
        )
        if not has_later_columns(tail, &step):
            continue
        if length == 1:
            _later_columns_back(tail, &step, indicators, scratch, 0, 1)
        for v in range(length // LANES):
            _later_columns_back(tail, &step, indicators, scratch, v * LANES, LANES)


cdef inline double second_moment(const Tail* tail, int i, int j) noexcept nogil:
    """The sum of E[z_i z_j] over the whole tail, for i <= j, after `gather_moments`.

    A tail whose models have at most one column keeps no products of two slopes.
    """
    if j == tail.n_columns:
        return slot(tail.adjoint, tail.rows[i], RESPONSE)[0]
    return slot(tail.adjoint, tail.rows[i], DIAGONAL + j - i)[0]
