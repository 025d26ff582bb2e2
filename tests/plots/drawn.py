"""What a picture holds."""

from itertools import combinations

import numpy as np


def line(ax, label):
    """The points of the line with this label, or None."""
    found = [one.get_xydata() for one in ax.lines if one.get_label() == label]
    return found[0] if found else None


def segments(ax):
    """Stems or bars: count x 2 ends x 2 coordinates."""
    return np.array(ax.collections[0].get_segments())


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def named_points(ax):
    return {text.get_text(): text.xy for text in ax.texts}


def assert_legible(texts):
    """After layout, the texts are inside the figure, large enough, and clear of each other."""
    figure = texts[0].figure
    boxes = [text.get_window_extent().padded(-0.5) for text in texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert min(text.get_fontsize() for text in texts) >= 6
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
