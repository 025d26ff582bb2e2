"""The result of `ridge_path`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybas._array_checks import check_numbers
from pybas._blas import one_blas_thread
from pybas._checks import check_choice, check_count, check_flag, check_number
from pybas._typing import FloatArray
from pybas.conjugate.centring import centre
from pybas.conjugate.directions import every_axis, least_squares_factors
from pybas.conjugate.fit import ConjugateFit, describe_data
from pybas.conjugate.posterior import ConjugatePosterior
from pybas.conjugate.priors import (
    MAX_PARAMETER,
    NoisePrior,
    by_slope,
    check_positive,
    flat_prior,
    ridge_prior,
)
from pybas.conjugate.results import coefficient_table
from pybas.conjugate.standard_form import StandardForm
from pybas.design.design import Design
from pybas.design.limits import check_size
from pybas.results.printing import Report, Reportable

if TYPE_CHECKING:
    from pybas.plots.style import AxesLike

CRITERIA = {"loo": "leave-one-out error", "logmarg": "marginal likelihood"}
_MAX_KAPPAS = 100_000
_MARGIN = 1e3  # the factor by which the default grid extends past the squared singular values
_ROWS_PRINTED = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RidgePath(Reportable):
    """Ridge regressions over a grid of penalties. Tables are by penalty, and made when first read.

    Attributes:
        kappas: The penalties, in ascending order.
        warnings: The text of each warning that fitting gave.
    """

    form: StandardForm
    noise: NoisePrior
    kappas: pd.Index
    warnings: tuple[str, ...] = ()

    @classmethod
    @one_blas_thread
    def of_design(
        cls,
        design: Design,
        kappas: ArrayLike | None,
        n_kappas: int,
        standardize: bool,
        noise: NoisePrior,
        warnings: tuple[str, ...] = (),
    ) -> Self:
        """`ridge_path` for a design that is already built."""
        n_kappas = check_count("n_kappas", n_kappas, at_least=2, at_most=_MAX_KAPPAS)
        grid, n_slopes = None if kappas is None else _check_kappas(kappas), len(design.names)
        check_size("the path", n_kappas if grid is None else len(grid), n_slopes)
        data = centre(design)
        if not data.norms.any():
            raise ValueError("the formula has no predictor that varies, so nothing can be shrunk")
        if grid is not None and grid[0] == 0:
            least_squares_factors(design, data, every_axis(n_slopes), "kappa = 0")
        prior = ridge_prior(data, np.zeros(n_slopes), check_flag("standardize", standardize))
        form = StandardForm(design, data, prior)
        if grid is None:
            low, high = form.values[-1] ** 2 / _MARGIN, form.values[0] ** 2 * _MARGIN
            grid = np.geomspace(low, high, n_kappas)
        form.check_proper(noise, grid[-1])
        return cls(form=form, noise=noise, kappas=pd.Index(grid, name="kappa"), warnings=warnings)

    @property
    def singular_values(self) -> FloatArray:
        """The non-zero singular values of the centred, weighted columns, in descending order."""
        return self.form.values.copy()

    @cached_property
    def shrinkage(self) -> pd.DataFrame:
        """The factors s^2 / (s^2 + kappa), with a column for each singular value s."""
        return pd.DataFrame(self.form.shrinkage(self._grid), self.kappas, copy=False)

    @property
    def effective_df(self) -> pd.Series:
        """The sum of the shrinkage factors. It does not count the intercept."""
        return self._series("effective_df", self.form.shrinkage(self._grid).sum(axis=1))

    @property
    def logmarg(self) -> pd.Series:
        """The log marginal likelihood, as in `ConjugateFit.logmarg`. It is -inf at kappa = 0."""
        values, is_positive = np.full(len(self.kappas), -np.inf), self._grid > 0
        values[is_positive] = self.form.log_marginal(self.noise, self._grid[is_positive])
        return self._series("logmarg", values)

    @property
    def loo_error(self) -> pd.Series:
        """The weighted mean squared error of predicting each row from the others."""
        return self._series("loo_error", self._loo_errors)

    def coef(self, *, centered: bool = True) -> pd.DataFrame:
        """The posterior means, penalties x coefficients.

        Args:
            centered: Whether the intercept is the value at the columns' means, or at x = 0.
        """
        form, centered = self.form, check_flag("centered", centered)
        return coefficient_table(form, form.y_mean, form.slopes(self._grid), centered, self.kappas)

    def best_kappa(self, by: str = "loo") -> float:
        """The penalty of the grid with the smallest "loo" error, or the largest "logmarg"."""
        is_loo = check_choice("by", by, CRITERIA) == "loo"
        return float(self.kappas[(self.loo_error if is_loo else -self.logmarg).argmin()])

    @one_blas_thread
    def fit(self, kappa: float | str = "loo") -> ConjugateFit:
        """The whole posterior at any penalty, or at the best by "loo" or by "logmarg"."""
        if isinstance(kappa, str):
            kappa = self.best_kappa(check_choice("kappa", kappa, CRITERIA))
        if check_number("kappa", kappa, at_least=0):
            posterior = ConjugatePosterior(self.form, self.noise, check_positive("kappa", kappa))
        else:
            design = self.form.design
            form = StandardForm(design, centre(design), flat_prior(len(design.names)))
            posterior = ConjugatePosterior(form, self.noise, 1.0)
        return ConjugateFit(posterior, self.warnings)

    def risk(self, beta: Any, phi: float | None = None) -> pd.DataFrame:
        """Columns `total`, `squared_bias` and `variance`: `ConjugateFit.risk` along the path."""
        variance = self.form.sampling_variance(self._grid) / self.noise.true_phi(phi)
        bias = self.form.squared_bias(by_slope("beta", beta, self.form.design), self._grid)
        columns = {"total": bias + variance, "squared_bias": bias, "variance": variance}
        return pd.DataFrame(columns, self.kappas)

    def to_frame(self) -> pd.DataFrame:
        """Columns `effective_df`, `logmarg` and `loo_error`."""
        return pd.concat([self.effective_df, self.logmarg, self.loo_error], axis=1)

    def plot(
        self,
        which: Any = "trace",
        *,
        against: str = "kappa",
        subset: Any = None,
        ax: "AxesLike" = None,
    ) -> Any:
        """Draw the path, with a line at the best penalty by each criterion.

        Args:
            which: "trace" for the slopes, "loo" or "logmarg" for a criterion, or a list of these.
            against: "kappa", on a log scale that leaves out zero, or "df".
            subset: The slopes to trace, by name or position among them. By default all or, of
                more than 60, the 30 largest. The six largest are named.
            ax: Matplotlib axes to draw on, one for each picture.

        Returns:
            The axes, or an array of them if `which` is a list.
        """
        from pybas.plots.ridge import PathTables, plot_path

        prior, first = self.form.prior, int(self.form.design.has_intercept)
        tables = PathTables(
            self.effective_df,
            lambda name: self.loo_error if name == "loo" else self.logmarg,
            self.best_kappa,
            lambda: self.coef().iloc[:, first:] * np.sqrt(prior.precision),
            "Standardized slope" if prior.detail else "Slope",
        )
        return plot_path(tables, which, against, subset, ax)

    @property
    def _grid(self) -> FloatArray:
        return self.kappas.to_numpy()

    @cached_property
    def _loo_errors(self) -> FloatArray:
        return self.form.loo_errors(self._grid)

    def _series(self, name: str, values: FloatArray) -> pd.Series:
        return pd.Series(values, self.kappas, name=name, copy=True)

    def _report(self) -> Report:
        table, ends = self.to_frame(), self._grid[[0, -1]]
        facts = describe_data(self.form.design, self.warnings) | {
            "Penalties": f"{len(table):,} from {ends[0]:.4g} to {ends[1]:.4g}"
            + self.form.prior.detail,
            "Noise": str(self.noise),
        }
        shown = np.linspace(0, len(table) - 1, _ROWS_PRINTED).round().astype(int).tolist()
        for criterion, label in CRITERIA.items():
            best = self.best_kappa(criterion)
            remark = ", at the end of the grid" if best in ends else ""
            facts[f"Best by {criterion}"] = f"kappa = {best:.5g} ({label}){remark}"
            shown.append(self.kappas.get_loc(best))
        table = table.iloc[np.unique(shown)].rename(index="kappa = {:.5g}".format)
        return Report("Ridge path", facts, table)


def _check_kappas(kappas: ArrayLike) -> FloatArray:
    grid = check_numbers("kappas", kappas, 0, MAX_PARAMETER)
    if grid.ndim != 1 or not 0 < len(grid) <= _MAX_KAPPAS:
        raise ValueError(
            f"kappas must list from 1 to {_MAX_KAPPAS:,} penalties, but has shape {grid.shape}; "
            "n_kappas= sets the size of the default grid"
        )
    return np.unique(grid)
