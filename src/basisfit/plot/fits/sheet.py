"""Laying charts out on a figure of a journal's width, under their law and their legend."""

import io
import math
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import INK
from basisfit.plot.style import POINTS_PER_INCH, ReportFigure, house_style

# All lengths are in points. Most journals have columns of 89 mm on a page of 183 mm.
COLUMN_WIDTH = 252
PAGE_WIDTH = 518
_CHART_HEIGHT = 180
_HEIGHT_IN_GRID = 158
_HEIGHT_UNDERNEATH = 56
# The labels and the name of an axis take about so much room.
_AXIS_ROOM = 36
_PADDING = 4
# A heading fills at most this share of the width, as text comes out wider at some resolutions.
_HEADING_SHARE = 0.94
SMALL_SIZE = 7
HEADING_SIZE = 7.5
# A legend's symbol and the gaps around it take about so much room, and its label at most so much.
_SYMBOL_ROOM = 32
_MAX_LABEL_WIDTH = 210
_SCREEN_DPI = 144
# Journals ask for so many dots per inch where lines and text are pixels.
PRINT_DPI = 600
_STYLE = {
    "font.size": 8,
    # Letters then keep their widths, whatever the resolution.
    "text.hinting": "no_hinting",
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "axes.labelpad": 3,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.titlelocation": "left",
    "legend.fontsize": SMALL_SIZE,
    "lines.linewidth": 1.3,
    "hatch.linewidth": 0.4,
    **{f"{side}tick.{part}": INK for side in "xy" for part in ("color", "labelcolor")},
    **{f"{side}tick.labelsize": 7.5 for side in "xy"},
    **{f"{side}tick.major.size": 3 for side in "xy"},
    **{f"{side}tick.major.width": 0.6 for side in "xy"},
    **{f"{side}tick.minor.size": 1.6 for side in "xy"},
    **{f"{side}tick.minor.width": 0.4 for side in "xy"},
    "xtick.major.pad": 2.5,
}


class Key(NamedTuple):
    """An entry of a legend. One that `is_group` names a curve, and the others explain marks."""

    label: str
    symbol: Artist
    is_group: bool = False


Drawer = Callable[[Axes], list[Key]]
# The lines of text above a figure of a given width. They may hold mathematical text.
Heading = Callable[[float], list[str]]


@dataclass(frozen=True)
class Chart:
    """One pair of axes, with any strip `underneath` that shares its horizontal axis.

    `draw` fills the axes and returns their legend. `description` is for those who cannot see it.
    """

    description: str
    draw: Drawer
    underneath: Drawer | None = None
    height: float = _CHART_HEIGHT


@contextmanager
def paper_style() -> Iterator[None]:
    """Draw in the style of a journal, whatever the user's own settings of Matplotlib are."""
    with house_style(), rc_context(_STYLE):  # type: ignore[arg-type]
        yield


class PaperFigure(ReportFigure):
    """A figure that is saved at print resolution, unless the user asks for another."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with paper_style():
            super().savefig(*arguments, **{"dpi": PRINT_DPI, **options})

    def _repr_svg_(self) -> str:
        stream = io.StringIO()
        self.savefig(stream, format="svg", dpi=_SCREEN_DPI)
        return stream.getvalue()


def distinct(keys: Sequence[Key]) -> list[Key]:
    """Return the first key of each label, with the groups before the marks."""
    firsts: dict[tuple[str, bool], Key] = {}
    for key in keys:
        firsts.setdefault((key.label, key.is_group), key)
    return sorted(firsts.values(), key=lambda key: not key.is_group)


def legend_of(make: Callable[..., Legend], keys: Sequence[Key], **options: Any) -> Legend:
    """Make a legend whose labels stay text, even with dollar signs or a leading underscore."""
    legend = make([key.symbol for key in keys], [" "] * len(keys), **options)
    for text, key in zip(legend.get_texts(), keys, strict=True):
        text.set(text=shortened(key.label, _MAX_LABEL_WIDTH, SMALL_SIZE), parse_math=False)
    return legend


def _in_rows(keys: Sequence[Key], room: float) -> tuple[list[Key], int]:
    """Return the keys in the order that reads across, and the most columns that fit the room."""

    def width(column: Sequence[Key]) -> float:
        return _SYMBOL_ROOM + max(text_width(key.label, SMALL_SIZE) for key in column)

    fitting = (
        count
        for count in range(len(keys), 0, -1)
        if sum(width(keys[k::count]) for k in range(count)) <= room
    )
    most = next(fitting, 1)
    # Fewer columns may fill as many rows more evenly.
    even = math.ceil(len(keys) / math.ceil(len(keys) / most))
    if sum(width(keys[k::even]) for k in range(even)) <= room:
        most = even
    # Matplotlib fills one column after another.
    return [key for k in range(most) for key in keys[k::most]], most


def add_header(figure: PaperFigure, lines: Sequence[str], keys: Sequence[Key]) -> float:
    """Write lines and legends down from the top of a figure. Return the points that they take."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    width = figure.get_figwidth() * POINTS_PER_INCH
    taken: float = _PADDING

    def corner() -> Any:
        return offset_copy(figure.transFigure, figure, x=_PADDING, y=-taken, units="points")

    def height(artist: Artist) -> float:
        return artist.get_window_extent(renderer).height * POINTS_PER_INCH / figure.dpi

    for line in lines:
        text = figure.text(0, 1, line, transform=corner(), va="top", parse_math=True)
        text.set_fontsize(HEADING_SIZE)
        taken += height(text) + _PADDING
    keys = distinct(keys)
    for part in ([key for key in keys if key.is_group], [key for key in keys if not key.is_group]):
        if not part:
            continue
        ordered, columns = _in_rows(part, width - _PADDING)
        legend = legend_of(
            figure.legend,
            ordered,
            ncols=columns,
            loc="upper left",
            bbox_to_anchor=(0, 1),
            bbox_transform=corner(),
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=2.6 if part[0].is_group else 1.6,
            handletextpad=0.5,
        )
        taken += height(legend) + _PADDING
    return taken


