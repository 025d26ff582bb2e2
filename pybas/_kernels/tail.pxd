# The *tail* of the tree: all subsets of the last few units, up to a size, expanded breadth first.
#
# A subset holds the cross-products A of the later columns and the response, given its own
# columns. Subsets of one size form a *layer*, ordered by their last unit, and each entry of A is
# one array over the layer. So excluding a unit costs nothing, including it appends to the next
# layer in one vector loop, and the (response, response) array ends as the residual sums of squares
# of all models of that size. A layer with room for one more column needs only the diagonal and
# the response's column; a full one only the response's own entry.
#
# Loops run over whole vectors. What they compute past the end of a run lands in padding, or in
# places that are written later, and never mixes with a real value.

from libc.stdlib cimport calloc, free
from libc.string cimport memset

from pybas._kernels.least_squares cimport padded
from pybas._kernels.tree_node cimport Node, entry
from pybas._kernels.vector_math cimport LANES, Input, Output, vector_sum

# The arrays of row i of A. Entry (i, j) for j >= i is slot DIAGONAL + j - i.
# The way back up stores moments in the same places of a second arena.
cdef enum:
    MEAN = 0
    RESPONSE = 1
    DIAGONAL = 2
    SLOPE_SCALE = 2  # in the response's row

cdef enum:
    MAX_ARENA = 4194304  # doubles


cdef struct Row:
    Py_ssize_t start, stride


# Includes column `pivot` in the first `count` subsets of one layer, appending to another.
cdef struct Step:
    Py_ssize_t source, target  # where their rows start in `Tail.rows`
    Py_ssize_t offset, count
    int pivot
    int room  # for more columns, afterwards


cdef struct Tail:
    int n_units, n_columns, max_size
    int* widths
    double* counts  # see `n_subsets`
    Py_ssize_t counts_stride
    Py_ssize_t* starts  # of each size, in an array with one entry a model
    Row* rows
    Step* steps
    Py_ssize_t n_steps, arena_size
    double* arena
    double* adjoint
    Py_ssize_t rows_capacity, steps_capacity, arena_capacity, adjoint_capacity
    int planned_columns, planned_size  # of the last plan without groups, which is reused


cdef inline double* n_subsets(const Tail* tail, int n_units) noexcept nogil:
    """By size, the number of subsets of the first `n_units` units."""
    return tail.counts + n_units * tail.counts_stride


cdef inline Py_ssize_t n_models(const Tail* tail, int size) noexcept nogil:
    return <Py_ssize_t>n_subsets(tail, tail.n_units)[size]


cdef inline void count_subsets(Tail* tail) noexcept nogil:
    cdef int unit, size, width
    cdef double* before = tail.counts
    cdef double* after
    for size in range(tail.max_size + 1):
        before[size] = size == 0
    for unit in range(tail.n_units):
        after, width = before + tail.counts_stride, tail.widths[unit]
        for size in range(tail.max_size + 1):
            after[size] = before[size] + (before[size - width] if size >= width else 0)
        before = after


cdef inline double* slot(double* arena, Row row, int index) noexcept nogil:
    return arena + row.start + index * row.stride


cdef inline Row response_row(const Tail* tail, int size) noexcept nogil:
    return tail.rows[size * (tail.n_columns + 1) + tail.n_columns]


