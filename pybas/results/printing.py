"""Print-outs for a terminal and for a notebook."""

import textwrap
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from pybas.averaging.average import Average
from pybas.design.design import Design
from pybas.design.spelling import listing, shorten
from pybas.priors._bayes_factor import Variance
from pybas.priors.models import ModelPrior, Uniform
from pybas.search.summary import PosteriorSummary
from pybas.space.model_space import ModelSpace

_MAX_ROWS = 50
_MAX_NAMES = 12
_MAX_CHARACTERS = 600
_WIDTH = 96
_ESTIMATORS = {
    "HPM": "the highest probability model",
    "MPM": "the median probability model",
    "BPM": "the best predictive model",
}


@dataclass(frozen=True, eq=False)
class Report:
    """A title, labelled facts and a table. A long table shows its top rows by `rank_by`."""

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    rank_by: str | None = None

    def text(self) -> str:
        indent = max(map(len, self.facts), default=0) + 4
        facts = [
            textwrap.fill(
                printable(value),
                _WIDTH,
                initial_indent=f"  {label}".ljust(indent),
                subsequent_indent=" " * indent,
                break_on_hyphens=False,
            )
            for label, value in self.facts.items()
        ]
        table, remark = self._shown()
        return "\n".join([self.title, *facts, "", table.to_string(), remark]).rstrip()

    def html(self) -> str:
        cell = 'style="text-align: left; vertical-align: top"'
        facts = "".join(
            f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(printable(value))}</td></tr>"
            for label, value in self.facts.items()
        )
        table, remark = self._shown()
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(self.title)}</strong>'
            f"<table>{facts}</table>{table.to_html(escape=True, border=0)}{escape(remark)}</div>"
        )

    def _shown(self) -> tuple[pd.DataFrame, str]:
        table, remark = self.table, ""
        if len(table) > _MAX_ROWS and self.rank_by in table:
            top = np.argsort(-table[self.rank_by].to_numpy(), kind="stable")[:_MAX_ROWS]
            remark = f"The {_MAX_ROWS} most probable of {len(table):,} columns are shown."
            table = table.iloc[np.sort(top)]
        elif len(table) > _MAX_ROWS:
            remark = f"The first 10 of {len(table):,} rows are shown; to_frame() gives all."
            table = table.iloc[:10]
        cells = {
            name: [f"{value:.4f}" if name == self.rank_by else f"{value:.5g}" for value in column]
            for name, column in table.items()
        }
        return pd.DataFrame(cells, [printable(str(label)) for label in table.index]), remark


class Reportable:
    """Prints as its `_report()`."""

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def describe_average(average: Average, names: pd.Index) -> dict[str, str]:
    """Which models an estimate uses, and what its variances mean."""
    selection = average.selection
    models, whole = selection.listed.models, selection.whole
    if selection.estimator != "BMA":
        columns = listing(names[models[0] + 1], _MAX_NAMES) or "the intercept alone"
        text = f"{_ESTIMATORS[selection.estimator]}: {columns}"
    elif whole is None:
        text = f"over the {counted(len(models), 'most probable model')}, renormalised"
    elif whole.sample is not None and whole.details.get("bulk_is_sampled"):
        text = f"over {len(whole.sample.weights):,} heavy and drawn models that stand for all"
    elif whole.exact:
        text = "exact, over all models"
    elif whole.sample is None:
        text = f"over the {counted(len(models), 'model')} that the search stored"
    else:
        text = "over the models that the search sampled"
    facts = {"Estimator": f"{selection.estimator}, {text}"}
    if average.variance != Variance.POSTERIOR:
        facts["Variance"] = "BAS's plug-in t scales, not the posterior's standard deviations"
    return facts


def describe_conventions(
    design: Design, space: ModelSpace, modelprior: ModelPrior
) -> dict[str, str]:
    """A habit of BAS's that shapes this fit, and the argument that does without it."""
    split = [
        term.label
        for term in design.terms
        if len(term.columns) > 1 and len(set(space.unit_of_column[term.columns]) - {-1}) > 1
    ]
    if split:
        advice = "as in BAS; groups=True makes a term one choice"
        return {"Note": f"the columns of {listing(split)} enter one by one, {advice}"}
    has_groups = len(space.units.indices) > space.n_units
    if has_groups and space.counts_columns and not isinstance(modelprior, Uniform):
        return {"Note": 'the model prior counts columns, as in BAS; size_by="groups" counts terms'}
    return {}


def describe_search(posterior: PosteriorSummary) -> dict[str, str]:
    """Whether the posterior is exact, how far it can be trusted if not, and what is stored."""
    scored, details = counted(posterior.n_visited, "model"), posterior.details
    if posterior.exact and posterior.n_skipped:
        search = (
            f"exact: {scored} scored, and {posterior.n_skipped:,} skipped that together hold "
            f"at most {posterior.skipped_mass:.1g} of the posterior"
        )
    elif posterior.exact:
        search = f"exact: every admissible model was scored ({posterior.n_visited:,})"
    elif np.isnan(posterior.inclusion_se).any():
        search = (
            f"not exact: {posterior.method} scored {scored}. Probabilities are renormalised "
            "over the stored models, and their error is unknown"
        )
    else:
        search = (
            f"not exact: {posterior.method} scored {scored}. The largest Monte Carlo error of "
            f"an inclusion probability is {posterior.inclusion_se.max(initial=0):.2g}"
        )
        if np.isfinite(rhat := np.fmax.reduce(details.get("rhat", []), initial=-np.inf)):
            search += f", and the largest R-hat {rhat:.3f}"
    stored = counted(len(posterior.models), "model")
    if posterior.exact and len(posterior.models) == posterior.n_visited + posterior.n_skipped:
        return {"Search": search, "Stored": f"{stored}, the whole posterior"}
    if np.isnan(posterior.coverage):
        return {"Search": search, "Stored": f"{stored}, of unknown posterior mass"}
    share = "over 99.99%" if posterior.coverage > 0.9999 else f"{100 * posterior.coverage:.4g}%"
    estimated = "" if posterior.exact else " (estimated)"
    return {"Search": search, "Stored": f"{stored}, with {share} of the posterior{estimated}"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Shorten a user's text, and spell out characters that would steer a terminal."""
    text = shorten(text, _MAX_CHARACTERS)
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)
