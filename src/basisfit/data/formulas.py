"""Which names in a formula are columns, and whether the formula suits the table."""

import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec.structs import replace as changed

from basisfit.data.dataset import Dataset
from basisfit.data.link import Link, of_y, values_of
from basisfit.errors import InputError
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol, as_typed, parse, symbols
from basisfit.messages import Note
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.naming import find_name, matching_names
from basisfit.tables.table import Column

# A constant this much like a column's name may be a slip. Short names are alike by chance.
_ALIKE, _SHORTEST_ALIKE = 0.75, 3


def column_named(name: str, names: Sequence[str]) -> str | None:
    """Case counts, since T and t are often both meant; how µ or an accent is encoded does not."""
    plain = unicodedata.normalize("NFKC", name)
    alike = (other for other in names if unicodedata.normalize("NFKC", other) == plain)
    return name if name in names else next(alike, None)


def named_columns(text: str, names: Sequence[str]) -> list[str]:
    typed = (name for symbol in symbols(parse(text).right) for name in symbol if name)
    return list(dict.fromkeys(filter(None, (column_named(name, names) for name in typed))))


def _near(name: str, names: Sequence[str]) -> str | None:
    if matches := matching_names(name, names):
        return names[matches[0]]
    long = {other.casefold(): other for other in names if len(other) >= _SHORTEST_ALIKE}
    near = difflib.get_close_matches(name.casefold(), long, 1, _ALIKE)
    return long[near[0]] if near and len(name) >= _SHORTEST_ALIKE else None


@dataclass(frozen=True)
class Formulas:
    """The formulas that a table is read for. If `alone`, no other method needs any column."""

    texts: tuple[str, ...] = ()
    alone: bool = False

    def __post_init__(self) -> None:
        for text in self.texts:
            parse(text)

    @classmethod
    def alone_if(cls, text: str | None) -> Self:
        return cls() if text is None else cls((text,), alone=True)

    def columns(self, names: Sequence[str]) -> set[str]:
        return {name for text in self.texts for name in named_columns(text, names)}

    def typed(self, column: Column) -> Column:
        """As a category if it gives a constant its levels, even where those are numbers."""
        used = [symbol for text in self.texts for symbol in symbols(parse(text).right)]
        is_index = any(column_named(s.by, [column.name]) for s in used if s.by)
        plain = [s for s in used if column_named(s.name, [column.name])]
        if any(symbol.by for symbol in plain):
            raise InputError(
                f"{column.name!r} is a column, so it takes no [ ]. Only constants do.",
                code="bad-formula",
            )
        if plain and (is_index or column.labels):
            raise InputError(
                f"{column.name!r} is a category, so a formula cannot calculate with it. For a "
                f"constant with a value for each of its levels, write a[{as_typed(column.name)}].",
                code="bad-formula",
            )
        return as_kind(column, "category") if is_index else column

    def notes(self, names: Sequence[str], targets: Sequence[str]) -> list[Note]:
        """Refuses a formula that cannot be meant for a table of these columns."""
        return [note for text in self.texts for note in _doubts(text, names, targets)]


NO_FORMULAS = Formulas()


def _doubts(text: str, names: Sequence[str], targets: Sequence[str]) -> Iterator[Note]:
    equation, inputs = parse(text), [name for name in names if name not in targets]
    used = symbols(equation.right)
    for name in [*equation.quoted, *(symbol.by for symbol in used if symbol.by)]:
        if not column_named(name, [*names, *targets]):
            exact = names[find_name(name, names)]
            raise InputError(
                f"There is no column {name!r}. Did you mean {exact!r}?", code="unknown-column"
            )
    if among := named_columns(text, targets):
        raise InputError(
            f"The target {among[0]!r} is on the formula's right side. Move it left.",
            code="bad-formula",
        )
    constants = [s for s in used if not column_named(s.name, names) and s != Symbol("pi")]
    if len({symbol.name for symbol in constants}) < len(constants):
        raise InputError(
            "A constant occurs with different [ ], or without. Give each its own name.",
            code="bad-formula",
        )
    if not named_columns(text, names):
        listed = ", ".join(map(as_typed, inputs[:12])) + ", ..." * (len(inputs) > 12)
        raise InputError(
            f"The formula's right side names no column. Use some of {listed}; capitals count.",
            code="bad-formula",
        )
    for symbol in constants:
        if (near := _near(symbol.name, inputs)) and near not in named_columns(text, names):
            yield Note(
                "constant-like-column",
                f"{symbol.name!r} is fitted as a constant, but is much like the column "
                f"{near!r}. If you mean the column, write {as_typed(near)}.",
            )
    bases = [node.arguments[0] for node in ordered([equation.right]) if node.op == "power"]
    if Symbol("e") in constants and Symbol("e").node in bases:
        yield Note(
            "e-as-constant",
            "'e' is fitted as a constant. For the exponential function, write exp(...).",
        )


def rows_named(data: Dataset, flags: np.ndarray) -> str:
    lines = np.unique(data.lines[flags]).tolist()
    more = f" and {len(lines) - 8:,} more" if len(lines) > 8 else ""
    return f"{data.line_word}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:8]))}{more}"


def link_of(text: str, data: Dataset) -> Link | None:
    """The formula's left side, if it has one that does anything."""
    equation = parse(text)
    if equation.left is None:
        return None
    names = [s for s in symbols(equation.left) if s != Symbol("pi") or data.target == "pi"]
    aliases = [data.target] if "y" in data.schema.names else [data.target, "y"]
    if len(names) != 1 or names[0].by or not column_named(names[0].name, aliases):
        raise InputError(
            f"The left side, {equation.left_text}, must be a function of the target alone, such as "
            f"log({as_typed(data.target)}). Move other columns and constants to the right.",
            code="bad-formula",
        )
    function = of_y(equation.left, data.target)
    if (undefined := ~np.isfinite(values_of(function, data.y))).any():
        raise InputError(
            f"The left side, {equation.left_text}, is undefined in {rows_named(data, undefined)}, "
            f"where {data.target!r} is {data.y[undefined][0]:g}. Leave out such rows, or that side.",
            code="undefined-formula",
        )
    try:
        return Link.of(function, data.y) if function.arguments else None
    except ValueError as reason:
        raise InputError(
            f"The left side, {equation.left_text}, cannot be undone to predict {data.target!r}: "
            f"{reason}. Solve the equation for the target.",
            code="bad-formula",
        ) from None


def narrowed(data: Dataset, text: str) -> Dataset:
    """With only the formula's columns in use, so that its model asks for no others."""
    named = named_columns(text, data.schema.names)
    columns = tuple(
        column if column.name in named else changed(column, used=False, labels=(), codes=())
        for column in data.schema.columns
    )
    return replace(data, schema=changed(data.schema, columns=columns))
