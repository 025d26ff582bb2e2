"""Every public function beside BAS, on small and large inputs; and what each option costs.

A call that reads `fit` is timed alone, on a new fit each time, so it pays for whatever the fit
left to be computed when first read. The last ratio adds the time of the fit on both sides.
"""

import contextlib
import math
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import pybas
import pybas.sklearn

STRONG = (30, -20, 10, 5, 5, 3, 3, 1)
SECONDS_TO_REPEAT = 0.3  # a call and its fit are repeated only while they have taken less


def lm(ours="", theirs="", formula="y ~ ."):
    """A call of bas_lm and that of bas.lm, given their further arguments."""
    return (
        f'bas_lm("{formula}", data, threads=1, {ours})'.replace(", )", ")"),
        f"bas.lm({formula}, data, {theirs})".replace(", )", ")"),
    )


def glm(ours="", theirs='method = "BAS"', family="binomial"):
    r_family = 'Gamma("log")' if family == "gamma" else f"{family}()"
    return (
        f'bas_glm("y ~ .", data, family="{family}", threads=1, {ours})'.replace(", )", ")"),
        f"bas.glm(y ~ ., {r_family}, data, {theirs})",
    )


def searches(call, methods=("BAS", "deterministic", "MCMC", "MCMC+BAS", "AMCMC")):
    """BAS's searches at their default arguments."""
    return [call(f'method="{method}"', f'method = "{method}"') for method in methods]


def with_factors(data, count, levels=3):
    """The first `count` predictors cut into factors."""
    names = data.columns[1 : count + 1]
    return data.assign(**{x: pd.Categorical(pd.qcut(data[x], levels).cat.codes) for x in names})


# A call is Python code, or a pair of that and the R code that does the same.
COEFFICIENTS = [
    ("fit.coef().to_frame()", "coef(fit)"),
    ("fit.coef().confint()", "confint(coef(fit))"),
]
RESULTS = [
    *COEFFICIENTS,
    ("str(fit), fit.summary()", "capture.output(print(fit)); summary(fit)"),
    ("fit.which, fit.r2, fit.mle, fit.mle_se, fit.shrinkage", "fit$mle"),
    ("fit.coef().conditionalmeans", "coef(fit)$conditionalmeans"),
    ("fit.fitted()", "fitted(fit)"),
    ("fit.predict(new).fit", 'predict(fit, new, type = "response")'),
    ("fit.predict(new).ypred", "predict(fit, new)$Ypred"),
    ('fit.predict(new, estimator="BPM").fit', 'predict(fit, new, estimator = "BPM")'),
    ('fit.predict(new, estimator="HPM").fit', 'predict(fit, new, estimator = "HPM")'),
    ("list2matrix_which(fit)", "list2matrix.which(fit)"),
    ('list2matrix_bas(fit, "mle")', 'list2matrix.bas(fit, "mle")'),
    "fit.draws(seed=1).responses(new)",
]
LINEAR_RESULTS = [
    ("which_matrix(fit.which, fit.n_vars)", "which.matrix(fit$which, fit$n.vars)"),
    ('fit.predict(new, estimator="MPM").fit', 'predict(fit, new, estimator = "MPM")'),
    ('fit.update("BIC")', 'update(fit, "BIC")'),
    ("eb_global(fit)", "EB.global(fit)"),
]
ERRORS = [
    ("fit.predict(new, True).to_frame()", "predict(fit, new, se.fit = TRUE)"),
    ("fit.predict(new, True).se_fit", "predict(fit, new, se.fit = TRUE)$se.fit"),
    ("fit.predict(new).confint()", "confint(predict(fit, new, se.fit = TRUE))"),
]
EVIDENCE = [
    "fit.inclusion(), fit.model_size(), fit.jointness()",
    "fit.shrinkage_posterior().mean",
    'fit.sensitivity(["BIC", "hyper-g", "robust"])',
    "fit.log_predictive_density(new)",
    "fit.loo()",
    'fit.save("saved"), load("saved")',
]
ANSWERS = [
    "fit.coef().confint()",
    "fit.predict(new, True).to_frame()",
    'fit.predict(new, estimator="BPM").fit',
    "fit.predict(new).confint()",
]
ONE_MODEL = [
    ('bayes_outlier("y ~ .", data, k=3)', "Bayes.outlier(lm(y ~ ., data), k = 3)"),
    ('eplogprob("y ~ .", data)', "eplogprob(lm(y ~ ., data))"),
    ("eplogprob_marg(y, x)", "eplogprob.marg(y, x)"),
    'conjugate_lm("y ~ .", data).summary()',
    'ridge_path("y ~ .", data).to_frame()',
]
BAYESGLM = ("bayesglm_fit(np.c_[np.ones(len(y)), x], y)", "bayesglm.fit(cbind(1, x), y)")
REGRESSOR = ("pybas.sklearn.BASRegressor().fit(x, y).predict(x)", "fitted(bas.lm(y ~ x))")
CLASSIFIER = (
    "pybas.sklearn.BASClassifier().fit(x, y).predict_proba(x)",
    'fitted(bas.glm(y ~ x, binomial(), method = "BAS"), type = "response")',
)
COMMAND = 'command("fit", "data.csv", "y ~ .", "--threads=1")'


