"""Expressions as text, with only the brackets that keep their order of operations."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# The ranks of precedence: a text of a higher rank binds more tightly.
LOGICAL = 0
COMPARISON = 1
SUM = 2
PRODUCT = 3
UNARY = 4  # Also a power.
ATOM = 5  # A name, a number without a sign, or a call.

# The rank of an operator's result, then the lowest that each operand may have without brackets.
_RANKS = {
    **dict.fromkeys(("add", "subtract"), (SUM, SUM, PRODUCT)),
    **dict.fromkeys(("multiply", "divide"), (PRODUCT, PRODUCT, UNARY)),
    **dict.fromkeys(("negative", "not", "float32", "float64"), (UNARY, ATOM)),
    **dict.fromkeys(("less", "less_equal", "equal"), (COMPARISON, SUM, SUM)),
    **dict.fromkeys(("below", "at_most", "above", "at_least"), (COMPARISON, SUM, SUM)),
    **dict.fromkeys(("and", "or"), (LOGICAL, SUM, SUM)),
    "power": (UNARY, ATOM, ATOM),
    "isnan": (COMPARISON, SUM),
    "select": (LOGICAL, COMPARISON, COMPARISON, COMPARISON),
    "matvec": (PRODUCT, ATOM, ATOM),
}
# The operators that most languages write alike.
OPERATORS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
}


class Text(NamedTuple):
    """The text of an expression, and the rank of its outermost operator."""

    text: str
    rank: int = ATOM

    def __str__(self) -> str:
        return self.text

    def within(self, rank: int) -> str:
        """Return the text, in brackets unless it binds at least as tightly as `rank`."""
        return self.text if self.rank >= rank else f"({self.text})"


def literal(text: str) -> Text:
    """Return a number's text, whose minus sign counts as an operator."""
    return Text(text, UNARY if text.startswith("-") else ATOM)


def spell(op: str, operands: Sequence[Text], forms: Mapping[str, str], prefix: str = "") -> Text:
    """Return an operation by its template in `forms`, or else as a call of `prefix` + `op`."""
    slots = ", ".join("{}" for _ in operands)
    form = forms.get(op) or f"{prefix}{op}({slots})"
    is_call = re.match(r"[\w.]+\(", form)
    if is_call:
        return Text(form.format(*operands))
    rank, *operand_ranks = _RANKS[op]
    return Text(form.format(*map(Text.within, operands, operand_ranks)), rank)


class Names:
    """Hands out identifiers. A name that is taken gets a number."""

    def __init__(self, *taken: str) -> None:
        self._clashes = Counter[str]()
        self._taken = set(taken)

    def __call__(self, name: str) -> str:
        free = name
        while free in self._taken:
            self._clashes[name] += 1
            free = f"{name}_{self._clashes[name] + 1}"
        self._taken.add(free)
        return free
