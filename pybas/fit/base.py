"""What linear and generalized linear fits have in common."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pybas._blas import one_blas_thread
from pybas._checks import check_choice, check_count, check_flag
from pybas._limits import check_table
from pybas._runner import Runner
from pybas._typing import FloatArray, IntArray, Seed
from pybas._warnings import recording, warn
from pybas.averaging import estimators
from pybas.averaging.average import Average
from pybas.design.aliasing import is_too_wide, settle_around
from pybas.design.spelling import listing
from pybas.priors._bayes_factor import Variance
from pybas.results.coefficients import AveragedCoefficients
from pybas.results.draws import Draws, draw_parameters
from pybas.results.evidence import FitEvidence
from pybas.results.fields import FitFields, read_only
from pybas.results.pictures import FitPictures
from pybas.results.predictions import AveragedPrediction, rows_of, rows_within
from pybas.results.printing import (
    Report,
    Reportable,
    counted,
    describe_conventions,
    describe_search,
)
from pybas.results.selection import ModelDrawer, Selection
from pybas.results.span import Span, describe_unidentified, probable_columns
from pybas.results.summary import Summary
from pybas.search.dispatch import LISTING_METHODS, check_checkpoint, search
from pybas.search.samplers.calibration import Calibration
from pybas.search.samplers.effective_size import has_chains
from pybas.search.samplers.listing import burn_in_counts, first_draw_probabilities
from pybas.search.samplers.revision import keeps_its_models, rescore
from pybas.search.settings import Settings, choose_space
from pybas.search.summary import PosteriorSummary
from pybas.space.model_space import ModelSpace

_INCLUSION_HEADING = "P(B != 0 | Y)"
_MAX_DRAWS = 10**7


class Fit(FitFields, FitEvidence, FitPictures, Reportable):
    """The posterior over models, and everything that follows from it."""

    _TITLE: ClassVar[str]
    _CENTERED: ClassVar[bool]  # where `coef` takes the intercept by default
    _PREDICTION: ClassVar[type[AveragedPrediction]] = AveragedPrediction

    @classmethod
    @one_blas_thread
    def search(
        cls,
        scorer: Any,
        settings: Settings,
        warnings: Sequence[str],
        earlier: PosteriorSummary | None = None,
    ) -> Self:
        """Settle the model space, search it, and wrap the result.

        Args:
            scorer: A `Scorer` with a `prior`, which has `excludes_null`.
            settings: The other arguments of the fit.
            warnings: Those that building the design gave.
            earlier: A partial search whose models are to be scored again, in place of a new one.
        """
        settings = settings.for_columns(scorer.design.names)
        with recording() as search_warnings:
            modelprior, space = choose_space(
                scorer.design, settings, scorer.enumeration_limit, scorer.prior.excludes_null
            )
            check_checkpoint(scorer, space, settings.options, settings.runner)
            if unidentified := describe_unidentified(scorer.design, space):
                warn(unidentified)
            scorer, posterior = cls._explore(scorer, space, settings, earlier)
        # The executor may be shut down before the fit is read, and a checkpoint is for one search.
        runner = Runner(settings.runner.threads, None, settings.runner.progress)
        fit = cls(
            design=scorer.design,
            coefficient_prior=scorer.prior,
            settings=replace(settings, modelprior=modelprior, runner=runner),
            space=space,
            posterior=posterior,
            data_warnings=tuple(warnings),
            search_warnings=tuple(dict.fromkeys(search_warnings)),
            **cls._own_state(scorer),
        )
        fit.__dict__["scorer"] = scorer  # the data need not be reduced again
        if earlier is None and is_too_wide(*fit.design.x.shape):
            return fit._with_aliasing_settled(settings)
        return fit

    def _with_aliasing_settled(self, settings: Settings) -> Self:
        """Wide data show only in a search which columns meet in a model. It may have to repeat."""
        design = self.design
        settled = settle_around(design.x, probable_columns(design, self.posterior.inclusion))
        if settled.moved:
            scorer = replace(self, design=replace(design, x=settled.x)).scorer
            again = replace(settings, runner=replace(settings.runner, checkpoint=None))
            return self.search(scorer, again, self.data_warnings)
        new = [t for t in settled.warnings(design.names, design.index) if t not in self.warnings]
        for text in new:
            warn(text)
        return replace(self, search_warnings=(*self.search_warnings, *new)) if new else self

    @property
    @abstractmethod
    def scorer(self) -> Any:
        """What scores models: a cached property, built from the design and the prior."""

    @property
    def whole_posterior(self) -> Selection:
        """All the models, stored or not, as far as lists and draws can describe them."""
        return self._whole_averages[Variance.POSTERIOR].selection

    @cached_property
    def freq(self) -> IntArray | None:
        """How often a chain was in each model."""
        if self.exact and (options := self.settings.options).method == "MCMC+BAS":
            return burn_in_counts(self.scorer, self.space, options, self.posterior.models)
        return read_only(self.posterior.details.get("freq"))

    @cached_property
    def sampleprobs(self) -> FloatArray | None:
        """The probability with which a sampler proposed each model, or would have at first."""
        if self.exact and (options := self.settings.options).method in LISTING_METHODS:
            return first_draw_probabilities(self.scorer, self.space, options, self.posterior.models)
        return read_only(self.posterior.details.get("sampleprobs"))

    def summary(self, n_models: int = 5) -> pd.DataFrame:
        """The inclusion probabilities, and the most probable models side by side.

        Below a 0/1 row for each column come BF (the Bayes factor against the best of those shown),
        PostProbs and R2 (both to 4 places), dim (the size) and logmarg.
        """
        count = min(check_count("n_models", n_models), self.n_models)
        top, logmarg = self.posterior.models.take(slice(count)), self.logmarg[:count]
        table = np.full((self.n_vars + 5, count + 1), np.nan)
        table[0], table[1:-5, 0] = 1, self.posterior.inclusion
        table[1:-5, 1:] = top.to_matrix(self.n_vars - 1).T
        table[-5:, 1:] = [
            np.exp(logmarg - logmarg.max()),
            self.postprobs[:count].round(4),
            self._explained(self.within.fit(top)).round(4),
            top.sizes + 1,
            logmarg,
        ]
        return Summary(
            table,
            ["Intercept", *self.design.names, "BF", "PostProbs", "R2", "dim", "logmarg"],
            [_INCLUSION_HEADING, *(f"model {i + 1}" for i in range(count))],
        )

    def coef(
        self,
        n_models: int | None = None,
        estimator: str = "BMA",
        *,
        variance: str = "posterior",
        centered: bool | None = None,
    ) -> AveragedCoefficients:
        """The posterior of the coefficients.

        Args:
            n_models: Use only so many of the most probable models. By default, all of them.
            estimator: "BMA" averages over models. "HPM" is the most probable model, "MPM" has the
                columns with probability above one half, and "BPM" is the model whose fitted values
                are nearest to the average's.
            variance: "posterior", or "bas" for BAS's plug-in standard deviations and intervals.
            centered: Whether the intercept is the value at the columns' means, or at x = 0. By
                default, as in BAS: True for a linear model and False for a GLM.
        """
        kind, centered = _variance(variance, Variance.BAS_COEF), self._is_centered(centered)
        if n_models is not None and self._whole_drawer is None:
            n_models = min(check_count("n_models", n_models), self.n_models)
        average = self._averages(estimator, self._top("n_models", n_models), kind, self.design.x)[0]
        inclusion = np.append(1.0, self.posterior.inclusion)
        if average.selection.estimator == "MPM":
            inclusion = (inclusion > 0.5).astype(float)
        return AveragedCoefficients(
            estimate=average,
            namesx=self.namesx,
            means=self.within.means,
            centered=centered,
            inclusion=inclusion,
        )

    def predict(
        self,
        newdata: Any = None,
        se_fit: bool = False,
        *,
        type: str = "response",
        top: int | None = None,
        estimator: str = "BMA",
        variance: str = "posterior",
        weights: Any = None,
        offset: Any = None,
        na_action: str = "na.pass",
    ) -> AveragedPrediction:
        """Predict new rows, or those of the fit.

        Args:
            newdata: A frame or a mapping of arrays with the formula's variables.
            se_fit: Whether to compute standard errors. Intervals do not need them.
            type: "response" or "link". They differ only for a GLM.
            top: Use only so many of the most probable models. By default, all of them.
            estimator: As in `coef`, except that the BPM is the best for the rows being predicted.
            variance: "posterior", or "bas" for BAS's plug-in standard errors and intervals.
            weights: Those of the new rows, as an array or a column's name; by default the column
                that weighted the fit. They affect only the variance of a new response.
            offset: That of the new rows, if the fit had an `offset` argument.
            na_action: For a row with a missing value, "na.pass" predicts NaN if the estimator
                needs the value; "na.omit" drops the row; and "na.fail" refuses it.
        """
        kind, top = _variance(variance, Variance.BAS_PREDICT), self._top("top", top)
        se_fit, type = (
            check_flag("se_fit", se_fit),
            check_choice("type", type, ["response", "link"]),
        )
        rows = rows_of(self.design, newdata, weights=weights, offset=offset, na_action=na_action)
        average, pool = self._averages(estimator, top, kind, rows.x)
        if newdata is not None:
            self._span_of(average.selection).check(rows.x, rows.index)
        return self._PREDICTION(
            estimate=average, pool=pool, rows=rows, with_se=se_fit, namesx=self.namesx, type=type
        )

    def fitted(
        self,
        type: str = "link",
        estimator: str = "BMA",
        top: int | None = None,
        *,
        na_action: str = "na.pass",
    ) -> pd.Series:
        """The predictions for the rows of the fit. The arguments are as in `predict`."""
        return self.predict(type=type, estimator=estimator, top=top, na_action=na_action).fit

    def draws(
        self,
        n_draws: int = 4000,
        *,
        estimator: str = "BMA",
        top: int | None = None,
        centered: bool | None = None,
        seed: Seed = None,
    ) -> Draws:
        """Independent draws of the model, the shrinkage, sigma and the coefficients.

        After an enumeration they come from all models, stored or not.

        Args:
            n_draws: How many.
            estimator: As in `coef`.
            top: As in `predict`.
            centered: As in `coef`.
            seed: A whole number or a NumPy generator. It also fixes `Draws.responses`.
        """
        n_draws = check_count("n_draws", n_draws, at_most=_MAX_DRAWS)
        mean_size = int(self.posterior.inclusion.sum()) + 1
        check_table("the draws", n_draws, mean_size, "lower n_draws")
        if seed is not None and not isinstance(seed, np.random.Generator):
            seed = check_count("seed", seed, at_least=0)
        rng, centered = np.random.default_rng(seed), self._is_centered(centered)
        top = self._top("top", top)
        selection = self._averages(estimator, top, Variance.POSTERIOR, self.design.x)[0].selection
        return Draws(
            parameters=draw_parameters(self.within, selection, n_draws, rng),
            within=self.within,
            rows_of=partial(rows_within, self._span_of(selection), self.design),
            namesx=self.namesx,
            centered=centered,
            response_seed=int(rng.integers(2**63)),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one file, which `pybas.load` reads in this release and every later one.

        The file holds the rows that were used, so guard it as you guard the data. It replaces
        `path` only once it is whole.
        """
        from pybas.fit.files import save

        save(self, path)

    def refit(self, scorer: Any = None, settings: Settings | None = None) -> Self:
        """The fit of the same data under another scorer or other settings.

        After one of BAS's partial searches the stored models are scored again, as in BAS. Any other
        search runs again, so that the result is as exact as this one.
        """
        earlier = self.posterior if keeps_its_models(self.posterior) else None
        settings = settings or self.settings
        return self.search(scorer or self.scorer, settings, self.data_warnings, earlier)

    def using(
        self,
        *,
        threads: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Self:
        """The same fit, whose further passes over the models run as these arguments say.

        A fit keeps the `threads` and `progress` of its call, but not its executor.
        """
        return replace(
            self, settings=replace(self.settings, runner=Runner(threads, executor, progress))
        )

    @classmethod
    def _explore(
        cls, scorer: Any, space: ModelSpace, settings: Settings, earlier: PosteriorSummary | None
    ) -> tuple[Any, PosteriorSummary]:
        """Run the search. A prior that is estimated from it returns another scorer."""
        if earlier is not None:
            return scorer, rescore(scorer, space, earlier, settings.runner)
        return scorer, search(scorer, space, settings.options, settings.runner)

    @classmethod
    def _own_state(cls, scorer: Any) -> dict[str, Any]:
        """The attributes that a kind of fit adds to those of all fits."""
        return {}

    @abstractmethod
    def _describe_prior(self) -> dict[str, str]:
        """The lines of the print-out on the likelihood and the coefficient prior."""

    @property
    def _whole_drawer(self) -> ModelDrawer | None:
        """Draws from all models, if neither the stored ones nor a sample describe the posterior."""
        return None

    def _average(self, selection: Selection, variance: Variance) -> Average:
        return Average(self.within, selection, variance, self.settings.runner)

    @cached_property
    def _whole_averages(self) -> dict[Variance, Average]:
        """Kept, since each may cost another pass over all models."""
        whole = self._select_whole()
        return {variance: self._average(whole, variance) for variance in Variance}

    def _select_whole(self) -> Selection:
        posterior = self.posterior
        if has_chains(posterior) and posterior.details.get("calibrated"):
            calibration = Calibration(self.scorer, self.space, posterior, self.settings.runner)
            return Selection("BMA", whole=posterior, calibration=calibration)
        return Selection("BMA", whole=posterior, draw_whole=self._whole_drawer)

    def _averages(
        self, estimator: str, top: int | None, variance: Variance, x: FloatArray
    ) -> tuple[Average, Average]:
        """The estimator's average, and the pool that it was chosen from."""
        estimator = check_choice("estimator", estimator, estimators.ESTIMATORS)
        if estimator == "HPM":
            pool = self._average(estimators.most_probable(self.posterior, 1, "HPM"), variance)
        elif estimator == "MPM":
            pool = self._average(estimators.median_model(self.posterior), variance)
        elif top is None:
            pool = self._whole_averages[variance]
        else:
            pool = self._average(estimators.most_probable(self.posterior, top), variance)
        if estimator == "BPM":
            return self._average(estimators.best_predictive(pool, x), variance), pool
        return pool, pool

    @cached_property
    def _span(self) -> Span:
        return Span.of(self.design, probable_columns(self.design, self.posterior.inclusion))

    def _span_of(self, selection: Selection) -> Span:
        if selection.chosen is None:
            return self._span
        models, weights = selection.chosen.models, selection.chosen.weights
        inclusion = models.sum_by_index(weights, self.space.n_columns)
        return Span.of(self.design, probable_columns(self.design, inclusion))

    def _top(self, name: str, top: int | None) -> int | None:
        if top is not None and (top := check_count(name, top)) > self.n_models:
            raise ValueError(
                f"{name} is {top:,}, but the fit stores {counted(self.n_models, 'model')}: leave "
                "it out to use the whole posterior"
            )
        return top

    def _is_centered(self, centered: bool | None) -> bool:
        return self._CENTERED if centered is None else check_flag("centered", centered)

    def _report(self) -> Report:
        facts = {
            "Formula": self.formula,
            "Data": f"{counted(self.n, 'row')}, {counted(self.n_vars - 1, 'column')}",
            **self._describe_prior(),
            "Model prior": repr(self.modelprior),
        }
        if (is_constant := np.ptp(self.design.x, axis=0) == 0).any():
            constant = listing(self.namesx[1:][is_constant])
            facts["Data"] += f". The data say nothing of a constant column: {constant}"
        if (is_equation := np.count_nonzero(self._span.equations, axis=0) > 1).any():
            facts["Aliasing"] = self._span.describe(is_equation)
        limits = self.settings.constraints.describe()
        if len(self.space.forced):
            limits.insert(0, f"always in: {listing(self.namesx[self.space.forced + 1])}")
        if limits:
            facts["Constraints"] = "; ".join(limits)
        facts |= describe_conventions(self.design, self.space, self.modelprior)
        facts |= describe_search(self.posterior)
        for number, text in enumerate(self.warnings, 1):
            facts[f"Warning {number}" if len(self.warnings) > 1 else "Warning"] = text
        table = pd.DataFrame({_INCLUSION_HEADING: self.probne0})
        if not self.exact and np.isfinite(self.posterior.inclusion_se).all():
            table["MC error"] = self.probne0_se.round(4)
        return Report(self._TITLE, facts, table, _INCLUSION_HEADING)


def force_heredity_bas(object: Fit, prior_prob: float = 0.5) -> Fit:
    """The fit restricted to the models that strong heredity admits, with its prior renormalised.

    Args:
        object: A result of `bas_lm` or `bas_glm`.
        prior_prob: Accepted for BAS's sake; BAS does not use it either.
    """
    if not isinstance(object, Fit):
        raise TypeError(
            f"object must be a result of bas_lm or bas_glm, not {type(object).__name__}"
        )
    constraints = replace(object.settings.constraints, force_heredity=True, normalised=True)
    return object.refit(settings=replace(object.settings, constraints=constraints))


def _variance(variance: str, bas: Variance) -> Variance:
    is_bas = check_choice("variance", variance, ["posterior", "bas"]) == "bas"
    return bas if is_bas else Variance.POSTERIOR
