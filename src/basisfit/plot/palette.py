"""One colour for each method, from the colour-blind-safe sets of Okabe and Ito and of Paul Tol.

So many colours are not distinct to every eye, so a method's name stands beside its colour.
"""

from zlib import crc32

INK, MUTED, RULE, WASH = "#1f2933", "#5b6672", "#b4bcc5", "#eef1f4"

_COLOURS = {
    "polynomial": "#d55e00",
    "rbf": "#0072b2",
    "fourier": "#009e73",
    "spline": "#e69f00",
    "mlp": "#aa4499",
    "sparse-polynomial": "#882255",
    "gaussians": "#332288",
    "harmonics": "#999933",
    "law": "#44aa99",
    "formula": "#1f2933",
    "linear": "#56b4e9",
    "mean": "#888888",
    "gp": "#117733",
    "ntk": "#cc79a7",
    "trees": "#664422",
}
_SPARE = ("#cc6677", "#6699cc", "#997700", "#225555", "#ee7733")


def colour_of(method: str) -> str:
    """An added method's colour follows from its name, so it is the same in every report."""
    return _COLOURS.get(method) or _SPARE[crc32(method.encode()) % len(_SPARE)]
