"""A named law put to a table: which column is each input, and which constants differ by label."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from math import lgamma
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.expr.parsing import as_typed
from basisfit.expr.printing import as_formula
from basisfit.methods.law.hints import Hints
from basisfit.methods.law.inputs import Input, taken_names
from basisfit.methods.law.named import Law
from basisfit.methods.law.roles import PLACES

# Absolute zero in degrees Celsius.
ABSOLUTE_ZERO = -273.15
# Few experiments are colder than this many kelvin, and few tables in Celsius start above it.
_KELVIN_OR_CELSIUS = 200.0
# The nats against the less likely of those two readings of a temperature.
_NATS_AGAINST_SCALE = 2.0
# The nats against adding 273.15 to a column that is not said to be a temperature.
_NATS_AGAINST_UNNAMED_CELSIUS = 2.0
# The nats against each constant that differs by label. Less lets chance make several differ.
_NATS_PER_LABELLED_CONSTANT = 1.0

_NAME = re.compile(r"(?<![\w.])[A-Za-z]\w*")


class Placement(NamedTuple):
    """A law with a column for each of its inputs. `by` pairs constants with categories."""

    law: Law
    inputs: tuple[Input, ...]
    by: tuple[tuple[str, str], ...] = ()

    def role_of(self, constant: str) -> tuple[str, Input]:
        """Return the role of a nonlinear constant, and the input that it goes with."""
        role, _, symbol = self.law.roles[constant].partition(" of ")
        return role, self.inputs[self.law.inputs.index(symbol or "x")]

    def hints(self, data: Dataset) -> Hints:
        """Return what the names of the columns say."""
        return Hints.of(data, [each.column for each in self.inputs])

    def _nats_against_scale(self, data: Dataset) -> float:
        """Return the prior cost of reading a temperature as kelvin, or as degrees Celsius."""
        if self.law.absolute is None:
            return 0.0
        position = self.law.inputs.index(self.law.absolute)
        column = self.inputs[position]
        is_celsius = column.origin == ABSOLUTE_ZERO
        if "temperature" not in self.hints(data).inputs[position]:
            return _NATS_AGAINST_UNNAMED_CELSIUS if is_celsius else 0.0
        seems_celsius = np.nanmin(column.raw(data)) < _KELVIN_OR_CELSIUS
        return 0.0 if is_celsius == seems_celsius else _NATS_AGAINST_SCALE

    def has_needed_words(self, data: Dataset) -> bool:
        """Tell whether the columns' names support the law, if it is only tried where they do."""
        return not self.law.needs_words or self.hints(data).support(self.law) > 0

    def log_prior(self, data: Dataset) -> float:
        """Return the log of the prior odds, against an everyday law."""
        # Each order of the inputs gets an equal share.
        nats = 0.0 if self.law.is_symmetric else lgamma(len(self.inputs) + 1)
        nats += self.law.rarity + self._nats_against_scale(data)
        nats += _NATS_PER_LABELLED_CONSTANT * len(self.by)
        hints = self.hints(data)
        return hints.support(self.law) + hints.support_of_spacing(self.law) - nats

    def constant_names(self, data: Dataset) -> dict[str, str]:
        """Return each constant's name in the table, where a column's name gets an underscore."""
        taken = taken_names(data)
        names = {}
        for name in self.law.constants:
            names[name] = name
            while names[name] in taken:
                names[name] += "_"
        return names

    def _kept_on_own_axis(self, data: Dataset) -> dict[str, Input]:
        """Return the positions, such as a midpoint, that stay a year or a day number.

        Only a date counts them from its origin, since nobody reads seconds since 1970.
        """
        kept = {}
        for name in self.law.roles:
            role, column = self.role_of(name)
            if role in PLACES and column.origin and data.schema.kinds[column.column] != "date":
                kept[name] = column
        return kept

    def text(self, data: Dataset) -> str:
        """Return the formula in the table's own names."""
        names = self.constant_names(data)
        names |= {name: f"{names[name]}[{as_typed(category)}]" for name, category in self.by}
        if "pi" in taken_names(data):
            names["pi"] = f"{np.pi}"
        columns = dict(zip(self.law.inputs, self.inputs, strict=True))
        places = tuple(f" - {name}" for name in self._kept_on_own_axis(data))

        def renamed(word: re.Match[str]) -> str:
            column = columns.get(word[0])
            if column is None:
                return names.get(word[0], word[0])
            if not column.origin or self.law.formula.startswith(places, word.end()):
                return as_typed(column.column)
            return f"({as_formula(column.node)})"

        return _NAME.sub(renamed, self.law.formula)

    def table_values(self, values: Mapping[str, float], data: Dataset) -> dict[str, float]:
        """Return the constants as `text` has them, given those of the handbook's formula."""
        names = self.constant_names(data)
        kept = self._kept_on_own_axis(data)
        found = {}
        for key, value in values.items():
            name = key.partition("[")[0]
            origin = kept[name].origin if name in kept else 0.0
            found[names[name] + key.removeprefix(name)] = value + origin
        return found

    def description(self, data: Dataset) -> dict[str, object]:
        """Return the law's name, title, meanings and derived quantities, as a fit's settings."""
        names = self.constant_names(data)
        columns = {
            symbol: as_typed(column.column)
            for symbol, column in zip(self.law.inputs, self.inputs, strict=True)
        }

        def renamed(word: re.Match[str]) -> str:
            return (names | columns).get(word[0], word[0])

        # The meanings name constants before a colon, and inputs by their letters.
        meanings = re.sub(r"\w+(?=(, \w+)*:)|\b[xzu]\b", renamed, self.law.meanings)
        origins = [each.origin for each in self.inputs if each.origin]
        if ABSOLUTE_ZERO in origins:
            meanings = re.sub(r", if .* is in kelvin", ", in kelvin", meanings)
        elif origins:
            meanings = re.sub(r"\b(at|below) 0\b", r"\1 the origin", meanings)
        derived = {name: _NAME.sub(renamed, text) for name, text in self.law.derived.items()}
        return {
            "law": self.hints(data).name(self.law),
            "title": self.hints(data).title(self.law),
            "meanings": meanings,
            "derived": derived,
        }


def _readings(law: Law, inputs: tuple[Input, ...], data: Dataset) -> Iterator[tuple[Input, ...]]:
    """Yield the inputs as they are, and with an absolute temperature read as degrees Celsius."""
    if law.absolute is None:
        yield inputs
        return
    position = law.inputs.index(law.absolute)
    column = inputs[position]
    values: Floats = column.raw(data)
    unit = data.schema.columns[data.schema.names.index(column.column)].unit or ""
    origins = []
    if np.nanmin(values) > 0 and not unit.endswith("C"):
        origins.append(0.0)
    quantities = Hints.of(data, [column.column]).inputs[0] - {"any", "dilution"}
    may_be_celsius = unit != "K" and (not quantities or "temperature" in quantities)
    if np.nanmin(values) > ABSOLUTE_ZERO and may_be_celsius:
        origins.append(ABSOLUTE_ZERO)
    for origin in origins:
        yield (*inputs[:position], Input(column.column, origin=origin), *inputs[position + 1 :])


def placements(law: Law, inputs: Sequence[Input], data: Dataset) -> Iterator[Placement]:
    """Yield each way to put a law to all of these inputs."""
    if not law.inputs:
        yield Placement(law, ())
    if len(law.inputs) != len(inputs):
        return
    for order in [tuple(inputs)] if law.is_symmetric else permutations(inputs):
        for reading in _readings(law, order, data):
            yield Placement(law, reading)
