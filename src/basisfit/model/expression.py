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


class Constant(Plain, frozen=True, omit_defaults=True):
    """One number, or with `by`, one for each of that category's `levels`.

    `features` are 1 at those levels. An unseen level takes the mean. It was fitted within limits.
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
        """Of each value in each row, as (values, rows)."""
        if not self.by:
            return np.ones((1, 1))
        flags = z[:, self.features].T
        return flags + (1 - flags.sum(axis=0)) / len(flags)


def guarded(op: str, *arguments: Node) -> Node:
    """exp stops just short of overflow, so that a steep step keeps a slope of 0 and not NaN."""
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
    slope, rng = derivatives(value, [symbol])[0], np.random.default_rng(0)
    anywhere = {y: rng.uniform(0.5, 1.5, (1, 32)) for y in nodes if y.op == "input"}
    by_size = derivatives(value, signed[:1])[0]
    found = all_values(ordered([slope, by_size]), anywhere)
    return bool(np.median(np.abs(found[slope])) < 1e-12 * np.median(np.abs(found[by_size])))


@lru_cache(maxsize=64)
def _graph(text: str, by: tuple[Symbol, ...]) -> tuple[list[Node], list[Node]]:
    """The value and its derivatives by some symbols, and all that they need, in order."""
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
    """`text` is a formula without a left side. `inputs` has the feature of each column's name."""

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
        return [name for each in self.constants for name in each.names]

    @property
    def values(self) -> Floats:
        return np.array([value for each in self.constants for value in each.values])

    @property
    def owners(self) -> list[int]:
        """For each of `values`, the position of its constant."""
        return [k for k, each in enumerate(self.constants) for _ in each.values]

    def with_values(self, values: Floats) -> Self:
        left = iter(values.tolist())
        new = (replace(c, values=tuple(next(left) for _ in c.values)) for c in self.constants)
        return replace(self, constants=tuple(new))

    def accepts(self, inputs: int) -> bool:
        read = [*self.inputs.values(), *(j for each in self.constants for j in each.features)]
        return all(0 <= j < inputs for j in read)

    def known(self, z: Floats) -> dict[Node, Floats]:
        """The symbols that are not fitted, as (1, rows)."""
        columns = {Symbol(name).node: z[None, :, j] for name, j in self.inputs.items()}
        return {Symbol("pi").node: constant(np.pi).value[None]} | columns

    def given(self, z: Floats, values: Floats) -> dict[Node, Floats]:
        given, start = self.known(z), 0
        for each in self.constants:
            given[each.symbol.node] = values[:, start : start + len(each.values)] @ each.shares(z)
            start += len(each.values)
        return given

    def has_pole(self, z: Floats, values: Floats) -> Bools:
        """For each set of values, whether some divisor takes both signs among the rows."""
        divisors = [y.arguments[1] for y in _graph(self.text, ())[1] if y.op == "divide"]
        found, flags = (
            all_values(ordered(divisors), self.given(z, values)),
            np.zeros(len(values), bool),
        )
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
        """For several sets of values: the outputs (sets, rows), and (sets, values, rows), their
        derivatives by the values of the constants `by`. A slope that is undefined counts as 0.
        """
        if len(runs := list(chunks(len(z), _NODES))) > 1:
            parts = [self.at(z[rows], values, by) for rows in runs]
            outputs, jacobian = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
            return outputs, jacobian
        (value, *slopes), order = _graph(self.text, tuple(self.constants[k].symbol for k in by))
        found, shares = (
            all_values(order, self.given(z, values)),
            [self.constants[k].shares(z) for k in by],
        )
        jacobian, start = np.empty((len(values), sum(map(len, shares)), len(z))), 0
        with np.errstate(invalid="ignore"):
            for slope, own in zip(slopes, shares, strict=True):
                np.multiply(found[slope][:, None], own, out=jacobian[:, start : start + len(own)])
                start += len(own)
        jacobian[~np.isfinite(jacobian)] = 0
        return np.broadcast_to(found[value], (len(values), len(z))), jacobian

    def __call__(self, z: Floats) -> Floats:
        return self.at(z, self.values[None])[0].T

    def backward(self, z: Floats, values: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives by the output into those by the constants. No layer lies beneath."""
        jacobian = self.at(z, self.values[None], range(len(self.constants)))[1][0]
        return slope * jacobian.T, np.zeros_like(z)
