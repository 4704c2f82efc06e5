"""The named laws: general forms in the inputs x, z and u, as a handbook lists them.

Each table in the files of `handbook/` is one law, and its keys are the fields of `Law`. Forms that
give the same curves are one law.
"""

import difflib
import re
import tomllib
from functools import cached_property
from importlib.resources import files

import msgspec

from basisfit.errors import InputError
from basisfit.expr.parsing import parse, symbols

INPUTS = ("x", "z", "u")


class Law(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """A law of the handbook.

    Attributes
    ----------
    name
        What identifies the law in the settings and in the JSON.
    shape
        What to call the curve when nothing is known of the field.
    formula, meanings
        The right side, and what each of its constants means.
    rarity
        The nats by which the rows must favour it over an everyday law. A law that only one field
        uses has about 6.
    chapter
        The file of the handbook that holds it.
    roles
        The role of each constant in which the formula is not linear, as `roles.py` lists them.
    positive
        Expressions of the constants that must be positive for the law to bear its name.
    fields
        The law's other names. Each has the quantities that it is about, as in
        "concentration > rate", or an empty text if no columns could show that it applies.
    suits
        More quantities for which the law is usual, though under no special name.
    derived
        The quantities that are usually reported with the law, as expressions of its constants.
    absolute
        The input that may be an absolute temperature, and is then also tried as degrees Celsius.
    reciprocal_above
        If given, the formula is this number plus one over a sum that is linear in its constants.
    is_probability
        Whether the curve stays between 0 and 1, as binomial rows need.
    suits_dilution
        Whether its input is often spaced by ratios, as in a dilution series.
    is_symmetric
        Whether exchanging the inputs gives the same curves.
    is_baseline
        Whether it is a polynomial that the methods `linear` and `quadratic` report better.
    needs_words
        Whether it is tried only where the columns' names support it, since it is otherwise just one
        of the short products that the free search finds.
    """

    name: str
    shape: str
    formula: str
    meanings: str
    rarity: float
    chapter: str = ""
    roles: dict[str, str] = {}
    positive: tuple[str, ...] = ()
    fields: dict[str, str] = {}
    suits: tuple[str, ...] = ()
    derived: dict[str, str] = {}
    absolute: str | None = None
    reciprocal_above: float | None = None
    is_probability: bool = False
    suits_dilution: bool = False
    is_symmetric: bool = False
    is_baseline: bool = False
    needs_words: bool = False

    @cached_property
    def _symbols(self) -> list[str]:
        return [symbol.name for symbol in symbols(parse(self.formula).right)]

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the inputs, x first."""
        return [name for name in INPUTS if name in self._symbols]

    @cached_property
    def constants(self) -> list[str]:
        """The names of the constants, in the order of the formula."""
        return [name for name in self._symbols if name not in (*INPUTS, "pi")]

    @cached_property
    def linear(self) -> list[str]:
        """The names of the constants that are solved for, and so need no start."""
        return [name for name in self.constants if name not in self.roles]


def _read_handbook() -> dict[str, Law]:
    laws = {}
    for chapter in sorted(files(__package__).joinpath("handbook").iterdir(), key=str):
        for name, entry in tomllib.loads(chapter.read_text("utf-8")).items():
            heading = {
                "name": name,
                "chapter": chapter.name.removesuffix(".toml").replace("_", " "),
            }
            laws[name] = msgspec.convert(heading | entry, Law)
    return laws


LAWS = _read_handbook()

# The rival of every law: the target does not depend on the inputs.
NO_LAW = Law("constant", "constant", "c", "c: mean", rarity=-5, is_baseline=True)


def key_of(name: str) -> str:
    """Return a name in lower case, with hyphens between its words."""
    return re.sub(r"[\s_\u2013,']+", "-", name.strip().lower())


def law_named(name: str) -> Law:
    """Return the law of this name, shape or other name, however its words are joined."""
    known = dict(LAWS)
    for law in LAWS.values():
        for other in (law.shape, *law.fields):
            known.setdefault(key_of(other), law)
    if key_of(name) in known:
        return known[key_of(name)]
    similar = difflib.get_close_matches(key_of(name), known, 1)
    cure = f"Did you mean {similar[0]!r}?" if similar else f"The laws are {', '.join(LAWS)}."
    raise InputError(f"There is no law {name!r}. {cure}", code="unknown-law")
