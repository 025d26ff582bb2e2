"""The posterior probability that a row is an outlier (Chaloner and Brant 1988)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybas._checks import check_number
from pybas._typing import FloatArray
from pybas.design.build import build_design
from pybas.results.printing import Report, Reportable

_RANK_TOLERANCE = 1e-7
_SPAN = 9.0  # standard normal deviations, beyond which there is no mass in double precision
_NODES = 361
_MAX_SLOPE = 12  # of a summand in z, for those nodes to integrate it
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outliers(Reportable):
    """What `bayes_outlier` returns.

    Attributes:
        prob_outlier: The posterior probability that a row's error exceeds `k` sigma in size.
        e: The residuals, times the square roots of any weights.
        hat: The leverages.
        k: The threshold.
        prior_prob: The prior probability that a given row is an outlier.
    """

    prob_outlier: pd.Series
    e: pd.Series
    hat: pd.Series
    k: float
    prior_prob: float

    def to_frame(self) -> pd.DataFrame:
        """Columns `prob_outlier`, `e` and `hat`, by row."""
        columns = {field.name: field.to_numpy() for field in (self.prob_outlier, self.e, self.hat)}
        return pd.DataFrame(columns, self.e.index)

    def _report(self) -> Report:
        facts = {"Threshold": f"{self.k:.4g} sigma", "Prior": f"{self.prior_prob:.3g} for each row"}
        return Report("Probabilities of outliers", facts, self.to_frame(), "prob_outlier")


def bayes_outlier(
    lmobj: Any,
    data: Any = None,
    *,
    k: float | None = None,
    prior_prob: float | None = None,
    subset: Any = None,
    weights: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Outliers:
    """For each row of one linear model, the probability that its error is beyond `k` sigma.

    The coefficients and log sigma have flat priors.

    Args:
        lmobj: A formula, or a fitted OLS or WLS model of statsmodels.
        data: The formula's data.
        k: The threshold.
        prior_prob: In place of `k`, the prior probability that no row is an outlier.
        subset: As in `bas_lm`.
        weights: As in `bas_lm`.
        env: As in `bas_lm`.

    Examples:
        >>> found = pybas.bayes_outlier("stack.loss ~ .", pybas.datasets.stackloss(), k=3)
        >>> print(np.argmax(found.prob_outlier))
        20
    """
    from scipy.special import ndtr, ndtri

    if isinstance(lmobj, str):
        x, y, index = _from_formula(lmobj, data, subset=subset, weights=weights, env=env)
    elif any(given is not None for given in (data, subset, weights, env)):
        raise TypeError("data, subset, weights and env go with a formula, not with a fitted model")
    else:
        x, y, index = _from_statsmodels(lmobj)
    if k is not None:
        k = check_number("k", k, above=0)
    elif prior_prob is not None:
        none_is = check_number("prior_prob", prior_prob, above=0, below=1)
        k = float(-ndtri(-np.expm1(np.log(none_is) / len(y)) / 2))
    else:
        raise TypeError("give k, or prior_prob, the prior probability that no row is an outlier")

    norms = np.linalg.norm(x, axis=0)
    basis, singular, _ = np.linalg.svd(x / np.where(norms > 0, norms, 1), full_matrices=False)
    basis = basis[:, singular > _RANK_TOLERANCE]
    residuals, df = y - basis @ (basis.T @ y), len(y) - basis.shape[1]
    leverages = np.einsum("ij,ij->i", basis, basis).clip(max=1)
    if df < 1 or np.linalg.norm(residuals) <= 1e-14 * np.linalg.norm(y):
        raise ValueError("the model fits every row exactly, so its residuals say nothing of sigma")
    standardised = residuals * np.sqrt(df) / np.linalg.norm(residuals)
    blocks = np.array_split(np.arange(len(y)), 1 + len(y) // _ROWS_AT_ONCE)
    parts = [_exceedance(standardised[rows], np.sqrt(leverages[rows]), k, df) for rows in blocks]
    return Outliers(
        prob_outlier=pd.Series(np.concatenate(parts), index, name="prob_outlier"),
        e=pd.Series(residuals, index, name="e"),
        hat=pd.Series(leverages, index, name="hat"),
        k=k,
        prior_prob=float(2 * ndtr(-k)),
    )


def _from_formula(
    formula: str, data: Any, **options: Any
) -> tuple[FloatArray, FloatArray, pd.Index]:
    design = build_design(formula, data, allow_no_intercept=True, **options)
    x, y = design.x, design.y - (0 if design.offset is None else design.offset)
    if design.has_intercept:
        x, y = np.column_stack([np.ones(len(y)), x - x.mean(axis=0)]), y - y.mean()
    roots = np.ones(len(y)) if design.weights is None else np.sqrt(design.weights)
    return x * roots[:, None], y * roots, design.index


def _from_statsmodels(result: Any) -> tuple[FloatArray, FloatArray, pd.Index]:
    if not (hasattr(result, "wresid") and hasattr(getattr(result, "model", None), "wexog")):
        raise TypeError(
            "lmobj must be a formula, or a fitted OLS or WLS model of statsmodels, not "
            f"{type(result).__name__}"
        )
    x, residuals = np.asarray(result.model.wexog, dtype=float), pd.Series(result.wresid)
    if (ones := np.flatnonzero((x == x[0]).all(axis=0) & (x[0] != 0))).size:
        x = np.column_stack([x[:, ones[0]], x - x.mean(axis=0)])
    return x, residuals.to_numpy(float), residuals.index


def _exceedance(residuals: FloatArray, spreads: FloatArray, k: float, df: int) -> FloatArray:
    """P(|r W + s Z| > k), where Z is standard normal and df W^2 is chi-squared.

    This is the trapezoid rule over W's normal score or, where that summand is too steep, over Z.
    SciPy's noncentral t would give it too, but is NaN for small leverages.
    """
    from scipy.special import gammaincc, gammainccinv, gammaincinv, ndtr

    z = np.linspace(-_SPAN, _SPAN, _NODES)
    weights = np.exp(-(z**2) / 2)
    weights /= weights.sum()
    sizes, probabilities = np.abs(residuals), np.empty(len(residuals))
    over_w = sizes <= _MAX_SLOPE * spreads * np.sqrt(2 * df)

    halves = np.where(z < 0, gammaincinv(df / 2, ndtr(z)), gammainccinv(df / 2, ndtr(-z)))
    centres = sizes[over_w, None] * np.sqrt(2 * halves / df)
    widths = np.maximum(spreads[over_w, None], 1e-300)
    probabilities[over_w] = (ndtr((centres - k) / widths) + ndtr((-centres - k) / widths)) @ weights

    # |r W + s Z| is within k if r W is below k - s Z and above -k - s Z.
    shifts, scale = spreads[~over_w, None] * z, sizes[~over_w, None]
    above, below = (
        gammaincc(df / 2, df / 2 * (np.maximum(bound - shifts, 0) / scale) ** 2)
        for bound in (k, -k)
    )
    probabilities[~over_w] = (above + (1 - below)) @ weights
    return probabilities.clip(0, 1)
