"""Drawing a model with its measurements, as a Matplotlib figure or into a file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from basisfit.api.options import Given, read_options
from basisfit.errors import InputError
from basisfit.files import FileKind, check_destination, check_replaceable, write_bytes
from basisfit.messages import Note, Option
from basisfit.model import file
from basisfit.model.model import ModelRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from basisfit.plot.fits.kinds import Drawing
    from basisfit.plot.fits.measurements import Measurements

_ENDINGS = (".svg", ".pdf", ".png")
# Each file names this as its maker. An editor that saves the file again names itself.
_MARK = "basisfit plot"
_MARKS_IN_FILES = (
    f"<dc:title>{_MARK}</dc:title>",
    f"/Creator ({_MARK}) /Producer (Matplotlib",
    f"tEXtSoftware\0{_MARK}",
)
# Inkscape keeps an SVG file's metadata, and adds its own namespace.
_MARK_OF_EDITOR = b"xmlns:inkscape"


def _is_our_figure(path: Path) -> bool:
    content = path.read_bytes()
    is_marked = any(mark.encode() in content for mark in _MARKS_IN_FILES)
    return is_marked and _MARK_OF_EDITOR not in content


_FIGURE_FILE = FileKind("a figure", _is_our_figure)


@dataclass(frozen=True)
class PlotOptions:
    """What to draw. None leaves an axis's scale to the data."""

    kind: str = "fit"
    log_x: bool | None = None
    log_y: bool | None = None
    law: bool = True


class _HasRows(Protocol):
    """A fit's result, which has the rows to draw. It imports this module, so cannot be named."""

    def _drawing(self, options: PlotOptions) -> Drawing: ...


def check_plot_path(output: Path, *sources: Path | str, beside: Path | None = None) -> None:
    """Refuse a path to which a figure cannot be written, `beside` any other output."""
    if beside is not None and beside.resolve() == output.resolve():
        raise InputError(
            f"{output} is named for both the figure and the model. Give each its own name.",
            code="conflicting-options",
        )
    check_destination(output, *sources)
    if output.suffix.lower() not in _ENDINGS:
        raise InputError(
            f"The ending of {output} names no format of figure. End it in .svg, .pdf or .png.",
            code="wrong-ending",
        )
    check_replaceable(output, _FIGURE_FILE)


def drawing_of(model: ModelRecord, measurements: Measurements, options: PlotOptions) -> Drawing:
    """Return the charts of one model, ready to be drawn."""
    from basisfit.plot.fits.kinds import KINDS, Request
    from basisfit.plot.fits.scale_choice import AxisWishes

    if options.kind not in KINDS:
        raise InputError(
            f"There is no figure of the kind {options.kind!r}. For ",
            Option("kind"),
            f", choose from {', '.join(KINDS)}.",
            code="bad-option",
        )
    wishes = AxisWishes(options.log_x, options.log_y)
    return KINDS[options.kind](Request(model, measurements, wishes, options.law))


def figure_of(drawing: Drawing, ax: Axes | None) -> Figure:
    """Draw on a new figure, or into the user's axes, and return the figure."""
    from matplotlib.axes import Axes

    if ax is None:
        return drawing.figure()
    if not isinstance(ax, Axes):
        raise InputError(
            f"ax takes one pair of Matplotlib's axes, not {type(ax).__name__}. To write a file, "
            "call savefig on the figure that plot returns.",
            code="bad-option",
        )
    drawing.draw_into(ax)
    # The figure of a subfigure is the whole one.
    return ax.figure.figure


def write_plot(drawing: Drawing, output: Path) -> None:
    """Write a figure's file, in the format that its ending names."""
    from basisfit.plot.fits.saving import file_bytes

    write_bytes(output, file_bytes(drawing, output.suffix.lower(), _MARK), _FIGURE_FILE)


def write_fit_plot(result: _HasRows, output: Path) -> None:
    """Write the usual figure of a fit that has just been made."""
    write_plot(result._drawing(PlotOptions()), output)


def plot_on_file(
    model_path: Path, table: str | None, reading: Given, output: Path, options: PlotOptions
) -> list[Note]:
    """Write the figure of a saved model, with the rows of any `table`, and return the notes."""
    check_plot_path(output, model_path, *([table] if table else []))
    from basisfit.api.shown_rows import measurements_in_file

    model = file.load(model_path)
    measurements, notes = measurements_in_file(model, table, read_options(reading))
    write_plot(drawing_of(model, measurements, options), output)
    return notes