@dataclass
class Problem:
    """Data, their fit, and further calls. The fit is the first row of the table."""

    label: str
    shape: tuple[int, int, int]  # rows, columns and new rows
    fit: tuple[str, str] | str
    calls: list
    options: dict = field(default_factory=dict)  # of `harness.problem`
    n_factors: int = 0

    def values(self):
        n, p, n_new = self.shape
        both = harness.problem(n + n_new, p, seed=n, **self.options)
        both = with_factors(both, self.n_factors)
        data, new = both[:n].copy(), both[n:].copy()
        return {
            "data": data,
            "new": new,
            "y": data.y.to_numpy(),
            "x": data.iloc[:, 1:].to_numpy(float),
        }


BINARY = {"family": "binomial"}
INTERACTIONS = "y ~ x1 * x2 + x3 * x4"
PROBLEMS = [
    Problem("linear", (57, 7, 20), lm(), [*COEFFICIENTS, *ERRORS[::2], *ONE_MODEL]),
    Problem("noise", (130, 11, 90), lm(), [*COEFFICIENTS, *ERRORS], {"slopes": ()}),
    Problem("strong", (75, 14, 40), lm(), COEFFICIENTS, {"slopes": STRONG}),
    Problem(
        "linear",
        (330, 14, 150),
        lm(),
        [
            *RESULTS,
            *LINEAR_RESULTS,
            *EVIDENCE,
            *searches(lm)[1:],
            lm('weights="exp(x1)"', "weights = exp(x1)"),
            lm('include_always="~ x2"', "include.always = ~ x2"),
            lm("modelprior=tr_poisson(2, 5)", "modelprior = tr.poisson(2, 5)"),
            lm(formula="y ~ . + I(x1 + x2)"),
            REGRESSOR,
            COMMAND,
        ],
    ),
    Problem(
        "factors",
        (240, 4, 40),
        lm(formula=INTERACTIONS),
        [
            lm("force_heredity=True", "force.heredity = TRUE", INTERACTIONS),
            ("force_heredity_bas(fit)", "force.heredity.bas(fit)"),
        ],
        n_factors=2,
    ),
    Problem("sampled", (160, 33, 150), lm()[0], [*searches(lm), *ANSWERS, *EVIDENCE]),
    Problem("tall", (3300, 14, 1500), lm(), [*ANSWERS, *ONE_MODEL, *EVIDENCE[3:]]),
    Problem("tall", (33_000, 14, 15_000), lm(), [*ANSWERS, *ONE_MODEL[1:], *EVIDENCE[3:], COMMAND]),
    Problem("large", (3300, 140, 150), lm()[0], [*searches(lm, ["MCMC"]), *ANSWERS, *ONE_MODEL]),
    Problem("large", (3300, 1400, 150), lm()[0], ANSWERS),
    Problem("wide", (110, 1400, 150), lm()[0], ANSWERS),
    Problem(
        "logistic",
        (420, 12, 60),
        glm(),
        [
            *RESULTS,
            *ANSWERS[1::2],
            *EVIDENCE,
            *searches(glm, ["deterministic", "MCMC", "MCMC+BAS"]),
            BAYESGLM,
            CLASSIFIER,
        ],
        BINARY,
    ),
    Problem("logistic", (4200, 10, 600), glm(), [*ANSWERS, BAYESGLM], BINARY),
    Problem("logistic", (42_000, 10, 6000), glm()[0], [*ANSWERS, BAYESGLM], BINARY),
    Problem("logistic, sampled", (700, 32, 60), glm()[0], ANSWERS, BINARY),
    Problem("Poisson", (85, 9, 60), glm(family="poisson"), ANSWERS, {"family": "poisson"}),
    Problem("Gamma", (260, 9, 60), glm(family="gamma"), ANSWERS, {"family": "gamma"}),
]


def command(*arguments):
    same_pybas = os.environ | {"PYTHONPATH": str(Path(pybas.__file__).parents[1])}
    line = [sys.executable, "-m", "pybas", *arguments]
    subprocess.run(line, check=True, capture_output=True, env=same_pybas)


