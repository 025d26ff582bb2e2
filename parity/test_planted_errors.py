"""`compare_with_r` on fits that have been made wrong: it must never call one a match."""

import dataclasses

import numpy as np
import pytest

import pybas
from parity.cases import USAIR, glm, lm, seeded
from pybas.design import values
from pybas.design.build import build_design
from pybas.fit.base import Fit
from pybas.priors._bayes_factor import Variance
from pybas.results.coefficients import Coefficients
from pybas.results.fitting import fit_state
from pybas.testing import assert_matches_r, compare_with_r
from pybas.testing.design_checks import check_design
from pybas.testing.findings import Findings

usair, pima, teeth = pybas.datasets.usair(), pybas.datasets.pima(), pybas.datasets.toothgrowth()


def failures(fit, **arguments):
    comparison = compare_with_r(fit, **arguments)
    assert not comparison
    assert "MISMATCH" in str(comparison).splitlines()[0]
    return {failure.quantity for failure in comparison.failures}


def with_fields(fit, **fields):
    return type("Tampered", (type(fit),), fields)(fit.state)


def with_posterior(fit, **fields):
    posterior = dataclasses.replace(fit.posterior, **fields)
    return type(fit)(dataclasses.replace(fit.state, posterior=posterior))


def tampered(fit, field, change):
    """The fit with one field changed at its second model or column."""
    numbers = getattr(fit, field)
    if field in ("mle", "mle_se"):
        cells = numbers.values.copy()
        cells[numbers.offsets[1] + 1] *= 1 + change
        return with_fields(fit, **{field: dataclasses.replace(numbers, values=cells)})
    return with_fields(fit, **{field: numbers + change * (np.arange(len(numbers)) == 1)})


BESIDE = {
    None: lambda: lm(USAIR, usair),
    "JZS quadrature": lambda: lm(USAIR, usair, prior="JZS", alpha=41),
    "rounding in BAS": lambda: lm("I(SO2 + 1e7) ~ temp + mfgfirms + popn", usair),
}


@pytest.mark.parametrize(
    "field", ["logmarg", "shrinkage", "postprobs", "priorprobs", "probne0", "r2", "mle", "mle_se"]
)
@pytest.mark.parametrize("defect", BESIDE)
def test_a_wrong_number_fails_even_beside_a_defect(check, defect, field):
    assert field in failures(tampered(BESIDE[defect](), field, 1e-6))


def test_the_assertion_says_where(check):
    with pytest.raises(AssertionError, match=r"MISMATCH in logmarg(?s:.*)at the model temp \+"):
        assert_matches_r(tampered(lm(USAIR, usair), "logmarg", 1e-6))


def test_tolerances_can_be_replaced(check):
    fit = tampered(lm(USAIR, usair), "logmarg", 1e-6)
    assert compare_with_r(fit, tolerances={"logmarg": 2e-6}).ok


SAMPLERS = {
    "MCMC": {"method": "MCMC"},
    "informed": {"method": "informed"},
    "importance": {"method": "AMCMC", "importance_sampling": True},
    "Bayes_HT": {"method": "MCMC+BAS", "n_models": 40, "fps": "Bayes_HT"},
}
WRONG_ESTIMATES = {
    "complement": lambda found: {"inclusion": 1 - found.inclusion},
    "off": lambda found: {"inclusion": found.inclusion - 0.1 * (np.arange(6) == 0)},
    "reversed": lambda found: {"postprobs": found.postprobs[::-1]},
}


@pytest.mark.parametrize("error", WRONG_ESTIMATES)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_wrong_estimates(check, sampler, error):
    fit = lm(USAIR, usair, seed=1, **SAMPLERS[sampler])
    comparison = compare_with_r(with_posterior(fit, **WRONG_ESTIMATES[error](fit.posterior)))
    field = "postprobs" if error == "reversed" else "probne0"
    if (sampler, error) == ("Bayes_HT", "off"):  # it may fit within the mass of the unseen models
        assert not (comparison.ok and comparison.complete)
    else:
        assert any(failure.quantity.startswith(field) for failure in comparison.failures)


def test_a_chain_with_another_limit(check):
    """Its fields agree with each other, so only the enumeration can tell."""
    fit = lm(USAIR, usair, method="MCMC", mcmc_iterations=200_000, seed=1)
    other = lm(USAIR, usair, method="MCMC", mcmc_iterations=200_000, seed=1, prior="AIC")
    fields = {name: getattr(other, name) for name in ("probne0", "probne0_se")}
    assert "probne0, sampled" in failures(with_fields(fit, **fields))


