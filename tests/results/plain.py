"""Slow, plain references for posterior summaries."""

import numpy as np
from scipy import optimize, special, stats


class PlainMixture:
    """t components and a spike at zero."""

    def __init__(self, weights, locations, scales, df, spike=0.0):
        self.weights, self.locations, self.scales = map(np.asarray, (weights, locations, scales))
        self.df, self.spike = df, spike

    def cdf(self, x, closed=True):
        smooth = special.stdtr(self.df, (x - self.locations) / self.scales) @ self.weights
        return smooth + self.spike * (x >= 0 if closed else x > 0)

    def pdf(self, x):
        return stats.t.pdf(x, self.df, self.locations, self.scales) @ self.weights

    def mass(self, lower, upper):
        return self.cdf(upper) - self.cdf(lower, closed=False)

    def quantile(self, p):
        if self.spike and self.cdf(0, closed=False) <= p <= self.cdf(0):
            return 0.0
        ends = self.locations + self.scales * special.stdtrit(self.df, [[p / 2], [0.5 + p / 2]])
        low, high = min(ends.min(), 0) - 1e-9, max(ends.max(), 0) + 1e-9
        tolerance = 1e-12 * self.scales.min()
        return optimize.brentq(lambda x: self.cdf(x) - p, low, high, xtol=tolerance, maxiter=500)

    def least_length(self, level, steps=60):
        """An upper bound on the length of the shortest interval, from a grid of lower tails."""
        tails = (1 - level) * (np.arange(steps) + 0.5) / steps
        return min(self.quantile(p + level) - self.quantile(p) for p in tails)
