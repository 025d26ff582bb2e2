"""What follows from a linear fit: coefficients, predictions, intervals and new priors."""

import numpy as np
import pytest

import pybas
from parity.cases import LINEAR_PRIORS, USAIR, in_both, values
from pybas.testing import session
from pybas.testing.bas import Query

usair = pybas.datasets.usair()
new_cities = usair.iloc[[0, 10, 24, 30]].assign(temp=[48.0, 75, 60, 52], wind=[5.0, 9, 14, 8])

MOMENTS = ("postmean", "postsd")
OF_AVERAGE = ("fit", "se_bma_fit", "se_bma_pred")
OF_ONE_MODEL = ("fit", "se_fit", "se_pred", "interval", "mean_interval")
SINGLE = ("HPM", "MPM", "BPM")


def causes(prior, estimator="BMA"):
    named = ["JZS quadrature"] * (prior == "JZS")
    if estimator == "MPM" and prior in ("EB-global", "AIC", "BIC"):
        named.append("MPM loses the settings")
    if estimator == "BPM" and prior in ("AIC", "BIC"):
        named.append("BPM takes another model's df")
    return named


@pytest.mark.parametrize("prior", LINEAR_PRIORS)
def test_model_averages(check, prior):
    queries = [
        Query("coef", MOMENTS),
        Query("fitted", ("fit",)),
        Query("predict", OF_AVERAGE),
        Query("predict", OF_AVERAGE, newdata=new_cities),
    ]
    check(in_both("bas_lm", USAIR, usair, queries, prior=prior), *causes(prior))


@pytest.mark.parametrize("estimator", SINGLE)
@pytest.mark.parametrize("prior", LINEAR_PRIORS)
def test_single_models(check, prior, estimator):
    queries = [
        Query("fitted", ("fit",), estimator),
        Query("predict", OF_ONE_MODEL, estimator, newdata=new_cities),
    ]
    if estimator != "BPM":  # BAS has no coefficients for it
        queries.append(Query("coef", (*MOMENTS, "interval"), estimator))
    check(in_both("bas_lm", USAIR, usair, queries, prior=prior), *causes(prior, estimator))


@pytest.mark.parametrize("top", [1, 5, 64])
@pytest.mark.parametrize("prior", ["g-prior", "hyper-g", "ZS-null", "BIC"])
def test_the_top_models(check, prior, top):
    queries = [
        Query("coef", (*MOMENTS, "conditionalmeans", "conditionalsd"), top=top),
        Query("fitted", ("fit",), top=top),
        Query("fitted", ("fit",), "BPM", top=top),
        Query("predict", (*OF_AVERAGE, "ypred", "se_fit", "se_pred"), top=top, newdata=new_cities),
    ]
    comparison = in_both("bas_lm", USAIR, usair, queries, prior=prior)
    check(comparison, *["top is not renormalised"] * (top < 64))


def test_the_bpm_of_the_top_models(check):
    query = Query("predict", OF_ONE_MODEL, "BPM", top=5, newdata=new_cities)
    check(in_both("bas_lm", USAIR, usair, [query]), "BPM takes another model's df")


@pytest.mark.parametrize("estimator", ["BMA", *SINGLE])
def test_predictions_with_factors_and_polynomials(check, estimator):
    teeth = pybas.datasets.toothgrowth()
    new = teeth.iloc[[3, 45, 50]].assign(dose=[0.7, 1.5, 2.5])
    fields = OF_AVERAGE if estimator == "BMA" else OF_ONE_MODEL
    query = Query("predict", fields, estimator, newdata=new)
    check(in_both("bas_lm", "len ~ supp * poly(dose, 2)", teeth, [query]))


def test_predictions_with_weights(check):
    queries = [Query("predict", OF_AVERAGE), Query("predict", OF_ONE_MODEL, "HPM")]
    weights = (usair["popn"] / 500).to_numpy()
    check(in_both("bas_lm", USAIR, usair, queries, weights=weights), "errors ignore weights")


