"""Slow, plain references for posterior summaries."""

import itertools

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

    def mean(self):
        return self.weights @ self.locations

    def sd(self):
        within = self.scales**2 * self.df / (self.df - 2)
        between = self.weights @ (self.locations - self.mean()) ** 2 + self.spike * self.mean() ** 2
        return np.sqrt(self.weights @ within + between)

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


class PlainPosterior:
    """Every model of y on the columns of x, under a uniform model prior and a grid of g.

    `g` and `g_weights` are a quadrature rule for the prior on g: one point for a g-prior.
    """

    def __init__(self, x, y, g, g_weights=1.0, weights=None):
        x, y, g = np.asarray(x, float), np.asarray(y, float), np.atleast_1d(g)
        (n, p), w = x.shape, np.ones(len(y)) if weights is None else np.asarray(weights)
        self.df, self.total_weight = n - 1, w.sum()
        self.x_mean, self.y_mean = w @ x / w.sum(), w @ y / w.sum()
        x, y = (x - self.x_mean) * np.sqrt(w)[:, None], (y - self.y_mean) * np.sqrt(w)
        slopes, inverses, log_weights, noise = [], [], [], []
        for members in itertools.product([False, True], repeat=p):
            inverse = np.zeros((p, p))
            inverse[np.ix_(members, members)] = np.linalg.inv(x[:, members].T @ x[:, members])
            slopes.append(inverse @ x.T @ y)
            inverses.append(inverse)
            e = np.sum((y - x @ slopes[-1]) ** 2) / (y @ y)
            log_weights.append((n - 1 - sum(members)) * np.log1p(g) - (n - 1) * np.log1p(e * g))
            noise.append(y @ y * (1 - (1 - e) * g / (1 + g)) / (n - 1))
        # Arrays are models x values of g.
        self.weights = special.softmax(np.array(log_weights) / 2 + np.log(g_weights))
        self.slopes, self.inverses, self.noise = map(np.array, (slopes, inverses, noise))
        self.shrinkage = g / (1 + g)

    def combination(self, direction, level=0.0, noise_factor=0.0):
        """The posterior of direction' beta + level x intercept + noise."""
        locations = level * self.y_mean + np.outer(self.slopes @ direction, self.shrinkage)
        leverages = np.outer(self.inverses @ direction @ direction, self.shrinkage)
        scales = np.sqrt(self.noise * (level / self.total_weight + leverages + noise_factor))
        slab = scales > 0
        spike = self.weights[~slab].sum()
        return PlainMixture(self.weights[slab], locations[slab], scales[slab], self.df, spike)

    def slope(self, column):
        return self.combination(np.eye(len(self.x_mean))[column])

    def row(self, x, noise_factor=0.0):
        return self.combination(np.asarray(x, float) - self.x_mean, 1.0, noise_factor)


def hyper_g_rule(a=3.0):
    """The trapezoid rule in log g for the hyper-g prior."""
    g = np.exp(np.arange(-24, 60, 0.35))
    return g, g * (1 + g) ** (-a / 2)
