"""Which names in a formula are columns, and whether the formula suits the table."""

import difflib
import unicodedata
from collections.abc import Collection, Iterator, Sequence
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
from basisfit.tables.naming import find_name, first_names, matching_names
from basisfit.tables.table import Column
from basisfit.wording import rows_listed

# A constant this similar to a column's name, on difflib's scale up to 1, may be a typing error.
_MIN_SIMILARITY = 0.75
# Names shorter than this are similar by chance.
_MIN_SIMILAR_LENGTH = 3


def column_named(name: str, names: Sequence[str]) -> str | None:
    """Return the column that a formula's name means. Case counts, but not how µ is encoded."""
    if name in names:
        return name
    normal = unicodedata.normalize("NFKC", name)
    return next((other for other in names if unicodedata.normalize("NFKC", other) == normal), None)


def named_columns(text: str, names: Sequence[str]) -> list[str]:
    """Return those of `names` that a formula's right side uses, in the order of their use."""
    typed = (name for symbol in symbols(parse(text).right) for name in symbol if name)
    return list(dict.fromkeys(filter(None, (column_named(name, names) for name in typed))))


def _similar_name(name: str, names: Sequence[str]) -> str | None:
    """Return the one of `names` for which `name` may be a typing error."""
    if matches := matching_names(name, names):
        return names[matches[0]]
    if len(name) < _MIN_SIMILAR_LENGTH:
        return None
    long = {other.casefold(): other for other in names if len(other) >= _MIN_SIMILAR_LENGTH}
    similar = difflib.get_close_matches(name.casefold(), long, n=1, cutoff=_MIN_SIMILARITY)
    return long[similar[0]] if similar else None


@dataclass(frozen=True)
class Formulas:
    """The formulas that a table is read for. If `alone`, no other method needs any column.

    The columns `by` label curves. They are needed as those of a formula are.
    """

    texts: tuple[str, ...] = ()
    alone: bool = False
    by: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for text in self.texts:
            parse(text)

    @classmethod
    def alone_if(cls, text: str | None) -> Self:
        """Return one formula that is fitted alone, or no formulas if `text` is None."""
        return cls() if text is None else cls((text,), alone=True)

    def columns(self, names: Sequence[str]) -> set[str]:
        """Return those of `names` that any of the formulas uses."""
        named = {name for text in self.texts for name in named_columns(text, names)}
        return named | set(self.by).intersection(names)

    def typed(self, column: Column) -> Column:
        """Return a column as the formulas need it: a category if it indexes a constant."""
        used = [symbol for text in self.texts for symbol in symbols(parse(text).right)]
        is_index = any(column_named(symbol.by, [column.name]) for symbol in used if symbol.by)
        operands = [symbol for symbol in used if column_named(symbol.name, [column.name])]
        if any(symbol.by for symbol in operands):
            raise InputError(
                f"{column.name!r} is a column, so it takes no [ ]. Only constants do.",
                code="bad-formula",
            )
        if operands and (is_index or column.labels):
            raise InputError(
                f"{column.name!r} is a category, so a formula cannot calculate with it. For a "
                f"constant with a value for each of its levels, write a[{as_typed(column.name)}].",
                code="bad-formula",
            )
        is_label = is_index or (column.name in self.by and not operands)
        return as_kind(column, "category") if is_label else column

    def notes(self, names: Sequence[str], targets: Sequence[str]) -> list[Note]:
        """Return notes on likely slips, and refuse a formula that does not suit these columns."""
        notes: list[Note] = []
        for text in self.texts:
            _check_names(text, names, targets)
            notes += _notes_on_constants(text, names, targets)
        return notes


NO_FORMULAS = Formulas()


def _constants(text: str, names: Sequence[str]) -> list[Symbol]:
    """Return the symbols of a formula's right side that are fitted: neither columns nor pi."""
    used = symbols(parse(text).right)
    return [
        symbol for symbol in used if not column_named(symbol.name, names) and symbol != Symbol("pi")
    ]


def _check_names(text: str, names: Sequence[str], targets: Sequence[str]) -> None:
    """Refuse a formula that cannot be meant for a table of these columns."""
    equation = parse(text)
    indices = [symbol.by for symbol in symbols(equation.right) if symbol.by]
    for name in [*equation.quoted, *indices]:
        if not column_named(name, [*names, *targets]):
            exact = names[find_name(name, names)]
            raise InputError(
                f"There is no column {name!r}. Did you mean {exact!r}?", code="unknown-column"
            )
    if misplaced := named_columns(text, targets):
        raise InputError(
            f"The target {misplaced[0]!r} is on the formula's right side. Move it left.",
            code="bad-formula",
        )
    constants = _constants(text, names)
    if len({symbol.name for symbol in constants}) < len(constants):
        raise InputError(
            "A constant occurs with different [ ], or without. Give each its own name.",
            code="bad-formula",
        )
    if not named_columns(text, names):
        inputs = first_names([as_typed(name) for name in names if name not in targets])
        raise InputError(
            f"The formula's right side names no column. Use some of {inputs}; capitals count.",
            code="bad-formula",
        )


def _notes_on_constants(text: str, names: Sequence[str], targets: Sequence[str]) -> Iterator[Note]:
    """Yield a note on each constant that may have been meant as a column or as Euler's number."""
    inputs = [name for name in names if name not in targets]
    constants = _constants(text, names)
    for symbol in constants:
        similar = _similar_name(symbol.name, inputs)
        if similar and similar not in named_columns(text, names):
            yield Note(
                "constant-like-column",
                f"{symbol.name!r} is fitted as a constant, but is much like the column "
                f"{similar!r}. If you mean the column, write {as_typed(similar)}.",
            )
    bases = [node.arguments[0] for node in ordered([parse(text).right]) if node.op == "power"]
    if Symbol("e") in constants and Symbol("e").node in bases:
        yield Note(
            "e-as-constant",
            "'e' is fitted as a constant. For the exponential function, write exp(...).",
        )


def rows_named(data: Dataset, flags: np.ndarray) -> str:
    """Return the flagged rows as a message names them, such as "lines 4, 9"."""
    return rows_listed(data.lines[flags].tolist(), data.line_word)


def link_of(text: str, data: Dataset) -> Link | None:
    """Return a formula's left side, unless it has none or that is the target itself."""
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
    undefined = ~np.isfinite(values_of(function, data.y))
    if undefined.any():
        raise InputError(
            f"The left side, {equation.left_text}, is undefined in {rows_named(data, undefined)}, "
            f"where {data.target!r} is {data.y[undefined][0]:g}. "
            "Leave out such rows, or that side.",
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
    """Return the data with only a formula's columns in use, so that its model needs no others."""
    return only_using(data, named_columns(text, data.schema.names))


def only_using(data: Dataset, named: Collection[str]) -> Dataset:
    """Return the data with no columns in use but the `named` ones."""
    columns = tuple(
        column if column.name in named else changed(column, used=False, labels=(), codes=())
        for column in data.schema.columns
    )
    return replace(data, schema=changed(data.schema, columns=columns))
