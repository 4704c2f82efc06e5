"""A fit's figure for a page on which the user picks measurements to leave out."""

from typing import NamedTuple

import numpy as np

from basisfit.api.plots import PlotOptions
from basisfit.api.result import FitResult
from basisfit.plot.fits.picking import row_places
from basisfit.plot.fits.saving import image_address
from basisfit.tables.row_names import row_names

# In a denser figure no single point can be aimed at, and a page would be slow.
MAX_MARKERS = 3_000


class Marker(NamedTuple):
    """A measurement's `name` for `leave_out`, its target's `value`, and its place in the figure."""

    name: str
    value: float
    left: float
    top: float


class Pickable(NamedTuple):
    """A figure as the `address` of an inline image, with its size in inches and its markers."""

    address: str
    width: float
    height: float
    markers: list[Marker]


def pickable_figure(result: FitResult, options: PlotOptions) -> Pickable:
    """Draw a fit, and find its measurements in the drawing, from left to right."""
    figure = result._drawing(options).figure()
    rows, lefts, tops = row_places(figure)
    # The margins are settled now. Saving would take as long again to settle them, a little apart.
    figure.set_layout_engine(None)
    order = np.lexsort((tops, lefts)) if len(rows) <= MAX_MARKERS else np.empty(0, int)
    names = row_names(result._rows.table, rows[order])
    values = result._rows.roles.targets[0].values[rows[order]]
    columns = (each.tolist() for each in (values, lefts[order], tops[order]))
    markers = [Marker(*each) for each in zip(names, *columns, strict=True)]
    width, height = figure.get_size_inches().tolist()
    return Pickable(image_address(figure), width, height, markers)
