"""The named laws: general forms in one input x, as a handbook lists them.

A line of `named.txt` has a name, its rarity (the nats by which the rows must favour it over an
everyday law), the formula and the meaning of its constants. A constant marked + must be positive
for the law to bear its name. Where a constant occurs twice, the search needs a formula for the same
curves in which none does, and that comes last. Of laws with the same curves, the first is tried
first.
"""

import difflib
import re
from dataclasses import dataclass
from importlib.resources import files

from basisfit.errors import InputError
from basisfit.expr.parsing import parse, symbols

# A shorter word would be found in the meanings of almost any law.
_SHORTEST_KEYWORD = 4


@dataclass(frozen=True)
class Law:
    """A named law. `positive` are the constants that must be so for it to bear its name."""

    name: str
    rarity: float
    formula: str
    meanings: str
    positive: tuple[str, ...]
    searched_as: str

    @property
    def constants(self) -> list[str]:
        """The names of the constants, in the order of the formula."""
        return [name for name, _ in symbols(parse(self.formula).right) if name not in ("x", "pi")]


def _law_from(line: str) -> Law:
    """Return the law on one line of `named.txt`."""
    name, rarity, formula, meanings, *searched_as = line.split(" | ")
    return Law(
        name=name,
        rarity=float(rarity),
        formula=formula,
        meanings=meanings.replace("+", ""),
        positive=tuple(re.findall(r"(\w+)\+", meanings)),
        searched_as=searched_as[0] if searched_as else formula,
    )


_TABLE = files(__package__).joinpath("named.txt").read_text("utf-8")
LAWS = {law.name: law for law in map(_law_from, _TABLE.splitlines())}


def law_named(name: str) -> Law:
    """Return the law of this name, whatever its case and however its words are joined."""
    key = re.sub(r"[\s_\u2013]+", "-", name.strip().lower())
    if key in LAWS:
        return LAWS[key]
    similar = difflib.get_close_matches(key, LAWS, 1)
    if not similar and len(key) >= _SHORTEST_KEYWORD:
        similar = [law.name for law in LAWS.values() if key in law.meanings.lower()]
    cure = f"Did you mean {similar[0]!r}?" if similar else f"The laws are {', '.join(LAWS)}."
    raise InputError(f"There is no law {name!r}. {cure}", code="unknown-law")