def cpu_time():
    """Of this process and of the commands that it ran."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(call, setup, names):
    """The least time of a call, and the most memory that Python and NumPy allocate in it."""
    exec(setup, names)
    tracemalloc.start()
    exec(call, names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    code, times, first = compile(call, "<call>", "exec"), [], cpu_time()
    while len(times) < 3 * harness.settings.repeats and cpu_time() < first + SECONDS_TO_REPEAT:
        exec(setup, names)
        began = cpu_time()
        exec(code, names)
        times.append(cpu_time() - began)
    return min(times), peak


def time_problem(table, problem, pattern):
    label = "{}, {:,} x {:,}, {:,} new".format(problem.label, *problem.shape)
    fit, *calls = ((c, None) if isinstance(c, str) else c for c in [problem.fit, *problem.calls])
    calls = [call for call in calls if re.search(pattern, f"{label} {call[0]}")]
    if not calls:
        return
    values = problem.values()
    names = {name: getattr(pybas, name) for name in dir(pybas)}
    names |= values | {"np": np, "pybas": pybas, "command": command}
    for ours, theirs in [fit, *calls]:
        if ours == COMMAND:
            values["data"].to_csv("data.csv", index=False)
        reads_fit = re.search(r'(?<![."\w])fit\b', ours)
        seconds, peak = measure(ours, f"fit = {fit[0]}" if reads_fit else "", names)
        setup = f"fit <- {fit[1]}" if reads_fit else ""
        rival = harness.bas_time(theirs, setup=setup, repeats=1, **values) if theirs else math.nan
        if ours == fit[0]:
            fit_seconds, fit_rival = seconds, rival
        with_fit = (rival + fit_rival) / (seconds + fit_seconds) if reads_fit else math.nan
        memory = harness.megabytes(math.nan if ours == COMMAND else peak)
        times = harness.side_by_side(seconds, rival)
        table.add(label, f"`{ours}`", memory, *times, harness.ratio(with_fit))


def calls(options):
    headings = "Problem", "Call", "Memory", "pybas", "BAS", "Ratio", "With the fit"
    table = harness.Table("Every call, on one thread", *headings)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for problem in PROBLEMS:
            time_problem(table, problem, options.rows)


def variants():
    """Each option: its label, data and the arguments of bas_lm. The first is the plain case."""
    n, p = 300, 24
    plain = harness.problem(n, p)
    yield "plain", plain, {}
    yield "pure noise", harness.problem(n, p, slopes=()), {}
    yield "strong signal", harness.problem(n, p, slopes=STRONG), {}
    yield "correlation 0.999", harness.problem(n, p, correlation=0.999, equicorrelated=True), {}
    yield "30,000 rows", harness.problem(30_000, p), {}
    yield "18 rows", harness.problem(18, p), {}
    yield "weights", plain, {"weights": "exp(x1)"}
    yield "an aliased column", plain.assign(x2=plain.x1 + plain.x3), {}
    yield "3 forced terms", harness.problem(n, p + 3), {"include_always": "~ x1 + x2 + x9"}
    yield "Bernoulli", plain, {"modelprior": pybas.bernoulli(np.linspace(0.1, 0.9, p))}
    for columns, most in [(25, 12), (75, 5), (450, 3)]:
        truncated = {"modelprior": pybas.tr_beta_binomial(1, 1, most)}
        yield f"at most {most} of {columns}", harness.problem(n, columns), truncated
    for count in (5, p):
        yield f"{count} factors as groups", with_factors(plain, count), {"groups": True}
    for formula, columns, kind in [
        ("y ~ . + x1:x2 + x3:x4 + x1:x5", 23, "strong"),
        ("y ~ x1 * .", 16, "strong"),
        ("y ~ .^2", 7, "strong"),
        ("y ~ .^2 - x1:x2 - x3:x4", 7, "weak"),
    ]:
        heredity = {"formula": formula, "force_heredity": kind}
        yield f"{kind} heredity, `{formula}`", harness.problem(n, columns), heredity
    yield "keep=1,000,000", plain, {"keep": 10**6}
    for prior in (
        *("g-prior", "AIC", "BIC", "hyper-g", "hyper-g-laplace", "hyper-g-n", "hyper-g-n-exact"),
        *("ZS-full", "JZS", "robust", "intrinsic", "beta-prime", "Jeffreys", "EB-local"),
        "EB-global",
    ):
        yield prior, plain, {"prior": prior}


def per_model(options):
    title = "Options of an enumeration: every model scored, on one thread"
    table = harness.Table(title, "Option", "Models", "Per model", "Times the plain case")
    costs = []
    for label, data, arguments in variants():
        always = {"formula": "y ~ .", "method": "enumerate", "skip_mass": 0, "threads": 1}

        def fit(arguments=always | arguments, data=data):
            return pybas.bas_lm(data=data, progress=False, **arguments)

        n_models = fit().n_visited
        costs.append(harness.best_time(fit) / n_models)
        cells = harness.duration(costs[-1]), harness.ratio(costs[-1] / costs[0])
        table.add(label, f"{n_models:,}", *cells)


PARTS = {"calls": calls, "options": per_model}

if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", default="", help="a regular expression that picks calls")
    options = harness.start(parser)
    warnings.simplefilter("ignore", pybas.PybasWarning)
    for name in options.only:
        PARTS[name](options)
