"""`Fit.diagnostics`: whether the chains have converged."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from pybas._checks import check_choice
from pybas._typing import FloatArray
from pybas.plots import labels, style
from pybas.results.fields import FitFields

_NOTABLE_GAP = 0.05  # between two estimates of an inclusion probability
_MOST_NAMED = 3


def plot_diagnostics(fit: FitFields, type: str | Iterable[str] | None, ax: style.AxesLike) -> Any:
    """See `Fit.diagnostics`."""
    asked, is_single = (list(_PANELS), False) if type is None else style.as_list("type", type)
    chosen = [check_choice("type", one, _PANELS) for one in asked]
    if fit.probne0_mcmc is None:
        reason = "is exact" if fit.exact else f"used method={fit.method!r}, which has none"
        raise ValueError(
            f"diagnostics are for Markov chains, and this fit {reason}; method='informed' or "
            "'MCMC' runs chains"
        )
    axes = style.panels(ax, len(chosen), columns=3 if len(chosen) == 3 else 2)
    for one, name in zip(axes, chosen, strict=True):
        _PANELS[name](fit, one)
    return axes[0] if is_single else axes


def _inclusion(fit: FitFields, ax: Axes) -> None:
    renormalised, sampled = np.asarray(fit.probne0_rn), np.asarray(fit.probne0_mcmc)
    _agreement(ax, renormalised, sampled, 1.0)
    ax.set_title("Inclusion Probabilities")
    gaps = np.abs(sampled - renormalised)
    worst = np.argsort(-gaps, kind="stable")[:_MOST_NAMED]
    worst = worst[gaps[worst] > _NOTABLE_GAP]
    names = labels.short_names(fit.namesx[worst], 24)
    size = labels.scaled_font(0.75)
    labels.label_points(ax, renormalised[worst], sampled[worst], names, size=size)


def _models(fit: FitFields, ax: Axes) -> None:
    renormalised, sampled = fit.postprobs_rn, np.asarray(fit.postprobs_mcmc)
    _agreement(ax, renormalised, sampled, max(renormalised.max(), sampled.max()))
    ax.set_title("Model Probabilities")


def _agreement(ax: Axes, renormalised: FloatArray, sampled: FloatArray, top: float) -> None:
    marks = style.points(ax, renormalised, sampled)
    # Nearly all points sit at the origin, and the few that matter must not fade with them.
    marks.set(markersize=4.5, alpha=0.7)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8, zorder=1)
    limits = -0.04 * top, 1.04 * top
    ax.set(xlim=limits, ylim=limits, xlabel="Renormalised", ylabel="MCMC frequency")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])


def _trace(key: str, shift: int, title: str, ylabel: str, fit: FitFields, ax: Axes) -> None:
    details = fit.posterior.details
    traces = details[key] + shift
    for chain, trace in enumerate(traces):
        color = style.COLORS[chain % len(style.COLORS)]
        ax.plot(details["trace_steps"], trace, color=color, linewidth=0.6, alpha=0.75)
    if 1 < len(traces) <= len(style.COLORS):
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.12 * (high - low))
        names = [f"chain {chain + 1}" for chain in range(len(traces))]
        spacing = {"handlelength": 1, "columnspacing": 1, "handletextpad": 0.4, "borderaxespad": 0}
        box = labels.legend(
            ax, ax.lines[-len(traces) :], names, loc="upper center", ncols=len(traces), **spacing
        )
        for line in box.get_lines():
            line.set(linewidth=2, alpha=1)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if shift:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(title=title, xlabel="Iteration", ylabel=ylabel)


_PANELS: dict[str, Callable[[FitFields, Axes], None]] = {
    "pip": _inclusion,
    "model": _models,
    "trace": partial(
        _trace, "trace_log_posterior", 0, "Trace of the Posterior", "Log (prior x marginal)"
    ),
    "size": partial(_trace, "trace_size", 1, "Trace of the Dimension", "Model dimension"),
}