def test_wrong_probabilities_where_bas_cannot_enumerate(check):
    fit = lm("y ~ .", seeded(60, 17))
    wrong = with_posterior(fit, inclusion=1 - fit.posterior.inclusion)
    assert "probne0, from postprobs" in failures(wrong, n_models=3)


MODELS = {
    "linear": lambda: lm(USAIR, usair),
    "sampled": lambda: lm(USAIR, usair, method="MCMC", seed=1),
    "glm": lambda: glm("type ~ log(glu) + bp + ped", pima),
}


@pytest.mark.parametrize("factor", [10, 1.001])
@pytest.mark.parametrize("kind", MODELS)
def test_wrong_default_standard_deviations(check, monkeypatch, kind, factor):
    def postsd(self):
        return right(self) * (factor if self.estimate.variance == Variance.POSTERIOR else 1)

    right = Coefficients.postsd.func
    monkeypatch.setattr(Coefficients, "postsd", property(postsd))
    estimators = "BMA", "HPM", "MPM", "BPM"
    assert failures(MODELS[kind]()) == {f"default coef({one}).postsd" for one in estimators}


@pytest.mark.parametrize("wrong", ["new rows", "MPM", "BPM"])
@pytest.mark.parametrize("kind", MODELS)
def test_wrong_predictions(check, monkeypatch, kind, wrong):
    def predict(self, newdata=None, *args, **kwargs):
        result = right(self, newdata, *args, **kwargs)
        if result.estimator == wrong or (wrong == "new rows" and newdata is not None):
            vars(result)["fit"] = result.fit + 100
        return result

    right = Fit.predict
    monkeypatch.setattr(Fit, "predict", predict)
    found = failures(MODELS[kind]())
    assert found
    assert all(wrong in quantity for quantity in found)


def build_without_arguments(formula, data, **arguments):
    return build_design(formula, data)


HEAVY = np.arange(41.0) + 1


@pytest.mark.parametrize(
    ("given", "quantity"),
    [
        ({"weights": "popn"}, "weights"),
        ({"weights": HEAVY}, "weights"),
        ({"offset": HEAVY / 50}, "offset"),
        ({"subset": "temp < 62"}, "rows"),
        ({"subset": np.roll(range(41), 1)}, "y"),
    ],
    ids=["column", "array", "offset", "subset", "order"],
)
def test_a_dropped_argument(check, monkeypatch, given, quantity):
    monkeypatch.setattr("pybas.linear.build_design", build_without_arguments)
    assert quantity in failures(lm("SO2 ~ temp + wind", usair, **given))


def test_a_glm_that_drops_its_weights(r, monkeypatch):
    monkeypatch.setattr("pybas.glm.build_design", build_without_arguments)
    design, findings = glm("npreg ~ glu", pima, family="poisson", weights="age").design, Findings()
    check_design(findings, design, design.source, np.arange(3), 1e-9)
    assert [one.quantity for one in findings.comparison("R").failures] == ["weights"]


def test_dropped_weights_without_the_data(check, tmp_path):
    fit = lm("SO2 ~ temp + wind", usair, weights="popn")
    likelihood = fit.state.likelihood.maker(dataclasses.replace(fit.design, weights=None))()
    dropped = pybas.LinearFit(fit_state(likelihood, fit.settings))
    dropped.save(tmp_path / "fit")
    assert failures(pybas.load(tmp_path / "fit")) == {"has weights"}
    assert failures(pybas.load(tmp_path / "fit"), data=usair) == {"weights"}


def test_another_baseline_level(check, monkeypatch, tmp_path):
    def backwards(codes, labels):
        factor = right(codes, labels)
        return values.with_levels(factor, factor.levels[::-1])

    right, data = values.text, teeth.assign(supp=teeth["supp"].astype(str))
    with monkeypatch.context() as patch:
        patch.setattr("pybas.design.reading.text", backwards)
        fit = lm("len ~ supp + dose", data)
    assert {"names", "x"} <= failures(fit)
    fit.save(tmp_path / "fit")
    assert failures(pybas.load(tmp_path / "fit")) == {"order of levels"}
