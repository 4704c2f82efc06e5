"""Expressions as text, with only the brackets that keep their order of operations."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# How tightly an operator binds, then the least that each operand must to go without brackets.
_RANKS = {
    **dict.fromkeys(("add", "subtract"), (2, 2, 3)),
    **dict.fromkeys(("multiply", "divide"), (3, 3, 4)),
    **dict.fromkeys(("negative", "not", "float32", "float64"), (4, 5)),
    **dict.fromkeys(("less", "less_equal", "equal"), (1, 2, 2)),
    **dict.fromkeys(("and", "or"), (0, 2, 2)),
    "power": (4, 5, 5),
    "isnan": (1, 2),
    "select": (0, 1, 1, 1),
    "matvec": (3, 5, 5),
}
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
    text: str
    rank: int = 5

    def __str__(self) -> str:
        return self.text

    def within(self, rank: int) -> str:
        return self.text if self.rank >= rank else f"({self.text})"


def literal(text: str) -> Text:
    return Text(text, 4 if text.startswith("-") else 5)


def spell(op: str, operands: Sequence[Text], forms: Mapping[str, str], prefix: str = "") -> Text:
    """By the operation's form, or as a call of the function of its name if it has none."""
    form = forms.get(op) or f"{prefix}{op}({', '.join(['{}'] * len(operands))})"
    if re.match(r"[\w.]+\(", form):
        return Text(form.format(*operands))
    rank, *least = _RANKS[op]
    return Text(form.format(*map(Text.within, operands, least)), rank)


class Names:
    """Hands out identifiers. A name that is taken gets a number."""

    def __init__(self, *taken: str) -> None:
        self._asked, self._taken = Counter[str](), set(taken)

    def __call__(self, name: str) -> str:
        free = name
        while free in self._taken:
            self._asked[name] += 1
            free = f"{name}_{self._asked[name] + 1}"
        self._taken.add(free)
        return free
