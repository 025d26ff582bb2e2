# The integral of an `Integrand`. It is all inline, so each kernel gets it in its instruction set.
#
# The trapezoid rule in x = log((1-t) / t) converges geometrically, because the integrand is
# analytic in a strip (Trefethen and Weideman 2014). Beyond its last bend on either side the
# integrand is a plain exponential, however slow, and a double-exponential stretch of x (Takahasi
# and Mori 1974) crosses that tail in a few nodes.

from libc.math cimport INFINITY, exp, fabs, log, sqrt

from pybas.numerics._integrand cimport Factor, Integral, Integrand, Rule
from pybas.numerics._integrand_mode cimport Mode, find_mode
from pybas.numerics._vector_math cimport vector_dot, vector_exp, vector_log, vector_sum

cdef enum:
    BLOCK = 32  # nodes evaluated at once
    NEGLIGIBLE = 35  # the fall of the log terms at which the sum ends

cdef struct Block:
    double y[BLOCK]
    double t[BLOCK]
    double log_t[BLOCK]
    double log_term[BLOCK]  # the log integrand in x
    double stretch[BLOCK]  # dx / dy

# Sums of the terms times 1, t - origin and its square.
cdef struct Sums:
    double origin
    double zeroth
    double first
    double second


cdef inline Factor linear_factor(double power, double z, double at_one) noexcept nogil:
    return Factor(power, z, at_one) if power != 0 and z != 0 else Factor(0.0, 0.0, 1.0)


cdef inline Integrand beta_integrand(double a, double b) noexcept nogil:
    cdef Integrand f
    f.a, f.b, f.s, f.c = a, b, 0.0, 0.0
    f.factors[0] = f.factors[1] = Factor(0.0, 0.0, 1.0)
    return f


cdef inline Integrand tcch_integrand(
    double a, double b, double r, double s, double v, double theta
) noexcept nogil:
    """The tCCH density of t = v / (1+g), up to a constant. The second factor is left free."""
    cdef Integrand f = beta_integrand(a / 2, b / 2)
    f.s = s / (2 * v)
    f.factors[0] = linear_factor(r, (1 - theta) / theta, 1 / theta)
    return f


cdef inline Integral tcch_integral(
    double a, double b, double r, double s, double v, double theta
) noexcept nogil:
    """The integral of u^(a/2-1) (1-vu)^(b/2-1) (theta + (1-theta) vu)^(-r) exp(-su/2) to 1/v.

    The mean and the variance are those of u = 1 / (1+g).
    """
    cdef Integrand f = tcch_integrand(a, b, r, s, v, theta)
    cdef Integral result = integrate(&f)
    result.log_value -= a / 2 * log(v) + r * log(theta)
    result.mean /= v
    result.variance /= v * v
    return result


cdef inline double _log_of_sum(double total, double excess) noexcept nogil:
    """log(1 + excess), given 1 + excess as `total`: near 1, its rounding error is put back."""
    cdef double lost = (excess - (total - 1.0)) * (2.0 - total)
    return vector_log(total) + (lost if fabs(excess) < 0.5 else 0.0)


cdef inline void evaluate_block(
    const Integrand* f, const Rule* rule, Block* block, int count
) noexcept nogil:
    """IN block.y: `count` points. OUT: the rest of the block."""
    cdef double rest[BLOCK]  # 1 - t
    cdef double a = f.a, b = f.b, s = f.s, c = f.c, right = rule.right, product = rule.product
    cdef double outward, inward, x, small, large, log_large, power, z, at_one
    cdef int i, j
    for i in range(count):
        outward = vector_exp(block.y[i] - right)
        inward = product / outward
        block.stretch[i] = 1.0 + outward + inward
        rest[i] = block.y[i] + (outward - inward)
    for i in range(count):
        x = rest[i]
        small = vector_exp(-fabs(x))
        large = 1.0 / (1.0 + small)
        log_large = -_log_of_sum(1.0 + small, small)
        block.t[i] = small * large if x > 0 else large
        rest[i] = large if x > 0 else small * large
        block.log_t[i] = log_large - max(x, 0.0)
        block.log_term[i] = a * block.log_t[i] + b * (log_large + min(x, 0.0)) - s * block.t[i]
    if c > 0:
        for i in range(count):
            block.log_term[i] -= c * block.t[i] / rest[i]
    for j in range(2):
        power, z, at_one = f.factors[j].power, f.factors[j].z, f.factors[j].at_one
        if power != 0:
            for i in range(count):
                block.log_term[i] -= power * _log_of_sum(
                    rest[i] + at_one * block.t[i], z * block.t[i]
                )


cdef inline void evaluate_nodes(
    const Integrand* f, const Rule* rule, Py_ssize_t first, Block* block
) noexcept nogil:
    """The nodes `first` to `first + BLOCK - 1` of the rule."""
    cdef double start = first
    cdef int i
    for i in range(BLOCK):
        block.y[i] = rule.centre + (start + i) * rule.step
    evaluate_block(f, rule, block, BLOCK)


