"""Many curves as small panels, on as many pages as they need."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.plot.fits.curves import Curves
from basisfit.plot.fits.looks import ALONE
from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.series import target_scale
from basisfit.plot.fits.sheet import (
    PAGE_WIDTH,
    SMALL_SIZE,
    Key,
    PaperFigure,
    blank_figure,
    finish,
    paper_style,
)
from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import ALARM, INK, WASH

# A page of A4 or letter size holds six rows of four panels.
_COLUMNS = 4
_PANELS_PER_PAGE = 24
# A single sheet of more panels than these has the twelve columns of a plate.
_MAX_PANELS_IN_FEW_COLUMNS = 48
_PLATE_COLUMNS = 12
# Lengths are in points.
PANEL_WIDTH = PAGE_WIDTH / _COLUMNS
PANEL_HEIGHT = 100
_NAME_ROOM = 16
# Panels share a vertical scale unless the middling curve would fill less than this share of it.
_LEAST_SHARE_OF_SCALE = 0.2


def _length(scale: Scale) -> float:
    return math.log(scale.high / scale.low) if scale.is_log else scale.high - scale.low


def one_by_one(curves: Curves) -> list[Curves]:
    """Return each curve alone. All keep the common scales, unless their heights differ widely."""
    common = curves.y_scale
    singles = [curves.only(number) for number in range(len(curves.series))]
    own_scales = [
        target_scale(common.name, [series.cloud], [trace] if trace else [], common.is_log)
        for series, trace in zip(curves.series, curves.traces, strict=True)
    ]
    # Flat and failed curves say nothing of how large a response is.
    lengths = [
        _length(scale)
        for scale, series in zip(own_scales, curves.series, strict=True)
        if not series.status
    ]
    if not lengths or np.median(lengths) >= _LEAST_SHARE_OF_SCALE * _length(common):
        return singles
    return [replace(each, y_scale=scale) for each, scale in zip(singles, own_scales, strict=True)]


def draw_panel(single: Curves, ax: Axes) -> list[Key]:
    """Draw one curve under its name, and mark it if it is flat or failed."""
    (series,) = single.series
    keys = single.draw(ax, [ALONE])
    ax.set(xlabel="", ylabel="")
    ax.tick_params(labelsize=SMALL_SIZE - 0.5)
    room = 0.75 * PANEL_WIDTH - text_width(series.status)
    ax.set_title(shortened(series.name, room, SMALL_SIZE + 0.5), size=SMALL_SIZE + 0.5, pad=3)
    if series.status:
        colour = INK if series.model else ALARM
        ax.set_title(
            series.status, loc="right", size=SMALL_SIZE, weight="bold", color=colour, pad=3
        )
        ax.set_facecolor(WASH)
    return keys


def _page(
    singles: Sequence[Curves], columns: int, heading: Callable[[float], list[str]]
) -> PaperFigure:
    rows = math.ceil(len(singles) / columns)
    height = rows * PANEL_HEIGHT + _NAME_ROOM
    figure = blank_figure(columns * PANEL_WIDTH, height)
    figure.subplots_adjust(left=0, right=1, bottom=0, top=1, wspace=0.2, hspace=0.3)
    grid = figure.add_gridspec(rows, columns)
    shares_scale = len({single.y_scale for single in singles}) == 1
    keys = []
    for number, single in enumerate(singles):
        ax = figure.add_subplot(grid[number])
        keys += draw_panel(single, ax)
        is_lowest = number + columns >= len(singles)
        ax.tick_params(labelbottom=is_lowest, labelleft=number % columns == 0 or not shares_scale)
    figure.supxlabel(shortened(singles[0].x_scale.name, PAGE_WIDTH), size="medium")
    figure.supylabel(shortened(singles[0].y_scale.name, height), size="medium")
    finish(figure, heading, keys)
    return figure


@dataclass(frozen=True)
class Multiples:
    """Curves that each get a small panel, and the text above them, as for a `Sheet`."""

    curves: Curves
    heading: Callable[[float], list[str]]

    def figure(self) -> PaperFigure:
        """Draw all the panels on one figure."""
        singles = one_by_one(self.curves)
        is_plate = len(singles) > _MAX_PANELS_IN_FEW_COLUMNS
        with paper_style():
            return _page(singles, _PLATE_COLUMNS if is_plate else _COLUMNS, self.heading)

    def pages(self) -> Iterator[PaperFigure]:
        """Draw the panels on figures that each fit a sheet of paper."""
        singles = one_by_one(self.curves)
        for start in range(0, len(singles), _PANELS_PER_PAGE):
            with paper_style():
                page = _page(singles[start : start + _PANELS_PER_PAGE], _COLUMNS, self.heading)
            yield page

    def draw_into(self, ax: Axes) -> None:
        """Refuse to draw into one pair of axes."""
        raise InputError(
            f"{len(self.curves.series)} curves need a panel each, so they cannot share one pair "
            "of axes. Leave out ",
            Option("ax"),
            ".",
            code="too-many-curves",
        )
