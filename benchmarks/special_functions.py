"""The special functions on vectors, beside BAS's, and the cost of a log Bayes factor."""

import harness
import numpy as np

import pybas
from pybas.priors.linear import resolve_linear_prior

COUNT = 5000


def special_functions(rng):
    table = harness.Table("Special functions, per value", "Function", "pybas", "BAS", "Ratio")
    for regime, size in [("small", 5), ("large", 300)]:
        a, b, r = rng.uniform(0.5, [[size / 5 + 1], [size], [3]], (3, COUNT))
        x, y = rng.uniform(-2 * size, 2 * size, COUNT), rng.uniform(0, 0.9, COUNT)
        values = {"a": a, "b": b, "ab": a + b, "r": r, "x": x, "y": y, "s": abs(x), "v": 1 + y}
        calls = [
            (pybas.hypergeometric2f1, "r a ab y", "mapply(hypergeometric2F1, {})"),
            (pybas.hypergeometric1f1, "a ab x", "hypergeometric1F1({}, laplace = exact)"),
            (pybas.phi1, "a r ab x y", "phi1({}, log = TRUE)"),
            (pybas.trcch, "a b r s v y", "trCCH({}, log = TRUE)"),
        ]
        for function, names, r_call in calls:
            arguments = [values[name] for name in names.split()]
            ours = harness.best_time(lambda f=function, given=arguments: f(*given, log=True))
            code = f"suppressWarnings({r_call.format(names.replace(' ', ', '))})"
            theirs = harness.bas_time(code, setup="exact <- logical(length(a))", **values)
            label = f"`{function.__name__}`, {regime} arguments"
            table.add(label, *harness.side_by_side(ours / COUNT, theirs / COUNT))


def bayes_factors(rng):
    table = harness.Table(
        "One model's score, n = 200, k = 10",
        *("Prior", "Computed afresh", "Log marginal in a search", "Moments in a search"),
    )
    bounds = 0.4, 0.6
    e = rng.uniform(*bounds, COUNT)
    for name in ("g-prior", "BIC", "EB-local", "ZS-null", "JZS", "hyper-g", "robust", "intrinsic"):
        kernel = resolve_linear_prior(name, None, 200, 20).bayes_factor()
        works = [
            lambda kernel=kernel: kernel.scores(10, e, exact=True),
            lambda kernel=kernel: kernel.run_log_marginals(10, e, *bounds),
            lambda kernel=kernel: kernel.run_moments(10, e, *bounds),
        ]
        table.add(name, *(harness.duration(harness.best_time(work) / COUNT) for work in works))


if __name__ == "__main__":
    harness.start(harness.parser(__doc__))
    special_functions(np.random.default_rng(1))
    bayes_factors(np.random.default_rng(2))
