"""One colour for each method, from the colour-blind-safe sets of Okabe and Ito and of Paul Tol.

So many colours are not distinct to every eye, so a method's name stands beside its colour.
"""

from zlib import crc32

INK = "#1f2933"  # Titles and names.
MUTED = "#5b6672"  # Labels of axes, notes, and the rows of data.
RULE = "#b4bcc5"  # Axes and guide lines.
WASH = "#eef1f4"  # Shaded backgrounds.
ACCENT = "#1d5a8a"  # The model, on a page that has only one.
ALARM = "#b3261e"  # Rows that were left out, and curves that failed.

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
    """Return a method's colour. An added one's follows from its name, so it never changes."""
    return _COLOURS.get(method) or _SPARE[crc32(method.encode()) % len(_SPARE)]
