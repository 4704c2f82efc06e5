"""Drawing panels on Matplotlib figures, without pyplot and without a lasting change of style."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from basisfit.plot.marks import FONT_SIZE, extent
from basisfit.plot.palette import INK, MUTED, RULE
from basisfit.plot.panels import Panel, Shape
from basisfit.plot.scales import shortened, text_width

FONT = "DejaVu Sans"
_FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)
_STYLE = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    # A fixed place spares Matplotlib a search for one, which costs as much as the drawing.
    "axes.titley": 1.0,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "basisfit",
} | {
    f"{side}tick.{key}": value
    for side in "xy"
    for key, value in {"color": RULE, "labelcolor": MUTED, "major.size": 2, "major.pad": 2}.items()
}
_STYLE["xtick.major.pad"] = 4  # Clear of the lowest label of the other axis.
_TOP, _BOTTOM, _LEFT, _RIGHT = 33, 31, 40, 12


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """An SVG file keeps text as text, so it needs no glyphs from this machine's fonts."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ |Matplotlib currently does not support")
        yield


@contextmanager
def house_style() -> Iterator[None]:
    installed = set(font_manager.get_font_names())
    fonts = {"font.family": [FONT, *(name for name in _FALLBACK_FONTS if name in installed)]}
    with style.context(["default", _STYLE | fonts]), _no_glyph_warnings():
        yield


class ReportFigure(Figure):
    """A figure that a notebook shows though pyplot does not know it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style.context({"svg.fonttype": "none"}), _no_glyph_warnings():
            super().savefig(*arguments, **options)

    def _repr_svg_(self) -> str:
        stream = io.StringIO()
        self.savefig(stream, format="svg")
        return stream.getvalue()


def _place_names(figure: Figure, ax: Axes, left: float, right: float) -> None:
    """A name longer than its axis slides towards the origin, where the margins have room."""
    across, up = extent(ax)
    back = max((text_width(ax.get_xlabel(), FONT_SIZE) - across) / 2 - right + 2, 0)
    down = max((text_width(ax.get_ylabel(), FONT_SIZE) - up) / 2 - 2, 0)
    ax.xaxis.set_label_coords(0.5, 0, offset_copy(ax.transAxes, figure, -back, -16, "points"))
    ax.yaxis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, figure, 12 - left, -down, "points"))


def _draw(figure: Figure, panel: Panel, shape: Shape, corner: tuple[float, float]) -> None:
    """`corner` is the panel's lower left, in points. Margins are set by hand, for speed."""
    width, height = figure.get_size_inches() * 72

    def box(left: float) -> tuple[float, float, float, float]:
        across, up = shape.width - left - _RIGHT - panel.right, shape.height - _TOP - _BOTTOM
        return (
            (corner[0] + left) / width,
            (corner[1] + _BOTTOM) / height,
            across / width,
            up / height,
        )

    ax = figure.add_axes(box(_LEFT))
    panel.draw(ax)
    labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
    beside = 6 + max((text_width(label, FONT_SIZE) for label in labels), default=0)
    left = max(beside + (14 if ax.get_ylabel() else 2), _LEFT - 6)
    ax.set_position(box(left))
    _place_names(figure, ax, left, _RIGHT + panel.right)
    x, top, room = (corner[0] + 3) / width, corner[1] + shape.height, shape.width - 6
    figure.text(x, (top - 13) / height, shortened(panel.title, room, 10.8), size=9.5, weight="bold")
    figure.text(x, (top - 24) / height, shortened(panel.note, room, FONT_SIZE - 0.3), color=MUTED)


def grid_of(count: int, shape: Shape) -> tuple[int, int]:
    """Rows and columns for so many panels."""
    return -(-count // shape.columns), min(count, shape.columns)


def figure_of(panels: Sequence[Panel], shape: Shape) -> ReportFigure:
    """Call this within `house_style`."""
    rows, columns = grid_of(len(panels), shape)
    figure = ReportFigure((columns * shape.width / 72, rows * shape.height / 72), dpi=144)
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        _draw(figure, panel, shape, (column * shape.width, (rows - 1 - row) * shape.height))
    return figure
