"""Fitting text into a small panel."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from rich.cells import cell_len

from basisfit.wording import printable

# Matplotlib brings this font. A browser that lacks it takes its own, which is seldom wider.
FONT = "DejaVu Sans"
FONT_SIZE = 8.5
# A name is cut to no fewer characters than these.
_MIN_CHARACTERS = 2


@lru_cache(maxsize=4096)
def text_width(text: str, size: float = FONT_SIZE, weight: str = "normal") -> float:
    """Return a text's width in points.

    The font lacks the wide characters of East Asia, so each of them counts as a square.
    """
    narrow = "".join(character for character in text if cell_len(character) < 2)
    font = FontProperties(family=[FONT], size=size, weight=weight)
    width, _, _ = text_to_path.get_text_width_height_descent(narrow, font, ismath=False)
    return width + size * (len(text) - len(narrow))


def shortened(text: str, room: float, size: float = FONT_SIZE, weight: str = "normal") -> str:
    """Fit a text into `room` points. Names often differ at their ends, so the middle is cut."""
    text = printable(text)
    if len(text) <= _MIN_CHARACTERS or text_width(text, size, weight) <= room:
        return text

    def cut_to(kept: int) -> str:
        tail = kept // 3
        return f"{text[: kept - tail]}…{text[len(text) - tail :]}"

    lengths = range(_MIN_CHARACTERS, len(text))
    fitting = bisect_right(lengths, room, key=lambda kept: text_width(cut_to(kept), size, weight))
    return cut_to(lengths[max(fitting - 1, 0)])


def flowed(pieces: Sequence[str], room: float, joint: str, size: float = FONT_SIZE) -> list[str]:
    """Join pieces of text into lines of up to `room` points. No piece is broken."""
    lines: list[str] = []
    for piece in pieces:
        if lines and text_width(lines[-1] + joint + piece, size) <= room:
            lines[-1] += joint + piece
        else:
            lines.append(piece)
    return lines


def wrapped(text: str, room: float, size: float = FONT_SIZE) -> str:
    """Fit a text into at most two lines of `room` points."""
    first, *rest = flowed(printable(text).split(" "), room, " ", size)
    lines = [first, " ".join(rest)] if rest else [first]
    return "\n".join(shortened(line, room, size) for line in lines)


def with_unit(name: str, unit: str | None) -> str:
    """Return a name with its unit in brackets, unless it has none or shows it already."""
    if not unit or f"({unit})" in name or f"[{unit}]" in name:
        return name
    return f"{name} ({unit})"
