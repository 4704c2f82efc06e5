"""Rows of names or units that are written as comments."""

import re
from dataclasses import replace

from basisfit.tables.layout.grid import Row
from basisfit.tables.layout.shape import Shape

# What starts a comment in the common languages and instrument formats.
MARKER = re.compile(r"(?:#+|%+|//|!+|;+|\*+)\s*")


def uncommented(row: Row, rows: list[Row], shape: Shape) -> Row:
    """Return a row without its comment marker, or the same object if it has none.

    A mark such as % may begin a name, unless it stands alone or also begins the first of `rows`.
    """
    first = row.cells[0]
    has_spare_cell = len(row.cells) == shape.width + 1
    if has_spare_cell and re.fullmatch(rf"{MARKER.pattern}|\w+:", first):
        return replace(row, cells=row.cells[1:])
    means_number = first.startswith("# of ") or (first == "#" and len(row.cells) == shape.width)
    comment_characters = "#"
    if rows and rows[0] is not row:
        comment_characters += rows[0].cells[0][:1]
    marker = MARKER.match(first)
    if marker and first[0] in comment_characters and not means_number:
        return replace(row, cells=[first[marker.end() :], *row.cells[1:]])
    return row
