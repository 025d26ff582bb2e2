"""Seeded random regressions: frames of predictors and a response, y."""

import numpy as np
import pandas as pd
from scipy.special import expit


def as_frame(x, y, first=0):
    """The columns of `x`, named x0, x1, ... or counted from `first`, and then y."""
    return pd.DataFrame(x, columns=[f"x{first + j}" for j in range(x.shape[1])]).assign(y=y)


def _normal_columns(rng, n, p, shared):
    """Each is its own standard normal draw plus `shared` times one that all have in common."""
    return rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))


def _linear_predictor(x, slopes):
    """The slopes belong to the first columns."""
    slopes = np.array(slopes[: x.shape[1]])
    return x[:, : len(slopes)] @ slopes


def regression(n, p, slopes=(0.5, -0.4, 0.3), *, shared=0.0, noise=1.0, seed=0):
    """Normal columns x0, x1, ..., independent unless they have a `shared` part."""
    rng = np.random.default_rng(seed)
    x = _normal_columns(rng, n, p, shared)
    return as_frame(x, _linear_predictor(x, slopes) + noise * rng.normal(size=n))


def named_regression(n, names):
    """Independent columns with these names, of which the first and the third matter."""
    return regression(n, len(names), (1, 0, 1)).set_axis([*names, "y"], axis=1)


def correlated(n=60, p=8, slopes=(0.5, -0.3, 0.2), correlation=0.5, seed=0):
    """Columns x1, x2, ... of variance one, with the same correlation in every pair."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    x += np.sqrt(correlation) * rng.normal(size=(n, 1))
    return as_frame(x, _linear_predictor(x, slopes) + rng.normal(size=n), first=1)


def mixed_units(n, p, seed=0, noise=1.0, slopes=(1, -0.7, 0.5)):
    """Correlated columns x0, x1, ..., shifted and scaled, with the slopes in random places."""
    rng = np.random.default_rng(seed)
    x = _normal_columns(rng, n, p, 0.7)
    effects = rng.permutation(np.pad(slopes[:p], (0, max(p - len(slopes), 0))))
    return as_frame(x * rng.lognormal(size=p) + 3, x @ effects + noise * rng.normal(size=n))


def with_factors(n=60, seed=0):
    """Six columns of `mixed_units`, and balanced factors f and g that have no effect."""
    rng = np.random.default_rng(seed)
    return mixed_units(n, 6, seed).assign(
        f=rng.permutation(np.resize(list("abc"), n)), g=rng.permutation(np.resize(list("uvwz"), n))
    )


def with_interaction(n=300, strength=1.0, seed=1):
    """Numbers a and b, and factors f and h. Only a, f and their interaction matter."""
    rng = np.random.default_rng(seed)
    a, b, f = rng.normal(size=n), rng.normal(size=n), rng.integers(3, size=n)
    data = pd.DataFrame({"a": a, "b": b, "f": np.array(list("pqr"))[f]})
    data["h"] = rng.choice(list("stuv"), n)
    return data.assign(y=strength * (a + f + 0.5 * a * (f == 1)) + rng.normal(size=n))


def weighted_regression(n, p, seed=0):
    """A frame of correlated, uncentred columns x0, x1, ...; then weights and an offset."""
    rng = np.random.default_rng(seed)
    x = _normal_columns(rng, n, p, 0.6) + rng.normal(0, 2, p)
    y = 3 + _linear_predictor(x, (1, -0.7, 0.5)) + rng.normal(size=n)
    return as_frame(x, y), rng.uniform(0.3, 3, n), rng.normal(size=n)


def glm_regression(kind, n=150, p=3, seed=0, slopes=(0.7, -0.3)):
    """A frame of columns x1, x2, ... in mixed units; then weights and an offset.

    `kind` is a binomial link, "poisson", "gamma" or "negative_binomial".
    """
    rng = np.random.default_rng(seed)
    x = _normal_columns(rng, n, p, 0.5)
    offset = rng.uniform(-0.4, 0.4, n)
    eta = _linear_predictor(x, slopes) + offset
    if kind in ("logit", "probit", "cloglog"):
        y = rng.random(n) < expit(eta)
    elif kind == "gamma":
        y = rng.gamma(3, np.exp(eta) / 3)
    else:
        y = rng.poisson(np.exp(eta) * (1 if kind == "poisson" else rng.gamma(2.5, 0.4, n)))
    data = as_frame(x * 3.0 ** (np.arange(p) % 4) + 2, y.astype(float), first=1)
    return data, rng.integers(1, 5, n) / 2, offset
