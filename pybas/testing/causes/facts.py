"""What a cause is, and what its condition may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybas._typing import BoolArray, FloatArray
from pybas.testing.bas import BasRun, Query
from pybas.testing.findings import Cause
from pybas.testing.reference.averages import Reference


class Facts:
    """What the conditions look at. Arrays run over the models that BAS describes in detail."""

    def __init__(self, run: BasRun, reference: Reference):
        self.run, self.reference, self.problem = run, reference, reference.problem
        self.bas = run.models
        self.prior, self.n = self.problem.prior, len(self.problem.y)
        self.alpha = self.problem.parameters.get("alpha", np.nan)
        self.k = self.expected("rank") - 1
        self.unexplained = reference.fits.unexplained[run.detailed]
        self.aliased = self.expected("rank") < self.expected("size")
        self.weighted = bool(np.any(self.problem.weights != 1))

    def expected(self, field: str) -> Any:
        """A field of the independent calculation."""
        return self.reference.models[field][self.run.detailed]

    def rounding(self) -> FloatArray:
        """A bound on the relative error of a residual sum of squares from raw cross-products."""
        fits, problem = self.reference.fits, self.problem
        uncentred = problem.weights @ problem.y**2 / fits.norms[-1] ** 2
        amplification = (uncentred + fits.inflation[self.run.detailed]) * np.sqrt(self.n)
        return 10 * np.finfo(float).eps * amplification / np.maximum(self.unexplained, 1e-300)


@dataclass(frozen=True)
class ModelCause(Cause):
    """A cause of differences in the given fields of single models.

    `bound`, if given, is the largest difference in a field that the cause can produce.
    """

    fields: tuple[str, ...]
    condition: Callable[[Facts], BoolArray | bool]
    bound: Callable[[Facts, str], FloatArray | float] = lambda facts, field: np.inf


@dataclass(frozen=True)
class CallCause(Cause):
    """A cause of differences in the given fields of `coef`, `predict` or `fitted`."""

    fields: tuple[str, ...]
    condition: Callable[[Facts, Query], BoolArray | bool]
