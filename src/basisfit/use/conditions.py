"""Conditions on inputs, such as "a + b <= 0.8": comparisons of formulas in a region's axes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.errors import InputError
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, constant, ordered
from basisfit.expr.parsing import Symbol, parse, substituted, symbols
from basisfit.messages import Option
from basisfit.seeds import generator
from basisfit.tables.naming import first_names, matching_names
from basisfit.use.region import Axis, Region

Kind = Literal["at least", "above", "equal"]

# What each sign asks of the larger side less the smaller one, and whether the left is the larger.
_SIGNS: dict[str, tuple[Kind, bool]] = {
    ">=": ("at least", True),
    "\u2265": ("at least", True),
    ">": ("above", True),
    "<=": ("at least", False),
    "\u2264": ("at least", False),
    "<": ("above", False),
    "=": ("equal", True),
    "==": ("equal", True),
}
_SIGN = r"[<>=!\u2264\u2265\u2260]+"
_AND = r"\band\b"
_OR = r"\bor\b"
# A gap of this share of its usual size is the rounding of floats, as in 0.1 + 0.2 <= 0.3.
_ROUNDING = 1e-11
# The usual size of a gap is measured at this many random settings.
_DRAWS_FOR_SCALE = 200
# Where a formula is undefined, its condition counts as missed by this many usual gaps.
_UNDEFINED = 1e3
_EXAMPLE = 'Write it like "a + b <= 0.8", with <=, >=, <, > or =.'


@dataclass(frozen=True, eq=False)
class _Reading:
    """What a name in a condition stands for: an axis, and a number for each of its categories."""

    position: int
    by_label: Floats | None = None

    def __call__(self, points: Floats) -> Floats:
        values = points[:, self.position]
        return values if self.by_label is None else self.by_label[values.astype(int)]


@dataclass(frozen=True, eq=False)
class Condition:
    """One comparison. Its gap is the side that should be larger less the other, over `scale`."""

    text: str
    kind: Kind
    difference: Node
    readings: Mapping[Node, _Reading]
    scale: float = 1.0

    @property
    def axes(self) -> set[int]:
        """The positions of the axes that the condition names."""
        return {reading.position for reading in self.readings.values()}

    def _differences(self, points: Floats) -> Floats:
        inputs = {node: reading(points)[None] for node, reading in self.readings.items()}
        return all_values(ordered([self.difference]), inputs)[self.difference][0]

    def gap(self, points: Floats) -> Floats:
        """Return the gap at each point. It is far below 0 where a formula is undefined."""
        gaps = self._differences(points) / self.scale
        return np.nan_to_num(gaps, nan=-_UNDEFINED, neginf=-_UNDEFINED, posinf=_UNDEFINED)

    def holds(self, points: Floats) -> Bools:
        """Tell which points meet the condition."""
        gaps = self.gap(points)
        if self.kind == "equal":
            return np.abs(gaps) <= _ROUNDING
        return gaps > _ROUNDING if self.kind == "above" else gaps >= -_ROUNDING

    def scaled_for(self, region: Region) -> "Condition":
        """Return the condition with gaps of about 1 in a region, whatever the inputs' units."""
        settings = generator("condition").random((_DRAWS_FOR_SCALE, len(region.axes)))
        sizes = np.abs(self._differences(region.at(settings)))
        # Fixed inputs that just meet the condition leave only rounding, which is no scale.
        varies = not self.axes.isdisjoint(region.free)
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        return replace(self, scale=float(np.median(sizes))) if varies and len(sizes) else self


def _refusal(text: str, problem: str, *cure: str | Option) -> InputError:
    return InputError(f'The condition "{text}" {problem}. ', *cure, code="bad-condition")


