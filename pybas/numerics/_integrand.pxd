# The integral behind every mixture of g and every special function: over 0 < t < 1,
#   t^(a-1) (1-t)^(b-1) exp(-s t - c t / (1-t)) times, for each factor, (1 + z t)^(-power).
# It needs a > 0, c >= 0, and b > 0 unless c > 0. _quadrature.pxd computes it.

cdef struct Factor:
    double power
    double z
    double at_one  # 1 + z > 0, given apart because z may be close to -1

cdef struct Integrand:
    double a
    double b
    double s
    double c
    Factor factors[2]

# Trapezoid nodes y = centre + i step, first <= i < stop, where
# log((1-t) / t) = y + exp(y - right) - exp(left - y).
cdef struct Rule:
    double centre
    double step
    double left
    double right
    double product  # exp(left - right), that of the two exponentials
    double peak  # the log term by which all terms are scaled
    Py_ssize_t first
    Py_ssize_t stop

cdef struct Integral:
    double log_value
    double mean  # of t
    double variance
    Rule rule
