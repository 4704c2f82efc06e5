"""Limits, ticks and labels that fit a small panel, whatever the size of the numbers or names."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from basisfit.arrays import Floats
from basisfit.wording import printable

Span = tuple[float, float]


@dataclass(frozen=True)
class Ticks:
    """`remark` is what all labels leave out, and belongs after the axis's name."""

    places: list[float]
    labels: list[str]
    remark: str = ""


def _ems(character: str) -> float:
    if character in "mwMW@%…" or cell_len(character) > 1:
        return 1.0
    if character in "fijlrtI .,:;'|()[]-/":
        return 0.38
    return 0.64 if character.islower() or character.isdigit() or character == "_" else 0.8


def text_width(text: str, size: float) -> float:
    """In points, erring on the wide side: the reader's browser chooses the font."""
    return size * sum(map(_ems, text))


def shortened(text: str, room: float, size: float) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    text = short = printable(text)
    kept = min(len(text), int(room / size * 3))
    while kept > 2 and text_width(short, size) > room:
        kept -= 1
        head = (2 * kept + 2) // 3
        short = f"{text[:head]}…{text[len(text) - kept + head :]}"
    return short


def span_of(*arrays: Floats, margin: float = 0.05) -> Span:
    """Limits about the finite values, of some width even where all are equal."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= 1e-12 * abs(high):
        half = abs(high) / 10 or 1.0
        return low - half, high + half
    return low - margin * (high - low), high + margin * (high - low)


def log_span(values: Floats, margin: float = 0.06) -> Span:
    low, high = span_of(np.log10(values), margin=margin)
    return 10**low, 10**high


def brief(value: float) -> str:
    if value == 0:
        return "0"
    if 1e-3 <= abs(value) < 1e5:
        return f"{value:.8g}".replace("-", "\N{MINUS SIGN}")
    mantissa, exponent = f"{value:.6e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}".replace("-", "\N{MINUS SIGN}")


def linear_ticks(span: Span, most: int) -> Ticks:
    low, high = span
    width, offset = high - low, 0.0
    if max(abs(low), abs(high)) > 2_000 * width:
        unit = 10.0 ** math.ceil(math.log10(width))
        offset = round(low / unit) * unit
    # The locator takes a very narrow range for a point, so it works on one of ordinary size.
    scale = 10.0 ** math.floor(math.log10(width))
    ends = (low - offset) / scale, (high - offset) / scale
    found = MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(*ends)
    steps = [round(v, 9) * scale for v in found if ends[0] - 1e-9 <= v <= ends[1] + 1e-9]
    remark = f" {'+' if offset < 0 else '-'} {abs(offset):.13g}" if offset else ""
    labels = list(map(brief, steps))
    if max(map(len, labels)) > 5 and len(steps) > 3:
        steps, labels = steps[::2], labels[::2]
    return Ticks([step + offset for step in steps], labels, remark)


def log_ticks(span: Span, most: int) -> Ticks:
    decades = range(math.floor(math.log10(span[0])), math.ceil(math.log10(span[1])) + 1)
    for multiples in ((1,), (1, 3), (1, 2, 5)):
        places = [m * 10.0**d for d in decades for m in multiples]
        places = [place for place in places if span[0] <= place <= span[1]]
        if len(places) >= 3:
            places = places[:: math.ceil(len(places) / (most + 1))]
            return Ticks(places, list(map(brief, places)))
    return linear_ticks(span, most)


def date_ticks(span: Span, most: int) -> Ticks:
    """For seconds since 1970: the starts of years, or else of the largest unit that has two."""
    low, high = np.array(span).astype("int64").astype("datetime64[s]")
    for unit in "YMDhms":
        kind = f"datetime64[{unit}]"
        first, last = (int(end.astype(kind).astype("int64")) for end in (low, high))
        starts = np.arange(first + 1, last + 1).astype(kind)
        if len(starts) < 2:
            continue
        starts = starts[:: math.ceil(len(starts) / (most if unit == "Y" else max(most - 2, 2)))]
        places = starts.astype("datetime64[s]").astype(float).tolist()
        if unit in "YM":
            return Ticks(places, list(map(str, starts)))
        stamps = [str(start) for start in starts.astype("datetime64[s]")]
        shown = {"D": slice(5, 10), "s": slice(11, 19)}.get(unit, slice(11, 16))
        remark = f", from {stamps[0][: shown.start - 1]}"
        return Ticks(places, [stamp[shown] for stamp in stamps], remark)
    return linear_ticks(span, most)
