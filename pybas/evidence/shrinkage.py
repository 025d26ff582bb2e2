"""The posterior of the shrinkage u = g / (1 + g), over all models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybas._array_checks import check_numbers
from pybas._blas import one_blas_thread
from pybas._checks import check_number
from pybas._typing import FloatArray, IntArray
from pybas.averaging.average import row_slices
from pybas.averaging.within import BLOCK_SIZE
from pybas.likelihoods.base import Prior
from pybas.results.printing import Report, Reportable
from pybas.results.state import FitState

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NEGLIGIBLE = 1e-14
_BINS_PER_UNIT = 64  # of log E[1 - u], within which models are merged for the quantiles
_GRID_POINTS = 4096
# From values at -1, 0, 1 and 2 to those at 32 points from 0 towards 1.
_CUBIC = np.linalg.solve(np.vander([-1, 0, 1, 2]).T, np.vander(np.arange(32) / 32, 4).T)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Shrinkage(Reportable):
    """What `Fit.shrinkage_posterior` returns: the posterior of u, given that a model has slopes.

    Attributes:
        null_probability: The probability of the models without slopes, which shrink nothing.
    """

    null_probability: float
    prior: Prior
    # For each model, or each node of a rule that stands for all of them:
    rank: IntArray
    statistic: FloatArray
    weights: FloatArray
    complement: FloatArray  # E[1 - u]
    spread: FloatArray  # Var[u]

    @property
    @one_blas_thread
    def mean(self) -> float:
        """The posterior mean."""
        return float(np.clip(1 - self.weights @ self.complement, 0, 1))

    @property
    @one_blas_thread
    def sd(self) -> float:
        """The posterior standard deviation."""
        deviations = self.complement - self.complement[self.weights.argmax()]
        deviations -= self.weights @ deviations
        return float(np.sqrt(max(self.weights @ (self.spread + deviations**2), 0)))

    @property
    def has_density(self) -> bool:
        """False if each model has one value of g."""
        return self.prior.is_mixture

    @one_blas_thread
    def density(self, u: ArrayLike) -> FloatArray:
        """The posterior density at these values of the shrinkage."""
        if not self.has_density:
            raise ValueError(
                f"under the prior {self.prior.name} each model has one value of g, so the "
                "shrinkage has no density: see mean, sd and quantile"
            )
        points = check_numbers("u", u, 0, 1)
        total = np.zeros(points.size)
        for part in row_slices(len(self.rank), BLOCK_SIZE // max(points.size, 1)):
            posterior = self.prior.shrinkage_posterior(self.rank[part], self.statistic[part])
            total += self.weights[part] @ posterior.density(points)
        return total.clip(min=0).reshape(points.shape)[()]

    def quantile(self, q: ArrayLike) -> FloatArray:
        """The values of the shrinkage below which these shares of the posterior lie."""
        shares, (u, below) = check_numbers("q", q, 0, 1), self.distribution
        if self.has_density:
            return np.interp(shares, below, u)
        return u[below.searchsorted(shares).clip(max=len(u) - 1)]

    def confint(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval."""
        tail = (1 - check_number("level", level, above=0, below=1)) / 2
        lower, upper = self.quantile([tail, 1 - tail]).tolist()
        return lower, upper

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the density or, if each model has one g, the probabilities; and the mean."""
        from pybas.plots.evidence import plot_shrinkage

        density = self.merged.density if self.has_density else None
        return plot_shrinkage(self.distribution, self.quantile, density, self.mean, ax)

    @cached_property
    def distribution(self) -> tuple[FloatArray, FloatArray]:
        """Ascending values of u, and the probability up to each."""
        if not self.has_density:
            order = np.argsort(-self.complement, kind="stable")
            return 1 - self.complement[order], np.maximum.accumulate(self.weights[order].cumsum())
        merged = self.merged
        posterior = self.prior.shrinkage_posterior(merged.rank, merged.statistic)
        sizes, nodes, shares = posterior.complement_nodes()
        nodes = nodes.clip(1e-300, 1 - 1e-16)
        log_g = np.log1p(-nodes) - np.log(nodes)
        grid, below = np.linspace(log_g.min(), log_g.max(), _GRID_POINTS), np.zeros(_GRID_POINTS)
        for weight, end, size in zip(merged.weights, np.cumsum(sizes), sizes, strict=True):
            own = slice(end - size, end)
            masses = np.exp(_refined(np.log(shares[own])))
            cumulative = (np.cumsum(masses) - masses / 2) / masses.sum()
            below += weight * np.interp(grid, _refined(log_g[own]), cumulative, 0, 1)
        return 1 / (1 + np.exp(-grid)), np.maximum.accumulate(below / below[-1])

    @cached_property
    def merged(self) -> "Shrinkage":
        """Nearly the same posterior from far fewer models: similar ones are averaged."""
        bins = np.rint(_BINS_PER_UNIT * np.log(self.complement.clip(min=1e-300))).astype(np.int64)
        keys = bins * (self.rank.max() + 1) + self.rank
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        weights, sizes = np.bincount(group, self.weights) * 1.0, np.abs(self.weights)
        kept = np.abs(weights) > 1e-8
        totals = np.bincount(group, sizes)
        averages: dict[str, Any] = {
            name: (np.bincount(group, sizes * getattr(self, name)) / totals)[kept]
            for name in ("statistic", "complement", "spread")
        }
        return replace(self, rank=self.rank[first][kept], weights=weights[kept], **averages)

    def _report(self) -> Report:
        facts = {
            "Prior": self.prior.name,
            "Given": f"a model with slopes, which has probability {1 - self.null_probability:.4g}",
        }
        values = [self.mean, self.sd, *self.quantile([0.025, 0.5, 0.975])]
        table = pd.DataFrame([values], ["g / (1 + g)"], ["mean", "sd", "2.5%", "50%", "97.5%"])
        return Report("The posterior of the shrinkage", facts, table)


def shrinkage_posterior(state: FitState) -> Shrinkage:
    """See `Fit.shrinkage_posterior`."""
    prior = state.likelihood.prior
    rank, statistic, complement, weights = state.average(state.whole).profile()
    has_slopes = rank > 0
    if not (mass := weights[has_slopes].sum()) > 0:
        raise ValueError("no model with a slope has any posterior probability: nothing is shrunk")
    kept = has_slopes & (np.abs(weights) > _NEGLIGIBLE * mass)
    rank, statistic, complement = rank[kept], statistic[kept], complement[kept]
    spread = np.zeros(len(rank))
    if prior.is_mixture:  # the exact mixture, even if a Laplace approximation weighed the models
        nodes, shares = prior.shrinkage_posterior(rank, statistic).complement_rule(2)
        complement = (shares * nodes).sum(axis=1)
        spread = (shares * (nodes - complement[:, None]) ** 2).sum(axis=1)
    return Shrinkage(
        null_probability=float(weights[~has_slopes].sum().clip(0, 1)),
        prior=prior,
        rank=rank,
        statistic=statistic,
        weights=weights[kept] / weights[kept].sum(),
        complement=complement,
        spread=spread,
    )


def _refined(values: FloatArray) -> FloatArray:
    """Cubic interpolation between evenly spaced values, save the first and the last."""
    if len(values) < 4:
        return values
    return (np.array([values[i : len(values) - 3 + i] for i in range(4)]).T @ _CUBIC).ravel()
