"""The style of every figure, which holds only while one is drawn or saved."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from basisfit.plot.labels import FONT, FONT_SIZE
from basisfit.plot.palette import INK, MUTED, RULE

POINTS_PER_INCH = 72
# Without a date or a version, the same results always give the same bytes.
NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}
# Fonts for the scripts that the main one lacks, on Linux, macOS and Windows.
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
# Text in a vector file can be searched and edited. Journals refuse PDF's fonts of type 3.
_TEXT_AS_TEXT = {"svg.fonttype": "none", "pdf.fonttype": 42}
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
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "xtick.major.size": 2,
    # This keeps the labels clear of the lowest one of the other axis.
    "xtick.major.pad": 4,
    "ytick.color": RULE,
    "ytick.labelcolor": MUTED,
    "ytick.major.size": 2,
    "ytick.major.pad": 2,
    # An SVG file names these fonts and then the generic family, for a viewer who lacks them.
    "font.sans-serif": [FONT],
    **_TEXT_AS_TEXT,
    # The identifiers within a file are the same in every run.
    "svg.hashsalt": "basisfit",
}


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """Ignore missing glyphs: an SVG file keeps text as text, for its viewer's fonts to draw."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ |Matplotlib currently does not support")
        yield


@contextmanager
def house_style() -> Iterator[None]:
    """Draw in the style of reports, whatever the user's own settings of Matplotlib are."""
    installed = set(font_manager.get_font_names())
    fonts = ["sans-serif", *(name for name in _FALLBACK_FONTS if name in installed)]
    with style.context(["default", _STYLE, {"font.family": fonts}]), _no_glyph_warnings():
        yield


class ReportFigure(Figure):
    """A figure that a notebook shows though pyplot does not know it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style.context(_TEXT_AS_TEXT), _no_glyph_warnings():
            super().savefig(*arguments, **options)

    def _repr_svg_(self) -> str:
        stream = io.StringIO()
        self.savefig(stream, format="svg")
        return stream.getvalue()


def extent(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the axes in points."""
    points_per_pixel = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * points_per_pixel, ax.bbox.height * points_per_pixel


def svg_address(document: bytes) -> str:
    """Return an SVG file as the address of an inline image."""
    return f"data:image/svg+xml;base64,{b64encode(document).decode()}"
