"""How a group is drawn. Its marker and its dashes tell it apart where its colour cannot."""

from typing import Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from basisfit.plot.palette import ACCENT, INK

Dashes = Literal["-"] | tuple[float, tuple[float, ...]]

# The colours of Okabe and Ito, in an order in which neighbours differ in lightness too.
_COLOURS = ("#005a9c", "#e69f00", "#009e73", "#222222", "#cc79a7", "#d55e00", "#56b4e9", "#882255")
_MARKERS = ("o", "s", "^", "D", "v", "P", "<", "h")
DASHES: tuple[Dashes, ...] = ("-", (0, (5, 1.5)), (0, (5, 1.3, 1, 1.3)), (0, (1.2, 1.2)))
# More groups than these cannot be told apart on one pair of axes.
MAX_GROUPS = len(_MARKERS)
# The lightest end of the ordered colours is too pale for a line.
_PALEST = 0.76


class Look(NamedTuple):
    """The colour of a group's curve and bands, the style of that curve, and its points."""

    colour: str
    point_colour: str
    marker: str = "o"
    dashes: Dashes = "-"


ALONE = Look(ACCENT, INK)


def looks_of(count: int, *, ordered: bool = False) -> list[Look]:
    """Return a look for each of up to `MAX_GROUPS` groups. Ordered ones run from dark to light."""
    if count == 1:
        return [ALONE]
    if ordered:
        colours = [to_hex(each) for each in colormaps["viridis"](np.linspace(0, _PALEST, count))]
        return [Look(colour, colour, _MARKERS[k]) for k, colour in enumerate(colours)]
    return [
        Look(colour, colour, _MARKERS[k], DASHES[k % len(DASHES)])
        for k, colour in enumerate(_COLOURS[:count])
    ]
