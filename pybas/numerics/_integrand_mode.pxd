# The mode of an `Integrand` in x = log((1-t) / t) = log w, and Laplace's approximation there,
# exp(h) sqrt(2 pi / -h'') (Tierney and Kadane 1986). With h the log integrand in x, Jacobian
# included, dh/dx is (1-t) times a sum of simple terms, called forces here.

from libc.math cimport M_PI, exp, expm1, fabs, log, log1p, sqrt

from pybas.numerics._integrand cimport Factor, Integrand

cdef struct Mode:
    double w
    double curvature  # -h''

# The positive and the negative forces, as magnitudes, and their derivatives in x.
cdef struct Forces:
    double up
    double down
    double up_slope
    double down_slope


cdef inline void _add_force(Forces* forces, double value, double slope) noexcept nogil:
    if value > 0:
        forces.up += value
        forces.up_slope += slope
    else:
        forces.down -= value
        forces.down_slope -= slope


cdef inline Forces _forces(const Integrand* f, double w) noexcept nogil:
    cdef Forces forces = Forces(0.0, 0.0, 0.0, 0.0)
    cdef double constant = -f.a, inverse = 1 / w, t = 1 / (1 + w), share, value
    cdef const Factor* factor
    cdef int j
    _add_force(&forces, (f.b + f.c) * inverse, -(f.b + f.c) * inverse)
    _add_force(&forces, f.c * inverse * inverse, -2 * f.c * inverse * inverse)
    _add_force(&forces, f.s * t, -f.s * t * t * w)
    for j in range(2):
        factor = &f.factors[j]
        share = 1 / (w + factor.at_one)
        value = factor.power * factor.z * share
        if factor.z * t > 1:
            # The force is nearly `power`, which may cancel `a` exactly.
            constant += factor.power
            _add_force(&forces, -factor.power * (1 + w) * share, -value * w * share)
        else:
            _add_force(&forces, value, -value * w * share)
    _add_force(&forces, constant, 0.0)
    return forces


cdef inline Mode find_mode(const Integrand* f, double tolerance, double guess) noexcept nogil:
    """A local mode, by Newton's method on log(up / down), which is nearly linear in x.

    It stops after a step below `tolerance`. `guess` is a value of w, or 0 for none.
    """
    cdef double up = max(f.b, 0.0) + max(f.s, 0.0) + f.c, down = f.a + max(-f.s, 0.0)
    cdef double pull, low, high, w, step
    cdef Forces forces
    cdef int j
    for j in range(2):
        pull = f.factors[j].power * f.factors[j].z
        up += max(pull, 0.0)
        down += max(-pull, 0.0) / f.factors[j].at_one
    low = 0.5 * (f.b / down if f.b > 0 else min(f.c / (down - f.b), 1.0))
    high = 2 * max((up + f.c) / f.a, 1.0)
    w = guess if guess > 0 else max(up / f.a, low)
    for j in range(200):
        forces = _forces(f, w)
        if forces.up > forces.down:
            low = w
        else:
            high = w
        step = log(forces.up / forces.down) / (
            forces.down_slope / forces.down - forces.up_slope / forces.up
        )
        w *= exp(step)
        if fabs(step) < tolerance and forces.down_slope > forces.up_slope:
            break
        if not low < w < high or (j > 8 and j % 2):
            w = sqrt(low) * sqrt(high)
            if high < low * (1 + 1e-15):
                break
    forces = _forces(f, w)
    return Mode(w, (forces.down_slope - forces.up_slope) * w / (1 + w))


cdef inline double log_integrand(const Integrand* f, double w) noexcept nogil:
    """h at x = log w."""
    cdef double t = 1 / (1 + w), zt
    cdef double h = -f.a * log1p(w) - f.b * log1p(1 / w) - f.s * t - f.c / w
    cdef int j
    for j in range(2):
        if f.factors[j].power != 0:
            zt = f.factors[j].z * t
            h -= f.factors[j].power * (
                log1p(zt) if zt > -0.5 else log((w + f.factors[j].at_one) * t)
            )
    return h


cdef inline Mode exact_mode(const Integrand* f, double guess) noexcept nogil:
    # Convergence is quadratic, so the error after this step is at rounding level.
    return find_mode(f, 3e-8, guess)


cdef inline double log_laplace(const Integrand* f, Mode mode) noexcept nogil:
    return log_integrand(f, mode.w) + 0.5 * log(2 * M_PI / mode.curvature)


cdef inline double laplace_mean(const Integrand* f, Mode mode, bint in_w) noexcept nogil:
    """1 minus the ratio of Laplace's approximations with and without a further factor 1 - t.

    With `in_w`, both approximations are multiplied by w at their modes.
    """
    cdef Integrand raised = f[0]
    cdef Mode moved
    cdef double log_ratio = 0.0
    cdef int j
    if mode.w * min(mode.curvature, 1.0) < 300:
        raised.b += 1
        moved = exact_mode(&raised, mode.w)
        log_ratio = log_laplace(&raised, moved) - log_laplace(f, mode)
        return -expm1(log_ratio + (log(moved.w / mode.w) if in_w else 0.0))
    # The two logs would cancel: integrate the derivative in b by Gauss's two-point rule.
    for j in range(2):
        raised.b = f.b + 0.5 + (j - 0.5) / sqrt(3.0)
        log_ratio += 0.5 * _laplace_slope_in_b(&raised, exact_mode(&raised, mode.w), in_w)
    return -expm1(log_ratio)


cdef inline double _laplace_slope_in_b(const Integrand* f, Mode mode, bint in_w) noexcept nogil:
    cdef double w = mode.w, t = 1 / (1 + w), share
    cdef double slope = -mode.curvature / (w * t)  # of the sum of forces, in x
    cdef double bend = (f.b + f.c + 4 * f.c / w) / w + f.s * t * (w * t) * ((w - 1) * t)
    cdef double drift = t / mode.curvature  # of the mode, in b
    cdef int j
    for j in range(2):
        share = 1 / (w + f.factors[j].at_one)
        bend += (
            f.factors[j].power * f.factors[j].z * share * (w * share)
            * ((w - f.factors[j].at_one) * share)
        )
    return -log1p(1 / w) - 0.5 * (t * drift + (bend * drift - 1 / w) / slope) + in_w * drift
