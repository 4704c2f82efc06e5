"""A curve with its points as two paths of SVG, small enough for each row of a long table."""

from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.plot.fits.curves import Curves

# A thumbnail has so many units across and up. They are finer than its pixels.
WIDTH = 300
HEIGHT = 120
# Its curve has about so many corners, and it shows at most about so many points.
_CORNERS = 40
_MAX_POINTS = 100


class Thumbnail(NamedTuple):
    """The data of two paths: the `line` of the curve, and strokes of no length for the `dots`."""

    line: str
    dots: str


def _places(single: Curves, x: Floats, y: Floats, most: int) -> list[str]:
    """Return up to about `most` of the places that are on the scales, evenly chosen."""
    across = WIDTH * single.x_scale.shares(x)
    down = HEIGHT * (1 - single.y_scale.shares(y))
    shown = np.flatnonzero(np.isfinite(across) & (down >= 0) & (down <= HEIGHT))
    if len(shown) > most:
        shown = shown[np.linspace(0, len(shown) - 1, most).astype(int)]
    return [f"{across[k]:.0f} {down[k]:.0f}" for k in shown]


def thumbnail(single: Curves) -> Thumbnail:
    """Return the thumbnail of a sole curve, on its scales."""
    (series,) = single.series
    (trace,) = single.traces
    corners = _places(single, trace.x, trace.y, _CORNERS) if trace else []
    fitted = series.measurements[~series.measurements.left_out]
    points = _places(single, fitted.x[:, series.along.index], fitted.y, _MAX_POINTS)
    line = f"M{' '.join(corners)}" if corners else ""
    return Thumbnail(line, "".join(f"M{place}h0" for place in points))
