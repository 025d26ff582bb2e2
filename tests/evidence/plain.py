"""Plain, slow references for the evidence methods, from a list of every model."""

import numpy as np
from scipy import integrate, stats
from scipy.special import logsumexp

from pybas.space.index_sets import IndexSets
from tests.space.plain import admissible_models

USAIR = "log(SO2) ~ temp + log(mfgfirms) + log(popn) + wind + precip + raindays"


class Listing:
    """Every admissible model of a fit, with its normalised log prior and log posterior."""

    def __init__(self, fit):
        priors = admissible_models(fit.space)
        models = IndexSets.from_lists(priors)
        self.members = models.to_matrix(fit.space.n_columns)
        self.log_prior = np.array(list(priors.values()))
        self.log_prior -= logsumexp(self.log_prior)
        scores = fit.state.likelihood.kernel().score_models(models.offsets, models.indices)
        self.log_posterior = self.log_prior + scores - logsumexp(self.log_prior + scores)

    def log_probability(self, event):
        return np.logaddexp.reduce(self.log_posterior[event])  # the event may be empty

    def inclusion(self, columns):
        """The prior, the posterior and the log Bayes factor of holding any of the columns."""
        event = self.members[:, list(columns)].any(axis=1)
        if event.all() or not event.any():
            return float(event[0]), float(event[0]), np.nan
        (prior_in, prior_out), (after_in, after_out) = (
            (np.logaddexp.reduce(logs[event]), np.logaddexp.reduce(logs[~event]))
            for logs in (self.log_prior, self.log_posterior)
        )
        return np.exp(prior_in), np.exp(after_in), after_in - after_out - prior_in + prior_out


def hyper_g_posterior(n, k, e, alpha=3):
    """The density of u = g / (1 + g) in one model."""

    def kernel(u):
        return (1 - u) ** ((k + alpha) / 2 - 2) * (1 - u * (1 - e)) ** (-(n - 1) / 2)

    total = integrate.quad(kernel, 0, 1, epsabs=0, epsrel=1e-11)[0]
    return lambda u: kernel(u) / total


def predictive_density(x, y, weights, new_x, new_y, new_weight, u):
    """In one model, under the g-prior with shrinkage u."""
    means, level = weights @ x / weights.sum(), weights @ y / weights.sum()
    x, y, z = x - means, y - level, new_x - means
    inverse = np.linalg.inv(x.T * weights @ x)
    slopes = inverse @ (x.T * weights @ y)
    noise = (weights @ y**2 - u * (weights * y) @ (x @ slopes)) / (len(y) - 1)
    scale = np.sqrt(noise * (1 / new_weight + 1 / weights.sum() + u * z @ inverse @ z))
    return stats.t.pdf(new_y, len(y) - 1, level + u * z @ slopes, scale)
