"""Bayesian variable selection and model averaging: a fast, exact replacement for R's BAS."""

from pybas import datasets
from pybas._version import __version__
from pybas.priors.bayes_factors import log_bayes_factor
from pybas.priors.coefficients import (
    aic_prior,
    beta_prime,
    bic_prior,
    cch,
    eb_local,
    g_prior,
    hyper_g,
    hyper_g_n,
    ic_prior,
    intrinsic,
    jeffreys,
    robust,
    tcch,
    testbf_prior,
    tg,
)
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
    "aic_prior",
    "bernoulli",
    "bernoulli_heredity",
    "beta_binomial",
    "beta_prime",
    "bic_prior",
    "cch",
    "datasets",
    "eb_local",
    "g_prior",
    "hyper_g",
    "hyper_g_n",
    "ic_prior",
    "intrinsic",
    "jeffreys",
    "log_bayes_factor",
    "robust",
    "size_prior",
    "tcch",
    "testbf_prior",
    "tg",
    "tr_beta_binomial",
    "tr_poisson",
    "tr_power_prior",
    "uniform",
]
