# pybas: vectorised
"""Intervals and densities of mixtures of t distributions, with or without a spike at zero.

F(x) = sum of w_i T_i((x - location_i) / scale_i) is inverted by Halley's method.
A table holds the tail P(T > |z|) of one t distribution as cubics in v = 3 / (3 + |z|), on equal
cells of [0, 1], and one more for v = 1. `weights` sum to 1 - `spike`.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pybas.numerics._vector_math cimport Input, Output, vector_dot, vector_range, vector_sum

cdef enum:
    CELLS = 511  # one less than a power of two
    STRIP = 64  # components evaluated at once
    COARSE = 256  # components of the copy on which the shortest interval is first sought

N_CELLS = CELLS


cdef struct Mixture:
    Py_ssize_t count
    const double* weights
    const double* locations
    const double* sharpness  # 1 / scale
    const int32_t* table_of
    const double* tables
    double mass, mean, deviation, max_sharpness


cdef struct Point:
    double x, below, density, slope  # the distribution function and its two derivatives


cdef struct Window:
    Point lower, upper


cdef inline void _add_strip(
    double x, Input weights, Input locations, Input sharpness, const int32_t* table_of,
    Input tables, Py_ssize_t count, Output below, Output density, Output slope,
) noexcept nogil:
    cdef double v[STRIP]
    cdef double within[STRIP]
    cdef int32_t cell[STRIP]
    cdef double cubic[4 * STRIP]
    cdef double z, t, first, second, rate
    cdef int32_t whole
    cdef Py_ssize_t i
    for i in range(count):
        v[i] = 3 / (3 + fabs((x - locations[i]) * sharpness[i]))
        t = v[i] * CELLS
        whole = <int32_t>t & CELLS  # within the table even for NaN
        within[i], cell[i] = t - whole, 4 * (table_of[i] * (CELLS + 1) + whole)
    # The look-ups stand apart so that the loops around them are vectorised.
    for i in range(count):
        memcpy(cubic + 4 * i, tables + cell[i], 4 * sizeof(double))
    for i in range(count):
        z, t = x - locations[i], within[i]
        second = cubic[4 * i + 2] + 3 * t * cubic[4 * i + 3]
        first = cubic[4 * i + 1] + t * (cubic[4 * i + 2] + second)
        t = cubic[4 * i] + t * (cubic[4 * i + 1] + t * (cubic[4 * i + 2] + t * cubic[4 * i + 3]))
        below[i] += weights[i] * (t if z < 0 else 1 - t)
        rate = v[i] * sharpness[i] * (1.0 / 3)
        t = weights[i] * CELLS * v[i] * rate
        density[i] += t * first
        slope[i] -= copysign(2 * t, z) * rate * (CELLS * second * v[i] + first)


cdef Point _evaluate(const Mixture* mixture, double x) noexcept nogil:
    cdef double below[STRIP]
    cdef double density[STRIP]
    cdef double slope[STRIP]
    cdef Py_ssize_t first = 0, used = min(mixture.count, <Py_ssize_t>STRIP), i
    for i in range(used):
        below[i] = density[i] = slope[i] = 0
    while first < mixture.count:
        _add_strip(
            x, mixture.weights + first, mixture.locations + first, mixture.sharpness + first,
            mixture.table_of + first, mixture.tables, min(mixture.count - first, used),
            below, density, slope,
        )
        first += used
    return Point(x, vector_sum(below, used), vector_sum(density, used), vector_sum(slope, used))


cdef Point _quantile(
    const Mixture* mixture, Point* anchor, double below, double tolerance
) noexcept nogil:
    """Safeguarded Halley steps from `anchor`, which is left at the last point evaluated.

    A last step, under `tolerance` times the smallest scale, is taken without evaluating again.
    """
    cdef double low = -INFINITY, high = INFINITY, reach = 2 * mixture.deviation
    cdef double gap, step, bend, x
    cdef Point point
    cdef int _
    for _ in range(300):
        gap = below - anchor.below
        step = gap / max(anchor.density, 1e-300)
        bend = 0.5 * step * anchor.slope / max(anchor.density, 1e-300)
        if fabs(bend) < 0.5:
            step /= 1 + bend
            if fabs(step) * mixture.max_sharpness < tolerance:
                point.x, point.below, point.slope = anchor.x + step, below, anchor.slope
                point.density = anchor.density * (
                    1 + 2 * bend if bend > 0 else 1 / (1 - 2 * bend)
                )
                return point
        if gap > 0:
            low = anchor.x
        else:
            high = anchor.x
        if fabs(step) > reach:
            step, reach = copysign(reach, step), 2 * reach
        x = anchor.x + step
        if not low < x < high:
            x = 0.5 * (low + high)
        if fabs(gap) < 1e-15 or not low < x < high:
            break
        anchor[0] = _evaluate(mixture, x)
    point = anchor[0]
    point.below = below
    return point


cdef inline Window _window(
    const Mixture* mixture, Window* anchors, double below, double mass, double tolerance
) noexcept nogil:
    cdef Window window
    window.lower = _quantile(mixture, &anchors.lower, below, tolerance)
    window.upper = _quantile(mixture, &anchors.upper, below + mass, tolerance)
    return window


cdef inline double _length(Window window) noexcept nogil:
    return window.upper.x - window.lower.x


cdef Window _level_ends(
    const Mixture* mixture, Window* anchors, double below, double mass, double low, double high,
    double tolerance,
) noexcept nogil:
    """Slide an interval of this mass to its shortest, where the density is equal at both ends."""
    cdef Window best = _window(mixture, anchors, below, mass, tolerance), window
    cdef double min_density = 1e-12 / mixture.deviation, left, right, imbalance, rate
    cdef int _
    for _ in range(100):
        left, right = max(best.lower.density, min_density), max(best.upper.density, min_density)
        imbalance = log(left / right)
        if imbalance > 0:
            high = best.lower.below
        else:
            low = best.lower.below
        rate = best.lower.slope / left / left - best.upper.slope / right / right
        below = best.lower.below - imbalance / rate
        if not (rate > 0 and (low < below < high or below == best.lower.below)):
            below = 0.5 * (low + high)
        if fabs(below - best.lower.below) < 0.1 * tolerance**2 * min(left, right) * _length(best):
            break
        window = _window(mixture, anchors, below, mass, tolerance)
        if _length(window) < _length(best) * (1 + 0.1 * tolerance**2):
            best = window
        elif imbalance > 0:
            low = below
        else:
            high = below
    return best


cdef void _search_between(
    const Mixture* mixture, Window* anchors, Window left, Window right, double mass, Window* best
) noexcept nogil:
    """Branch and bound: no window between these two is shorter than their overlap."""
    if (
        left.upper.x - right.lower.x > 0.97 * _length(best[0])
        or right.lower.below - left.lower.below < 1e-4 * (mixture.mass - mass)
    ):
        return
    cdef Window middle = _window(
        mixture, anchors, 0.5 * (left.lower.below + right.lower.below), mass, 0.2
    )
    if _length(middle) < _length(best[0]):
        best[0] = middle
    _search_between(mixture, anchors, left, middle, mass, best)
    _search_between(mixture, anchors, middle, right, mass, best)


cdef Window _shortest(
    const Mixture* mixture, const Mixture* coarse, double mass, double low, double high,
    bint has_modes,
) noexcept nogil:
    """The shortest window of this mass that has between `low` and `high` below it."""
    cdef Window anchors, best, middle, outer
    cdef double margin = 1e-4 * (high - low)
    anchors.lower = _evaluate(coarse, coarse.mean - 2 * coarse.deviation)
    anchors.upper = _evaluate(coarse, coarse.mean + 2 * coarse.deviation)
    best = middle = _window(coarse, &anchors, 0.5 * (low + high), mass, 0.2)
    if has_modes:
        outer = _window(coarse, &anchors, low + margin, mass, 0.2)
        _search_between(coarse, &anchors, outer, middle, mass, &best)
        outer = _window(coarse, &anchors, high - margin, mass, 0.2)
        _search_between(coarse, &anchors, middle, outer, mass, &best)
    anchors.lower = _evaluate(mixture, best.lower.x)
    anchors.upper = _evaluate(mixture, best.upper.x)
    best = _level_ends(mixture, &anchors, best.lower.below, mass, low, high, 0.1)
    return _level_ends(mixture, &anchors, best.lower.below, mass, low, high, 1e-3)


cdef double _solve(const Mixture* mixture, const Mixture* coarse, double below) noexcept nogil:
    cdef double side = 2 if 2 * below > mixture.mass else -2
    cdef Point anchor = _evaluate(coarse, coarse.mean + side * coarse.deviation)
    anchor = _evaluate(mixture, _quantile(coarse, &anchor, below, 0.2).x)
    return _quantile(mixture, &anchor, below, 1e-3).x


cdef bint _describe(Mixture* mixture, Output work) noexcept nogil:
    """Fill in the summaries. Returns whether the components may form separate modes."""
    cdef const double* locations = mixture.locations
    cdef const double* sharpness = mixture.sharpness
    cdef Py_ssize_t count = mixture.count, i
    cdef double mean, z, min_sharpness
    mixture.mass = vector_sum(mixture.weights, count)
    mixture.mean = mean = vector_dot(mixture.weights, locations, count) / mixture.mass
    for i in range(count):
        work[i] = fabs(locations[i] - mean) + 1 / sharpness[i]
    mixture.deviation = vector_dot(mixture.weights, work, count) / mixture.mass
    vector_range(sharpness, count, &min_sharpness, &mixture.max_sharpness)
    for i in range(count):
        z = (locations[i] - mean) * sharpness[i]
        work[i] = (z * z) * (z * z)
    return vector_dot(mixture.weights, work, count) > mixture.mass


cdef (double, double) _interval(
    Mixture* mixture, double spike, double level, bint shortest, double* work
) noexcept nogil:
    cdef double weights[COARSE]
    cdef double locations[COARSE]
    cdef double sharpness[COARSE]
    cdef int32_t table_of[COARSE]
    cdef bint has_modes = _describe(mixture, work)
    if not isfinite(mixture.deviation):
        return NAN, NAN

    cdef Mixture coarse = mixture[0]
    cdef double share = mixture.mass / COARSE, owed = 0.5 * share
    cdef Py_ssize_t i, copies, n = 0
    if mixture.count > 2 * COARSE:  # systematic resampling
        for i in range(mixture.count):
            owed += mixture.weights[i]
            if owed >= share and n < COARSE:
                copies = <Py_ssize_t>(owed / share)
                owed -= copies * share
                weights[n], locations[n] = copies * share, mixture.locations[i]
                sharpness[n], table_of[n] = mixture.sharpness[i], mixture.table_of[i]
                n += 1
        coarse.count, coarse.weights, coarse.locations = n, weights, locations
        coarse.sharpness, coarse.table_of = sharpness, table_of
        _describe(&coarse, work)

    cdef double negative = _evaluate(mixture, 0).below if spike > 0 else 0
    cdef double tail = 0.5 * (1 - level)
    if not shortest:
        return (
            _spiked_quantile(mixture, &coarse, spike, negative, tail),
            _spiked_quantile(mixture, &coarse, spike, negative, 1 - tail),
        )

    cdef double lower = -INFINITY, upper = INFINITY, end, low, high, rest = level - spike
    cdef Window window
    if mixture.mass > level:
        window = _shortest(mixture, &coarse, level, 0, mixture.mass - level, has_modes)
        lower, upper = window.lower.x, window.upper.x
    if spike <= 0:
        return lower, upper

    # An interval that holds the spike needs less of the rest. It may end at zero or straddle it.
    if negative > rest:
        end = _solve(mixture, &coarse, negative - rest)
        if -end < upper - lower:
            lower, upper = end, 0
    if negative + rest < mixture.mass:
        end = _solve(mixture, &coarse, negative + rest)
        if end < upper - lower:
            lower, upper = 0, end
    low, high = max(negative - rest, 0.0), min(negative, mixture.mass - rest)
    if high - low > 1e-12:
        window = _shortest(mixture, &coarse, rest, low, high, True)
        if window.lower.x < 0 < window.upper.x and _length(window) < (upper - lower) * (1 - 1e-8):
            lower, upper = window.lower.x, window.upper.x
    return lower, upper


cdef double _spiked_quantile(
    const Mixture* mixture, const Mixture* coarse, double spike, double negative, double below
) noexcept nogil:
    if negative <= below <= negative + spike:
        return 0
    return _solve(mixture, coarse, below if below < negative else below - spike)


cdef inline double _sharpness(double location, double variance) noexcept nogil:
    """A point mass counts as a component as narrow as its location can resolve."""
    return 1 / sqrt(variance + 1e-32 * location * location + 1e-300)


cdef inline void _place_row(
    Input base, Input shrinkage, Input slope_scale, Input level_variance, Input noise,
    double noise_factor, Py_ssize_t count, Output locations, Output sharpness,
) noexcept nogil:
    """IN locations, sharpness: the linear and the quadratic form of each component's model."""
    cdef Py_ssize_t i
    cdef double variance
    for i in range(count):
        variance = level_variance[i] + slope_scale[i] * sharpness[i] + noise_factor * noise[i]
        locations[i] = base[i] + shrinkage[i] * locations[i]
        sharpness[i] = _sharpness(locations[i], variance)


