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


@dataclass(frozen=True)
class Law:
    name: str
    rarity: float
    formula: str
    meanings: str
    positive: tuple[str, ...]
    searched_as: str

    @property
    def constants(self) -> list[str]:
        return [name for name, _ in symbols(parse(self.formula).right) if name not in ("x", "pi")]

    @classmethod
    def of(
        cls, name: str, rarity: str, formula: str, meanings: str, searched_as: str = ""
    ) -> "Law":
        positive = tuple(re.findall(r"(\w+)\+", meanings))
        return cls(
            name,
            float(rarity),
            formula,
            meanings.replace("+", ""),
            positive,
            searched_as or formula,
        )


_TABLE = files(__package__).joinpath("named.txt").read_text("utf-8")
LAWS = {law.name: law for law in (Law.of(*line.split(" | ")) for line in _TABLE.splitlines())}


def law_named(name: str) -> Law:
    plain = re.sub(r"[\s_\u2013]+", "-", name.strip().lower())
    if plain in LAWS:
        return LAWS[plain]
    near = [law.name for law in LAWS.values() if len(plain) > 3 and plain in law.meanings.lower()]
    near = difflib.get_close_matches(plain, LAWS, 1) or near
    cure = f"Did you mean {near[0]!r}? " if near else ""
    raise InputError(
        f"There is no law {name!r}. {cure}The list of laws has every name.", code="unknown-law"
    )
