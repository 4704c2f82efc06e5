"""The cells of an ods sheet that are shown as percentages."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, iterparse

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def percent_cells(content: IO[bytes], name: str, shape: tuple[int, int]) -> set[tuple[int, int]]:
    """Return the row and column of each percentage within `shape`, from the file's content.xml."""
    found: set[tuple[int, int]] = set()
    is_wanted = False
    top = 0
    for event, element in iterparse(content, ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            is_wanted = element.get(f"{_TABLE}name") == name
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if is_wanted:
                bottom = min(top + int(element.get(f"{_TABLE}number-rows-repeated", 1)), shape[0])
                for column in _percent_columns(element, shape[1]):
                    found.update((row, column) for row in range(top, bottom))
                top = bottom
            if top == shape[0]:
                break
            element.clear()
    return found


def _percent_columns(row: Element, width: int) -> Iterator[int]:
    left = 0
    for cell in row:
        right = left + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if cell.get(_VALUE_TYPE) == "percentage":
            yield from range(left, min(right, width))
        left = right
