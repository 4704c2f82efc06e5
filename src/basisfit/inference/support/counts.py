"""Telling a count, which takes only whole numbers, from a measure that was set at whole numbers."""

import re

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn

# The values 6, 7 and 8 may be layers or a pH, so the words of a name are asked first.
_COUNT_WORDS = re.compile(r"n|nr|num|number|counts?")
_MEASURE_WORDS = re.compile(
    r"temp(erature)?|time|ph|dose|conc(entration)?|pressure|speed|rate|ratio|mass|weight|load|"
    r"length|width|height|depth|distance|volume|voltage|current|angle|age|percent|pct|"
    r"seconds?|minutes?|hours?|days?|s|min|h|mm|cm|kg|mg|ml"
)
# Up to this many levels say little: they pass for a count only if they start as counting does.
_FEW_LEVELS = 3
# Counting starts at one of these.
_FIRST_COUNTS = (0, 1, 2)
# A wider run of whole numbers is more often a measure that was rounded.
_MAX_RANGE = 100
# A count may skip some numbers, but its median step is no larger than this.
_MAX_MEDIAN_STEP = 2


def is_count(column: InputColumn, values: Floats) -> bool:
    """Tell whether a column, whose known `values` these are, counts something."""
    levels = np.unique(values)
    if column.kind != "number" or column.unit or len(levels) < 2:
        return False
    if levels[0] < 0 or (levels % 1).any():
        return False
    words = [word.lower() for word in re.findall(r"pH|[A-Z]?[a-z]+|[A-Z]+", column.name)]
    if any(_COUNT_WORDS.fullmatch(word) for word in words):
        return True
    if any(_MEASURE_WORDS.fullmatch(word) for word in words):
        return False
    steps = np.diff(levels)
    if len(levels) <= _FEW_LEVELS:
        return bool(levels[0] in _FIRST_COUNTS and (steps == 1).all())
    return bool(
        steps.min() == 1 and np.median(steps) <= _MAX_MEDIAN_STEP and np.ptp(levels) <= _MAX_RANGE
    )
