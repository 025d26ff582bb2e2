"""Bayes factors of linear models from their summary statistics."""

import numpy as np
from numpy.typing import ArrayLike

from pybas._array_checks import broadcast, check_numbers
from pybas._checks import check_count, check_number
from pybas._typing import FloatArray
from pybas.priors.coefficients import LARGEST, CoefficientPrior
from pybas.priors.linear import LinearPrior, resolve_linear_prior


def log_bayes_factor(
    prior: str | CoefficientPrior,
    n: ArrayLike,
    k: ArrayLike,
    one_minus_r2: ArrayLike,
    alpha: ArrayLike | None = None,
    *,
    n_columns: int | None = None,
    full_one_minus_r2: float | None = None,
) -> tuple[FloatArray, FloatArray]:
    """The log Bayes factor of a linear model against the intercept alone, and its shrinkage.

    `n`, `k`, `one_minus_r2` and `alpha` broadcast against each other. No table is used.

    Args:
        prior: As in `bas_lm`, but not "EB-global", whose g depends on all the models.
        n: The number of rows.
        k: The model's rank, without the intercept.
        one_minus_r2: The residual sum of squares over the centred total. A positive value below
            1e-32 counts as 1e-32.
        alpha: As in `bas_lm`.
        n_columns: The number of candidate columns, for "RIC", "benchmark" and "ZS-full".
        full_one_minus_r2: For "ZS-full", which compares with the model of all `n_columns`.

    Returns:
        The log Bayes factors, and the posterior means of g / (1+g).

    Examples:
        >>> log_bf, shrinkage = pybas.log_bayes_factor("JZS", 41, 3, 0.5)
        >>> print(f"{log_bf:.3f} {shrinkage:.3f}")
        7.427 0.951
    """
    rows, ranks, residuals, alphas = broadcast(
        n=check_numbers("n", n, 2, LARGEST, whole=True),
        k=check_numbers("k", k, 0, 1e6, whole=True),
        one_minus_r2=check_numbers("one_minus_r2", one_minus_r2, 0, 1),
        alpha=np.zeros(()) if alpha is None else check_numbers("alpha", alpha, -1e300, 1e300),
    )
    top = int(ranks.max(initial=0))
    if n_columns is not None:
        top = check_count("n_columns", n_columns, at_least=top, at_most=10**6)
    # One kernel serves all the models with the same n and alpha.
    settings = (rows + 1j * alphas).ravel()
    order = np.argsort(settings, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(settings[order])) + 1) if order.size else []
    result = np.empty((2, rows.size))
    for group in groups:
        setting = settings[group[0]]
        resolved = resolve_linear_prior(
            prior, None if alpha is None else setting.imag, int(setting.real), top
        )
        if resolved.name in ("RIC", "benchmark", "ZS-full") and n_columns is None:
            raise TypeError(f"prior={resolved.name!r} needs n_columns, the number of candidates")
        result[:, group] = _scores(
            resolved, ranks.flat[group], residuals.flat[group], full_one_minus_r2
        )
    return result[0].reshape(rows.shape)[()], result[1].reshape(rows.shape)[()]


def _scores(
    prior: LinearPrior, k: FloatArray, e: FloatArray, full_e: float | None
) -> tuple[FloatArray, FloatArray]:
    if prior.name == "EB-global":
        raise ValueError(
            "prior='EB-global' estimates g from all the models: use 'g-prior' with alpha=fit.g"
        )
    if prior.name == "ZS-full":
        check_count("n_columns", prior.n_columns, at_least=0, at_most=prior.n - 2)
        full_e = check_number("full_one_minus_r2", full_e, at_least=1e-32, at_most=e.min())
    else:
        full_e = 1.0
    kernel = prior.bayes_factor(0.0, prior.n_columns, full_e)
    logmarg, shrinkage = kernel.scores(k, e, exact=True)
    if prior.is_flat and prior.name != "ZS-full":
        logmarg -= kernel.scores(0, 1.0, exact=True)[0]
    for rank in np.unique(k[(e == 0) & (k > 0)]):
        if prior.exact_fit_is_infinite(int(rank)):
            infinite = (e == 0) & (k == rank)
            logmarg[infinite], shrinkage[infinite] = np.inf, 1.0
    return logmarg, shrinkage
