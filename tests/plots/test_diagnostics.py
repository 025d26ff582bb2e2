import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybas
from tests.generators.regressions import named_regression
from tests.plots.drawn import named_points

pytestmark = pytest.mark.filterwarnings("ignore::pybas.PybasWarning")  # the chains are short


def sample(method="MCMC", **options):
    options = {"mcmc_iterations": 4000, "seed": 1, "threads": 1} | options
    return pybas.bas_lm("y ~ .", named_regression(30, list("abcdefghij")), method=method, **options)


@pytest.mark.parametrize("method", ["MCMC", "AMCMC", "MCMC+BAS", "Gibbs", "informed"])
def test_frequencies_against_renormalised_probabilities(method):
    fit = sample(method, **({"n_models": 300} if method == "MCMC+BAS" else {}))
    columns, models, *traces = pybas.diagnostics(fit)
    assert_array_equal(columns.lines[0].get_xydata().T, [fit.probne0_rn, fit.probne0_mcmc])
    assert_array_equal(models.lines[0].get_xydata().T, [fit.postprobs_rn, fit.postprobs_mcmc])
    assert models.get_xlim() == models.get_ylim()
    assert len(traces) == 2 and all(ax.has_data() for ax in traces)


def test_columns_far_from_the_diagonal_are_named():
    fit = sample(mcmc_iterations=40)
    gaps = (fit.probne0_mcmc - fit.probne0_rn).abs()
    assert (
        list(named_points(fit.diagnostics("pip")))
        == list(gaps[gaps > 0.05].nlargest(3).index)
        != []
    )
    assert not sample(mcmc_iterations=100_000).diagnostics("pip").texts


def test_traces_follow_each_chain():
    fit = sample(chains=3, mcmc_iterations=29_999)
    trace, size, running = fit.diagnostics(["trace", "size", "running"])
    assert len(trace.lines) == len(size.lines) == 3
    visited = fit.logmarg + np.log(fit.priorprobs)
    drawn = np.concatenate([line.get_ydata() for line in trace.lines])
    assert np.abs(drawn[:, None] - visited).min(axis=1).max() < 1e-8
    sizes = [line.get_ydata() for line in size.lines]
    assert np.mean(sizes) == pytest.approx(fit.probne0.sum(), abs=0.01)

    names = [text.get_text() for text in running.get_legend().get_texts()]
    assert names == list(fit.probne0_se.nlargest(3).index)
    ends = np.reshape([line.get_ydata()[-1] for line in running.lines], (3, 3))
    assert_allclose(ends.mean(axis=1), fit.probne0[names], atol=1e-3)


def test_a_sampled_glm_has_every_picture():
    data = pybas.datasets.pima()
    fit = pybas.bas_glm("type ~ .", data, method="MCMC", mcmc_iterations=2000, seed=1, threads=1)
    axes = [*fit.diagnostics(), *fit.plot(), fit.image(), *fit.coef().plot(subset=[0, 1])]
    assert all(ax.has_data() for ax in [*axes, fit.predict(data[:5]).confint().plot()])


def test_what_cannot_be_diagnosed_is_refused(fit):
    with pytest.raises(ValueError, match="is exact"):
        fit.diagnostics()
    with pytest.raises(ValueError, match="method='BAS'"):
        sample("BAS", n_models=50).diagnostics()
    with pytest.raises(ValueError, match="type must be one of 'pip'"):
        sample().diagnostics("pips")
    with pytest.raises(TypeError, match="obj must be"):
        pybas.diagnostics(fit.coef())
    assert not plt.get_fignums()


def test_a_fit_that_was_scored_again_has_no_traces():
    fit = pybas.bas_lm("SO2 ~ .", pybas.datasets.usair(), method="MCMC", seed=1).update("BIC")
    titles = [ax.get_title() for ax in fit.diagnostics()]
    assert titles == ["Inclusion Probabilities", "Model Probabilities"]
    with pytest.raises(ValueError, match="has no traces"):
        fit.diagnostics("trace")