def test_the_mpm_keeps_alpha(check):
    query = Query("coef", MOMENTS, "MPM")
    comparison = in_both("bas_lm", "SO2 ~ .", usair, [query], prior="g-prior", alpha=5)
    assert check(comparison, "MPM loses the settings").causes


@pytest.mark.parametrize("prior", ["g-prior", "BIC"])
def test_intervals_of_averages_within_the_noise_of_bas(check, prior):
    """BAS simulates them. The ends of a shortest interval converge only as nsim^(-1/3)."""
    theirs = session.call(
        """function(formula, data, prior, new) {
          set.seed(1)
          fit <- BAS::bas.lm(as.formula(formula), data, prior = prior)
          prediction <- predict(fit, new, se.fit = TRUE)
          ends <- function(...) unclass(confint(..., nsim = 2e5))[, 1:2]
          list(coef = ends(coef(fit)), pred = ends(prediction), mean = ends(prediction, "mean"))
        }""",
        *(USAIR, usair, prior, new_cities),
    )
    fit = pybas.bas_lm(USAIR, usair, prior=prior)
    prediction = fit.predict(new_cities, variance="bas")
    ours = {
        "coef": fit.coef(variance="bas").confint(),
        "pred": prediction.confint(),
        "mean": prediction.confint("mean"),
    }
    for name, table in ours.items():
        widths = np.diff(theirs[name])
        ends = table[["lower", "upper"]].to_numpy() / widths, theirs[name] / widths
        check(values(0.02, **{f"confint of {name}, over its width": ends}))


@pytest.mark.parametrize(
    ("newprior", "alpha"),
    [
        *(("g-prior", 10), ("hyper-g", 3), ("hyper-g-laplace", 3), ("hyper-g-n", 3), ("JZS", 1)),
        *((name, None) for name in ("ZS-null", "ZS-full", "EB-local", "EB-global")),
    ],
)
def test_update(check, newprior, alpha):
    then = "update", {"newprior": newprior, "alpha": alpha}
    check(in_both("bas_lm", USAIR, usair, [], prior="g-prior", then=then))


def test_update_between_information_criteria(check):
    check(in_both("bas_lm", USAIR, usair, [], prior="AIC", then=("update", {"newprior": "BIC"})))


@pytest.mark.parametrize("prior", ["EB-local", "g-prior"])
def test_eb_global(check, prior):
    check(in_both("bas_lm", "SO2 ~ .", usair, prior=prior, then=("eb_global", {})))


@pytest.mark.parametrize("formula", ["SO2 ~ temp * wind", "SO2 ~ (temp + wind + precip)^2"])
def test_force_heredity_bas(check, formula):
    then = "force_heredity_bas", {}
    comparison = in_both("bas_lm", formula, usair, prior="g-prior", then=then)
    check(comparison, "another model's rank")


def test_summary_and_the_tables_of_models(check):
    theirs = session.call(
        """function(formula, data) {
          fit <- BAS::bas.lm(as.formula(formula), data)
          best <- order(-fit$postprobs)[1:8]
          table <- summary(fit, n.models = 4)
          list(
            summary = unclass(table), labels = unlist(dimnames(table)),
            mle = BAS::list2matrix.bas(fit, "mle", best),
            which = BAS::list2matrix.which(fit, best),
            matrix = BAS::which.matrix(fit$which[best], fit$n.vars),
            names = variable.names(predict(fit, estimator = "HPM"))
          )
        }""",
        *(USAIR, usair),
    )
    fit = pybas.bas_lm(USAIR, usair)
    summary = fit.summary(n_models=4)
    assert [*summary.index, *summary.columns] == list(theirs["labels"])
    assert pybas.variable_names(fit.predict(estimator="HPM")) == list(theirs["names"])
    comparison = values(
        1e-8,
        summary=(summary, theirs["summary"]),
        list2matrix_bas=(pybas.list2matrix_bas(fit, "mle", range(8)), theirs["mle"]),
        list2matrix_which=(pybas.list2matrix_which(fit, range(8)), theirs["which"]),
        which_matrix=(pybas.which_matrix(fit.which[:8], fit.n_vars), theirs["matrix"]),
    )
    check(comparison)
