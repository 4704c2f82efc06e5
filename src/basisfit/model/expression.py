"""The layer that is a formula with named constants. It has one output."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Bools, Floats, chunks
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, apply, constant, ordered
from basisfit.expr.parsing import Symbol, parse, substituted, symbols
from basisfit.plain import Plain, require

# About so many nodes of a formula and of its derivatives each hold a value for every row.
_NODES = 16
# A slope is tested for being 0 at this many random points.
_TEST_POINTS = 32
# Below this share of the terms that cancel in it, a slope is only their rounding error.
_ROUNDING_SHARE = 1e-12


class Constant(Plain, frozen=True, omit_defaults=True):
    """A fitted number, or with `by`, one for each of that category's `levels`.

    `features` are the positions of the features that are 1 at those levels. An unseen level takes
    the mean. `low` and `high` are any limits within which it was fitted.
    """

    name: str
    values: tuple[float, ...]
    by: str | None = None
    levels: tuple[str, ...] = ()
    features: tuple[int, ...] = ()
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        paired = len(self.levels) == len(self.features) == (len(self.values) if self.by else 0)
        require(paired and (self.levels or len(self.values) == 1), "a constant lacks its values")

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.name, self.by)

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels] or [self.name]

    def shares(self, z: Floats) -> Floats:
        """Return the weight of each value in each row, as (values, rows)."""
        if not self.by:
            return np.ones((1, 1))
        flags = z[:, self.features].T
        return flags + (1 - flags.sum(axis=0)) / len(flags)


def guarded(op: str, *arguments: Node) -> Node:
    """Apply an operation, but stop exp short of overflow, so that a steep step has no NaN slope."""
    if op == "exp":
        largest = math.floor(math.log(np.finfo(arguments[0].type).max)) - 1
        arguments = (apply("minimum", arguments[0], largest),)
    return apply(op, *arguments)


def _only_jumps(value: Node, symbol: Node) -> bool:
    """Return whether a constant only places a jump, as b does in (x - b)/abs(x - b).

    Its derivative is then 0, but would be worked out as the rounding error of a difference.
    """
    nodes = ordered([value])
    signed = [y for y in nodes if y.op == "abs" and symbol in ordered([y])]
    divisors = ordered([y.arguments[1] for y in nodes if y.op == "divide"])
    if not any(y.arguments[0] in divisors for y in signed):
        return False
    slope = derivatives(value, [symbol])[0]
    by_size = derivatives(value, signed[:1])[0]
    rng = np.random.default_rng(0)
    anywhere = {y: rng.uniform(0.5, 1.5, (1, _TEST_POINTS)) for y in nodes if y.op == "input"}
    found = all_values(ordered([slope, by_size]), anywhere)
    typical_slope = np.median(np.abs(found[slope]))
    return bool(typical_slope < _ROUNDING_SHARE * np.median(np.abs(found[by_size])))


@lru_cache(maxsize=64)
def _graph(text: str, by: tuple[Symbol, ...]) -> tuple[list[Node], list[Node]]:
    """Return the value and its derivatives by some symbols, and all their nodes in order."""
    value = substituted(parse(text).right, lambda symbol: symbol.node, guarded)
    slopes = derivatives(value, [symbol.node for symbol in by])
    outputs = [value]
    for symbol, slope in zip(by, slopes, strict=True):
        outputs.append(constant(0.0) if _only_jumps(value, symbol.node) else slope)
    return outputs, ordered(outputs)


@lru_cache(maxsize=64)
def _rounding_graph(text: str, fitted: tuple[Symbol, ...]) -> tuple[list[Node], list[Node]]:
    """Return the effect on the value of a relative error in each step that the constants reach."""
    (value,), nodes = _graph(text, ())
    reached = {symbol.node for symbol in fitted}
    steps = []
    for y in nodes:
        if not reached.isdisjoint(y.arguments):
            reached.add(y)
            steps.append(y)
    effects = [slope * y for slope, y in zip(derivatives(value, steps), steps, strict=True)]
    return effects, ordered(effects)


class Expression(Plain, frozen=True, tag="expression", tag_field="kind"):
    """A formula's right side as `text`. `inputs` has the feature for each column's name."""

    text: str
    inputs: dict[str, int]
    constants: tuple[Constant, ...]

    def __post_init__(self) -> None:
        known = [*map(Symbol, self.inputs), *(each.symbol for each in self.constants)]
        used = set(symbols(self.formula))
        require(len(known) == len(set(known)) and used >= set(known), "a name is not used once")
        require(used <= {*known, Symbol("pi")}, "a name in the formula has no value")

    @property
    def formula(self) -> Node:
        return parse(self.text).right

    @property
    def outputs(self) -> int:
        return 1

    @property
    def stored(self) -> int:
        return sum(len(each.values) for each in self.constants)

    @property
    def names(self) -> list[str]:
        """The name of each of `values`, such as Km or Vmax[old]."""
        return [name for each in self.constants for name in each.names]

    @property
    def values(self) -> Floats:
        """The values of all constants, one after another."""
        return np.array([value for each in self.constants for value in each.values])

    @property
    def owners(self) -> list[int]:
        """For each of `values`, the position of its constant."""
        return [k for k, each in enumerate(self.constants) for _ in each.values]

    def with_values(self, values: Floats) -> Self:
        """Return the same formula with other `values`."""
        remaining = iter(values.tolist())
        constants = tuple(
            replace(each, values=tuple(next(remaining) for _ in each.values))
            for each in self.constants
        )
        return replace(self, constants=constants)

    def accepts(self, inputs: int) -> bool:
        read = [*self.inputs.values(), *(j for each in self.constants for j in each.features)]
        return all(0 <= j < inputs for j in read)

    def known(self, z: Floats) -> dict[Node, Floats]:
        """Return the value of each symbol that is not fitted, as (1, rows)."""
        columns = {Symbol(name).node: z[None, :, j] for name, j in self.inputs.items()}
        return {Symbol("pi").node: constant(np.pi).value[None]} | columns

    def given(self, z: Floats, values: Floats) -> dict[Node, Floats]:
        """Return the value of every symbol, for several sets of values as (sets, values)."""
        given = self.known(z)
        start = 0
        for each in self.constants:
            given[each.symbol.node] = values[:, start : start + len(each.values)] @ each.shares(z)
            start += len(each.values)
        return given

    def has_pole(self, z: Floats, values: Floats) -> Bools:
        """Tell for each set of values whether some divisor takes both signs among the rows."""
        _, nodes = _graph(self.text, ())
        divisors = [y.arguments[1] for y in nodes if y.op == "divide"]
        found = all_values(ordered(divisors), self.given(z, values))
        flags = np.zeros(len(values), bool)
        for divisor in divisors:
            flags |= (found[divisor] < 0).any(axis=1) & (found[divisor] > 0).any(axis=1)
        return flags

    def rounding(self, z: Floats, values: Floats) -> Floats:
        """Return a bound on the rounding error of the outputs, as (sets of values, rows)."""
        effects, order = _rounding_graph(self.text, tuple(each.symbol for each in self.constants))
        total = np.zeros((len(values), len(z)))
        for rows in chunks(len(z), _NODES * len(values)):
            found = all_values(order, self.given(z[rows], values))
            for effect in effects:
                total[:, rows] += np.where(np.isfinite(found[effect]), np.abs(found[effect]), 0)
        return total * np.finfo(float).epsneg

    def at(self, z: Floats, values: Floats, by: Sequence[int] = ()) -> tuple[Floats, Floats]:
        """Return the outputs and their Jacobian, for several sets of values.

        The outputs are (sets, rows). The Jacobian is (sets, values, rows), with the derivatives by
        the values of the constants at the positions `by`. A slope that is undefined counts as 0.
        """
        row_chunks = list(chunks(len(z), _NODES))
        if len(row_chunks) > 1:
            parts = [self.at(z[rows], values, by) for rows in row_chunks]
            outputs, jacobian = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
            return outputs, jacobian
        (value, *slopes), order = _graph(self.text, tuple(self.constants[k].symbol for k in by))
        found = all_values(order, self.given(z, values))
        shares = [self.constants[k].shares(z) for k in by]
        jacobian = np.empty((len(values), sum(map(len, shares)), len(z)))
        start = 0
        with np.errstate(invalid="ignore"):
            for slope, own in zip(slopes, shares, strict=True):
                np.multiply(found[slope][:, None], own, out=jacobian[:, start : start + len(own)])
                start += len(own)
        jacobian[~np.isfinite(jacobian)] = 0
        return np.broadcast_to(found[value], (len(values), len(z))), jacobian

    def __call__(self, z: Floats) -> Floats:
        outputs, _ = self.at(z, self.values[None])
        return outputs.T

    def backward(self, z: Floats, values: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives by the output into those by the constants. No layer lies beneath."""
        _, jacobian = self.at(z, self.values[None], by=range(len(self.constants)))
        return slope * jacobian[0].T, np.zeros_like(z)
