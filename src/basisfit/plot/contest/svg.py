"""Figures as SVG: a whole one for a file, and each panel by itself for a page."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from basisfit.plot.contest.canvas import figure_of
from basisfit.plot.contest.marks import DOTS
from basisfit.plot.contest.panels import FigureSpec, Panel, Shape
from basisfit.plot.style import NO_METADATA, POINTS_PER_INCH, house_style, svg_address

# On a page, dots are placed to this many points.
_DOT_PRECISION = 0.1


def _svg(figure: Figure, metadata: dict[str, str]) -> str:
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=NO_METADATA | metadata)
    return stream.getvalue()


def figure_document(spec: FigureSpec, identifier: str) -> str:
    """Return the text of a figure's file, whose metadata hold its title and `identifier`."""
    with house_style():
        figure = figure_of(spec.panels, spec.shape)
        return _svg(figure, {"Title": spec.title, "Identifier": identifier})


def _join_dots(ax: Axes, markers: Line2D) -> None:
    """Replace markers by one path of very short strokes with round caps.

    They look the same, and take a quarter of the bytes. The figure must have one pixel per point.
    """
    centres = markers.get_transform().transform(markers.get_xydata())
    centres = centres[np.isfinite(centres).all(axis=1)]
    starts = np.round(centres / _DOT_PRECISION) * _DOT_PRECISION
    ends = starts + np.array([_DOT_PRECISION, 0])
    strokes = Path(np.hstack([starts, ends]).reshape(-1, 2), [Path.MOVETO, Path.LINETO] * len(ends))
    strokes.should_simplify = False
    patch = PathPatch(
        strokes,
        transform=IdentityTransform(),
        fill=False,
        color=markers.get_color(),
        alpha=markers.get_alpha(),
        linewidth=markers.get_markersize(),
        capstyle="round",
        zorder=markers.get_zorder(),
    )
    ax.add_artist(patch)
    markers.remove()


def _panel_address(panel: Panel, shape: Shape) -> str:
    figure = figure_of([panel], shape, dpi=POINTS_PER_INCH)
    for ax in figure.axes:
        for line in list(ax.lines):
            if line.get_label() == DOTS:
                _join_dots(ax, line)
    return svg_address(_svg(figure, {}).encode())


def panel_addresses(spec: FigureSpec) -> list[str]:
    """Return each panel of a figure as the address of an inline image."""
    with house_style():
        return [_panel_address(panel, spec.shape) for panel in spec.panels]
