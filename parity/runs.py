"""A fit beside a run of BAS that a test made itself."""

import numpy as np

from pybas.testing.findings import Findings
from pybas.testing.judge import Judge
from pybas.testing.quantities import compare_run
from pybas.testing.tolerances import tolerances


def compare(fit, problem, run, *, same_models=True):
    """The report of `compare_run` alone, for a run of BAS with all the columns."""
    judge = Judge(problem, run, tolerances(problem, fit.logmarg, fit.r2), Findings())
    compare_run(judge, fit, np.arange(fit.n_vars - 1), same_models=same_models)
    return judge.findings.comparison(run.versions)
