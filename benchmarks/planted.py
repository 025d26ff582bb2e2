"""How often the default search finds a mode that was planted in the data.

Each problem is fitted twice: by default, and from a start at the true model, which shows what is
right. They agree if no inclusion probability differs by more than 0.1.
"""

import itertools
import re
import time
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass

import harness
import numpy as np
from scipy.special import expit

import pybas

TOLERANCE = 0.1
COLUMNS = {
    "independent": {"correlation": 0},
    "autoregressive": {"correlation": 0.6},
    "equicorrelated": {"correlation": 0.5, "equicorrelated": True},
}
SHAPES = [(100, 500), (100, 1000), (200, 2000), (80, 250), (120, 3000), (250, 700)]


@dataclass(frozen=True)
class Problem:
    kind: str  # "equal" or "normal" effects, or a "total" less its items
    n: int
    p: int
    size: int  # of the true model
    columns: str
    logistic: bool = False

    def draw(self, seed):
        """The data, and the true model as 0s and 1s."""
        rng = np.random.default_rng([seed, zlib.crc32(repr(self).encode())])
        data = harness.problem(self.n, self.p, slopes=(), seed=rng, **COLUMNS[self.columns])
        true = rng.choice(self.p, self.size, replace=False)
        x = data.iloc[:, 1 + true].to_numpy()
        if self.kind == "total":
            net = rng.standard_normal(self.n)
            data.iloc[:, 1 + true[0]] = x[:, 1:].sum(axis=1) + 0.2 * net
            signal, noise = 2 * net, 2
        else:
            slopes = rng.standard_normal(self.size)
            signal, noise = x @ (np.sign(slopes) if self.kind == "equal" else slopes), 0.5
        if self.logistic:
            data["y"] = rng.binomial(1, expit(signal))
        else:
            data["y"] = signal + noise * rng.standard_normal(self.n)
        return data, np.isin(np.arange(self.p), true)

    def fit(self, data, **options):
        options |= {"threads": 1, "progress": False}
        if not self.logistic:
            return pybas.bas_lm("y ~ .", data, **options)
        # Chains crawl among the larger models that separate the responses, so both are limited.
        options |= {"modelprior": pybas.tr_beta_binomial(1, 1, self.size + 2), "mc_error": 0.02}
        return pybas.bas_glm("y ~ .", data, mcmc_iterations=2000, **options)


def groups():
    """Each row of the table: its label, and its problems."""

    def crossed(kinds, shapes, logistic=False):
        return [
            Problem(kind, *shape, columns, logistic)
            for kind, shape, columns in itertools.product(kinds, shapes, COLUMNS)
        ]

    for divisor, (n, p) in itertools.product([10, 5, 4], SHAPES):
        label = f"n/{divisor} effects, {n} x {p:,}"
        yield label, crossed(["equal", "normal"], [(n, p, n // divisor)])
    yield "total and items", crossed(["total"], [(250, 80, 9), (350, 500, 7), (250, 3000, 5)])
    yield "logistic, total and items", crossed(["total"], [(400, 50, 7), (250, 260, 4)], True)
    yield "logistic, 12 effects", crossed(["equal", "normal"], [(220, 240, 12)], True)


def outcome(problem, seed):
    """What became of the default fit, and its CPU time."""
    data, truth = problem.draw(seed)
    began = time.process_time()
    fit = problem.fit(data, seed=seed)
    seconds = time.process_time() - began
    reference = problem.fit(data, seed=seed + 1, bestmodel=truth, mc_error=0.02)
    if (fit.probne0 - reference.probne0).abs().max() <= TOLERANCE:
        return "agree", seconds
    return "warned" if fit.state.search_warnings else "silent", seconds


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1000], help="a data set for each")
    parser.add_argument("--rows", default="", help="a regular expression that picks rows")
    options = harness.start(parser)
    warnings.simplefilter("ignore", pybas.PybasWarning)
    headings = "Problems", "Agree", "Differ, and warn", "Differ silently", "Median time"
    table = harness.Table("The default search beside a start at the truth", *headings)
    for label, problems in groups():
        if re.search(options.rows, label):
            results = [outcome(*case) for case in itertools.product(problems, options.seeds)]
            counts = Counter(name for name, _ in results)
            median = harness.duration(np.median([seconds for _, seconds in results]))
            table.add(label, counts["agree"], counts["warned"], counts["silent"], median)
