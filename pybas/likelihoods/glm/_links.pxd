# The likelihoods of single rows, as branch-free code that the compiler can vectorise.
#
# Every family is written through two numbers a row, `up` and `down`, which pull its linear
# predictor t either way. A row of padding has neither.
#
#   binomial forms   up log F(t) + down log(1 - F(t))
#   POISSON          up (t + 1) - down exp(t)
#   GAMMA            up (1 - t - exp(-t)), with down = up
#
# The negative binomial is the logit form with another expected information: `is_count`.

from libc.math cimport fabs

from pybas.numerics._vector_math cimport vector_exp, vector_log


cdef struct RowTerms:
    double log_likelihood
    double score  # its derivative in t
    double curvature  # minus its second derivative
    double information  # the expected curvature
    double tilt  # the derivative of its logarithm


cdef inline double bounded_exp(double t) noexcept nogil:
    """exp(t), kept finite and squarable so that a wild trial step is merely a bad one."""
    return vector_exp(t if t < 300.0 else 300.0)


cdef inline double vector_log1p(double x) noexcept nogil:
    cdef double rounded = 1.0 + x
    return vector_log(rounded) + (x - (rounded - 1.0)) / rounded


cdef inline double exp_remainder(double x) noexcept nogil:
    """(exp(x) - 1 - x) / x^2, to full precision for |x| < 1/8."""
    cdef double series = x / 39916800.0 + 1.0 / 3628800.0
    series = series * x + 1.0 / 362880.0
    series = series * x + 1.0 / 40320.0
    series = series * x + 1.0 / 5040.0
    series = series * x + 1.0 / 720.0
    series = series * x + 1.0 / 120.0
    series = series * x + 1.0 / 24.0
    series = series * x + 1.0 / 6.0
    return series * x + 0.5


cdef inline double scaled_normal_tail(double x) noexcept nogil:
    """Phi(-x) exp(x^2 / 2) for x >= 0."""
    # Chebyshev fit of (x + 5) times the value, in s = (x - 5) / (x + 5); its error is 2e-17.
    cdef double reciprocal = 1.0 / (x + 5.0)
    cdef double s = (x - 5.0) * reciprocal
    cdef double s2 = s * s
    cdef double odd = -1.4191921893580604e-10 * s2 + 1.322102962781694e-09
    odd = odd * s2 - 7.068045653980906e-09
    odd = odd * s2 + 3.87533092243584e-08
    odd = odd * s2 - 3.337060350835977e-07
    odd = odd * s2 + 3.979457180792049e-06
    odd = odd * s2 - 4.976236467507681e-05
    odd = odd * s2 + 0.0005448989774454366
    odd = odd * s2 - 0.002993376760347635
    odd = odd * s2 - 0.06911863870695671
    odd = odd * s2 - 0.31353315667128584
    odd = odd * s2 - 0.6653825028900568
    cdef double even = -7.842796363635921e-10 * s2 + 9.268659037027118e-09
    even = even * s2 - 6.740161179772032e-08
    even = even * s2 + 4.334561019475754e-07
    even = even * s2 - 2.768861633372941e-06
    even = even * s2 + 1.6680843519640492e-05
    even = even * s2 - 5.9375585163440916e-05
    even = even * s2 - 0.0007978694284287862
    even = even * s2 + 0.02079506680331947
    even = even * s2 + 0.16502036617018967
    even = even * s2 + 0.49530561596998063
    even = even * s2 + 0.769193049750063
    return (even + s * odd) * reciprocal


cdef inline RowTerms logit_terms(
    double t, double odds, double up, double down, bint is_count
) noexcept nogil:
    """With `odds` = exp(-|t|). The log likelihood lacks its term -(up + down) log(1 + odds)."""
    cdef double larger = 1.0 / (1.0 + odds)
    cdef double smaller = odds * larger
    cdef double below = larger if t >= 0.0 else smaller
    cdef double above = smaller if t >= 0.0 else larger
    cdef double curvature = (up + down) * larger * smaller
    return RowTerms(
        -(down if t >= 0.0 else up) * fabs(t),
        up * above - down * below,
        curvature,
        down * below if is_count else curvature,
        above if is_count else above - below,
    )


cdef inline RowTerms probit_terms(double t, double up, double down) noexcept nogil:
    cdef double x = fabs(t)
    cdef double along = up if t >= 0.0 else down
    cdef double against = down if t >= 0.0 else up
    cdef double scaled = scaled_normal_tail(x)
    cdef double bell = vector_exp(-0.5 * x * x)
    cdef double tail = scaled * bell
    # The density over the smaller and the larger of the two tails.
    cdef double steep = 0.3989422804014327 / scaled
    cdef double shallow = 0.3989422804014327 * bell / (1.0 - tail)
    cdef double pull = along * shallow - against * steep
    return RowTerms(
        along * vector_log1p(-tail) + against * (vector_log(scaled) - 0.5 * x * x),
        pull if t >= 0.0 else -pull,
        along * shallow * (shallow + x) + against * steep * fabs(steep - x),
        (up + down) * steep * shallow,
        (steep - shallow if t >= 0.0 else shallow - steep) - 2.0 * t,
    )


cdef inline double cloglog_ratio(double hazard, double survival) noexcept nogil:
    """F / hazard, where F = 1 - survival and survival = exp(-hazard)."""
    cdef double small = 1.0 - hazard * exp_remainder(-hazard)
    cdef double large = (1.0 - survival) / hazard
    return small if hazard < 0.125 else large


cdef inline RowTerms cloglog_terms(double t, double up, double down) noexcept nogil:
    cdef double hazard = bounded_exp(t)
    cdef double survival = vector_exp(-hazard)
    cdef double ratio = cloglog_ratio(hazard, survival)
    cdef double slope = survival / ratio  # of log F
    cdef double log_rest = vector_log(ratio if t < 0.0 else 1.0 - survival)
    return RowTerms(
        up * (log_rest + (t if t < 0.0 else 0.0)) - down * hazard,
        up * slope - down * hazard,
        up * slope * fabs(hazard + slope - 1.0) + down * hazard,
        (up + down) * slope * hazard,
        2.0 - hazard - slope,
    )


cdef inline RowTerms poisson_terms(double t, double up, double down) noexcept nogil:
    cdef double mean = down * bounded_exp(t)
    return RowTerms(up * t + (up - mean), up - mean, mean, mean, 1.0)


cdef inline RowTerms gamma_terms(double t, double up) noexcept nogil:
    cdef double ratio = bounded_exp(-t)
    # The dispersion is the deviance, so a tight fit must keep its digits.
    cdef double close = t * t * exp_remainder(-t)
    cdef double half_deviance = close if fabs(t) < 0.125 else (ratio - 1.0) + t
    return RowTerms(-up * half_deviance, up * (ratio - 1.0), up * ratio, up, 0.0)
