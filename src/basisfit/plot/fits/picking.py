"""Where each row of a table stands on a figure, so that a click can be traced to its row."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from basisfit.arrays import Floats, Ints
from basisfit.plot.fits.points import Points
from basisfit.plot.style import POINTS_PER_INCH

# A click may miss a marker's centre by so many points, which is about two of its diameters.
_REACH = 8


class RowPlaces(NamedTuple):
    """The row behind each marker, counted from 0, and the marker's place.

    `x` and `y` are shares of the figure's width and height, from its upper left corner. A row has
    a marker in each chart that shows it.
    """

    rows: Ints
    x: Floats
    y: Floats


def row_places(figure: Figure) -> RowPlaces:
    """Return the places of all markers that stand for a row of the table."""
    # The margins are settled only when a figure is drawn.
    figure.draw_without_rendering()
    rows = [np.empty(0, int)]
    places = [np.empty((0, 2))]
    for points in figure.findobj(Points):
        assert points.axes is not None
        pixels = points.get_transform().transform(points.get_xydata())
        box = points.axes.bbox.padded(1)
        is_shown = ((box.min <= pixels) & (pixels <= box.max)).all(axis=1) & (points.rows >= 0)
        rows.append(points.rows[is_shown])
        places.append(pixels[is_shown] / figure.bbox.size)
    x, height = np.concatenate(places).T
    return RowPlaces(np.concatenate(rows), x, 1 - height)


def nearest_row(figure: Figure, x: float, y: float) -> int | None:
    """Return the row whose marker is at a place like those of `RowPlaces`, or None if none is."""
    places = row_places(figure)
    width, height = figure.get_size_inches() * POINTS_PER_INCH
    distances = np.hypot(width * (places.x - x), height * (places.y - y))
    if not (distances <= _REACH).any():
        return None
    return int(places.rows[np.argmin(distances)])
