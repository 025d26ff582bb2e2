"""What a model prior counts when columns enter in groups."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import betaln

import pybas
from tests.cases import quiet_fit

TERMS = ["a", "factor(f)", "b", "factor(g)", "c", "factor(h)"]
FORMULA = "y ~ " + " + ".join(TERMS)


def three_factors(n=120):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    data[["f", "g", "h"]] = rng.integers([3, 5, 3], size=(n, 3))
    return data.assign(y=0.4 * data.a + 0.2 * data.b + 0.6 * (data.f == 1) + rng.normal(size=n))


def by_hand(data, log_prior):
    """Each subset of the terms under the g-prior: its members, prior and posterior."""
    n, subsets = len(data), np.array(list(product([False, True], repeat=len(TERMS))))
    blocks = [
        pd.get_dummies(data[term[-2]], drop_first=True) if "(" in term else data[[term]]
        for term in TERMS
    ]
    log_bayes_factors = []
    for subset in subsets:
        x = np.column_stack(
            [np.ones(n), *(b for b, held in zip(blocks, subset, strict=True) if held)]
        )
        unexplained = np.linalg.lstsq(x, data.y)[1][0] / (n * data.y.var(ddof=0))
        log_bayes_factors.append(
            (n - x.shape[1]) / 2 * np.log1p(n) - (n - 1) / 2 * np.log1p(n * unexplained)
        )
    prior = np.exp([log_prior(subset.sum()) for subset in subsets])
    posterior = prior * np.exp(log_bayes_factors)
    return subsets, prior / prior.sum(), posterior / posterior.sum()


PRIORS = {
    "default": (None, lambda k: betaln(k + 1, 7 - k)),
    "truncated": (
        pybas.tr_beta_binomial(1, 1, 2),
        lambda k: betaln(k + 1, 7 - k) if k <= 2 else -np.inf,
    ),
    "bernoulli": (pybas.bernoulli(0.2), lambda k: k * np.log(0.2 / 0.8)),
}


@pytest.mark.parametrize(("modelprior", "log_prior"), PRIORS.values(), ids=PRIORS)
def test_a_group_is_one_choice(modelprior, log_prior):
    subsets, prior, posterior = by_hand(data := three_factors(), log_prior)
    fit = quiet_fit(FORMULA, data, groups=True, modelprior=modelprior)
    table, sizes = fit.inclusion(by="term").iloc[1:], fit.model_size()
    assert_allclose(table.prior, prior @ subsets, atol=1e-12)
    assert_allclose(table.posterior, posterior @ subsets, atol=1e-10)
    assert fit.n_visited == np.count_nonzero(prior)
    for name, probs in {"prior": prior, "posterior": posterior}.items():
        expected = np.bincount(subsets.sum(axis=1) + 1, probs)[sizes.index]
        assert_allclose(sizes[name], expected, atol=1e-10)
        assert sizes[name].sum() == pytest.approx(1)


@pytest.mark.parametrize("function", [pybas.bas_lm, pybas.bas_glm])
def test_the_levels_of_a_useless_factor_move_nothing_else(function):
    data = three_factors(600).assign(few=np.arange(600) % 12, many=np.arange(600) % 40)
    data["y"] = data.y if function is pybas.bas_lm else data.y > 0
    few, many = (
        quiet_fit(f"y ~ a + b + c + factor({name})", data, function, groups=True).probne0[:4]
        for name in ("few", "many")
    )
    assert_allclose(few, many, atol=0.002)


def test_columns_are_counted_on_request_and_under_heredity():
    data = three_factors()
    by_columns = quiet_fit(FORMULA, data, groups=True, size_by="columns")
    assert_allclose(np.log(by_columns.priorprobs), betaln(by_columns.size, 13 - by_columns.size))
    assert_allclose(quiet_fit(FORMULA, data, force_heredity=True).probne0, by_columns.probne0)
    assert_allclose(
        quiet_fit(FORMULA, data, force_heredity=True, size_by="groups").probne0,
        quiet_fit(FORMULA, data, groups=True).probne0,
    )
    with pytest.raises(ValueError, match="size_by"):
        quiet_fit(FORMULA, data, size_by="terms")


def test_a_forced_group_counts_once_in_the_size():
    sizes = quiet_fit(
        FORMULA, three_factors(), groups=True, include_always="~ factor(g)"
    ).model_size()
    assert list(sizes.index) == [2, 3, 4, 5, 6, 7]
    assert_allclose(sizes.prior, 1 / 6)


@pytest.mark.parametrize("widths", [[1] * 40 + [6], [1] * 3 + [3] * 25, [2, 3, 1] * 9])
def test_a_limit_on_groups_of_unequal_widths_scores_each_model_once(widths):
    rng, ends = np.random.default_rng(0), np.cumsum(widths)
    data = pd.DataFrame(rng.normal(size=(90, ends[-1] + 1))).add_prefix("x")
    groups = {j: list(data.columns[end - widths[j] : end]) for j, end in enumerate(ends)}
    fit = quiet_fit(
        f"x{ends[-1]} ~ .", data, groups=groups, modelprior=pybas.tr_beta_binomial(1, 1, 3)
    )
    m = len(widths)
    assert fit.n_visited == fit.n_models == 1 + m + m * (m - 1) // 2 + m * (m - 1) * (m - 2) // 6
    assert_allclose(
        fit.logmarg, fit.state.likelihood.solver.log_marginals(fit.posterior.models), atol=1e-9
    )
