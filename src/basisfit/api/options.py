"""From the options that a front was given to checked records. It is quick to import."""

import difflib
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import msgspec

from basisfit.data.ranges import Ends, ends_of
from basisfit.data.spec import FitSpec, Names, Pairs
from basisfit.errors import InputError
from basisfit.messages import Option, as_keyword
from basisfit.options import OptionField, option_fields
from basisfit.tables.options import ReadingSpec, ReadOptions

Given = Mapping[str, Any]

READING_OPTIONS = option_fields(ReadingSpec)
# A fit's own options come first, as that is the order in which help shows them.
FIT_OPTIONS = {
    name: option for name, option in option_fields(FitSpec).items() if name not in READING_OPTIONS
} | READING_OPTIONS

# The types that a front must read from text in a way of its own.
NAMES = Names
PAIRS = Pairs
SETTINGS = dict[str, Any]

_WANTED = {
    bool: "True or False",
    int: "a whole number",
    int | None: "a whole number",
    float | None: "a number",
    NAMES: "a name or a list of names",
    PAIRS: "text of the form NAME=TEXT, a list of such, or a dict",
    SETTINGS: "a dict",
}
# What `Regressor`, `compare` and `suggest` call an option. None is for one that they lack.
_ESTIMATOR_KEYWORDS = {
    **dict.fromkeys([*READING_OPTIONS, "inputs", "ignore", "like"]),
    "weights": "sample_weight",
    "group": "groups",
    "order_by": "order",
    "increasing": "monotonic_cst",
    "decreasing": "monotonic_cst",
}


def as_estimator_keyword(option: Option) -> str:
    """Spell an option for the functions that take X and y in the manner of scikit-learn."""
    if option.name not in _ESTIMATOR_KEYWORDS:
        return as_keyword(option)
    if keyword := _ESTIMATOR_KEYWORDS[option.name]:
        return as_keyword(Option(keyword))
    return f"{as_keyword(option)} in basisfit.fit"


def _without_numpy(value: Any) -> Any:
    """Turn an array, a series or one of NumPy's scalars into Python's own types."""
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _as_pairs(value: Any) -> Any:
    """Turn texts of the form NAME=TEXT into a dict. A text without a name is its own name."""
    if not isinstance(value, str | list | tuple):
        return value
    pairs = {}
    for text in [value] if isinstance(value, str) else value:
        # The sign in <= or >= is part of a comparison.
        parts = [part.strip() for part in re.split(r"(?<![<>])=", text, maxsplit=1)]
        if parts[0] in pairs:
            raise InputError(
                f"The name {parts[0]!r} is given twice. Change one.", code="conflicting-options"
            )
        pairs[parts[0]] = parts[-1]
    return pairs


def _converted(option: OptionField, value: Any) -> Any:
    if option.kind == Ends:
        return ends_of(value, f"The {option.name.replace('_', ' ')}")
    try:
        plain = msgspec.to_builtins(value, enc_hook=_without_numpy)
        if option.kind == NAMES:
            items = plain if isinstance(plain, list | tuple) else [plain]
            # A column's name, or a value that stands for a gap, may be given as a number.
            plain = [str(item) if isinstance(item, Real) else item for item in items]
        if option.kind == PAIRS:
            plain = _as_pairs(plain)
        if option.kind is bool and plain in (0, 1):
            return bool(plain)
        return msgspec.convert(plain, option.kind)
    except (TypeError, msgspec.ValidationError):
        raise InputError(
            Option(option.name),
            f" takes {_WANTED.get(option.kind, 'text')}, not {value!r:.60}. {option.description}",
            code="bad-option",
        ) from None


def checked_options(given: Given, known: Mapping[str, OptionField] = FIT_OPTIONS) -> dict[str, Any]:
    """Return the options that are not None, each in the type of its field."""
    unknown = [name for name in given if name not in known]
    if unknown:
        name = unknown[0]
        near = difflib.get_close_matches(name, known, n=1)
        cure = f"Did you mean {near[0]!r}?" if near else f"The options are {', '.join(known)}."
        raise InputError(f"There is no option {name!r}. {cure}", code="unknown-option")
    return {
        name: _converted(known[name], value) for name, value in given.items() if value is not None
    }


def read_options(given: Given) -> ReadOptions:
    """Return how to read a file, from options that are all about reading."""
    return ReadOptions(**checked_options(given, READING_OPTIONS))


def reading_of(spec: FitSpec) -> ReadOptions:
    """Return the part of a fit's options that says how to read its file."""
    return ReadOptions(**{name: getattr(spec, name) for name in READING_OPTIONS})
