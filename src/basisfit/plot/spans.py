"""The limits of an axis, which are set before drawing so that panels can share them."""

import numpy as np

from basisfit.arrays import Floats

Span = tuple[float, float]

# Values that differ by less than this share of their size are equal but for rounding.
_ROUNDING = 1e-12
# A curve is followed this many heights of its panel beyond it, which keeps its slope at the edge.
_HEIGHTS_BEYOND = 20


def span_of(*arrays: Floats, margin: float = 0.05) -> Span:
    """Return limits about the finite values, of some width even where all are equal."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= _ROUNDING * abs(high):
        half_width = abs(high) / 10 or 1.0
        return low - half_width, high + half_width
    return low - margin * (high - low), high + margin * (high - low)


def log_span(values: Floats, margin: float = 0.06) -> Span:
    """Return limits about positive values, for a logarithmic axis."""
    low, high = span_of(np.log10(values), margin=margin)
    return 10**low, 10**high


def clipped(values: Floats, span: Span) -> Floats:
    """Return the values with those far off the scale brought nearer, so no renderer overflows."""
    reach = _HEIGHTS_BEYOND * (span[1] - span[0])
    return np.clip(values, span[0] - reach, span[1] + reach)