cdef class TMixture:
    """Components with fixed weights and degrees of freedom. One thread may use it at a time."""

    cdef Mixture mixture
    cdef const double[::1] weights
    cdef const int32_t[::1] table_of
    cdef const double[:, :, ::1] tables
    cdef double[::1] locations, sharpness, work

    def __init__(self, weights, table_of, tables):
        self.weights, self.table_of, self.tables = weights, table_of, tables
        self.locations, self.sharpness, self.work = np.empty((3, len(weights)))
        self.mixture.count, self.mixture.weights = len(weights), &self.weights[0]
        self.mixture.locations, self.mixture.sharpness = &self.locations[0], &self.sharpness[0]
        self.mixture.table_of, self.mixture.tables = &self.table_of[0], &self.tables[0, 0, 0]

    def place(self, const double[::1] locations, const double[::1] scales):
        cdef Py_ssize_t i
        for i in range(self.mixture.count):
            self.locations[i] = locations[i]
            self.sharpness[i] = _sharpness(locations[i], scales[i] * scales[i])

    def interval(self, double spike, double level, bint shortest):
        """The spike must be too small to be the interval on its own."""
        cdef (double, double) ends
        with nogil:
            ends = _interval(&self.mixture, spike, level, shortest, &self.work[0])
        return ends

    def density(self, const double[::1] x):
        result = np.empty(x.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(x.shape[0]):
                out[i] = max(_evaluate(&self.mixture, x[i]).density, 0.0)
        return result

    def row_intervals(
        self,
        const Py_ssize_t[::1] owners,
        const double[:, ::1] linear,
        const double[:, ::1] quadratic,
        const double[::1] base,
        const double[::1] shrinkage,
        const double[::1] slope_scale,
        const double[::1] level_variance,
        const double[::1] noise,
        const double[::1] noise_factors,
        double level,
        bint shortest,
    ):
        """Rows x 2. `linear` and `quadratic` are models x rows, as `project` gives them."""
        result = np.empty((linear.shape[1], 2))
        cdef double[:, ::1] out = result
        cdef double* locations = &self.locations[0]
        cdef double* sharpness = &self.sharpness[0]
        cdef Py_ssize_t row, i, count = self.mixture.count
        with nogil:
            for row in range(linear.shape[1]):
                for i in range(count):
                    locations[i], sharpness[i] = linear[owners[i], row], quadratic[owners[i], row]
                _place_row(
                    &base[0], &shrinkage[0], &slope_scale[0], &level_variance[0], &noise[0],
                    noise_factors[row], count, locations, sharpness,
                )
                out[row, 0], out[row, 1] = _interval(
                    &self.mixture, 0, level, shortest, &self.work[0]
                )
        return result
