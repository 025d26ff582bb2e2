from libc.math cimport exp, log

cdef double SPARE_FACTOR = 100


cdef class Skipper:
    """Says which models one task may leave unscored, so that all tasks skip under `tolerance`.

    Half of the tolerance is shared equally among the models. Most fall far short of their share,
    so the other half lets each task skip somewhat heavier models for as long as its part lasts.
    Both are relative to a mass that is known to be there, a lower bound on the total.
    """

    cdef bint is_active
    cdef double log_known
    cdef double model_share, task_share
    # Masses are relative to exp(log_known).
    cdef double skipped, spare_used, n_skipped, log_limit

    def __init__(self, double tolerance, double n_models, double n_tasks, double log_known):
        self.is_active = tolerance > 0
        self.model_share, self.task_share = tolerance / 2 / n_models, tolerance / 2 / n_tasks
        self.log_known, self.log_limit = log_known, log(SPARE_FACTOR * self.model_share)

    cdef inline void learn(self, double log_mass) noexcept nogil:
        cdef double factor
        if log_mass > self.log_known:
            factor = exp(self.log_known - log_mass)
            self.skipped *= factor
            self.spare_used *= factor
            self.log_known = log_mass

    cdef inline bint skips(self, double log_bound, double count) noexcept nogil:
        """Whether to skip `count` models of at most this log weight; if so, it counts them."""
        if not log_bound - self.log_known < self.log_limit:
            return False
        cdef double weight = exp(log_bound - self.log_known)
        if weight > self.model_share:
            if self.spare_used + count * weight > self.task_share:
                return False
            self.spare_used += count * weight
        self.skipped += count * weight
        self.n_skipped += count
        return True
