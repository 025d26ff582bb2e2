"""One run of R's BAS."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import BoolArray, FloatArray, IntArray
from pybas.priors.coefficients import CoefficientPrior
from pybas.priors.models import ModelPrior
from pybas.testing import session
from pybas.testing.reference.problem import Fields

# The R names that are not the Python names with dots for underscores.
_R_NAMES = {
    "bernoulli": "Bernoulli",
    "bernoulli_heredity": "Bernoulli",  # the caller supplies the heredity
    "cch": "CCH",
    "eb_global": "EB.global",
    "eb_local": "EB.local",
    "ic_prior": "IC.prior",
    "jeffreys": "Jeffreys",
    "lambda_": "lambda",
    "mcmc_iterations": "MCMC.iterations",
    "tcch": "tCCH",
    "testbf_prior": "testBF.prior",
    "tg": "TG",
}


@dataclass(frozen=True, eq=False)
class Query:
    """A call of `coef`, `predict` or `fitted`, and the fields of its result to compare.

    Besides the result's own fields, "interval" and "mean_interval" stand for `confint`.
    """

    method: str
    fields: tuple[str, ...]
    estimator: str = "BMA"
    top: int | None = None
    type: str | None = None
    newdata: pd.DataFrame | None = None
    rows: IntArray | None = None  # training rows: to predict, or that `newdata` stands for
    in_pybas: Mapping[str, Any] | None = None  # pybas's arguments, if `newdata` is a design

    def arguments(self) -> dict[str, Any]:
        """The arguments that pybas and BAS share, but for the rows."""
        given = {
            "estimator": self.estimator,
            "n_models" if self.method == "coef" else "top": self.top,
            "type": self.type,
        }
        if self.method == "predict" and set(self.fields) - {"fit", "ypred"}:
            given["se_fit"] = True
        return {name: value for name, value in given.items() if value is not None}

    def __str__(self) -> str:
        rows = None if self.newdata is None else "new rows"
        return call_name(self.method, self.estimator, self.top, self.type, rows)


def call_name(method: str, estimator: str, top: int | None, *details: str | None) -> str:
    """A call as the report names it, such as "predict(BMA, top 5, new rows)"."""
    parts = [estimator, f"top {top}" if top else None, *details]
    return f"{method}({', '.join(filter(None, parts))})"


@dataclass(frozen=True, kw_only=True, eq=False)
class BasRun:
    """What BAS returned. Fields have their pybas names."""

    versions: str
    names: list[str]
    which: BoolArray  # models x columns, without the intercept
    priorprobs: FloatArray
    models: Fields  # the fields of the models in `detailed`
    detailed: IntArray  # positions: every model, but only some in a recording of a large run
    misaligned: bool  # some fields still list models that the others have dropped
    probne0: FloatArray
    g: FloatArray | None
    answers: dict[Query, Fields]  # or {"error": R's message}


def run_bas(
    fitter: str,
    formula: str,
    data: pd.DataFrame,
    arguments: Mapping[str, Any],
    queries: Sequence[Query] = (),
    *,
    admitted: BoolArray | None = None,
    one_by_one: bool = False,
    priorprobs: FloatArray | None = None,
    then: tuple[str, Mapping[str, Any]] | None = None,
    seed: int | None = None,
) -> BasRun:
    """Run `bas.lm` or `bas.glm`.

    Args:
        fitter: "bas_lm" or "bas_glm".
        formula: R evaluates this, so it must never be a user's text.
        data: The data frame.
        arguments: The fitter's other arguments, as pybas spells them.
        queries: What to ask of the fit.
        admitted: Models x columns: keep just these after the search, and renormalise.
        one_by_one: Score each admitted model by a call of its own, instead of searching.
        priorprobs: For the admitted models, in place of those of the model prior.
        then: A function to apply to the fit, such as "eb_global", and its arguments.
        seed: For R's generator.
    """
    requests = [
        {
            "method": query.method,
            "fields": np.array(query.fields),
            "arguments": _r_arguments(query.arguments()),
            "newdata": query.newdata,
            "rows": query.rows if query.newdata is None else None,
        }
        for query in queries
    ]
    driver = session.script("driver.R")
    call = r_name(fitter), formula, data, _r_arguments(arguments)
    models = admitted, one_by_one, priorprobs
    try:
        output = session.call(driver, *call, *models, then and _r_call(*then), requests, seed)
    except session.RError as error:
        raise session.RError(f"BAS could not fit these data: {str(error).strip()}") from None
    parsed = {
        "versions": output["versions"][0],
        "names": list(output["names"]),
        "detailed": output.get("detailed", np.arange(len(output["which"]))),
        "misaligned": bool(output["misaligned"][0]),
        "answers": dict(zip(queries, output["answers"], strict=True)),
    }
    return BasRun(**output | parsed)


def r_name(name: str) -> str:
    """BAS's spelling of a function or an argument of pybas."""
    return _R_NAMES.get(name, name.replace("_", "."))


def _r_call(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"maker": r_name(name), "arguments": _r_arguments(arguments)}


def _r_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {r_name(name): _r_value(value) for name, value in arguments.items() if value is not None}


def _r_value(value: Any) -> Any:
    if isinstance(value, ModelPrior | CoefficientPrior):
        parameters = dataclasses.asdict(value)
        parameters.pop("d", None)  # BAS's intrinsic prior has d = 1
        return _r_call(value.name, parameters)
    return np.array(value) if isinstance(value, list | tuple) else value
