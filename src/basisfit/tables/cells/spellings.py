"""How people and programs spell a missing value, an error and a truth value."""

import re
from functools import lru_cache

PADDING = " \t\r\n\x00\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"

# Missing in any column. The case counts, because "Na" is sodium.
MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")

# Missing among numbers or dates, in any case. Among labels, "none" or "-" can be a real answer.
MISSING_VALUE = (
    r"(?i)^(?:|n/?a|n\.a\.?|n/?d|n\.d\.?|#n/?a|<na>|[-+]?nan|nat|null|\(null\)|none|nil|missing"
    r"|unknown|\\n|\?+|\.+|\*+|[-\u2013\u2014]+|k\.a\.)$"
)

# A failed calculation: worth a note, but no sign that its column is text.
FAILED_VALUE = (
    r"(?i)^(?:#[^\s#]+[!?]|#(?:nv|n/[abd])|#{3,}|err:\d+|[-+]?(?:inf|infinity|∞)|-?1\.#[a-z]+\d*)$"
)

# How text starts that a spreadsheet would run, after any apostrophes that guard against it.
FORMULA = "'*(?:[\\s\\x00\ufeff]*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r])"

# What stands before the limit of a censored value, as in <0.05 or >= 8064.
BELOW = "<\u2264\u2266\u2a7d\uff1c"
ABOVE = ">\u2265\u2267\u2a7e\uff1e"
LIMIT_SIGN = rf"[{BELOW}{ABOVE}]=?\s*"

TRUTH = {"true": 1.0, "false": 0.0}

_BASE_UNIT = (
    r"(?:[pnuµμmcdhkMG]?(?:m|g|s|A|V|W|Wh|J|N|Nm|Pa|Hz|K|L|l|mol|bar|Ω|[Oo]hm|eV|T|F|S|rad)"
    r"|sec|min|h|hr|d|days?|yr|years?|deg ?[CF]?|°[CF]?|C|rpm|pp[mb]|psi|dB|lbs?|ft|in|mph|t"
    r"|USD|EUR|GBP|[$€£%‰]|a\.u\.|counts?|wt\.? ?%|vol\.? ?%)(?:\^?-?[1-4]|[²³])?"
)
UNIT = rf"{_BASE_UNIT}(?:[/*·. ]{_BASE_UNIT})*"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NUMBER = (
    r"[-+\u2212(]?[$€£¥₹]? ?-?(?:\d{1,3}(?:[.,' \xa0\u202f]\d{3})+|\d+|(?=[.,]\d))(?:[.,]\d*)?"
    r"(?:[ed][-+]?\d+|(?<=\d{3})[-+][1-3]\d\d)?(?: ?[%$€£])?[-)]?"
)
_CLOCK = r"-?\d+:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_DATE = (
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}-\d\d|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?"
    rf"\d{{2,4}})(?:[ t]{_CLOCK} ?(?:z|utc|[-+][\d:]+)?)?"
)
_VALUE = re.compile(rf"{_NUMBER}(?: {UNIT})?|{_DATE}|{_CLOCK}|true|false", re.IGNORECASE)
# A cell this long is no value, and need not be matched against the pattern.
_LONG_CELL = 60
# What stands in for a value: a missing one, a failed one, or a limit such as <0.05.
_LIMIT = re.compile(rf"{LIMIT_SIGN}{_NUMBER}(?: ?{UNIT})?$", re.IGNORECASE)
_GAP = (
    re.compile(MISSING_VALUE),
    re.compile(FAILED_VALUE),
    _LIMIT,
    re.compile(rf"{LIMIT_SIGN}[\w.,]+$"),
)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number or a date, well enough to find a table by."""
    return len(cell) < _LONG_CELL and _VALUE.fullmatch(cell) is not None


def is_limit(cell: str) -> bool:
    """Tell whether a cell is a censored number, such as <0.05."""
    return len(cell) < _LONG_CELL and _LIMIT.match(cell) is not None


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a value nor a stand-in for one, such as NA or <0.05."""
    return not is_value(cell) and not any(gap.match(cell) for gap in _GAP)
