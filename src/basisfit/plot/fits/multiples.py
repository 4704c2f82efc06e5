"""Many curves as small panels, on as many pages as they need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.errors import InputError
from basisfit.plot.fits.curves import Curves, curve_chart
from basisfit.plot.fits.looks import ALONE, MAX_GROUPS, looks_of
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.points import draw_cloud
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import draw_line, target_scale
from basisfit.plot.fits.sheet import (
    HEADING_SIZE,
    PAGE_WIDTH,
    SMALL_SIZE,
    Chart,
    Heading,
    Key,
    PaperFigure,
    Sheet,
    blank_figure,
    paper_style,
    put_under_header,
)
from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import ALARM, INK, WASH

# A page of A4 or letter size holds six rows of four panels.
_COLUMNS = 4
_PANELS_PER_PAGE = 24
# A single sheet of more panels than these has the twelve columns of a plate.
MAX_PANELS_IN_FEW_COLUMNS = 48
_PLATE_COLUMNS = 12
# These are the wells of the two largest common plates: for one sheet, and for all pages.
_MAX_PANELS_ON_SHEET = 384
MAX_PANELS = 1536
# Lengths are in points. A panel's height includes the room for its title.
_PANEL_WIDTH = PAGE_WIDTH / _COLUMNS
_PANEL_HEIGHT = 100
_TITLE_ROOM = 19
_LABEL_SIZE = 6.5
# This is the room for the name of an axis, for its ticks, and for both with their labels.
_NAME_ROOM = 15
_TICK_ROOM = 6
_BOTTOM = 30
# Panels stand so far apart, and the names of the axes so far from the edge of the figure.
_GAP = 10
_EDGE = 3
# A curve that fills less than this share of the vertical scale is flattened by it.
_LEAST_SHARE_OF_SCALE = 0.08
# Many curves on one pair of axes have lines of this width and opacity.
_THIN = 0.6
_FAINT = 0.6


def _length(scale: Scale) -> float:
    return math.log(scale.high / scale.low) if scale.is_log else scale.high - scale.low


def _own_scales(curves: Curves) -> list[Scale]:
    common = curves.y_scale
    return [
        target_scale(common.name, [series.cloud], [trace] if trace else [], common.is_log)
        for series, trace in zip(curves.series, curves.traces, strict=True)
    ]


def differ_in_size(curves: Curves) -> bool:
    """Tell whether a common scale would flatten a quarter of the curves or more."""
    # Flat and failed curves say nothing of how large a response is.
    lengths = [
        _length(scale)
        for scale, series in zip(_own_scales(curves), curves.series, strict=True)
        if not series.status
    ]
    least = _LEAST_SHARE_OF_SCALE * _length(curves.y_scale)
    return len(lengths) > 1 and bool(np.quantile(lengths, 0.25, method="lower") < least)


def one_by_one(curves: Curves) -> list[Curves]:
    """Return each curve alone. All keep the common scales, unless they differ in size."""
    singles = [curves.only(number) for number in range(len(curves.series))]
    if not differ_in_size(curves):
        return singles
    scales = _own_scales(curves)
    return [replace(each, y_scale=scale) for each, scale in zip(singles, scales, strict=True)]


def check_panel_count(count: int, most: int) -> None:
    """Refuse more panels than the `most` that a kind of file has room for."""
    if count <= most:
        return
    cure = "Write a PDF file, which has pages" if count <= MAX_PANELS else "Draw them one by one"
    raise InputError(
        f"{count:,} curves are too many for this figure, which holds {most:,}. {cure}, or look at "
        "their table in a report.",
        code="too-many-curves",
    )


def _draw_panel(single: Curves, ax: Axes) -> list[Key]:
    """Draw one curve, and shade it if it is flat or failed."""
    (series,) = single.series
    keys = single.draw(ax, [ALONE])
    ax.set(xlabel="", ylabel="")
    ax.minorticks_off()
    ax.tick_params(labelsize=_LABEL_SIZE)
    if series.status:
        colour = INK if series.model else ALARM
        style = {"size": SMALL_SIZE, "weight": "bold", "color": colour, "pad": 3}
        ax.set_title(series.status, loc="right", **style)  # type: ignore[arg-type]
        ax.set_facecolor(WASH)
    return keys


def _label_room(axes: Sequence[Axes]) -> float:
    """Return the points that the labels of the vertical ticks take."""
    formatted = (ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks())) for ax in axes)
    widths = (text_width(label, _LABEL_SIZE) for labels in formatted for label in labels)
    return _TICK_ROOM + max(widths, default=0)


def _page(singles: Sequence[Curves], columns: int, heading: Heading) -> PaperFigure:
    """Return one page. Its margins are set by hand, as a layout engine would double the time."""
    rows = math.ceil(len(singles) / columns)
    width = columns * _PANEL_WIDTH
    height = rows * _PANEL_HEIGHT + _BOTTOM
    figure = blank_figure(width, height)
    figure.subplots_adjust(left=0, right=1, bottom=0, top=1, wspace=0.15, hspace=0.25)
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[number]) for number in range(len(singles))]
    keys = [key for pair in zip(singles, axes, strict=True) for key in _draw_panel(*pair)]

    shares_scale = len({single.y_scale for single in singles}) == 1
    labels = _label_room(axes[:1] if shares_scale else axes)
    left = _NAME_ROOM + labels
    gap = _GAP if shares_scale else _GAP + labels
    inner = (width - left - _GAP - (columns - 1) * gap) / columns
    for number, (single, ax) in enumerate(zip(singles, axes, strict=True)):
        (series,) = single.series
        is_lowest = number + columns >= len(singles)
        ax.tick_params(labelbottom=is_lowest, labelleft=number % columns == 0 or not shares_scale)
        room = inner - text_width(series.status)
        ax.set_title(shortened(series.name, room, HEADING_SIZE), size=HEADING_SIZE, pad=3)

    share = put_under_header(figure, heading, keys)
    figure.subplots_adjust(
        left=left / width,
        right=1 - _GAP / width,
        bottom=share * _BOTTOM / height,
        top=share * (1 - _TITLE_ROOM / height),
        wspace=gap / inner,
        hspace=_TITLE_ROOM / (_PANEL_HEIGHT - _TITLE_ROOM),
    )
    x_name = shortened(singles[0].x_scale.title(axes[0].xaxis), width - 2 * left)
    figure.supxlabel(x_name, x=(1 + left / width) / 2, y=_EDGE / height, size="medium")
    y_name = shortened(singles[0].y_scale.name, height - _BOTTOM)
    figure.supylabel(y_name, x=_EDGE / width, y=share * (1 + _BOTTOM / height) / 2, size="medium")
    return figure


def _draw_together(curves: Curves, ax: Axes) -> list[Key]:
    scales = (curves.x_scale, curves.y_scale)
    scales[0].apply(ax, "x")
    scales[1].apply(ax, "y")
    for trace in curves.traces:
        if trace:
            line = draw_line(ax, trace.x, trace.y, scales, ALONE)
            line.set(linewidth=_THIN, alpha=_FAINT)
    rows = Measurements.joined([series.measurements for series in curves.series])
    cloud = replace(curves.series[0], measurements=rows).cloud
    return draw_cloud(ax, cloud, scales, ALONE, len(rows))


@dataclass(frozen=True)
class Multiples:
    """Curves that each get a small panel, and the text above them, as for a `Sheet`."""

    curves: Curves
    heading: Heading

    def figure(self) -> PaperFigure:
        """Draw all the panels on one figure."""
        check_panel_count(len(self.curves.series), _MAX_PANELS_ON_SHEET)
        singles = one_by_one(self.curves)
        is_plate = len(singles) > MAX_PANELS_IN_FEW_COLUMNS
        columns = _PLATE_COLUMNS if is_plate else min(len(singles), _COLUMNS)
        with paper_style():
            return _page(singles, columns, self.heading)

    def pages(self, panels: int = _PANELS_PER_PAGE) -> Iterator[PaperFigure]:
        """Draw so many panels on each figure. By default, one then fills a sheet of paper."""
        singles = one_by_one(self.curves)
        columns = min(len(singles), _COLUMNS)
        for start in range(0, len(singles), panels):
            with paper_style():
                page = _page(singles[start : start + panels], columns, self.heading)
            yield page

    @property
    def together(self) -> Chart:
        """The chart of all the curves as thin lines, without their names."""
        description = f"All {len(self.curves.series):,} curves together"
        return Chart(description, partial(_draw_together, self.curves))

    def draw_into(self, ax: Axes) -> None:
        """Draw all the curves together, since the user's axes cannot hold panels."""
        count = len(self.curves.series)
        is_few = count <= MAX_GROUPS
        Sheet([curve_chart(self.curves, looks_of(count)) if is_few else self.together]).draw_into(
            ax
        )
