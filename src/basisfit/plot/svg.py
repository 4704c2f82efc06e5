"""Panels as compact SVG. Each is drawn once, for both the page and its figure's file."""

import io
import re
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from matplotlib.backends.backend_svg import FigureCanvasSVG

from basisfit.plot.canvas import FONT, figure_of, grid_of
from basisfit.plot.marks import DOTS
from basisfit.plot.panels import FigureSpec, Panel, Shape

_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_LINK = "{http://www.w3.org/1999/xlink}href"
_DECIMAL = re.compile(r"-?\d+\.\d{2,}")


def _rounded(numbers: str) -> str:
    """To a tenth of a point."""
    return _DECIMAL.sub(lambda number: f"{float(number[0]):.1f}", numbers)


def _dots(group: Element) -> Element:
    """Markers as one stroke of round caps, in an eighth of the space."""
    _, size, colour, opacity = group.attrib["id"].split()
    moves = "".join(f"M{use.get('x')} {use.get('y')}h.1" for use in group.findall(".//{*}use"))
    stroke = f"stroke:{colour};stroke-width:{size};stroke-opacity:{opacity};stroke-linecap:round"
    return Element("path", d=moves, style=stroke)


def _written(element: Element) -> str:
    if element.get("id", "").startswith(DOTS):
        element = _dots(element)
    tag, attributes = element.tag.rpartition("}")[2], dict(element.attrib)
    if tag in ("metadata", "style"):
        return ""
    inside = escape(element.text or "") if tag == "text" else "".join(map(_written, element))
    if tag == "svg" or (tag == "g" and set(attributes) <= {"id"}):
        return inside
    for key in {"d", "x", "y"} & set(attributes):
        attributes[key] = re.sub(r"\s*([A-Za-z])\s*", r"\1", _rounded(attributes[key]))
    if style := attributes.get("style"):
        style = style.replace(f"'{FONT}'", "system-ui,sans-serif").replace("'", '"')
        # A surface is smooth, so its image may be too.
        attributes["style"] = re.sub(r"image-rendering:[^;]*;?|(?<=[:;]) ", "", style)
    listed = "".join(
        f" {'xlink:href' if key == _LINK else key}='{escape(value, quote=False)}'"
        for key, value in attributes.items()
        if not key.startswith("{") or key == _LINK
    )
    return f"<{tag}{listed}>{inside}</{tag}>" if inside else f"<{tag}{listed}/>"


def panel_markup(panel: Panel, shape: Shape) -> str:
    """What stands inside a panel's `svg` element. Call this within `house_style`."""
    stream = io.StringIO()
    FigureCanvasSVG(figure_of([panel], shape)).print_svg(stream)
    return _written(ElementTree.fromstring(stream.getvalue()))


def document(markup: str, width: float, height: float) -> str:
    size = f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}"'
    return f'<svg {_NAMESPACES} {size} stroke-linejoin="round">{markup}</svg>'


def image_address(markup: str, shape: Shape) -> str:
    content = document(markup, shape.width, shape.height).encode()
    return f"data:image/svg+xml;base64,{b64encode(content).decode()}"


def tiled(spec: FigureSpec, markups: Sequence[str]) -> str:
    """A whole figure, from the markup of each of its panels."""
    shape, (rows, columns) = spec.shape, grid_of(len(markups), spec.shape)
    width, height = columns * shape.width, rows * shape.height
    parts = [f'<title>{escape(spec.title)}</title><path d="M0 0H{width}V{height}H0" fill="#fff"/>']
    for index, markup in enumerate(markups):
        row, column = divmod(index, columns)
        # Panels repeat each other's identifiers, which one document must not.
        markup = re.sub(r"""( id='|href='#|='url\(#)""", rf"\1n{index}", markup)
        place = f"translate({column * shape.width:g} {row * shape.height:g})"
        parts.append(f'<g transform="{place}">{markup}</g>')
    return document("".join(parts), width, height)
