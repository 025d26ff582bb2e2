"""A design and a family, in the form that the GLM kernels work on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from pybas import _kernels
from pybas._blas import one_blas_thread
from pybas._checks import check_choice, check_count, check_number
from pybas._kernels.glm_newton import Newton, Outcome
from pybas._kernels.glm_rows import Likelihood, empty_rows
from pybas._limits import check_magnitudes
from pybas._typing import FloatArray
from pybas.design.design import Design
from pybas.design.spelling import shorten
from pybas.scoring.glm_family import Family

_EPSILON = np.finfo(np.float64).eps
# Above this smallest eigenvalue of the correlations, models are fitted on the columns as they are.
_LEAST_EIGENVALUE = 1e-4
_MOST_FOR_CORRELATIONS = 512  # columns
_LARGEST_OFFSET_RANGE = 500.0


@dataclass(frozen=True)
class Control:
    """When Newton's method stops.

    Attributes:
        epsilon: After a step whose largest change in a linear predictor is below the root of this.
        maxit: After so many steps; the model is then flagged.
    """

    epsilon: float = 1e-8
    maxit: int = 100

    def __post_init__(self) -> None:
        self.__dict__.update(
            epsilon=check_number("epsilon in control", self.epsilon, above=0, at_most=0.01),
            maxit=check_count("maxit in control", self.maxit, at_most=10**4),
        )

    @classmethod
    def from_argument(cls, control: Self | Mapping[str, Any] | None) -> Self:
        if isinstance(control, cls):
            return control
        if not isinstance(control, Mapping | None):
            raise TypeError(f"control must be a dictionary such as dict(maxit=50), not {control!r}")
        settings = {
            check_choice("a key of control", key, ["epsilon", "maxit", "trace"]): value
            for key, value in (control or {}).items()
        }
        settings.pop("trace", None)
        return cls(**settings)


@dataclass(frozen=True, eq=False)
class GlmColumns:
    """The columns, centred and scaled to unit variance under the weights.

    A constant column has a vector of zeros and a scale of 1.
    """

    vectors: FloatArray  # columns x padded rows
    shares: FloatArray  # the weights over their sum, padded
    means: FloatArray
    scales: FloatArray
    extents: FloatArray  # the largest magnitude in each vector
    max_rank: int
    well_conditioned: bool  # so that no model has an aliased column, or nearly so

    @classmethod
    @one_blas_thread
    def of(cls, design: Design) -> Self:
        n_rows, n_columns = design.x.shape
        padded = empty_rows(n_columns + 1, n_rows)
        padded[:, n_rows:] = 0
        vectors, shares = padded[:-1, :n_rows], padded[-1, :n_rows]
        shares[:] = 1 / n_rows if design.weights is None else design.weights / design.weights.sum()
        low, high = design.x.min(axis=0), design.x.max(axis=0)
        magnitudes = np.maximum(high, -low)
        varies = high / 2 - low / 2 > _EPSILON * magnitudes
        # Powers of two scale without rounding, and keep squares from overflowing.
        units = np.ldexp(1.0, np.frexp(magnitudes)[1].clip(-1000, 1000))
        np.multiply(design.x.T, (1 / units)[:, None], out=vectors)
        means = np.zeros(n_columns)
        for _ in range(2):  # the second time takes out the rounding error of a large mean
            shift = np.einsum("ji,i->j", vectors, shares)
            vectors -= shift[:, None]
            means += shift
        norms = np.where(varies, np.sqrt(np.einsum("ji,ji,i->j", vectors, vectors, shares)), 1)
        vectors *= (varies / norms)[:, None]
        scales = np.where(varies, norms * units, 1)
        check_magnitudes("the standard deviation of {}", design.names, scales)

        is_regular = 0 < n_columns <= min(_MOST_FOR_CORRELATIONS, n_rows - 1)
        if is_regular:
            if design.weights is None:
                correlations = padded[:-1] @ padded[:-1].T / n_rows
            else:
                correlations = (vectors * shares) @ vectors.T
            correlations.flat[:: n_columns + 1] -= _LEAST_EIGENVALUE
            is_regular = lapack.dpotrf(correlations)[1] == 0
        return cls(
            vectors=padded[:-1],
            shares=padded[-1],
            means=means * units,
            scales=scales,
            extents=np.maximum(high / units - means, means - low / units) / norms,
            max_rank=min(n_columns, n_rows - 1),
            well_conditioned=is_regular,
        )


class GlmData:
    """The rows of a GLM, and the fit of its intercept alone. Threads may share one.

    Attributes:
        saturated: The kernels' log likelihood of a model without deviance.
        constant: Its true log likelihood, as BAS counts it.
    """

    def __init__(
        self, design: Design, family: Family, control: Control, columns: GlmColumns | None = None
    ):
        self.design, self.family, self.control = design, family, control
        y, self.n_rows = design.y, len(design.y)
        check_responses(design.response_name, family, y, design.index)
        weights = np.ones(self.n_rows) if design.weights is None else design.weights
        self.total_weight = float(weights.sum())
        self.mean_response = float(np.einsum("i,i", weights, y)) / self.total_weight
        if self.mean_response == 0 or (family.name == "binomial" and y.min() == 1):
            raise self._constant_response()
        if design.offset is not None and np.ptp(design.offset) > _LARGEST_OFFSET_RANGE:
            raise ValueError(
                f"the offset ranges from {design.offset.min():.6g} to {design.offset.max():.6g}, "
                f"but it is on the scale of the {family.link} link: for an exposure, use its log"
            )
        self.columns = columns or GlmColumns.of(design)

        padded = empty_rows(3, self.n_rows)
        padded[:] = 0
        offset, up, down = padded[:, : self.n_rows]
        if design.offset is not None:
            offset += design.offset
        lay_out = self._binomial if family.name == "binomial" else self._log_linear
        likelihood, intercept = lay_out(weights, offset, up, down)
        self.can_separate = not (up.all() and down.all())
        single_trials = family.name == "binomial" and bool((weights == 1).all())
        self.responses = _kernels.load("glm_likelihoods").VectorResponses(
            likelihood, *padded, single_trials
        )
        self.products = _kernels.load("glm_products").VectorProducts()

        self.null, summary = Newton(self, (intercept, -math.inf, 0.0)).fit_null()
        self.null_deviance, self.null_information = summary["deviance"], summary["information"]
        if summary["outcome"] == Outcome.EXACT or (design.offset is None and y.min() == y.max()):
            raise self._constant_response()

    def __reduce__(self) -> tuple[type["GlmData"], tuple[Design, Family, Control]]:
        return GlmData, (self.design, self.family, self.control)

    def _binomial(
        self, weights: FloatArray, offset: FloatArray, up: FloatArray, down: FloatArray
    ) -> tuple[Likelihood, float]:
        """Fill in the rows. Returns the likelihood, and a guess of the null model's intercept."""
        y = self.design.y
        up[:], down[:] = weights * y, weights * (1 - y)
        mixed = np.flatnonzero((y > 0) & (y < 1))
        entropies = up[mixed] * np.log(y[mixed]) + down[mixed] * np.log1p(-y[mixed])
        self.saturated = self.constant = float(entropies.sum())
        log_odds = math.log(up.sum()) - math.log(down.sum())
        guess = {"logit": log_odds, "probit": log_odds / 2.5, "cloglog": min(log_odds, 0.5)}
        return Likelihood[self.family.link.upper()], guess[self.family.link] - float(offset.mean())

    def _log_linear(
        self, weights: FloatArray, offset: FloatArray, up: FloatArray, down: FloatArray
    ) -> tuple[Likelihood, float]:
        """As `_binomial`, for the families with the log link."""
        y, theta, top = self.design.y, self.family.theta, float(offset.max())
        exposure = float(np.einsum("i,i", weights, np.exp(offset - top))) / self.total_weight
        intercept = math.log(self.mean_response) - math.log(exposure) - top
        positive = np.where(y > 0, y, 1)
        log_y = np.log(positive)
        if self.family.name == "gamma":
            offset -= log_y
            up[:] = down[:] = weights
            self.saturated, self.constant = 0.0, -float(np.einsum("i,i", weights, log_y))
            return Likelihood.GAMMA, intercept
        up[:] = weights * y
        exact = np.where(y > 0, log_y, -1000.0)  # a predictor that fits the row exactly
        self.constant = float(self.family.log_density(y, exact, weights, np.ones(1)).sum())
        if theta is None:
            offset -= log_y
            down[:] = weights * positive
            self.saturated = 0.0
            return Likelihood.POISSON, intercept
        offset -= math.log(theta)
        down[:] = weights * theta
        self.saturated = -float(
            (up * np.log1p(theta / positive) + down * np.log1p(y / theta)).sum()
        )
        return Likelihood.NEGATIVE_BINOMIAL, intercept

    def _constant_response(self) -> ValueError:
        y = self.design.y
        how = (
            f"is {y[0]:.10g} in every row used" if np.ptp(y) == 0 else "follows the offset exactly"
        )
        return ValueError(f"the response {self.design.response_name} is constant: it {how}")


def check_responses(name: str, family: Family, y: FloatArray, index: Any) -> None:
    """Refuse the first response that the family cannot have."""
    wrong, rule = family.outside_range(y)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"the {family.name} response {shorten(name)} must {rule}, but is {y[row]:.10g} in row "
            f"{shorten(str(index[row]), 40)}"
        )
