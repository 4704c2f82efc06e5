"""Labels of categories, spelled one way whether they come from a file, a frame or an array."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.tables.cells.spellings import TRUTH
from basisfit.tables.table import Kind

MAX_CATEGORIES = 1000

_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:\.0*)?")
# An exponent needs its sign, because 2E10 is also the name of a well or a clone.
_FRACTION = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+][0-9]{1,3})?")


def number_label(value: float) -> str:
    return str(int(value)) if value.is_integer() else repr(value)


def canonical_label(text: str) -> str:
    """One spelling for 1, 1.0 and 01, for TRUE and true, and for both encodings of an accent."""
    if len(text) < 40:
        if whole := _WHOLE.fullmatch(text):
            return whole[2] if whole[2] == "0" else (whole[1] or "") + whole[2]
        if _FRACTION.fullmatch(text):
            return number_label(float(text))
        if text.lower() in TRUTH:
            return text.lower()
    return unicodedata.normalize("NFC", text)


def code_of(label: str, codes: Mapping[str, float], unseen: float) -> float:
    """Return a label's code. 0.1 and its float32, 0.10000000149011612, are the same label."""
    if label in codes or not _FRACTION.fullmatch(label) or float(label).is_integer():
        return codes.get(label, unseen)
    single = np.float32(label)
    spellings = [number_label(float(single)), number_label(float(str(single)))]
    if label not in spellings:
        return unseen
    return next((codes[spelling] for spelling in spellings if spelling in codes), unseen)


def relabelled(codes: Floats, spelled: Sequence[str | None]) -> tuple[Floats, tuple[str, ...]]:
    """Codes into `spelled` as codes into sorted, distinct labels. None stands for missing."""
    labels = tuple(sorted({label for label in spelled if label is not None}))
    position = {label: float(code) for code, label in enumerate(labels)}
    return looked_up(codes, [np.nan if s is None else position[s] for s in spelled]), labels


def looked_up(codes: Floats, entries: Sequence[float] | Floats) -> Floats:
    """`entries[codes]`, with NaN for a missing code."""
    return np.append(entries, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def label_kind(distinct: int, valid: int) -> Kind:
    """Labels that seldom recur are text: names, identifiers, remarks."""
    seldom = distinct > MAX_CATEGORIES or (distinct > 20 and distinct > valid / 2)
    return "text" if seldom or distinct == valid >= 10 else "category"
