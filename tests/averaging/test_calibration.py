"""With the truth drawn from the prior, 95% intervals cover it 95% of the time."""

import numpy as np
import pytest

import pybas

NAMES = ["a", "b", "c"]


def covered(prior, n, rng):
    """For one data set, whether each interval covers, and whether it is more than the spike.

    The intercept and sigma have improper priors, under which any fixed values will do.
    """
    x = rng.standard_normal((n + 1, 3)) + rng.standard_normal((n + 1, 1))
    x -= x[:n].mean(axis=0)
    model = rng.random(3) < rng.random()  # beta-binomial(1, 1)
    g = n if prior == "g-prior" else rng.random() ** -2 - 1  # hyper-g with a = 3
    sigma, beta = 2.0, np.zeros(3)
    root = np.linalg.cholesky(np.linalg.inv(x[:n, model].T @ x[:n, model]))
    beta[model] = sigma * np.sqrt(g) * root @ rng.standard_normal(model.sum())
    y = 5 + x @ beta + sigma * rng.standard_normal(n + 1)

    fit = pybas.bas_lm("y ~ .", dict(zip(NAMES, x[:n].T, strict=True), y=y[:n]), prior=prior)
    prediction = fit.predict(dict(zip(NAMES, x[n:].T, strict=True)))
    tables = fit.coef().confint(), prediction.confint("mean"), prediction.confint("pred")
    lower, upper, _ = np.vstack([table.to_numpy() for table in tables]).T
    truth = np.array([5, *beta, 5 + x[n] @ beta, y[n]])
    return (lower <= truth) & (truth <= upper), lower < upper


@pytest.mark.parametrize("n", [13, 100])
@pytest.mark.parametrize("prior", ["g-prior", "hyper-g"])
def test_intervals_cover(prior, n, n_runs=500):
    rng = np.random.default_rng(n)
    covers, has_length = np.transpose([covered(prior, n, rng) for _ in range(n_runs)], (1, 2, 0))
    # An interval that is the spike alone holds more than its level; all others hold just that.
    counts = has_length.sum(axis=1)
    shares = (covers & has_length).sum(axis=1) / counts
    assert (np.abs(shares - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / counts)).all(), shares
    assert covers.mean() > 0.95 - 3.5 * np.sqrt(0.95 * 0.05 / (3 * n_runs))