def _split(text: str, separator: str) -> tuple[list[str], list[str]]:
    """Return the parts between separators outside brackets and backticks, and the separators."""
    parts = []
    separators = []
    depth = 0
    start = 0
    for token in re.finditer(rf"`[^`]*`|[()]|(?P<separator>{separator})", text):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        elif token["separator"] and depth == 0:
            parts.append(text[start : token.start()].strip())
            separators.append(token[0])
            start = token.end()
    return [*parts, text[start:].strip()], separators


def _reading_of_axis(text: str, symbol: Symbol, position: int, axis: Axis) -> _Reading:
    """Return the axis's own value, or for `catalyst[B]`, 1 at that category and 0 at others."""
    if symbol.by is not None:
        found = matching_names(symbol.by, axis.labels)
        if len(found) != 1:
            known = f"Its categories are {first_names(axis.labels)}."
            cure = known if axis.labels else "It is a number."
            raise _refusal(
                text, f"names {symbol.by!r}, which is no category of {axis.name!r}", cure
            )
        return _Reading(position, np.eye(len(axis.labels))[found[0]])
    if not axis.labels:
        return _Reading(position)
    try:
        return _Reading(position, np.array([float(label) for label in axis.labels]))
    except ValueError:
        label = axis.labels[-1]
        cure = f"Write {axis.name}[{label}], which is 1 for {label} and 0 for the others."
        raise _refusal(text, f"calculates with the category {axis.name!r}", cure) from None


def _readings(text: str, difference: Node, region: Region) -> dict[Node, _Reading]:
    """Return what each name of a condition stands for, or raise an error on an unknown one."""
    names = [axis.name for axis in region.axes]
    readings = {}
    unknown = []
    for symbol in symbols(difference):
        found = matching_names(symbol.name, names)
        if len(found) == 1:
            readings[symbol.node] = _reading_of_axis(text, symbol, found[0], region.axes[found[0]])
        else:
            unknown.append(symbol.name)
    if unknown:
        cure = f"The inputs are {first_names([repr(name) for name in names])}."
        raise _refusal(text, f"names {unknown[0]!r}, which is no input", cure)
    if not readings:
        raise _refusal(text, "names no input", _EXAMPLE)
    return readings


def _side(text: str, side: str, region: Region) -> Node:
    """Return the graph of one side of a comparison, in which `pi` is the number."""
    if not side:
        raise _refusal(text, "lacks a side", _EXAMPLE)
    has_own_pi = any(axis.name == "pi" for axis in region.axes)

    def value_of(symbol: Symbol) -> Node:
        is_number = symbol == Symbol("pi") and not has_own_pi
        return constant(np.pi) if is_number else symbol.node

    return substituted(parse(side).right, value_of)


def _comparisons(text: str, region: Region) -> Iterator[Condition]:
    """Yield a condition for each sign of a chain such as "1 <= a*b <= 2"."""
    sides, signs = _split(text, _SIGN)
    if not signs:
        parse(text)
        raise _refusal(text, "compares nothing", _EXAMPLE)
    for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
        if sign not in _SIGNS:
            raise _refusal(text, f"has the sign {sign}", _EXAMPLE)
        kind, left_is_larger = _SIGNS[sign]
        larger, smaller = (left, right) if left_is_larger else (right, left)
        difference = _side(text, larger, region) - _side(text, smaller, region)
        own_text = text if len(signs) == 1 else f"{left} {sign} {right}"
        yield Condition(own_text, kind, difference, _readings(text, difference, region))


def conditions_of(texts: Sequence[str], region: Region) -> tuple[Condition, ...]:
    """Return the conditions that the user typed, or raise an error that names a faulty one."""
    conditions = []
    for text in texts:
        if not text.strip():
            raise _refusal(text, "is empty", _EXAMPLE)
        if _split(text, _OR)[1]:
            cure = 'For "a <= 1 or b >= 2", write "max(1 - a, b - 2) >= 0".'
            raise _refusal(text, 'has an "or"', cure)
        for chain in _split(text, _AND)[0]:
            conditions += [each.scaled_for(region) for each in _comparisons(chain, region)]
    return tuple(conditions)
