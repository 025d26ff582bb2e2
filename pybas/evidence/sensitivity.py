"""Inclusion probabilities under other priors."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pybas._warnings import silenced, warn
from pybas.evidence.events import summing_options
from pybas.evidence.grid import MAX_SETTINGS, Choice, coefficient_priors, model_priors
from pybas.evidence.tables import PlottableFrame
from pybas.fit.base import Fit
from pybas.priors.models import ModelPrior
from pybas.search.dispatch import plan
from pybas.search.settings import Settings, choose_space
from pybas.space.build import heredity_kind
from pybas.space.counting import count_models
from pybas.space.model_space import ModelSpace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 50_000_000
_MC_ERROR = 0.01  # enough to compare priors, and far quicker than a fit's default


class Sensitivity(PlottableFrame):
    """What `Fit.sensitivity` returns: a data frame with a row for each setting and column."""

    _NEEDED = frozenset(["prior", "g", "modelprior", "column", "inclusion"])

    def wide(self) -> pd.DataFrame:
        """The inclusion probabilities, with a row for each column and a column for each setting."""
        rows, names = pd.factorize(self["column"])
        places, settings = pd.MultiIndex.from_frame(self[["modelprior", "prior"]]).factorize()
        values = np.full((len(names), len(settings)), np.nan)
        values[rows, places] = self["inclusion"]
        index = pd.Index(list(names), name="column")
        return pd.DataFrame(values, index, settings.set_names(["modelprior", "prior"]))

    def plot(
        self, subset: str | int | Iterable[str | int] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the table as a grid of shaded cells, with a row for each setting.

        If the settings differ in g alone, draw a curve against g for each column instead.

        Args:
            subset: Names or positions of columns. By default, as many as can be read.
            ax: Where to draw; by default in a new figure.
        """
        from pybas.plots.sensitivity import plot_sensitivity

        return plot_sensitivity(self, subset, ax)


def sensitivity(
    fit: Fit, priors: Any, g: Any, modelpriors: Any, mc_error: float | None
) -> Sensitivity:
    """See `Fit.sensitivity`."""
    use_defaults = priors is None and g is None and modelpriors is None
    choices = coefficient_priors(fit, priors, g, use_defaults)
    on_models = model_priors(fit, modelpriors, use_defaults)
    count, n_columns = len(choices) * len(on_models), fit.space.n_columns
    if count > MAX_SETTINGS or count * n_columns > MAX_ROWS:
        raise ValueError(
            f"priors, g and modelpriors make {count:,} settings for {n_columns:,} columns; the "
            f"limits are {MAX_SETTINGS:,} settings and {MAX_ROWS:,} rows"
        )
    grid = _check_grid(fit, choices, on_models, mc_error)

    inclusion, errors = np.empty((2, count, n_columns))
    exact, g_values = np.empty(count, dtype=bool), np.empty(count)
    troubles = []
    with fit.settings.runner.progress_bar(count, "priors") as advance:
        for row, (choice, settings) in enumerate(grid):
            other = _search(fit, choice, settings)
            prior, posterior = other.coefficient_prior, other.posterior
            # An enumeration warns only of the data, as the fit has.
            if not other.exact and (new := [w for w in other.warnings if w not in fit.warnings]):
                troubles.append(f"Under {choice.label} and {settings.modelprior}: {new[0]}")
            inclusion[row], errors[row] = posterior.inclusion, posterior.inclusion_se
            exact[row], g_values[row] = posterior.exact, getattr(prior.definition, "g", np.nan)
            advance(1)
    if troubles:
        warn(f"the search gave warnings in {len(troubles)} of {count} settings. {troubles[0]}")

    def by_setting(codes: np.ndarray, labels: Iterable[str]) -> pd.Categorical:
        return pd.Categorical.from_codes(np.repeat(codes, n_columns), list(labels))

    which_models, which_choice = np.divmod(np.arange(count), len(choices))
    table = {
        "prior": by_setting(which_choice, (choice.label for choice in choices)),
        "g": np.repeat(g_values, n_columns),
        "modelprior": by_setting(which_models, on_models),
        "column": pd.Categorical.from_codes(np.tile(np.arange(n_columns), count), fit.namesx[1:]),
        "inclusion": inclusion.ravel(),
        "mc_error": errors.ravel(),
        "exact": np.repeat(exact, n_columns),
    }
    return Sensitivity(table)


def _check_grid(
    fit: Fit, choices: list[Choice], on_models: dict[str, ModelPrior], mc_error: float | None
) -> list[tuple[Choice, Settings]]:
    """Every search to run. Whatever can be refused is refused before the first one."""
    limit, own = fit.scorer.enumeration_limit, fit.settings
    if mc_error is None:
        mc_error = own.options.mc_error or _MC_ERROR
    options = replace(own.options, mc_error=mc_error)
    heredity: Any = heredity_kind(own.constraints.force_heredity, fit.modelprior) or False
    constraints = replace(own.constraints, force_heredity=heredity)
    runner = replace(own.runner, progress=False) if own.runner.progress else own.runner
    spaces: dict[tuple[str, bool], tuple[ModelSpace, Settings]] = {}
    grid = []
    for (label, modelprior), choice in product(on_models.items(), choices):
        key = label, choice.scorer.prior.excludes_null
        if key not in spaces:
            settings = replace(
                own, modelprior=modelprior, constraints=constraints, options=options, runner=runner
            )
            space = choose_space(fit.design, settings, limit, key[1])[1]
            if fit.exact and count_models(space) <= max(limit, count_models(fit.space) + 1):
                settings = replace(settings, options=summing_options(fit))
            elif fit.exact:
                sampling = replace(options, method="informed", n_models=None, keep=1)
                settings = replace(settings, options=sampling)
            plan(choice.scorer, space, settings.options)
            spaces[key] = space, settings
        space, settings = spaces[key]
        choice.scorer.check_space(space)
        grid.append((choice, settings))
    return grid


def _search(fit: Fit, choice: Choice, settings: Settings) -> Fit:
    """The fit under these priors.

    A sampler runs again. Its draws are never reweighted: weights cannot reveal that the new
    posterior lies where the chains never went, so no count of effective draws makes that safe.
    """
    if choice.scorer is fit.scorer and settings.modelprior == fit.modelprior:
        return fit
    with silenced():
        return fit.search(choice.scorer, settings, ())
