"""Priors on models.

Each is a weight for the number of free columns in the model, times odds for each column in it.
Under `size_by="groups"`, read "group" for "column" throughout.
The constants are BAS's, so a truncated or constrained prior does not sum to 1.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pybas._checks import check_count, check_number
from pybas._typing import FloatArray
from pybas.design.labelled import in_column_order, unlabelled, with_labels_of


@dataclass(frozen=True, repr=False)
class ModelPrior:
    """A prior on models. Make one with `uniform`, `beta_binomial` and the like."""

    name = "model_prior"

    @property
    def hyper_parameters(self) -> tuple[float, ...]:
        """Its arguments end to end, as in BAS, for which `uniform` has the probability 0.5."""
        values = [getattr(self, field.name) for field in fields(self)]
        return tuple(np.hstack(values or [0.5]).tolist())

    def log_size_weights(self, n_free: int) -> FloatArray:
        """The log prior of one model with 0, 1, ..., `n_free` free columns."""
        return np.zeros(n_free + 1)

    def column_probabilities(self, n_columns: int) -> FloatArray | None:
        """Independent inclusion probabilities of the columns, if the prior has them."""
        return None

    def for_columns(self, columns: Sequence[str]) -> Self:
        """The same prior, with any values that were given by name in the order of `columns`."""
        return self

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        listed = ", ".join(f"{name}={_short(value)}" for name, value in values if value is not None)
        return f"{self.name}({listed})"


@dataclass(frozen=True, repr=False)
class Uniform(ModelPrior):
    name = "uniform"


@dataclass(frozen=True, repr=False)
class Bernoulli(ModelPrior):
    probs: tuple[float, ...]
    name = "bernoulli"

    def column_probabilities(self, n_columns: int) -> FloatArray:
        if len(self.probs) == 1:
            return np.full(n_columns, self.probs[0])
        if len(self.probs) in (n_columns, n_columns + 1):
            return np.array(self.probs[len(self.probs) - n_columns :])
        raise ValueError(
            f"{self.name}() has {len(self.probs)} probabilities for {n_columns} columns: give one, "
            "or one for each column (with or without the intercept)"
        )

    def for_columns(self, columns: Sequence[str]) -> Self:
        return replace(self, probs=in_column_order(f"{self.name}()", self.probs, columns))


@dataclass(frozen=True, repr=False)
class BernoulliHeredity(Bernoulli):
    name = "bernoulli_heredity"


@dataclass(frozen=True, repr=False)
class BetaBinomial(ModelPrior):
    alpha: float
    beta: float
    name = "beta_binomial"

    def log_size_weights(self, n_free: int) -> FloatArray:
        # B(k + a, P - k + b) / B(a, b) as rising factorials, which stay exact for large a and b.
        included, excluded = _log_rising(self.alpha, n_free), _log_rising(self.beta, n_free)
        return included + excluded[::-1] - _log_rising(self.alpha + self.beta, n_free)[-1]


@dataclass(frozen=True, repr=False)
class TruncatedBetaBinomial(BetaBinomial):
    trunc: int
    name = "tr_beta_binomial"

    def log_size_weights(self, n_free: int) -> FloatArray:
        is_allowed = np.arange(n_free + 1) <= self.trunc
        return np.where(is_allowed, super().log_size_weights(n_free), -np.inf)


@dataclass(frozen=True, repr=False)
class TruncatedPoisson(ModelPrior):
    lambda_: float
    trunc: int
    name = "tr_poisson"

    def log_size_weights(self, n_free: int) -> FloatArray:
        sizes = np.arange(self.trunc + 1, dtype=np.float64)
        log_mass = sizes * math.log(self.lambda_) - _log_rising(1, self.trunc)
        return _shared_within_sizes(log_mass, n_free)


@dataclass(frozen=True, repr=False)
class TruncatedPower(ModelPrior):
    kappa: float
    trunc: int
    name = "tr_power_prior"

    def log_size_weights(self, n_free: int) -> FloatArray:
        log_mass = -self.kappa * math.log(self.trunc + 1) * np.arange(self.trunc + 1, dtype=float)
        return _shared_within_sizes(log_mass, n_free)


@dataclass(frozen=True, repr=False)
class SizePrior(ModelPrior):
    probs: tuple[float, ...]
    name = "size_prior"

    def log_size_weights(self, n_free: int) -> FloatArray:
        with np.errstate(divide="ignore"):
            return _shared_within_sizes(np.log(self.probs), n_free)


def uniform() -> ModelPrior:
    """Every model is equally likely.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.uniform())
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.02, 0.09, 0.23, 0.31, 0.23, 0.09, 0.02]
    """
    return Uniform()


def bernoulli(probs: ArrayLike | Mapping[str, float] = 0.5) -> ModelPrior:
    """Each column is included independently.

    Args:
        probs: One probability, or one for each column (a first one for the intercept is allowed).
            A mapping or a Series is matched by name. A probability of 1 forces a column in, and 0
            leaves it out.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.bernoulli(0.2))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.26, 0.39, 0.25, 0.08, 0.02, 0.0, 0.0]
    """
    if isinstance(probs, float) and probs == 0.5:
        return Uniform()
    return Bernoulli(_probabilities("probs", probs))


def bernoulli_heredity(
    pi: ArrayLike | Mapping[str, float] = 0.5, parents: object = None
) -> ModelPrior:
    """A Bernoulli prior on the models that strong heredity admits.

    Args:
        pi: As `probs` in `bernoulli`.
        parents: Accepted for BAS's sake and not used: the parents come from the formula.

    Examples:
        >>> prior = pybas.bernoulli_heredity(0.5)
        >>> pybas.bas_lm("SO2 ~ temp * wind", usair, modelprior=prior).n_models
        5
    """
    return BernoulliHeredity(_probabilities("pi", pi))


def beta_binomial(alpha: float = 1, beta: float = 1) -> ModelPrior:
    """Columns share an inclusion probability with a Beta(`alpha`, `beta`) prior.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.beta_binomial(1, 3))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.33, 0.25, 0.18, 0.12, 0.07, 0.04, 0.01]
    """
    return BetaBinomial(*_shapes(alpha, beta))


def tr_beta_binomial(alpha: float = 1, beta: float = 1, trunc: int | None = None) -> ModelPrior:
    """`beta_binomial` on the models with at most `trunc` free columns.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.tr_beta_binomial(1, 1, 3))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.25, 0.25, 0.25, 0.25]
    """
    return TruncatedBetaBinomial(*_shapes(alpha, beta), _truncation(trunc))


def tr_poisson(lambda_: float, trunc: int) -> ModelPrior:
    """The number of free columns is Poisson with mean `lambda_`, truncated at `trunc`.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.tr_poisson(1, 3))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.38, 0.37, 0.19, 0.06]
    """
    return TruncatedPoisson(check_number("lambda_", lambda_, above=0), _truncation(trunc))


def tr_power_prior(kappa: float = 2, trunc: int | None = None) -> ModelPrior:
    """k free columns have mass proportional to (`trunc` + 1)^(-`kappa` k), up to k = `trunc`.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.tr_power_prior(1, 3))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.75, 0.19, 0.05, 0.01]
    """
    return TruncatedPower(check_number("kappa", kappa, at_least=0), _truncation(trunc))


def size_prior(probs: ArrayLike | Callable[[int], float], trunc: int | None = None) -> ModelPrior:
    """Your own prior on the number of free columns, shared equally by the models of each size.

    Args:
        probs: The weights of 0, 1, 2, ... free columns, which are normalised; larger models are
            ruled out. Or a function of the size, which needs `trunc`.
        trunc: The largest size.

    Examples:
        >>> fit = pybas.bas_lm("SO2 ~ .", usair, modelprior=pybas.size_prior([1, 2, 1]))
        >>> fit.model_size()["prior"].round(2).tolist()
        [0.25, 0.5, 0.25]
    """
    if callable(probs):
        probs = [probs(size) for size in range(_truncation(trunc) + 1)]
    weights = [check_number("each of probs", value, at_least=0) for value in _listed(probs)]
    if trunc is not None:
        weights = weights[: _truncation(trunc) + 1]
    if not any(weights):
        raise ValueError("probs must give some size a positive weight")
    return SizePrior(tuple(weights))


def _listed(values: ArrayLike) -> Sequence[object]:
    return np.atleast_1d(np.asarray(values, dtype=object)).tolist()


def _probabilities(name: str, given: ArrayLike | Mapping[str, float]) -> tuple[float, ...]:
    probabilities = [check_number(f"each of {name}", value) for value in _listed(unlabelled(given))]
    for value in probabilities:
        if not 0 <= value <= 1:
            raise ValueError(f"each probability in {name} must lie between 0 and 1, not {value}")
    return with_labels_of(given, probabilities)


def _shapes(alpha: float, beta: float) -> tuple[float, float]:
    return (
        check_number("the shape parameter alpha", alpha, above=0),
        check_number("the shape parameter beta", beta, above=0),
    )


def _truncation(trunc: int | None) -> int:
    if trunc is None:
        raise TypeError("trunc, the largest number of free columns in a model, is required")
    return check_count("trunc", trunc, at_least=0, at_most=10**7)


def _log_rising(start: float, count: int) -> FloatArray:
    """log(start (start + 1) ... (start + k - 1)) for k = 0, ..., count."""
    return np.concatenate([[0.0], np.cumsum(np.log(start + np.arange(count)))])


def _shared_within_sizes(log_mass: FloatArray, n_free: int) -> FloatArray:
    """Normalise masses of sizes, and divide each by the number of models of that size."""
    log_factorial = _log_rising(1, n_free)
    log_choose = log_factorial[-1] - log_factorial - log_factorial[::-1]
    padded = np.full(n_free + 1, -np.inf)
    padded[: len(log_mass)] = (log_mass - np.logaddexp.reduce(log_mass))[: n_free + 1]
    return padded - log_choose


def _short(value: float | tuple[float, ...]) -> str:
    if not isinstance(value, tuple):
        return f"{value:.10g}"
    shown = [_short(item) for item in value[:8]] + ["..."] * (len(value) > 8)
    return shown[0] if len(value) == 1 else f"[{', '.join(shown)}]"


MAKERS: dict[str, Callable[..., ModelPrior]] = {
    maker.__name__: maker
    for maker in (
        *(uniform, bernoulli, bernoulli_heredity, beta_binomial, tr_beta_binomial, tr_poisson),
        *(tr_power_prior, size_prior),
    )
}
