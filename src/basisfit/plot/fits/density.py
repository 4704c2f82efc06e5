"""Very many points as one small picture, which is darker where more of them lie."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from matplotlib.transforms import BboxTransformTo

from basisfit.arrays import Floats
from basisfit.plot.style import extent

# A cell is a square of so many points, which the eye can just see.
_CELL = 0.8
# A cell that holds a single row has the first opacity, so that no stray row is lost to view. The
# fullest cell has the second, over which a curve of the same colour still shows.
_OPACITIES = (0.25, 0.7)


class Density(AxesImage):
    """A picture that fills its axes. It has the `counts` of the rows in each of its cells."""

    def __init__(self, ax: Axes, counts: Floats, colour: str) -> None:
        super().__init__(ax, interpolation="none", origin="lower", extent=(0, 1, 0, 1))
        self.counts = counts
        shares = (counts - 1) / max(counts.max() - 1, 1)
        pixels = np.empty((*counts.shape, 4))
        pixels[..., :3] = to_rgb(colour)
        pixels[..., 3] = np.where(counts > 0, np.interp(shares, (0, 1), _OPACITIES), 0)
        self.set_data(pixels)


def draw_density(ax: Axes, x: Floats, y: Floats, colour: str, layer: float) -> None:
    """Draw the density of points, on axes that have their scales and limits already."""
    width, height = extent(ax)
    across, up = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y])).T
    shape = (round(height / _CELL), round(width / _CELL))
    counts, _, _ = np.histogram2d(up, across, bins=shape, range=((0, 1), (0, 1)))
    picture = Density(ax, counts, colour)
    # The picture keeps to the data, should the user change the limits.
    to_data = BboxTransformTo(ax.viewLim.transformed(ax.transScale)) + ax.transLimits + ax.transAxes
    picture.set(transform=to_data, zorder=layer, clip_path=ax.patch)
    ax.add_image(picture)
