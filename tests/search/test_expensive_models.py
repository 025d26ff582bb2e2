"""Spaces of few models, each of which costs much: wide groups, forced columns, many columns."""

import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybas
from pybas.likelihoods.linear.likelihood import LinearLikelihood
from pybas.search.dispatch import plan
from pybas.search.options import SearchOptions
from tests.generators.regressions import mixed_units
from tests.likelihoods.linear.cases import setup

NAMES = [f"x{j}" for j in range(600)]
GROUPS = [NAMES[start::30] for start in range(30)]


@pytest.mark.parametrize("n_rows", [135, 200, 400])
@pytest.mark.filterwarnings("ignore:the data say nothing of x7")
def test_enumeration_of_many_columns_agrees_with_single_fits(n_rows):
    data = mixed_units(n_rows, 140).assign(x7=lambda d: d.x0 - d.x3)
    arguments = {"modelprior": pybas.tr_poisson(1, 2), "include_always": NAMES[:5]}
    fit = pybas.bas_lm("y ~ .", data, prior="g-prior", **arguments)
    assert fit.n_models == 1 + 135 * 136 // 2
    assert_allclose(
        fit.logmarg, fit.state.likelihood.solver.log_marginals(fit.posterior.models), atol=1e-9
    )


def problem_of(data, **arguments):
    solver, space = setup(data, **arguments)
    return LinearLikelihood(solver.design, solver.prior, solver.data), space


def test_auto_samples_where_an_enumeration_would_take_hours():
    data, options = mixed_units(700, 600), SearchOptions()
    assert plan(*problem_of(data, groups=GROUPS), options)[0] == "informed"
    assert plan(*problem_of(data, include_always=NAMES[30:]), options)[0] == "informed"
    assert plan(*problem_of(data, include_always=NAMES[12:]), options)[0] == "enumerate"
    assert plan(*problem_of(mixed_units(700, 30)), options)[0] == "enumerate"


def test_enumeration_that_needs_too_much_memory():
    problem = problem_of(mixed_units(700, 690), modelprior=pybas.size_prior([0] * 689 + [1, 1]))
    assert plan(*problem, SearchOptions())[0] == "informed"
    with pytest.raises(ValueError, match="GiB for each thread"):
        plan(*problem, SearchOptions(method="enumerate"))


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="it needs POSIX signals")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("function", [pybas.bas_lm, pybas.bas_glm])
def test_ctrl_c_stops_a_task_that_would_take_very_long(function, threads):
    data = mixed_units(2000, 600).assign(y=lambda d: np.resize([0, 1], len(d)))
    main, stopped, presses = threading.get_ident(), threading.Event(), []

    def press_until_stopped():
        # Python drops a KeyboardInterrupt that lands in a finalizer, so one press may be lost.
        while not stopped.wait(10 if presses else 0.7):
            presses.append(signal.pthread_kill(main, signal.SIGINT))

    ctrl_c = threading.Thread(target=press_until_stopped)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    before = threading.active_count()
    try:
        with pytest.raises(KeyboardInterrupt):
            ctrl_c.start()
            function("y ~ .", data, groups=GROUPS, method="enumerate", threads=threads)
    finally:
        stopped.set()
        ctrl_c.join()
        signal.signal(signal.SIGINT, usual)
    assert threading.active_count() <= before
    assert len(presses) <= 2
