"""A fit's data and prior, in BAS's terms."""

from typing import Any

import numpy as np
import pandas as pd

from pybas._typing import FloatArray
from pybas.fit.base import Fit
from pybas.priors.linear import LinearPrior
from pybas.testing.bas import r_name
from pybas.testing.reference.problem import Problem

_BAS_LINKS = {"binomial": "logit", "poisson": "log", "gamma": "log"}
_BAS_LINEAR_PRIORS = (
    *("g-prior", "hyper-g", "hyper-g-laplace", "hyper-g-n", "JZS", "ZS-null", "ZS-full"),
    *("EB-local", "EB-global", "AIC", "BIC"),
)


def problem_of(fit: Fit) -> Problem:
    """The fit's analysis in BAS's terms. Raises a ValueError if BAS lacks its prior or family."""
    design, n = fit.design, fit.n
    offset = np.zeros(n) if design.offset is None else design.offset
    if is_linear := isinstance(fit.coefficient_prior, LinearPrior):
        family, (prior, parameters) = "gaussian", _linear_prior(fit.coefficient_prior)
    else:
        family, (prior, parameters) = _family(fit), _glm_prior(fit)
    return Problem(
        x=design.x,
        y=design.y - offset if is_linear else design.y,
        weights=np.ones(n) if design.weights is None else design.weights,
        offset=offset,
        family=family,
        prior=prior,
        parameters=parameters,
    )


def bas_call(fit: Fit, problem: Problem) -> tuple[str, pd.DataFrame, dict[str, Any]]:
    """The fitter, the data for `y ~ .`, and the arguments for the likelihood and the prior."""
    data = bas_columns(problem.x)
    data.insert(0, "y", problem.y)
    arguments: dict[str, Any] = {"weights": fit.design.weights}
    if problem.is_linear:
        return "bas_lm", data, arguments | {"prior": problem.prior, **problem.parameters}
    arguments |= {"family": problem.family, "offset": fit.design.offset}
    return "bas_glm", data, arguments | {"betaprior": fit.coefficient_prior.definition}


def bas_columns(x: FloatArray) -> pd.DataFrame:
    """Design columns under plain names, because BAS pastes names into formulas."""
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])])


def _linear_prior(prior: LinearPrior) -> tuple[str, dict[str, float]]:
    if prior.name in _BAS_LINEAR_PRIORS and prior.alpha is not None:
        return prior.name, {"alpha": prior.alpha}
    if prior.g is not None:
        return "g-prior", {"alpha": prior.g}
    given = prior.definition.arguments()
    names = {"hyper_g": "hyper-g", "eb_local": "EB-local", "aic_prior": "AIC", "bic_prior": "BIC"}
    if prior.definition.name in names and given.get("n", prior.n) == prior.n:
        return names[prior.definition.name], {"alpha": given.get("alpha", prior.n)}
    raise ValueError(
        f"BAS has no prior {prior.name} for linear models, so there is nothing to compare with. "
        f"Its priors are {', '.join(_BAS_LINEAR_PRIORS)}"
    )


def _family(fit: Any) -> str:
    name, link = fit.family.name, fit.family.link
    if _BAS_LINKS.get(name) != link:
        offered = ", ".join(f"{name} ({link})" for name, link in _BAS_LINKS.items())
        raise ValueError(
            f"BAS has no family {name} ({link}), so there is nothing to compare with. Its families "
            f"are {offered}"
        )
    return name


def _glm_prior(fit: Fit) -> tuple[str, dict[str, float]]:
    prior = fit.coefficient_prior.definition
    if prior.arguments().get("d", 1) != 1:
        raise ValueError(f"BAS has no prior {prior}: its intrinsic prior has d = 1")
    return r_name(prior.name), prior.arguments()
