"""The families and links of generalized linear models."""

import re
from dataclasses import dataclass

import numpy as np

from pybas._checks import check_choice, check_number
from pybas._typing import BoolArray, FloatArray

LINKS = {
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "gamma": ("log",),
    "negative_binomial": ("log",),
}
SMALLEST_THETA, LARGEST_THETA = 1e-6, 1e12

# R's spellings: Gamma(link = "log"), binomial(probit), negative.binomial(theta = 2).
_CALL = re.compile(r"([\w. -]{1,30})\(([^()]{0,80})\)")
_LARGEST_PREDICTOR = 700.0
_LARGEST_DRAWN_MEAN = 1e18
# Linear predictors for which the variance function neither rounds to 0 nor overflows.
_RANGE_WITH_VARIANCE = {
    "logit": (-30.0, 30.0),
    "probit": (-7.0, 7.0),
    "cloglog": (-30.0, 3.3),
    "log": (-300.0, 300.0),
}


@dataclass(frozen=True)
class Family:
    """The distribution of the response, and how its mean follows from the linear predictor.

    Attributes:
        name: "binomial", "poisson", "gamma" or "negative_binomial".
        link: "logit", "probit", "cloglog" or "log".
        theta: The negative binomial has variance mu + mu^2 / theta. None until it is estimated.
    """

    name: str
    link: str
    theta: float | None = None

    def __str__(self) -> str:
        theta = "" if self.theta is None else f", theta = {self.theta:.6g}"
        return f"{self.name} with the {self.link} link{theta}"

    def outside_range(self, y: FloatArray) -> tuple[BoolArray, str]:
        """Which responses the family cannot have, and what they must be."""
        if self.name == "binomial":
            return (y < 0) | (y > 1), "lie between 0 and 1"
        if self.name == "gamma":
            return y <= 0, "be positive"
        return (y < 0) | (np.abs(y - np.rint(y)) > 1e-7), "be a count: 0, 1, 2, ..."

    def mean(self, eta: FloatArray) -> FloatArray:
        """The inverse link."""
        if self.link == "probit":
            from scipy.special import ndtr

            return ndtr(eta)
        if self.link == "logit":
            return 1 / (1 + _exp(-eta))
        return _exp(eta) if self.link == "log" else -np.expm1(-_exp(eta))

    def mean_slope(self, eta: FloatArray, mean: FloatArray) -> FloatArray:
        """The derivative of the inverse link, given its value."""
        if self.link == "probit":
            return np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi)
        if self.link == "logit":
            return mean / (1 + _exp(eta))
        return mean if self.link == "log" else np.exp(eta - _exp(eta))

    def variance(self, mean: FloatArray) -> FloatArray:
        """Of a response of weight 1; for the Gamma family, up to the dispersion."""
        if self.name == "binomial":
            return mean * (1 - mean)
        if self.name == "gamma":
            return mean**2
        return mean if self.theta is None else mean + mean**2 / self.theta

    @property
    def variance_bend(self) -> float:
        """The coefficient of the squared mean in `variance`."""
        return {"binomial": -1.0, "gamma": 1.0}.get(self.name, 1 / (self.theta or np.inf))

    def derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The score and the expected information in eta, for a weight and a dispersion of 1."""
        eta = eta.clip(*_RANGE_WITH_VARIANCE[self.link])
        mean = self.mean(eta)
        slope = self.mean_slope(eta, mean)
        factor = slope / self.variance(mean)
        return factor * (y - mean), factor * slope

    def log_density(
        self, y: FloatArray, eta: FloatArray, weights: FloatArray, dispersion: FloatArray
    ) -> FloatArray:
        """Each row's log likelihood times its weight. The arguments broadcast.

        A binomial weight is the number of trials, and its coefficient is included.
        """
        from scipy.special import betaln, gammaln

        if self.name == "binomial":
            log_success, log_failure = self._log_probabilities(eta)
            ways = -np.log1p(weights) - betaln(weights * y + 1, weights * (1 - y) + 1)
            ways = np.where((y == 0) | (y == 1), 0, ways)
            return ways + weights * (y * log_success + (1 - y) * log_failure)
        if self.name == "gamma":
            shape, log_ratio = 1 / dispersion, np.log(y) - eta
            kernel = shape * (np.log(shape) + log_ratio - _exp(log_ratio))
            return weights * (kernel - gammaln(shape) - np.log(y))
        if self.theta is None:
            return weights * (y * eta - _exp(eta) - gammaln(y + 1))
        odds = eta - np.log(self.theta)
        ways = -np.log(y + self.theta) - betaln(y + 1, self.theta)
        return weights * (ways + y * odds - (y + self.theta) * np.logaddexp(0, odds))

    def draw(
        self,
        eta: FloatArray,
        weights: FloatArray,
        dispersion: FloatArray,
        rng: np.random.Generator,
    ) -> FloatArray:
        """New responses, each the mean of `weights` observations. NaN where `eta` is."""
        is_missing = np.isnan(eta) | np.isnan(weights)
        mean = self.mean(np.where(is_missing, 0, eta))
        weights = np.where(weights > 0, weights, 1)
        if self.name == "binomial":
            trials = np.rint(weights).clip(1, _LARGEST_DRAWN_MEAN).astype(np.int64)
            draws = rng.binomial(trials, mean) / trials
        elif self.name == "gamma":
            draws = rng.gamma(weights / dispersion, mean * dispersion / weights)
        else:
            mean = np.minimum(mean, _LARGEST_DRAWN_MEAN)
            if self.theta is not None:
                mean = rng.gamma(weights * self.theta, mean / (weights * self.theta))
            draws = rng.poisson(np.minimum(mean * weights, _LARGEST_DRAWN_MEAN)) / weights
        return np.where(is_missing, np.nan, draws)

    def _log_probabilities(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        from scipy.special import log_expit, log_ndtr

        if self.link == "cloglog":
            hazard = _exp(np.maximum(eta, -40))
            return np.where(eta < -40, eta, np.log(-np.expm1(-hazard))), -_exp(eta)
        log_distribution = log_expit if self.link == "logit" else log_ndtr
        return log_distribution(eta), log_distribution(-eta)


def resolve_family(
    family: str | Family,
    link: str | None = None,
    dispersion: float | None = None,
    theta: float | None = None,
) -> Family:
    """Check the arguments of `bas_glm` that describe the family."""
    given: dict[str, object] = {}
    if isinstance(family, Family):
        given, family = {"link": family.link, "theta": family.theta}, family.name
    elif isinstance(family, str) and (call := _CALL.fullmatch(family.strip())):
        family, given = call[1], _arguments_of(call[2])
    spelling = re.sub(r"[. -]", "_", family.strip()) if isinstance(family, str) else family
    name = check_choice("family", spelling, LINKS)

    if dispersion is not None:
        if theta is not None:
            raise ValueError("give dispersion or theta, not both: one is the other's reciprocal")
        theta = 1 / check_number(
            "dispersion",
            dispersion,
            above=0,
            at_least=1 / LARGEST_THETA,
            at_most=1 / SMALLEST_THETA,
        )
    for argument, value in {"link": link, "theta": theta}.items():
        if value is not None and given.get(argument) not in (None, value):
            raise ValueError(f"{argument} is {value!r}, but family says {given[argument]!r}")
        given[argument] = given.get(argument) if value is None else value
    chosen = LINKS[name][0] if given["link"] is None else given["link"]
    link = check_choice(f"the link of the {name} family", chosen, LINKS[name])
    if given["theta"] is None:
        return Family(name, link)
    if name != "negative_binomial":
        raise ValueError(f'dispersion and theta are for family="negative_binomial", not {name!r}')
    theta = check_number("theta", given["theta"], at_least=SMALLEST_THETA, at_most=LARGEST_THETA)
    return Family(name, link, theta)


def _arguments_of(text: str) -> dict[str, object]:
    """The link and theta in the parentheses of R's call. A bare number is theta."""
    arguments: dict[str, object] = {}
    for part in filter(str.strip, text.split(",")):
        key, _, value = (piece.strip(" '\"") for piece in part.rpartition("="))
        is_number = re.fullmatch(r"\d+\.?\d*(e[-+]?\d+)?", value) is not None
        key = check_choice(
            "an argument in family", key or ("theta" if is_number else "link"), ["link", "theta"]
        )
        arguments[key] = float(value) if is_number else value
    return arguments


def _exp(x: FloatArray) -> FloatArray:
    return np.exp(np.minimum(x, _LARGEST_PREDICTOR))