cdef inline bint reserve(
    void** block, Py_ssize_t* capacity, Py_ssize_t needed, size_t item_size
) noexcept nogil:
    """Grow a block, dropping its contents. False if there is no memory."""
    if needed > capacity[0]:
        free(block[0])
        block[0] = calloc(needed + needed // 4, item_size)
        capacity[0] = needed + needed // 4 if block[0] else 0
    return needed <= capacity[0]


cdef inline void release(Tail* tail) noexcept nogil:
    free(tail.rows)
    free(tail.steps)
    free(tail.arena)
    free(tail.adjoint)


cdef inline Row _new_row(Tail* tail, int column, int room, Py_ssize_t stride) noexcept nogil:
    cdef Row row = Row(tail.arena_size, stride)
    if column == tail.n_columns or room == 1:
        tail.arena_size += (DIAGONAL + 1) * stride
    elif room > 1:
        tail.arena_size += (DIAGONAL + tail.n_columns - column) * stride
    return row


cdef inline Py_ssize_t _stride(double count) noexcept nogil:
    return padded(<Py_ssize_t>count) + LANES if count else 0


cdef inline bint plan(Tail* tail, bint with_adjoint) noexcept nogil:
    """Lay out the layers and list the steps. False if they would take too much memory."""
    cdef int r = tail.n_columns, top = tail.max_size, unit, size, column, i, j, width
    cdef bint has_groups = tail.n_units < r
    if not has_groups and r == tail.planned_columns and top == tail.planned_size:
        return True
    tail.planned_columns = -1
    cdef Py_ssize_t n_rows = <Py_ssize_t>(top + 1) * (r + 1), source, target, count
    if n_rows * (1 + r - tail.n_units) > MAX_ARENA or not (
        reserve(<void**>&tail.rows, &tail.rows_capacity, n_rows * (1 + r - tail.n_units), sizeof(Row))
        and reserve(<void**>&tail.steps, &tail.steps_capacity, n_rows, sizeof(Step))
    ):
        return False

    tail.arena_size = tail.n_steps = tail.starts[0] = 0
    for size in range(top + 1):
        column = 0
        for unit in range(tail.n_units + 1):
            count = _stride(n_subsets(tail, unit)[size]) if size else 1
            for j in range(tail.widths[unit] if unit < tail.n_units else 1):
                tail.rows[size * (r + 1) + column] = _new_row(tail, column, top - size, count)
                column += 1
        tail.arena_size = padded(tail.arena_size)
        tail.starts[size + 1] = tail.starts[size] + padded(n_models(tail, size)) + LANES

    column = 0
    for unit in range(tail.n_units):
        width = tail.widths[unit]
        # Larger sizes first: on the way back, a run is then read before an overrun can reach it.
        for size in range(top - width, -1, -1):
            count, source = <Py_ssize_t>n_subsets(tail, unit)[size], size * (r + 1)
            if count == 0:
                continue
            for j in range(width - 1):  # part of a group is no model, and gets a layer apart
                target, n_rows = n_rows, n_rows + r + 1
                for i in range(column + j + 1, r + 1):
                    tail.rows[target + i] = _new_row(
                        tail, i, top - size - j - 1, padded(count) if count > 1 else 1
                    )
                tail.steps[tail.n_steps] = Step(source, target, 0, count, column + j, top - size - j - 1)
                tail.n_steps += 1
                source = target
            tail.steps[tail.n_steps] = Step(
                source, (size + width) * (r + 1), <Py_ssize_t>n_subsets(tail, unit)[size + width],
                count, column + width - 1, top - size - width,
            )
            tail.n_steps += 1
        column += width

    if tail.arena_size > MAX_ARENA or not (
        reserve(<void**>&tail.arena, &tail.arena_capacity, tail.arena_size, sizeof(double))
        and reserve(
            <void**>&tail.adjoint, &tail.adjoint_capacity, with_adjoint * tail.arena_size,
            sizeof(double),
        )
    ):
        return False
    if not has_groups:
        tail.planned_columns, tail.planned_size = r, top
    return True


cdef inline void load_cross_products(Tail* tail, const Node* node) noexcept nogil:
    """Fill the layer of the empty subset."""
    cdef int r = tail.n_columns, i, j, row, length
    cdef Output products
    cdef Input values
    cdef double with_response
    for i in range(r + 1):
        length = r - i if tail.max_size > 1 else i < r
        products, with_response = slot(tail.arena, tail.rows[i], DIAGONAL), 0
        for j in range(length):
            products[j] = 0
        for row in range(min(i + 1, node.n_rows)):
            values = entry(node, row, i)
            with_response += values[0] * values[r - i]
            for j in range(length):
                products[j] += values[0] * values[j]
        slot(tail.arena, tail.rows[i], RESPONSE)[0] = with_response


cdef inline void _subtract_product(
    Output out, Input base, Input a, Input b, Py_ssize_t lanes
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(lanes):
        out[lane] = base[lane] - a[lane] * b[lane]


cdef inline void _subtract_explained(
    Output out, Input base, Input product, Input square, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = base[i] - product[i] * product[i] / square[i]


cdef inline void _include(
    double* arena, const Row* source, const Row* target, const Step* step, int r, Py_ssize_t start,
    Py_ssize_t lanes,
) noexcept nogil:
    """The rows of the later columns, for one vector of subsets."""
    cdef Row pivot = source[step.pivot]
    cdef double inverse[LANES]
    cdef double with_response[LANES]
    cdef double ratio[LANES]
    cdef const double* products
    cdef const double* base
    cdef double* out
    cdef Py_ssize_t lane, base_stride, out_stride
    cdef int i, _j
    for lane in range(lanes):
        inverse[lane] = 1 / slot(arena, pivot, DIAGONAL)[start + lane]
        with_response[lane] = slot(arena, pivot, RESPONSE)[start + lane]
    for i in range(step.pivot + 1, r):
        products = slot(arena, pivot, DIAGONAL + i - step.pivot) + start
        base, base_stride = slot(arena, source[i], RESPONSE) + start, source[i].stride
        out, out_stride = slot(arena, target[i], RESPONSE) + step.offset + start, target[i].stride
        for lane in range(lanes):
            ratio[lane] = products[lane] * inverse[lane]
        _subtract_product(out, base, ratio, with_response, lanes)
        for _j in range(r - i if step.room > 1 else 1):
            base += base_stride
            out += out_stride
            _subtract_product(out, base, ratio, products, lanes)
            products += pivot.stride


cdef inline void expand(Tail* tail) noexcept nogil:
    """Fill every layer from that of the empty subset."""
    cdef int r = tail.n_columns
    cdef double* arena = tail.arena
    cdef const Row* source
    cdef const Row* target
    cdef Step step
    cdef Py_ssize_t i, v, length
    for i in range(tail.n_steps):
        step = tail.steps[i]
        source, target = tail.rows + step.source, tail.rows + step.target
        length = padded(step.count) if step.count > 1 else 1
        _subtract_explained(
            slot(arena, target[r], RESPONSE) + step.offset,
            slot(arena, source[r], RESPONSE),
            slot(arena, source[step.pivot], RESPONSE),
            slot(arena, source[step.pivot], DIAGONAL),
            length,
        )
        if step.room == 0 or step.pivot == r - 1:
            continue
        if length == 1:
            _include(arena, source, target, &step, r, 0, 1)
        for v in range(length // LANES):
            _include(arena, source, target, &step, r, v * LANES, LANES)


cdef inline void _add_constant(Output out, Input base, double value, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = base[i] + value


cdef inline void sum_over_units(
    const Tail* tail, double base, const double* by_unit, double* by_model
) noexcept nogil:
    """Give each model `base` plus the values of its units."""
    cdef int unit, size, width
    cdef const double* counts
    by_model[0] = base
    for unit in range(tail.n_units):
        counts, width = n_subsets(tail, unit), tail.widths[unit]
        for size in range(tail.max_size - width + 1):
            _add_constant(
                by_model + tail.starts[size + width] + <Py_ssize_t>counts[size + width],
                by_model + tail.starts[size],
                by_unit[unit],
                padded(<Py_ssize_t>counts[size]),
            )


cdef inline int last_unit(const Tail* tail, int size, Py_ssize_t* position) noexcept nogil:
    """The last unit of a model. `position` becomes that of the model without it."""
    cdef int low = 0, length = tail.n_units, half
    while length > 1:
        half = length // 2
        low += half * (n_subsets(tail, low + half)[size] <= position[0])
        length -= half
    position[0] -= <Py_ssize_t>n_subsets(tail, low)[size]
    return low


cdef inline void _fold(
    Output without, Input holding, Py_ssize_t count, Output sums
) noexcept nogil:
    cdef Py_ssize_t v, lane
    cdef double a, b
    for v in range(padded(count) // LANES):
        for lane in range(LANES):
            a, b = holding[v * LANES + lane], without[v * LANES + lane]
            a = a if v * LANES + lane < count else 0.0
            without[v * LANES + lane] = a + b
            sums[lane] += a
            sums[LANES + lane] += b if v * LANES + lane < count else 0.0


cdef inline void sum_by_unit(
    const Tail* tail, double* weights, double total, double* holding, double* without
) noexcept nogil:
    """The weight of the models that hold each unit, and of the others. It spoils `weights`."""
    cdef double sums[2 * LANES]
    cdef const double* counts
    cdef int unit, size, width
    for unit in range(tail.n_units - 1, -1, -1):
        counts, width = n_subsets(tail, unit), tail.widths[unit]
        memset(sums, 0, sizeof(sums))
        for size in range(tail.max_size - width + 1):
            _fold(
                weights + tail.starts[size],
                weights + tail.starts[size + width] + <Py_ssize_t>counts[size + width],
                <Py_ssize_t>counts[size],
                sums,
            )
        holding[unit] = vector_sum(sums, LANES)
        without[unit] = total - holding[unit]
        if without[unit] < 1e-3 * total:  # the difference has lost digits
            without[unit] = vector_sum(sums + LANES, LANES)
            for size in range(max(tail.max_size - width + 1, 0), tail.max_size + 1):
                without[unit] += vector_sum(weights + tail.starts[size], <Py_ssize_t>counts[size])
