"""`RidgePath.plot`: the slopes, or a criterion, along the penalties."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pybas._checks import check_choice
from pybas._typing import FloatArray
from pybas.plots import labels, style
from pybas.plots.columns import choose_columns

_BEST = {"loo": ("best by leave-one-out", "--"), "logmarg": ("best by likelihood", ":")}
_TRACE_SIZE = (6.8, 3.8)  # inches, with the legend


@dataclass(frozen=True, eq=False)
class PathTables:
    """What a picture needs of a `RidgePath`. Each function is called only if it is drawn."""

    effective_df: pd.Series  # by penalty
    criterion: Callable[[str], pd.Series]  # "loo" or "logmarg", by penalty
    best_kappa: Callable[[str], float]
    slopes: Callable[[], pd.DataFrame]  # penalties x columns, on the scale of the penalty
    slope_label: str


def plot_path(path: PathTables, which: Any, against: str, subset: Any, ax: style.AxesLike) -> Any:
    """See `RidgePath.plot`."""
    is_list = isinstance(which, list | tuple) and len(which) > 0
    kinds = [
        check_choice("which", one, ["trace", *_BEST]) for one in (which if is_list else [which])
    ]
    kappas = path.effective_df.index
    if is_log := check_choice("against", against, ["kappa", "df"]) == "kappa":
        x = np.where(kappas > 0, kappas, np.nan)
    else:
        x = path.effective_df.to_numpy()
    traces = _traces(path.slopes(), subset) if "trace" in kinds else None
    size = _TRACE_SIZE if kinds == ["trace"] else style.PANEL_SIZE
    axes = style.panels(ax, len(kinds), size=size, columns=len(kinds))
    for one, kind in zip(axes, kinds, strict=True):
        one.set_xscale("log" if is_log else "linear")
        one.set_xlabel("Penalty κ" if is_log else "Effective degrees of freedom")
        if traces is not None and kind == "trace":
            handles, names = _draw_traces(one, x, *traces)
            one.set_ylabel(path.slope_label)
            handles += [_mark_best(one, path, x, criterion) for criterion in _BEST]
            names += [name for name, _ in _BEST.values()]
            labels.legend(one, handles, names, loc="center left", bbox_to_anchor=(1, 0.5))
        else:
            one.plot(x, path.criterion(kind), color=style.BLUE)
            one.set_ylabel("Leave-one-out error" if kind == "loo" else "Log marginal likelihood")
            _mark_best(one, path, x, kind)
    return axes if is_list else axes[0]


def _traces(table: pd.DataFrame, subset: Any) -> tuple[FloatArray, list[str], str]:
    """The slopes, the largest first; their names; and a remark."""
    values = table.to_numpy()
    sizes = np.abs(values).mean(axis=0)
    shown = choose_columns(table.columns, subset, sizes, superlative="largest")
    positions = shown.positions[np.argsort(-sizes[shown.positions], kind="stable")]
    return values[:, positions], list(table.columns[positions]), shown.remark


def _draw_traces(
    ax: Axes, x: FloatArray, values: FloatArray, names: list[str], remark: str
) -> tuple[list[Line2D], list[str]]:
    """Return the entries of the legend: a colour for each of the largest, and grey for the rest."""
    ax.axhline(0, color=style.GREY, linewidth=0.5, zorder=1)
    lines = ax.plot(x, values, color=style.GREY, linewidth=0.7, alpha=0.6)
    for line, color in zip(lines, style.COLORS, strict=False):
        line.set(color=color, linewidth=1.5, alpha=1, zorder=3)
    ax.set_title(remark, fontsize="medium")
    n_named = len(style.COLORS)
    if len(lines) > n_named + 1:
        names = [*names[:n_named], f"{len(lines) - n_named:,} others"]
    return lines[: len(names)], names


def _mark_best(ax: Axes, path: PathTables, x: FloatArray, criterion: str) -> Line2D:
    best = x[path.effective_df.index.get_loc(path.best_kappa(criterion))]
    return ax.axvline(best, color="black", linewidth=0.8, linestyle=_BEST[criterion][1])
