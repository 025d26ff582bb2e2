"""A linear model's predictive density, integrated over g."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pybas._typing import FloatArray, IntArray
from pybas.likelihoods.linear._predictive import log_t_mixtures
from pybas.numerics.simd import fastest
from pybas.priors.linear import LinearPrior

_NODES = 8
# Gauss's rule serves unless a row's squared error exceeds this share of the residual sum of
# squares, or leaving it out moves the mean of u by this many standard deviations.
_MAX_ERROR, _MAX_MOVE = 0.5, 0.15


class Pairs(NamedTuple):
    """Arrays that broadcast to models x rows. The last three are by row."""

    unexplained: FloatArray  # 1 - R^2
    reported: FloatArray  # the mean of 1 - u that predictions use
    mean: FloatArray  # its true mean, which differs under a Laplace prior
    sd: FloatArray
    fitted: FloatArray  # z' b, for the centred row z and the unshrunk slopes b
    leverage: FloatArray  # z' V z
    deviation: FloatArray  # the response, less the mean response
    variance: FloatArray  # of that, over sigma^2, in the model without slopes
    ssy: FloatArray


@dataclass(frozen=True, eq=False)
class RuleOverG:
    """Gaussian quadrature over 1 - u in each model, with standardised nodes.

    Leaving out a row moves the posterior of 1 - u but hardly changes its shape, so one rule serves
    nearly all rows, once it is given their own means and standard deviations.
    """

    prior: LinearPrior  # an exact one
    rank: IntArray
    nodes: FloatArray  # models x nodes
    weights: FloatArray
    mean: FloatArray
    sd: FloatArray

    @classmethod
    def of(cls, prior: LinearPrior, rank: IntArray, e: FloatArray) -> "RuleOverG":
        """`prior` comes from `exact_version`."""
        if not prior.is_mixture:
            zeros = np.zeros((len(rank), 1))
            return cls(prior, rank, zeros, zeros + 1, prior.moments(rank, e)[0], zeros[:, 0])
        nodes, weights = prior.shrinkage_posterior(rank, e).complement_rule(_NODES)
        mean = (weights * nodes).sum(axis=1)
        nodes = nodes - mean[:, None]
        sd = np.sqrt((weights * nodes**2).sum(axis=1))
        nodes /= np.where(sd > 0, sd, 1)[:, None]
        return cls(prior, rank, nodes, np.ascontiguousarray(weights), mean, sd)

    def log_densities(self, pairs: Pairs) -> FloatArray:
        """The log predictive densities, models x rows."""
        from scipy.special import betaln

        df = self.prior.df(self.rank).clip(min=1).astype(float)
        arrays = [*map(np.ascontiguousarray, np.broadcast_arrays(*pairs[:-3])), *pairs[-3:]]
        kernel = fastest(log_t_mixtures)
        values, errors = kernel(self.nodes, self.weights, df, *arrays)
        if self.prior.is_mixture:
            is_far = errors > _MAX_ERROR
            is_far |= np.abs(pairs.mean - self.mean[:, None]) > _MAX_MOVE * self.sd[:, None]
            is_far[(self.rank == 0) | (self.rank >= self.prior.n - 1)] = False
            if is_far.any():
                far = models, _ = np.nonzero(is_far)
                chosen = Pairs(*(np.broadcast_to(array, values.shape)[far] for array in pairs))
                values[far] = self._one_by_one(self.rank[models], chosen)
        return values - betaln(0.5, df / 2)[:, None]

    def _one_by_one(self, rank: IntArray, pairs: Pairs) -> FloatArray:
        """Log densities from a quadrature for each pair of a model and a row.

        An outlier is explained by much more shrinkage than the posterior expects. So the nodes come
        from the posterior under the R^2 that the model would have with that row among its data.
        """
        e, prior = pairs.unexplained, self.prior
        added = (pairs.deviation - pairs.fitted) ** 2 / (pairs.variance + pairs.leverage)
        with_row = (e * pairs.ssy + added) / (pairs.ssy + pairs.deviation**2 / pairs.variance)
        with_row = with_row.clip(1e-32, 1)
        sizes, c, weights = prior.shrinkage_posterior(rank, with_row).complement_nodes(1e-16)
        at_nodes = Pairs(*(np.repeat(array, sizes) for array in pairs))
        shifted = c + at_nodes.reported - at_nodes.mean
        at_nodes = at_nodes._replace(reported=shifted, mean=c)
        one, df = np.ones((1, 1)), prior.n - 1
        arrays = [*(array[None] for array in at_nodes[:-3]), *at_nodes[-3:]]
        terms = fastest(log_t_mixtures)(0 * one, one, df * one[0], *arrays)[0][0]
        before, after = at_nodes.unexplained, np.repeat(with_row, sizes)
        terms -= df / 2 * np.log((before + (1 - before) * c) / (after + (1 - after) * c))
        starts = np.cumsum(sizes) - sizes
        peaks = np.maximum.reduceat(terms, starts)
        sums = np.add.reduceat(weights * np.exp(terms - np.repeat(peaks, sizes)), starts)
        return peaks + np.log(sums) + prior.scores(rank, with_row)[0] - prior.scores(rank, e)[0]


def exact_version(prior: LinearPrior) -> LinearPrior:
    """The mixture that a Laplace prior approximates, which gives its densities within a model."""
    if prior.is_mixture and prior.approximates:
        return replace(prior, name=prior.approximates)
    return prior
