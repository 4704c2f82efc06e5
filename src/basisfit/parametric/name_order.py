"""The order that the names of constants suggest, such as Top above Bottom."""

import re

import numpy as np

from basisfit.arrays import Floats
from basisfit.parametric.anatomy import WAVES, Anatomy

# These are unambiguous only in pairs: a lone Emax may well be a fall.
_PAIRS = (("max", "min"), ("upper", "lower"), ("high", "low"), ("hi", "lo"), ("large", "small"))
_TOP = re.compile(r"(y|e|r|log)?_?top(_.*|\d*)")
_BOTTOM = re.compile(r"(y|e|r|log)?_?bot(tom)?(_.*|\d*)")
# A drug is usually absorbed faster than it is eliminated.
_FAST = re.compile(r".*(fast|rapid|rise).*|(l|ln|log)?_?k_?a(bs)?")
_SLOW = re.compile(r".*slow.*|(l|ln|log)?_?k_?e(l|lim)?")


def _level(name: str, names: list[str]) -> int:
    """Return 1 for the name of an upper level, -1 for that of a lower one, and otherwise 0."""
    for upper, lower in _PAIRS:
        if upper in name and name.replace(upper, lower) in names:
            return 1
        if lower in name and name.replace(lower, upper) in names:
            return -1
    if _TOP.fullmatch(name):
        return 1
    return -1 if _BOTTOM.fullmatch(name) else 0


def _speed(name: str) -> int:
    """Return 1 for the name of a fast rate, -1 for that of a slow one, and otherwise 0."""
    if _FAST.fullmatch(name):
        return 1
    return -1 if _SLOW.fullmatch(name) else 0


def suggested_sizes(anatomy: Anatomy) -> tuple[Floats, Floats]:
    """Return what the names ask of each value, and of its magnitude: 1 is high, and -1 is low."""
    expression = anatomy.expression
    names = [each.name.lower() for each in expression.constants]
    rates = anatomy.within("exp", "power", *WAVES)
    levels = np.zeros(len(names))
    magnitudes = np.zeros(len(names))
    for k, (name, node) in enumerate(zip(names, anatomy.constants, strict=True)):
        levels[k] = _level(name, names)
        if node in rates:
            # A fast process has a short lifetime or period.
            speed = -_speed(name) if node in anatomy.divisors else _speed(name)
            # The logarithm of a rate is ordered with its sign.
            if node in anatomy.logarithms:
                levels[k] += speed
            else:
                magnitudes[k] = speed
    return levels[expression.owners], magnitudes[expression.owners]
