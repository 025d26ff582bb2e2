"""Sets numbers of pybas beside BAS's, and finds what accounts for each difference."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.testing.bas import BasRun, Query
from pybas.testing.causes.calls import CALL_CAUSES, CANCELLATION
from pybas.testing.causes.facts import Facts, ModelCause
from pybas.testing.causes.glm import GLM_CAUSES
from pybas.testing.causes.linear import LINEAR_CAUSES
from pybas.testing.comparison import distance
from pybas.testing.findings import Findings, Suspects
from pybas.testing.reference.averages import Reference
from pybas.testing.reference.problem import Fields, Problem

# The fields of single models that go into an average, the most telling first.
_AVERAGED_FIELDS = ("logmarg", "shrinkage", "intercept", "df", "r2", "mle", "mle_se")


class Judge:
    """Compares with one run of BAS. The reference is computed only if it is needed."""

    def __init__(
        self, problem: Problem, run: BasRun, tolerances: Mapping[str, float], findings: Findings
    ):
        self.run, self.tolerances, self.findings = run, tolerances, findings
        self.reference = Reference(problem, run.which, run.priorprobs)

    def model_field(self, field: str, ours: Fields, rows: IntArray) -> None:
        """Compare a field of the models at these rows of `run.models`."""
        self.findings.check(
            field,
            ours[field],
            self.run.models[field][rows],
            self.tolerances[field],
            scale=_model_scale(field, ours),
            reference=lambda: self._facts.expected(field)[rows],
            suspects=lambda: ((cause, mask[rows]) for cause, mask in self._model_suspects(field)),
            label=lambda row: f"the model {self.model_name(self.run.detailed[rows[row]])}",
        )

    def probabilities(
        self,
        quantity: str,
        ours: ArrayLike,
        theirs: ArrayLike,
        expected: Callable[[], FloatArray],
        tolerance: float | FloatArray | None = None,
    ) -> None:
        """Compare probabilities, which inherit the defects of the log marginals."""
        self.findings.check(
            quantity,
            ours,
            theirs,
            self.tolerances[quantity] if tolerance is None else tolerance,
            reference=expected,
            suspects=lambda: self._inherited(["logmarg"], np.arange(0)),
        )

    def answer(
        self,
        query: Query,
        field: str,
        ours: FloatArray,
        scale: FloatArray,
        expected: Callable[[], tuple[IntArray, Fields]],
    ) -> None:
        """Compare a field of a result. `expected` gives the models used, and the reference."""

        def suspects() -> Suspects:
            for cause in CALL_CAUSES:
                if field in cause.fields:
                    applies = cause.condition(self._facts, query)
                    # An interval has a row for each coefficient; the other fields have a column.
                    yield cause, np.reshape(applies, (-1, 1)) if field == "interval" else applies
            chosen = expected()[0]
            yield from self._inherited(_AVERAGED_FIELDS, chosen[: query.top or 1])
            if field in CANCELLATION.fields:
                yield CANCELLATION, CANCELLATION.condition(self._facts, query)

        theirs = self.run.answers[query].get(field, np.full(ours.shape, np.nan))
        self.findings.check(
            f"{query}.{field}",
            ours,
            np.reshape(theirs, ours.shape) if np.size(theirs) == ours.size else np.nan,
            self.tolerances[_tolerance_name(query, field)],
            scale=scale,
            reference=lambda: expected()[1][field].reshape(ours.shape),
            suspects=suspects,
        )

    def model_name(self, position: int) -> str:
        columns = np.flatnonzero(self.run.which[position]) + 1
        return " + ".join(self.run.names[column] for column in columns) or "with no columns"

    @cached_property
    def _facts(self) -> Facts:
        return Facts(self.run, self.reference)

    def _bas_error(self, field: str) -> FloatArray:
        """How far BAS is from the reference, by model."""
        expected = {name: self._facts.expected(name) for name in (field, "mle_se")}
        errors = distance(self.run.models[field], expected[field], _model_scale(field, expected))
        return errors.reshape(len(errors), -1).max(axis=1)

    def _model_suspects(self, field: str) -> Iterator[tuple[ModelCause, BoolArray]]:
        facts, errors = self._facts, self._bas_error(field)
        for cause in LINEAR_CAUSES if facts.problem.is_linear else GLM_CAUSES:
            if field in cause.fields:
                applies = cause.condition(facts) & (errors <= cause.bound(facts, field))
                yield cause, applies[:, None] if self.run.models[field].ndim == 2 else applies

    def _inherited(self, fields: Iterable[str], chosen: IntArray) -> Suspects:
        """The cause that most disturbs an average, if any disturbs it by a tenth of a tolerance."""
        # A model can matter to the coefficient of a column that is itself improbable.
        held = np.where(self.run.which[self.run.detailed], self.reference.probne0[1:], 1)
        shares = self._facts.expected("postprobs") / np.maximum(held.min(axis=1), 1e-300)
        in_bas = np.nan_to_num(self.run.models["postprobs"], nan=1)
        weights = np.max([shares, in_bas, np.isin(self.run.detailed, chosen)], axis=0)
        for field in (field for field in fields if field in self.run.models):
            harm = weights * np.minimum(self._bas_error(field), 1e6)
            totals = {}
            for cause, applies in self._model_suspects(field):
                totals[cause] = harm[applies.ravel()].sum()
                harm[applies.ravel()] = 0
            if totals and max(totals.values()) > self.tolerances["logmarg"] / 10:
                return [(max(totals, key=totals.__getitem__), True)]
        return []


def _tolerance_name(query: Query, field: str) -> str:
    if field.startswith("se_") or field.endswith(("sd", "interval")):
        return "postsd" if query.method == "coef" else "se_fit"
    return "postmean" if query.method == "coef" else "fit"


def _model_scale(field: str, models: Fields) -> Any:
    if field == "mle":
        return np.maximum(np.abs(models["mle"]), models["mle_se"])
    if field in ("q", "deviance", "intercept"):
        return np.maximum(np.abs(models[field]), 1)
    return models[field] if field in ("mle_se", "mse") else 1.0
