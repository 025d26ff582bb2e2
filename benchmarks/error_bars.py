"""Are the Monte Carlo errors honest? Over many seeds, how often the exact value is within two.

The exact values come from an enumeration. An honest error covers about 95% of the time, and its
z-scores have a root mean square near 1. "Worst column" is the least coverage of any one column, so
it is below the truth by chance. A CSV file with 35 columns takes about a minute to enumerate.
"""

import time
import warnings

import harness
import numpy as np
import pandas as pd

import pybas


def near_copies():
    data = harness.problem(200, 23)
    noise = np.random.default_rng(2).standard_normal((2, len(data)))
    return data.assign(copy1=data.x1 + 0.02 * noise[0], copy2=data.x1 + 0.02 * noise[1])


def two_groups():
    """Either of two groups of three columns explains y, and no one column stands in for another."""
    data = harness.problem(200, 24, slopes=(), correlation=0)
    total = data.x1 + data.x2 + data.x3
    return data.assign(x6=total - data.x4 - data.x5, y=data.y + total)


def with_interactions():
    data = harness.problem(150, 6, slopes=(0.3, -0.2))
    return data.assign(y=data.y + 0.3 * data.x2 * data.x5 + 0.2 * data.x1 * data.x3)


def problems():
    uniform = {"modelprior": pybas.uniform()}
    equal = harness.problem(100, 25, slopes=[0.3] * 8, correlation=0.5, equicorrelated=True)
    yield "two near-copies of a predictor", pybas.bas_lm, "y ~ .", near_copies(), {}
    yield "25 equicorrelated columns", pybas.bas_lm, "y ~ .", equal, uniform
    yield "two groups of three columns", pybas.bas_lm, "y ~ .", two_groups(), {}
    yield "heredity", pybas.bas_lm, "y ~ .^2", with_interactions(), {"force_heredity": True}
    yield "logistic", pybas.bas_glm, "y ~ .", harness.problem(200, 14, family="binomial"), {}
    if settings.csv:
        yield settings.csv, pybas.bas_lm, "y ~ .", pd.read_csv(settings.csv), uniform


def check(table, title, function, formula, data, options):
    if function is pybas.bas_lm:
        options = {"prior": "g-prior", **options}
    exact = function(formula, data, method="enumerate", keep=1, **options).probne0.to_numpy()[1:]
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        fits = (
            function(formula, data, method=settings.method, seed=seed, **options)
            for seed in range(settings.seeds)
        )
        runs = np.array([(fit.probne0[1:], fit.probne0_se[1:]) for fit in fits])
    misses, errors = runs[:, 0] - exact, runs[:, 1]
    in_doubt = (exact > 1e-6) & (exact < 1 - 1e-6)
    z = (misses / errors.clip(min=1e-300))[:, in_doubt]
    covered = np.abs(z) <= 2
    table.add(
        title,
        f"{covered.mean():.1%}",
        f"{covered.mean(axis=0).min():.0%}",
        f"{np.sqrt(np.mean(z**2)):.2f}",
        f"{np.abs(misses).max():.1g}",
        harness.duration((time.process_time() - began) / settings.seeds),
    )


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--method", default="informed", help='or "Gibbs", "MCMC", "AMCMC"')
    parser.add_argument("--csv", help="one more problem: a file with a column y; uniform prior")
    settings = harness.start(parser)
    headings = ["Within 2 errors", "Worst column", "RMS z", "Largest miss", "CPU a fit"]
    results = harness.Table(f'Error bars of "{settings.method}"', "Problem", *headings)
    for problem in problems():
        check(results, *problem)
