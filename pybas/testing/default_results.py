"""`coef` and `predict` as they are called by default, beside the independent calculation.

BAS has no counterpart of their standard deviations, which are the posterior's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.fit.base import Fit
from pybas.space.index_sets import IndexSets
from pybas.testing.bas import call_name
from pybas.testing.findings import Findings
from pybas.testing.new_data import NewData
from pybas.testing.reference.averages import Reference, mixture
from pybas.testing.reference.least_squares import triangle
from pybas.testing.reference.moments import GlmMoments, LinearMoments
from pybas.testing.reference.problem import Problem

_TIE = 1e-6  # models whose distances differ by less, relatively, are both a right BPM


@dataclass(frozen=True, eq=False)
class ModelAverage:
    """Models, fitted by the reference, and the weights with which an average takes them."""

    reference: Reference
    columns: IntArray  # the design's columns that the reference has
    weights: FloatArray
    stored: IntArray  # the positions of the models that the fit stores, from which the BPM comes
    top: int | None = None  # the argument `top` with which the fit gives this average

    @classmethod
    def of(
        cls, problem: Problem, models: IndexSets, weights: FloatArray, top: int | None = None
    ) -> "ModelAverage":
        """`problem` has all the columns, and a g that does not depend on the list of models."""
        columns = np.union1d(models.indices, [0])
        which: BoolArray = np.zeros((len(models), len(columns)), dtype=bool)
        which[models.owners, np.searchsorted(columns, models.indices)] = True
        narrowed = replace(problem, x=problem.x[:, columns])
        reference = Reference(narrowed, which, np.ones(len(models)))
        return cls(reference, columns, weights / weights.sum(), np.arange(len(models)), top)

    @cached_property
    def moments(self) -> LinearMoments | GlmMoments:
        return (LinearMoments if self.reference.problem.is_linear else GlmMoments)(self.reference)

    def predictors(self, x: FloatArray) -> FloatArray:
        """Models x rows: the linear predictor without an offset. x has all the columns."""
        return self.reference.linear_predictors(np.arange(len(self.weights)), x[:, self.columns])

    def best_predictive(self, x: FloatArray, preferred: int) -> IntArray:
        """The stored model nearest to the average on the rows x; in a tie, the preferred one."""
        # These few rows have the mean and the cross-products of x, and so the same distances.
        mean = (x := x[:, self.columns]).mean(axis=0)
        probes = np.vstack([mean, mean + triangle(x - mean)])
        eta = self.reference.linear_predictors(np.arange(len(self.weights)), probes)
        gaps = (eta - self.weights @ eta)[self.stored]
        distances = len(x) * gaps[:, 0] ** 2 + np.sum((gaps[:, 1:] - gaps[:, :1]) ** 2, axis=1)
        ties = np.flatnonzero(distances <= distances.min() * (1 + _TIE) + _TIE**3 * distances.max())
        best = self.stored[preferred if preferred in ties else distances.argmin()]
        return self.columns[self.reference.which[best]]


@dataclass(frozen=True, eq=False)
class DefaultResults:
    """Compares each estimator, on some rows of the fit and on the same rows as new data."""

    findings: Findings
    fit: Fit
    problem: Problem  # as for `ModelAverage.of`
    rows: IntArray
    new: NewData | None
    tolerances: dict[str, float]

    def compare(self, average: ModelAverage) -> None:
        fit, new, top = self.fit, self.new, average.top
        most_probable = fit.posterior.models[int(fit.postprobs.argmax())]
        median = np.flatnonzero(fit.probne0.to_numpy()[1:] > 0.5)
        for estimator, models, limit in (
            ("BMA", average, top),
            ("HPM", self._alone(most_probable), None),
            ("MPM", self._alone(median), None),
            ("BPM", self._best_predictive(average, None), top),
        ):
            self._coefficients(models, estimator, limit)
            self._fitted(models, estimator, limit)
            if estimator == "BPM" and new is not None:
                models = self._best_predictive(average, new)
            self._predictions(models, estimator, limit)

    def _best_predictive(self, average: ModelAverage, new: NewData | None) -> ModelAverage:
        x, given = (self.problem.x, {}) if new is None else (new.x, new.arguments())
        chosen = self.fit.predict(estimator="BPM", top=average.top, **given).best
        assert chosen is not None
        return self._alone(average.best_predictive(x, int(chosen[0])))

    def _alone(self, columns: IntArray) -> ModelAverage:
        return ModelAverage.of(self.problem, IndexSets.from_lists([columns]), np.ones(1))

    def _coefficients(self, average: ModelAverage, estimator: str, top: int | None) -> None:
        moments, every = average.moments, np.arange(len(average.weights))
        variances = moments.predictor_variances(moments.origin[None]), moments.slope_variances()
        mean, sd = np.zeros((2, self.fit.n_vars))
        held = np.append(0, average.columns + 1)
        mean[held], sd[held] = mixture(
            average.weights, average.reference.coefficients(every), np.hstack(variances)
        )
        ours, call = self.fit.coef(top, estimator), call_name("coef", estimator, top)
        sizes = np.maximum(np.abs(mean), np.where(np.isfinite(sd), sd, 0))
        self._check(f"{call}.postmean", ours.postmean, mean, "postmean", sizes)
        self._check(f"{call}.postsd", ours.postsd, sd, "postsd", sd)

    def _fitted(self, average: ModelAverage, estimator: str, top: int | None) -> None:
        problem, rows = self.problem, self.rows
        expected = average.weights @ average.predictors(problem.x[rows]) + problem.offset[rows]
        ours = self.fit.fitted(estimator=estimator, top=top).iloc[rows]
        sizes = np.maximum(np.abs(expected), np.std(problem.y) if problem.is_linear else 1)
        self._check(call_name("fitted", estimator, top), ours, expected, "fit", sizes)

    def _predictions(self, average: ModelAverage, estimator: str, top: int | None) -> None:
        problem, rows, new = self.problem, self.rows, self.new
        x, given = (problem.x[rows], {}) if new is None else (new.x, new.arguments())
        eta = average.predictors(x) + problem.offset[rows]
        variances = average.moments.predictor_variances(x[:, average.columns])
        means, variances, noise = average.moments.responses(eta, variances)
        mean, of_mean = mixture(average.weights, means, variances)
        _, of_response = mixture(average.weights, means, variances + noise / problem.weights[rows])

        ours = self.fit.predict(se_fit=True, estimator=estimator, top=top, **given)
        frame = ours.to_frame().iloc[rows if new is None else slice(None)]
        call = call_name("predict", estimator, top, None if new is None else "new rows")
        sizes = np.maximum(np.abs(mean), np.std(problem.y))
        self._check(f"{call}.fit", frame["fit"], mean, "fit", sizes)
        for field, expected in zip(frame.columns[1:], (of_mean, of_response), strict=True):
            self._check(f"{call}.{field}", frame[field], expected, "se_fit", expected)

    def _check(
        self, quantity: str, ours: ArrayLike, expected: FloatArray, field: str, scale: FloatArray
    ) -> None:
        name, tolerance = f"default {quantity}", self.tolerances[field]
        self.findings.check(name, ours, expected, tolerance, scale=scale, other="the reference")
