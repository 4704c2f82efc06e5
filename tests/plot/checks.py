"""Reading a figure's own data, and finding the faults of its layout."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.legend import Legend

from basisfit.plot.fits.points import Points

# The boxes of texts have some air around their letters, of about so many pixels.
AIR = 1.0


def points_by_row(ax):
    """The place of each row's marker, by the row's position in its table."""
    return {
        int(row): tuple(place)
        for points in ax.findobj(Points)
        for row, place in zip(points.rows, points.get_xydata(), strict=True)
    }


def curves(ax):
    """The lines that run through more than a few places."""
    return [each for each in ax.lines if not isinstance(each, Points) and len(each.get_xdata()) > 9]


def bands(ax, label):
    """The places, lower ends and upper ends of each band with this label."""
    found = []
    for band in ax.findobj(PolyCollection):
        if band.get_label() == label:
            corners = np.concatenate([path.vertices for path in band.get_paths()])
            x = np.unique(corners[:, 0])
            ends = [corners[corners[:, 0] == place, 1] for place in x]
            found.append((x, np.array([*map(min, ends)]), np.array([*map(max, ends)])))
    return found


def legend_labels(figure):
    return [text.get_text() for legend in figure.findobj(Legend) for text in legend.get_texts()]


def heading(figure):
    return "\n".join(text.get_text() for text in figure.texts)


def tick_labels(axis):
    """The labels of the ticks that are drawn."""
    low, high = sorted(axis.get_view_interval())
    ticks = axis.get_major_ticks(len(axis.get_majorticklocs()))
    axis.get_majorticklabels()
    labels = [
        label
        for tick in ticks
        for label in (tick.label1, tick.label2)
        if low <= tick.get_loc() <= high
    ]
    return [label for label in labels if label.get_visible() and label.get_text()]


def _texts(figure):
    texts = list(figure.texts)
    for legend in figure.findobj(Legend):
        texts += legend.get_texts()
    for ax in [each for outer in figure.axes for each in (outer, *outer.child_axes)]:
        texts += [*ax.texts, ax.title, ax._left_title, ax._right_title]
        for axis in (ax.xaxis, ax.yaxis):
            texts += [axis.label, axis.get_offset_text(), *tick_labels(axis)]
    return [text for text in texts if text.get_visible() and text.get_text()]


def layout_faults(figure):
    """Texts that overlap or are cut off, legends over charts, and bands over points."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    boxes = [(t.get_text(), t.get_window_extent(renderer).padded(-AIR)) for t in _texts(figure)]
    inside = figure.bbox.contains
    faults = [
        f"{t!r} is cut off" for t, box in boxes if not (inside(*box.min) and inside(*box.max))
    ]
    faults += [
        f"{first!r} overlaps {second!r}"
        for (first, one), (second, other) in combinations(boxes, 2)
        if one.overlaps(other)
    ]
    for ax in figure.axes:
        if any(each.get_window_extent(renderer).overlaps(ax.bbox) for each in figure.legends):
            faults.append("a legend covers a chart")
        lowest = min((points.get_zorder() for points in ax.findobj(Points)), default=np.inf)
        if any(band.get_zorder() >= lowest for band in ax.findobj(PolyCollection)):
            faults.append("a band covers the points")
    return faults
