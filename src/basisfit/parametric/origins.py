"""Inputs that lie far from 0, such as dates and years, counted from an origin near their rows.

In `a*exp(-time/tau)` with times near 1.7e9, `a` overflows long before `tau` is right. Such a
formula is solved as `a*exp(-(time - 1739260800)/tau)`. The origin is part of the text, so all that
prints, exports or refits the formula agrees on it. If the constants for the user's own origin can
be held in floating point, `origin_shifts` works them out afterwards.
"""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import column_named
from basisfit.data.prepared import Prepared
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol, parse
from basisfit.expr.printing import decimal
from basisfit.model.expression import Expression
from basisfit.parametric.starts import is_far

# An origin is rounded down by at most this share of the range.
_ROUNDING_SHARE = 0.01

# This matches a name, which may stand in backticks, or a number.
_WORD = re.compile(r"`[^`]+`|\w+")
# This matches a number or a constant, with any category in square brackets.
_OPERAND = r"[\w.]+(?:\[[^\]]+\])?"


def _round_origin(values: Floats, *, is_date: bool) -> float:
    """Return a round number at or just below the least value. A date keeps its seconds."""
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    decimals = -math.floor(math.log10(_ROUNDING_SHARE * (high - low)))
    if is_date:
        decimals = max(decimals, 0)
    nearest = round(low, decimals)
    return nearest if nearest <= low else round(nearest - 10.0**-decimals, decimals)


def far_origins(data: Dataset) -> dict[str, float]:
    """Return an origin for each input that is far from 0: its first date, or a round number."""
    origins = {}
    for j in data.numeric:
        column = data.schema.columns[j]
        if is_far(0.0, data.x[:, j]):
            origins[column.name] = _round_origin(data.x[:, j], is_date=column.kind == "date")
    return origins


def _has_own_origin(text: str, word: re.Match[str]) -> bool:
    """Return whether a name stands in brackets such as (x - 2000), (x + c) or (x0 - x)."""
    before = text[: word.start()]
    after = text[word.end() :]
    if re.search(r"\(\s*$", before):
        return re.match(rf"\s*[-+]\s*{_OPERAND}\s*\)", after) is not None
    if re.search(rf"\(\s*{_OPERAND}\s*-\s*$", before):
        return re.match(r"\s*\)", after) is not None
    return False


def with_offsets(text: str, offsets: Mapping[str, str]) -> str:
    """Write an offset such as "- 5" after some columns, wherever they have no origin yet.

    A condition such as x < b stays as it is, since nothing in it can overflow.
    """
    conditions = parse(text).conditions

    def rewritten(word: re.Match[str]) -> str:
        column = column_named(word[0].strip("`"), list(offsets))
        is_call = text[word.end() :].lstrip().startswith("(")
        is_in_condition = any(word.start() in span for span in conditions)
        if column is None or is_call or is_in_condition or _has_own_origin(text, word):
            return word[0]
        return f"({word[0]} {offsets[column]})"

    return _WORD.sub(rewritten, text)


def counted_from(text: str, origins: Mapping[str, float]) -> str:
    """Return the formula with each of these columns counted from its origin."""
    offsets = {
        name: f"{'-' if origin > 0 else '+'} {decimal(abs(origin))}"
        for name, origin in origins.items()
    }
    return with_offsets(text, offsets)


def _subtracted_numbers(expression: Expression, name: str) -> Iterator[float]:
    """Yield each number that the formula takes from an input: 5 for x - 5, and -5 for x + 5."""
    for node in ordered([expression.formula]):
        if node.op not in ("add", "subtract"):
            continue
        left, right = node.arguments
        if left is Symbol(name).node and right.is_literal:
            number = float(right.value[0])
            yield number if node.op == "subtract" else -number


def stated_origins(expression: Expression, data: Prepared) -> dict[str, float]:
    """Return the origins that a formula's text gives to inputs that are far from 0."""
    found = {}
    for name, j in expression.inputs.items():
        column = data.source.schema.names[data.encoder.features[j].column]
        for origin in _subtracted_numbers(expression, name):
            if is_far(0.0, data.z[:, j]) and not is_far(origin, data.z[:, j]):
                found[column] = origin
    return found