def blank_figure(width: float, height: float) -> PaperFigure:
    """Return an empty figure of this size in points."""
    return PaperFigure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=_SCREEN_DPI)


def put_under_header(figure: PaperFigure, heading: Heading, keys: Sequence[Key]) -> float:
    """Make a figure of charts taller by its header. Return the share of it left to the charts."""
    width, height = figure.get_size_inches() * POINTS_PER_INCH
    header = add_header(figure, heading(_HEADING_SHARE * width), keys)
    figure.set_figheight((height + header) / POINTS_PER_INCH)
    # Later ticks copy the first, which must therefore be made while the style holds.
    for ax in figure.axes:
        # A title that the user adds may hold mathematics.
        ax.title.set_parse_math(not ax.title.get_text())
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_major_ticks(1)
            axis.get_minor_ticks(1)
    return float(height / (height + header))


def finish(figure: PaperFigure, heading: Heading, keys: Sequence[Key]) -> None:
    """Give a figure of charts its header, and have its margins fit its labels."""
    share = put_under_header(figure, heading, keys)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, share))


def _draw_alone(chart: Chart) -> tuple[PaperFigure, list[Key]]:
    height = chart.height + (_HEIGHT_UNDERNEATH if chart.underneath else 0)
    figure = blank_figure(COLUMN_WIDTH, height)
    # The ticks are chosen for the usual margins, before the labels decide the true ones.
    margins = {"left": _AXIS_ROOM / COLUMN_WIDTH, "right": 1, "bottom": 0.1, "top": 1, "hspace": 0}
    figure.subplots_adjust(**margins)
    if chart.underneath is None:
        return figure, chart.draw(figure.subplots())
    heights = (chart.height - _AXIS_ROOM, _HEIGHT_UNDERNEATH)
    ax, strip = figure.subplots(2, sharex=True, height_ratios=heights)
    keys = chart.draw(ax) + chart.underneath(strip)
    ax.set_xlabel("")
    figure.align_ylabels()
    return figure, keys


def _draw_grid(charts: Sequence[Chart]) -> tuple[PaperFigure, list[Key]]:
    columns = 2 if len(charts) in (2, 4) else 3
    rows = math.ceil(len(charts) / columns)
    figure = blank_figure(PAGE_WIDTH, rows * (_CHART_HEIGHT if columns == 2 else _HEIGHT_IN_GRID))
    figure.subplots_adjust(left=0.07, right=1, bottom=0.1, top=0.97, wspace=0.3, hspace=0.3)
    grid = figure.add_gridspec(rows, columns)
    keys = []
    for number, chart in enumerate(charts):
        ax = figure.add_subplot(grid[number])
        keys += chart.draw(ax)
        ax.set_title(string.ascii_lowercase[number], weight="bold", size=9)
    return figure, keys


@dataclass(frozen=True)
class Sheet:
    """The charts of one figure, and the text above them."""

    charts: Sequence[Chart]
    heading: Heading = lambda _: []

    def figure(self) -> PaperFigure:
        """Draw one chart to fit a column, or several to fit the page."""
        charts = self.charts
        with paper_style():
            figure, keys = _draw_alone(charts[0]) if len(charts) == 1 else _draw_grid(charts)
            finish(figure, self.heading, keys)
        return figure

    def pages(self) -> Iterator[PaperFigure]:
        yield self.figure()

    def draw_into(self, ax: Axes) -> None:
        """Draw the first chart into the user's axes and style, with a legend of any groups."""
        keys = [key for key in distinct(self.charts[0].draw(ax)) if key.is_group]
        if keys:
            legend_of(ax.legend, keys, loc="best", frameon=False)
