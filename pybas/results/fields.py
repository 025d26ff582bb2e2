"""The state of a fit, and the fields that are read off it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import FloatArray, IntArray
from pybas.averaging.within import ModelFits, Scales, WithinModels
from pybas.design.design import Design
from pybas.priors._bayes_factor import Variance
from pybas.priors.models import ModelPrior
from pybas.results.matrices import Ragged, with_intercept
from pybas.search.settings import Settings
from pybas.search.summary import PosteriorSummary
from pybas.space.model_space import ModelSpace


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FitFields(ABC):
    """These attributes are all that a fit holds. The rest is computed when first read.

    Per-model fields run over the stored models, the most probable first. Per-column fields are
    Series with `Intercept` first. A field that the search did not produce is None.

    Attributes:
        design: The rows and columns used.
        coefficient_prior: The prior on the coefficients, resolved for this design.
        settings: The model prior, the constraints, the search's options and where it runs.
        space: The admissible models.
        posterior: What the search found.
    """

    design: Design
    coefficient_prior: Any
    settings: Settings
    space: ModelSpace
    posterior: PosteriorSummary
    data_warnings: tuple[str, ...]
    search_warnings: tuple[str, ...]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    @abstractmethod
    def within(self) -> WithinModels:
        """The posterior of the coefficients, given a model."""

    @abstractmethod
    def _explained(self, fits: ModelFits) -> FloatArray:
        """The R^2 of each fit."""

    # The inputs.

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.design.recipe.formula

    @property
    def modelprior(self) -> ModelPrior:
        """The prior on models."""
        assert self.settings.modelprior is not None
        return self.settings.modelprior

    @property
    def seed(self) -> int:
        """The seed that repeats the search, also if none was given."""
        assert isinstance(self.settings.options.seed, int)
        return self.settings.options.seed

    @property
    def n(self) -> int:
        """The number of rows used."""
        return len(self.design.y)

    @property
    def n_vars(self) -> int:
        """The number of columns, with the intercept."""
        return len(self.design.names) + 1

    @property
    def namesx(self) -> pd.Index:
        """The names of the columns, `Intercept` first."""
        return self._names.copy()  # so that naming one result's index names no other

    @property
    def x(self) -> pd.DataFrame:
        """The design matrix: uncentred, with the intercept."""
        matrix = np.column_stack([np.ones(self.n), self.design.x])
        return pd.DataFrame(matrix, self.design.index, self.namesx, copy=False)

    @property
    def y(self) -> pd.Series:
        """The response."""
        return pd.Series(
            self.design.y, self.design.index, name=self.design.response_name, copy=True
        )

    @property
    def model(self) -> pd.DataFrame:
        """The response and the design's columns, for the rows used."""
        table = self.x.iloc[:, 1:]
        table.insert(0, self.design.response_name, self.design.y, allow_duplicates=True)
        return table

    @property
    def weights(self) -> pd.Series:
        """The weight of each row."""
        weights = 1.0 if self.design.weights is None else self.design.weights.copy()
        return pd.Series(weights, self.design.index, name="weights")

    @property
    def mean_x(self) -> pd.Series:
        """The weighted mean of each column but the intercept."""
        return pd.Series(self.within.means, self.namesx[1:], name="mean_x", copy=True)

    @property
    def terms(self) -> dict[str, list[str]]:
        """The columns of each term of the formula."""
        names = self.design.names
        return {term.label: [names[j] for j in term.columns] for term in self.design.terms}

    @property
    def xlevels(self) -> Mapping[str, tuple[str, ...]]:
        """The levels of each factor."""
        return self.design.recipe.levels

    @property
    def contrasts(self) -> dict[str, str | FloatArray]:
        """The coding of each factor: a name such as "contr.treatment", or the caller's matrix."""
        return self.design.recipe.contrasts

    @property
    def include_always(self) -> IntArray:
        """The 0-based columns that the argument of this name asked for, and the intercept."""
        return np.append(0, self.design.columns_of(self.settings.constraints.include_always) + 1)

    # The search.

    @property
    def warnings(self) -> tuple[str, ...]:
        """The text of each warning that fitting gave."""
        return self.data_warnings + self.search_warnings

    @property
    def method(self) -> str:
        """The search that ran: "enumerate" whenever it covered the whole space."""
        return self.posterior.method

    @property
    def exact(self) -> bool:
        """Whether the results are sums over the whole space of models."""
        return self.posterior.exact

    @property
    def n_visited(self) -> int:
        """How many models were scored."""
        return self.posterior.n_visited

    @property
    def n_skipped(self) -> int:
        """How many models an enumeration proved negligible without scoring them."""
        return self.posterior.n_skipped

    @property
    def skipped_mass(self) -> float:
        """An upper bound on the posterior probability of the skipped models."""
        return self.posterior.skipped_mass

    @property
    def coverage(self) -> float:
        """The posterior probability of the stored models; an estimate unless `exact`."""
        return self.posterior.coverage

    @property
    def n_models(self) -> int:
        """How many models are stored."""
        return len(self.posterior.postprobs)

    @property
    def n_unique(self) -> int:
        """How many different models the search found."""
        return int(self.posterior.details.get("n_unique", self.n_visited))

    @property
    def search_order(self) -> IntArray | None:
        """The positions of the stored models in order of discovery, if the search has one."""
        return read_only(self.posterior.search_order)

    # By column.

    @property
    def probne0(self) -> pd.Series:
        """PosteriorSummary inclusion probabilities."""
        return self._by_column("probne0", self.posterior.inclusion, 1)

    @property
    def probne0_se(self) -> pd.Series:
        """Their Monte Carlo errors: 0 if `exact`, and NaN if the search cannot tell."""
        return self._by_column("probne0_se", self.posterior.inclusion_se, 0)

    @property
    def probne0_rn(self) -> pd.Series:
        """Inclusion probabilities from prior times marginal, renormalised over the models found."""
        values = self.posterior.details.get("probne0_rn", self.posterior.inclusion)
        return self._by_column("probne0_rn", values, 1)

    @property
    def probne0_mcmc(self) -> pd.Series | None:
        """The share of a chain's steps that held each column."""
        return self._detail_by_column("probne0_mcmc", 1)

    @property
    def probs_mcmc(self) -> pd.Series | None:
        """BAS's name for `probne0_mcmc` under "MCMC+BAS"."""
        return self.probne0_mcmc

    @property
    def rhat(self) -> pd.Series | None:
        """How far the chains disagree on each column: near 1 if they agree."""
        return self._detail_by_column("rhat", np.nan)

    @property
    def ess(self) -> pd.Series | None:
        """The effective sample size of each inclusion probability."""
        return self._detail_by_column("ess", np.nan)

    # By stored model.

    @cached_property
    def which(self) -> Ragged:
        """Each model's columns: ascending, 0-based, with 0 for the intercept."""
        return with_intercept(self.posterior.models)

    @cached_property
    def size(self) -> IntArray:
        """The number of columns, with the intercept."""
        return read_only(self.posterior.models.sizes + 1)

    @cached_property
    def rank(self) -> IntArray:
        """`size`, less the aliased columns."""
        return read_only(self._stored_fits.rank + 1)

    @property
    def rank_deficient(self) -> bool:
        """Whether some stored model has an aliased column."""
        return bool((self.rank < self.size).any())

    @property
    def postprobs(self) -> FloatArray:
        """PosteriorSummary probabilities. After an enumeration they add up to `coverage`."""
        return read_only(self.posterior.postprobs)

    @property
    def postprobs_rn(self) -> FloatArray:
        """Probabilities from prior times marginal, renormalised over the models found."""
        return read_only(self.posterior.details.get("postprobs_rn", self.posterior.postprobs))

    @property
    def postprobs_mcmc(self) -> FloatArray | None:
        """The share of a chain's steps spent in each model."""
        return read_only(self.posterior.details.get("postprobs_mcmc"))

    @property
    def logmarg(self) -> FloatArray:
        """Log marginal likelihoods, with BAS's constant for the prior."""
        return read_only(self.posterior.logmarg)

    @cached_property
    def priorprobs(self) -> FloatArray:
        """Prior probabilities with BAS's constants, so not always normalised."""
        return read_only(np.exp(self.posterior.log_prior))

    @cached_property
    def r2(self) -> FloatArray:
        """The share of the variation, or for a GLM of the deviance, that each model explains."""
        return read_only(self._explained(self._stored_fits))

    @property
    def shrinkage(self) -> FloatArray:
        """The posterior mean of g / (1 + g), which multiplies the slopes in `mle`."""
        return read_only(self._stored_scales.shrinkage)

    @property
    def df(self) -> FloatArray:
        """BAS's degrees of freedom."""
        return read_only(self._stored_scales.df)

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(["Intercept", *self.design.names])

    @cached_property
    def _stored_fits(self) -> ModelFits:
        return self.within.fit(self.posterior.models)

    @cached_property
    def _stored_scales(self) -> Scales:
        return self.within.moments(self._stored_fits, Variance.BAS_COEF)

    def _call(self, function: str, priors: Mapping[str, object]) -> str:
        arguments = {**priors, **self.settings.arguments()}
        listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        return f"{function}({self.formula!r}, data, {listed})"

    def _by_column(self, name: str, values: FloatArray, intercept: float) -> pd.Series:
        return pd.Series(np.append(float(intercept), values), self.namesx, name=name, copy=False)

    def _detail_by_column(self, name: str, intercept: float) -> pd.Series | None:
        values = self.posterior.details.get(name)
        return None if values is None else self._by_column(name, values, intercept)


def read_only(array: Any) -> Any:
    """Results are computed from these arrays later, so sorting one in place must not work."""
    if array is None:
        return None
    view = array.view()
    view.flags.writeable = False
    return view
