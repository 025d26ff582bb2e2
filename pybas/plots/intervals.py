"""`Intervals.plot`: estimates with their credible intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pybas.plots import labels, style

_QUANTITIES = {"beta": "Coefficient", "pred": "New response", "mean": "Mean response"}
_MOST_BARS = 2000


def plot_intervals(table: pd.DataFrame, horizontal: bool | None, ax: Axes | None) -> Axes:
    """See `Intervals.plot`."""
    quantity, count, names = table.columns[2], len(table), table.index
    lower, upper, estimate = table.iloc[:, :3].to_numpy(dtype=float).T
    axis = labels.axis_for_names(names, horizontal)
    ax = style.panel(ax, labels.size_for_names(names, axis))
    bars, zero = (ax.vlines, ax.axhline) if axis == "x" else (ax.hlines, ax.axvline)

    # Where bars would be thinner than a pixel, neighbours share one that spans them all.
    step = max(1, -(-count // _MOST_BARS))
    starts = np.arange(0, count, step)
    places = (starts + np.minimum(starts + step, count) - 1) / 2
    lower, upper = np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)
    wide = upper > lower
    is_crowded = count > labels.MOST_NAMES
    look: dict[str, Any] = {"color": style.SKY if is_crowded else style.BLUE}
    look["linewidth"] = np.interp(count, [labels.MOST_NAMES, 500], [1.5, 0.5])
    bars(places[wide], lower[wide], upper[wide], **look)

    coordinates = (np.arange(count), estimate)[:: 1 if axis == "x" else -1]
    marks = style.points(ax, *coordinates)
    marks.set(zorder=3, label="estimate")
    if quantity == "beta":  # a few effects among thousands of zeros must stay visible
        marks.set_markersize(max(marks.get_markersize(), 2.5))
    if quantity == "beta" or not is_crowded:
        marks.set_alpha(1)
    if quantity == "beta" or ((lower <= 0).any() and (upper >= 0).any()):
        zero(0, **style.GUIDE)

    level = f"{100 * table.attrs['level']:g}% " if "level" in table.attrs else ""
    text = f"{_QUANTITIES.get(quantity, 'Estimate')}, with {level}interval"
    ax.set(**{"ylabel" if axis == "x" else "xlabel": text})
    labels.name_axis(ax, axis, names, "" if quantity == "beta" else "Row")
    return ax
