"""Generalized linear models beside BAS's: enumeration, the methods of a fit, threads and memory.

Predictors are independent, with slopes 1, -0.5, 0.5, 0.25 and zeros, unless a row says otherwise.
sampling.py measures the efficiency of the sampler on a GLM.
"""

import time
import warnings
from functools import partial

import harness
import numpy as np

import pybas

R_FAMILIES = {"binomial": "binomial()", "poisson": "poisson()", "gamma": 'Gamma(link = "log")'}


def problem(n, p, family="binomial", **options):
    options = {"slopes": (1, -0.5, 0.5, 0.25), "correlation": 0} | options
    return harness.problem(n, p, family=family, **options)


def fit(data, **options):
    return pybas.bas_glm("y ~ .", data, **{"threads": 1} | options)


def r_fit(family="binomial", method='"BAS"'):
    return f"bas.glm(y ~ ., data = data, family = {R_FAMILIES[family]}, method = {method})"


def enumeration():
    table = harness.Table("Enumeration, one thread", "Problem", "A model", "pybas", "BAS", "Ratio")

    def add(title, data, family="binomial"):
        ours = harness.best_time(partial(fit, data, family=family))
        is_small = len(data) < 1000
        call = r_fit(family, "method" if is_small else '"BAS"')
        theirs = harness.bas_time(call, data=data, repeats=None if is_small else 1)
        each = harness.duration(ours / 2 ** (data.shape[1] - 1))
        table.add(title, each, *harness.side_by_side(ours, theirs))

    for part in ("all", "train"):
        pima = pybas.datasets.pima(part=part).rename(columns={"type": "y"})
        add(f"Pima, n = {len(pima)}, p = 7", pima)
    for family in R_FAMILIES:
        for n, p in [(100, 12), (1000, 12), (10_000, 10)]:
            add(f"{family}, n = {n:,}, p = {p}", problem(n, p, family), family)
    add("binomial, n = 1,000, p = 12, correlation 0.9", problem(1000, 12, correlation=0.9))
    add("binomial, n = 1,000, p = 12, all slopes 0.7", problem(1000, 12, slopes=[0.7] * 12))


def options():
    table = harness.Table("Options, n = 1,000, p = 12", "Option", "Time", "Times the plain fit's")
    data, counts = problem(1000, 12), problem(1000, 12, "poisson")
    cases = {
        "plain logistic": (data, {}),
        "bic_prior()": (data, {"betaprior": pybas.bic_prior()}),
        "intrinsic()": (data, {"betaprior": pybas.intrinsic()}),
        "weights": (data, {"weights": 1 + np.arange(1000) % 3}),
        "probit": (data, {"link": "probit"}),
        "cloglog": (data, {"link": "cloglog"}),
        "negative binomial, theta given": (counts, {"family": "negative_binomial", "theta": 3}),
        "an aliased column": (data.assign(x12=data.x1), {}),
        "half the models separated": (data.assign(x12=data.y * (data.index < 40)), {}),
    }
    plain = None
    for title, (frame, arguments) in cases.items():
        seconds = harness.best_time(partial(fit, frame, **arguments))
        plain = plain or seconds
        table.add(title, harness.duration(seconds), harness.ratio(seconds / plain))


def methods():
    """BAS stores every model's estimates, and pybas makes them when a method first needs them."""
    headings = "Method", "pybas", "BAS", "Ratio", "Ratio with the fit"
    table = harness.Table("Methods of a fresh fit, n = 1,000, p = 10", *headings)
    data = problem(1000, 10)
    result = fit(data)
    our_fit, their_fit = harness.best_time(partial(fit, data)), harness.bas_time(r_fit(), data=data)
    cases = {
        "coef": (lambda f: f.coef().postsd, "coef(fit)"),
        "coef and confint": (lambda f: f.coef().confint(), "confint(coef(fit))"),
        "predict": (lambda f: f.predict(data).fit, "predict(fit, data)"),
        "predict, BPM": (
            lambda f: f.predict(data, estimator="BPM").fit,
            'predict(fit, data, estimator = "BPM")',
        ),
        "predict with se_fit": (
            lambda f: f.predict(se_fit=True).se_bma_fit,
            "predict(fit, se.fit = TRUE)",
        ),
    }
    for title, (method, call) in cases.items():
        ours = harness.best_time(lambda method=method: method(result.using(threads=1)))
        theirs = harness.bas_time(call, setup=f"fit <- {r_fit()}", data=data, repeats=1)
        together = harness.ratio((their_fit + theirs) / (our_fit + ours))
        table.add(title, *harness.side_by_side(ours, theirs), together)


def threads():
    table = harness.Table("Threads, by the clock", "Problem", "One", "Two", "Ratio")
    for n, p in [(1000, 12), (1000, 16), (10_000, 10), (10_000, 13)]:
        data = problem(n, p)
        one, two = (
            harness.best_time(partial(fit, data, threads=count), clock=time.perf_counter)
            for count in (1, 2)
        )
        table.add(
            f"n = {n:,}, p = {p}", *map(harness.duration, (one, two)), harness.ratio(one / two)
        )


def enumerate_columns(p):
    fit(problem(100, p))


def memory():
    table = harness.Table("Peak memory of the process, n = 100", "Models", "Memory")
    for p in (10, 17, 21):
        table.add(f"2^{p}", harness.megabytes(harness.peak_memory(enumerate_columns, p)))


PARTS = {part.__name__: part for part in (enumeration, options, methods, threads, memory)}

if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    warnings.simplefilter("ignore", pybas.PybasWarning)
    for name in harness.start(parser).parts:
        PARTS[name]()
