"""Which columns of a table repeat one measurement side by side."""

import re
from collections.abc import Sequence

# What Prism and people write above a replicate: Y1, A:Y1, rep 1 or Replicate_1.
REPLICATE_MARK = r"(?:(?:[A-Z]{1,2}:)?Y|(?i:rep|replicate)[ _.]?)[0-9]{1,3}"
# What pandas, Polars and basisfit call a column that had no name.
_MADE_UP_NAME = re.compile(r"Unnamed: [0-9]+|_duplicated_[0-9]+|column_[0-9]+")
# What pandas and Polars add to a name that is repeated.
_REPEAT_SUFFIX = re.compile(r"(?:\.|_duplicated_)[0-9]+$")


def series_names(headings: Sequence[str | None]) -> list[str]:
    """Return the name that each column shares with its replicates, which is empty if it has none.

    A heading is the name as written. An empty one continues the series on its left, and None
    stands for an empty column, which ends that series.
    """
    names: list[str] = []
    for heading in headings:
        if heading == "" and names:
            names.append(names[-1])
        else:
            names.append(re.sub(rf"(?<=\S)[ _:-]+{REPLICATE_MARK}$", "", heading or ""))
    return names


def headings_of_frame(names: Sequence[str]) -> list[str]:
    """Return a frame's names as they were in the file that a library read it from."""
    known = set(names)
    headings = []
    for name in names:
        stem = _REPEAT_SUFFIX.sub("", name)
        if _MADE_UP_NAME.fullmatch(name):
            headings.append("")
        elif stem in known and not stem.isdecimal():
            headings.append(stem)
        else:
            headings.append(name)
    return headings
