"""Drawing panels on Matplotlib figures, without pyplot and without a lasting change of style."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from basisfit.plot.contest.panels import Panel, Shape
from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import MUTED
from basisfit.plot.style import POINTS_PER_INCH, ReportFigure, extent

# A figure that is shown or saved as pixels is sharp on a dense screen.
_DPI = 144

# All lengths below are in points. These are the margins around a panel's axes.
_TOP = 33
_BOTTOM = 31
_RIGHT = 12
# The left margin grows from this until the labels of the ticks and the axis's name fit.
_MIN_LEFT = 34
_ROOM_FOR_TICKS = 6
_ROOM_FOR_NAME = 14
# Text keeps this far from the edge of its panel.
_PADDING = 3
# The baselines of the title and the note lie this far below the top of the panel.
_TITLE_DROP = 13
_NOTE_DROP = 24
_TITLE_SIZE = 9.5
# The name of the horizontal axis lies this far below it.
_X_NAME_DROP = 16
# That of the vertical axis ends this far from the left of the panel.
_Y_NAME_INSET = 12


def _place_names(figure: Figure, ax: Axes, left: float, right: float) -> None:
    """Place the names of the axes, given the margins on the `left` and `right`.

    A name longer than its axis slides towards the origin, where the margins have room.
    """
    width, height = extent(ax)
    x_overhang = (text_width(ax.get_xlabel()) - width) / 2
    y_overhang = (text_width(ax.get_ylabel()) - height) / 2
    leftward = max(x_overhang - (right - _PADDING), 0)
    downward = max(y_overhang - _PADDING, 0)
    below = offset_copy(ax.transAxes, figure, x=-leftward, y=-_X_NAME_DROP, units="points")
    beside = offset_copy(ax.transAxes, figure, x=_Y_NAME_INSET - left, y=-downward, units="points")
    ax.xaxis.set_label_coords(0.5, 0, below)
    ax.yaxis.set_label_coords(0, 0.5, beside)


def _left_margin(ax: Axes) -> float:
    """Return the room that the vertical axis needs for its labels and its name."""
    labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
    margin = _ROOM_FOR_TICKS + max(map(text_width, labels), default=0)
    margin += _ROOM_FOR_NAME if ax.get_ylabel() else _PADDING
    return max(margin, _MIN_LEFT)


def _draw(figure: Figure, panel: Panel, shape: Shape, x: float, y: float) -> None:
    """Draw a panel with its lower left corner at `x` and `y` points.

    The margins are set by hand, because a layout engine would take longer than the drawing.
    """
    figure_width, figure_height = figure.get_size_inches() * POINTS_PER_INCH
    right = _RIGHT + panel.right

    def axes_box(left: float) -> tuple[float, float, float, float]:
        return (
            (x + left) / figure_width,
            (y + _BOTTOM) / figure_height,
            (shape.width - left - right) / figure_width,
            (shape.height - _TOP - _BOTTOM) / figure_height,
        )

    # The ticks are chosen for a usual margin, and then decide the true one.
    ax = figure.add_axes(axes_box(_MIN_LEFT + _ROOM_FOR_TICKS))
    panel.draw(ax)
    left = _left_margin(ax)
    ax.set_position(axes_box(left))
    _place_names(figure, ax, left, right)

    room = shape.width - 2 * _PADDING
    start = (x + _PADDING) / figure_width
    top = y + shape.height
    title = shortened(panel.title, room, _TITLE_SIZE, "bold")
    figure.text(start, (top - _TITLE_DROP) / figure_height, title, size=_TITLE_SIZE, weight="bold")
    figure.text(start, (top - _NOTE_DROP) / figure_height, shortened(panel.note, room), color=MUTED)


def figure_of(panels: Sequence[Panel], shape: Shape, dpi: float = _DPI) -> ReportFigure:
    """Draw panels row by row on a new figure. Call this within `house_style`."""
    rows = math.ceil(len(panels) / shape.columns)
    columns = min(len(panels), shape.columns)
    inches = (columns * shape.width / POINTS_PER_INCH, rows * shape.height / POINTS_PER_INCH)
    figure = ReportFigure(inches, dpi=dpi)
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        _draw(figure, panel, shape, x=column * shape.width, y=(rows - 1 - row) * shape.height)
    return figure
