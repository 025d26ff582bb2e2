"""Bayesian variable selection and model averaging: a fast, exact replacement for R's BAS."""

from pybas import datasets
from pybas._version import __version__
from pybas.priors.models import (
    bernoulli,
    bernoulli_heredity,
    beta_binomial,
    size_prior,
    tr_beta_binomial,
    tr_poisson,
    tr_power_prior,
    uniform,
)

__all__ = [
    "__version__",
    "bernoulli",
    "bernoulli_heredity",
    "beta_binomial",
    "datasets",
    "size_prior",
    "tr_beta_binomial",
    "tr_poisson",
    "tr_power_prior",
    "uniform",
]