cdef inline double _possible_rise(const Integrand* f, double* curvature) noexcept nogil:
    """How far the log integrand can climb again beyond a mode: 0 if there is only one.

    Otherwise `curvature` is raised to a bound that holds at every mode.
    """
    cdef double rise = max(-f.s, 0.0), bound = f.a + rise / 4
    cdef int n_bends = (f.s != 0) + (f.c != 0), j
    cdef const Factor* factor
    if f.b + f.c < 0:
        rise -= f.b * log(-f.b / f.c)
        bound -= f.b
        n_bends += 1
    for j in range(2):
        factor = &f.factors[j]
        n_bends += factor.power != 0
        if factor.power * factor.z < 0:
            rise += fabs(factor.power * log(factor.at_one))
            bound += fabs(factor.power) * min(fabs(factor.z), 1.0)
    if rise == 0 or n_bends < 2:
        return 0.0
    curvature[0] = max(curvature[0], bound)
    return rise


cdef inline void _place_tails(const Integrand* f, Rule* rule) noexcept nogil:
    """Start each stretch where the log integrand is within about 1/3 of its asymptote."""
    cdef double left = 1 + f.a + fabs(f.b) + fabs(f.s), right = left + f.c, size
    cdef int j
    for j in range(2):
        size = (1 + fabs(f.factors[j].power)) * fabs(f.factors[j].z)
        left += size / f.factors[j].at_one
        right += size
    rule.left = -INFINITY if f.c > 0 else -1 - log(left)
    rule.right = 1 + log(right)
    rule.product = exp(rule.left - rule.right) if f.c == 0 else 0.0


cdef inline void _add_block(const Block* block, Rule* rule, Sums* sums) noexcept nogil:
    cdef double term[BLOCK]
    cdef double offset[BLOCK]
    cdef double moment[BLOCK]
    cdef double peak = rule.peak, origin = sums.origin
    cdef int i
    for i in range(BLOCK):
        term[i] = vector_exp(block.log_term[i] - peak) * block.stretch[i]
        offset[i] = block.t[i] - origin
        moment[i] = term[i] * offset[i]
    sums.zeroth += vector_sum(term, BLOCK)
    sums.first += vector_sum(moment, BLOCK)
    sums.second += vector_dot(moment, offset, BLOCK)


cdef inline void _follow_peak(const Block* block, Rule* rule, Sums* sums) noexcept nogil:
    """Rescale and recentre the sums if the block climbs towards a higher mode."""
    cdef int top = 0, i
    for i in range(BLOCK):
        if block.log_term[i] > block.log_term[top]:
            top = i
    if block.log_term[top] <= rule.peak:
        return
    cdef double scale = exp(rule.peak - block.log_term[top]), move = sums.origin - block.t[top]
    sums.second = scale * (sums.second + move * (2 * sums.first + move * sums.zeroth))
    sums.first = scale * (sums.first + move * sums.zeroth)
    sums.zeroth *= scale
    sums.origin, rule.peak = block.t[top], block.log_term[top]


cdef inline Integral integrate(const Integrand* f) noexcept nogil:
    """The log integral to about 1e-14 plus the rounding of its terms, and the moments of t."""
    cdef Mode mode = find_mode(f, 0.02 / sqrt(1 + f.a), 0.0)
    cdef double rise = _possible_rise(f, &mode.curvature)
    cdef Integral result
    cdef Rule* rule = &result.rule
    cdef Block block
    _place_tails(f, rule)
    # With a or b far below 1 the mode lies in a tail, where the nodes have no need of it.
    rule.centre = min(max(log(mode.w), rule.left), rule.right)
    rule.step = 1 / sqrt(16 + 2.5 * max(mode.curvature, 0.0))
    rule.first, rule.stop = -(BLOCK // 2), BLOCK // 2
    evaluate_nodes(f, rule, rule.first, &block)
    rule.peak = block.log_term[BLOCK // 2]
    cdef Sums sums = Sums(block.t[BLOCK // 2], 0.0, 0.0, 0.0)
    # Towards t = 1 the terms of the variance last longest, so those are followed.
    cdef double log_origin = block.log_t[BLOCK // 2]
    cdef double left_end = block.log_term[0] + 2 * (block.log_t[0] - log_origin)
    cdef double right_end = block.log_term[BLOCK - 1]
    # A tail weighs its first term over its rate, a or b, which may be tiny.
    cdef double slowest = min(f.a, f.b if f.c == 0 else 1.0)
    cdef double fall = NEGLIGIBLE + rise - (log(slowest) if slowest < 0.25 else 0.0)
    while True:
        if rise > 0:
            _follow_peak(&block, rule, &sums)
        _add_block(&block, rule, &sums)
        if left_end > rule.peak - fall:
            rule.first -= BLOCK
            evaluate_nodes(f, rule, rule.first, &block)
            left_end = block.log_term[0] + 2 * (block.log_t[0] - log_origin)
        elif right_end > rule.peak - fall:
            evaluate_nodes(f, rule, rule.stop, &block)
            rule.stop += BLOCK
            right_end = block.log_term[BLOCK - 1]
        else:
            break
    cdef double offset = sums.first / sums.zeroth
    result.log_value = rule.peak + log(sums.zeroth * rule.step)
    result.mean = sums.origin + offset
    result.variance = max(sums.second / sums.zeroth - offset * offset, 0.0)
    return result
