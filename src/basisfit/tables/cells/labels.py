"""Labels of categories, spelled one way whether they come from a file, a frame or an array."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.tables.cells.spellings import TRUTH
from basisfit.tables.table import Kind

# A column with more distinct labels is text. This also bounds the memory that a survey takes.
MAX_CATEGORIES = 1000
# Up to this many labels are categories, even if they recur seldom.
_FEW_CATEGORIES = 20
# In fewer rows than this, categories may all differ by chance.
_MIN_ROWS_OF_IDENTIFIERS = 10
# A label this long is no number or truth value, and need not be matched against them.
_LONG_LABEL = 40

_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:\.0*)?")
# An exponent needs its sign, because 2E10 is also the name of a well or a clone.
_FRACTION = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+][0-9]{1,3})?")


def number_label(value: float) -> str:
    """Return the shortest text that reads back as a number, without a point if it is whole."""
    return str(int(value)) if value.is_integer() else repr(value)


def canonical_label(text: str) -> str:
    """Return one spelling for 1, 1.0 and 01, for TRUE and true, and for both forms of an accent."""
    if len(text) < _LONG_LABEL:
        if whole := _WHOLE.fullmatch(text):
            sign, digits = whole.groups(default="")
            return digits if digits == "0" else sign + digits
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
    """Turn codes into `spelled`, where None is a gap, into codes and sorted, distinct labels."""
    labels = tuple(sorted({label for label in spelled if label is not None}))
    position = {label: float(code) for code, label in enumerate(labels)}
    return looked_up(codes, [np.nan if s is None else position[s] for s in spelled]), labels


def looked_up(codes: Floats, entries: Sequence[float] | Floats) -> Floats:
    """Return `entries[codes]`, with NaN for a missing code."""
    return np.append(entries, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def label_kind(distinct: int, valid: int) -> Kind:
    """Return "text" for labels that seldom recur, such as names or remarks, or else "category"."""
    seldom_recur = distinct > _FEW_CATEGORIES and distinct > valid / 2
    never_recur = distinct == valid and valid >= _MIN_ROWS_OF_IDENTIFIERS
    return "text" if distinct > MAX_CATEGORIES or seldom_recur or never_recur else "category"
