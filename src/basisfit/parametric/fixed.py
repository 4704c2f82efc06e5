"""Constants that the user holds at given values."""

import math
import re
from collections.abc import Mapping

from basisfit.errors import InputError
from basisfit.expr.parsing import parse
from basisfit.model.expression import Expression

# A column in backticks, a number, or a name with any category in brackets after it.
_TOKEN = re.compile(r"`[^`]*`|\d+\.?\d*(?:[eE][+-]?\d+)?|(?P<name>[^\W\d]\w*)(?:\s*\[[^\]]*\])?")


def _check(expression: Expression, fixed: Mapping[str, float]) -> None:
    constants = [each.name for each in expression.constants]
    for name, value in fixed.items():
        if name in expression.names and name not in constants:
            raise InputError(
                f"{name} is one level of a constant, and only a whole constant can be fixed. Give "
                "that level a term of its own, with a column that is 1 there and 0 elsewhere.",
                code="unknown-constant",
            )
        if name not in constants:
            raise InputError(
                f"The formula has no constant {name!r}. It has {', '.join(constants) or 'none'}.",
                code="unknown-constant",
            )
        if not math.isfinite(value):
            raise InputError(
                f"{name} cannot be fixed at {value}. Give a number.", code="bad-option"
            )


def with_values_written(text: str, expression: Expression, fixed: Mapping[str, float]) -> str:
    """Return a formula with numbers in place of some constants of its right side, `expression`."""
    _check(expression, fixed)
    right_side = parse(text).right_text

    def written(token: re.Match[str]) -> str:
        is_function = right_side[token.end() :].lstrip().startswith("(")
        if token["name"] not in fixed or is_function:
            return token[0]
        number = repr(float(fixed[token["name"]])).removesuffix(".0")
        return f"({number})" if number.startswith("-") else number

    return text[: text.rindex(right_side)] + _TOKEN.sub(written, right_side)
