"""The layer that is a formula with named constants. It has one output."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Bools, Floats, chunks
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import Evaluator
from basisfit.expr.node import Node, apply, ordered, select
from basisfit.expr.parsing import CACHED_FORMULAS, Symbol, parse, substituted, symbols
from basisfit.expr.stable_forms import stabilised
from basisfit.plain import Plain, require

# About so many nodes of a formula and of its derivatives each hold a value for every row.
_NODES = 16
# More rows than this are evaluated in parts, so that those values take little memory.
_ROWS_AT_ONCE = 2**16
# The largest relative error of one operation.
_ROUNDING_UNIT = np.finfo(float).epsneg
_PI = Symbol("pi")
_PI_VALUE = np.full((1, 1), np.pi)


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
        flags = z[..., self.features].swapaxes(-1, -2)
        return flags + (1 - flags.sum(axis=-2, keepdims=True)) / len(self.features)


def guarded(op: str, *arguments: Node) -> Node:
    """Apply an operation, but stop exp short of overflow, so that a steep step has no NaN slope."""
    if op == "exp":
        arguments = (apply("minimum", arguments[0], _largest_exponent(arguments[0])),)
    return apply(op, *arguments)


def _largest_exponent(exponent: Node) -> int:
    return math.floor(math.log(np.finfo(exponent.type).max)) - 1


def _with_guard_error(effect: Node, step: Node) -> Node:
    """Return a step's effect of rounding, raised where `guarded` has left it no right digit.

    Otherwise a tiny constant times a stopped exp would be a step function, which a fit could use.
    """
    if step.op != "exp":
        return effect
    (exponent,) = step.arguments
    return select(exponent < _largest_exponent(exponent), effect, effect / _ROUNDING_UNIT)


@lru_cache(maxsize=CACHED_FORMULAS)
def _symbols_in(text: str) -> frozenset[Symbol]:
    return frozenset(symbols(parse(text).right))


class _Graphs:
    """A formula's value, slopes, divisors and rounding errors, each made ready when first needed.

    Their evaluators take pi, then the `columns`, then the constants that are `fitted`.
    """

    def __init__(self, text: str, columns: tuple[str, ...], fitted: tuple[Symbol, ...]) -> None:
        self._value = substituted(
            stabilised(parse(text).right), lambda symbol: symbol.node, guarded
        )
        self._constants = [symbol.node for symbol in fitted]
        self.symbols = [_PI.node, *(Symbol(name).node for name in columns), *self._constants]
        self._with_slopes: dict[tuple[int, ...], Evaluator] = {}

    def with_slopes(self, by: tuple[int, ...]) -> Evaluator:
        """Return the value, and then its derivatives by the constants at some positions."""
        if by not in self._with_slopes:
            slopes = derivatives(self._value, [self._constants[k] for k in by])
            self._with_slopes[by] = Evaluator(self.symbols, [self._value, *slopes])
        return self._with_slopes[by]

    @cached_property
    def divisors(self) -> Evaluator:
        """Return the divisors that differ from row to row."""
        by_row = set(self.symbols[1:]) - {y for y in self._constants if not Symbol.of(y).by}
        divisors = [y.arguments[1] for y in ordered([self._value]) if y.op == "divide"]
        varying = [y for y in divisors if not by_row.isdisjoint(ordered([y]))]
        return Evaluator(self.symbols, varying)

    @cached_property
    def rounding_effects(self) -> Evaluator:
        """Return the effect on the value of a relative error in each step that constants reach."""
        reached = set(self._constants)
        steps = []
        for y in ordered([self._value]):
            if not reached.isdisjoint(y.arguments):
                reached.add(y)
                steps.append(y)
        slopes = derivatives(self._value, steps)
        effects = [_with_guard_error(slope * y, y) for slope, y in zip(slopes, steps, strict=True)]
        return Evaluator(self.symbols, effects)


_graphs_of = lru_cache(maxsize=CACHED_FORMULAS)(_Graphs)


class Expression(Plain, frozen=True, dict=True, tag="expression", tag_field="kind"):
    """A formula's right side as `text`. `inputs` has the feature for each column's name.

    The methods that take several sets of values take features `z` as (rows, features), or as
    (sets, rows, features) where each set has rows of its own.
    """

    text: str
    inputs: dict[str, int]
    constants: tuple[Constant, ...]

    def __post_init__(self) -> None:
        known = [*map(Symbol, self.inputs), *(each.symbol for each in self.constants)]
        used = _symbols_in(self.text)
        require(len(known) == len(set(known)) and used >= set(known), "a name is not used once")
        require(used <= {*known, _PI}, "a name in the formula has no value")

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

    @cached_property
    def _graphs(self) -> _Graphs:
        fitted = tuple(each.symbol for each in self.constants)
        return _graphs_of(self.text, tuple(self.inputs), fitted)

    def _known_values(self, z: Floats) -> list[Floats]:
        """Return pi and each column, as (1, rows) or as (sets, rows)."""
        by_set = z[None] if z.ndim == 2 else z
        return [_PI_VALUE, *[by_set[:, :, j] for j in self.inputs.values()]]

    def _symbol_values(self, z: Floats, values: Floats) -> list[Floats]:
        """Return pi, each column and each constant, in shapes that broadcast to (sets, rows)."""
        found = self._known_values(z)
        start = 0
        for each in self.constants:
            end = start + len(each.values)
            own = values[:, start:end]
            found.append((own[:, None] @ each.shares(z))[:, 0] if each.by else own)
            start = end
        return found

    def known(self, z: Floats) -> dict[Node, Floats]:
        """Return the value of each symbol that is not fitted, as (1, rows)."""
        return dict(zip(self._graphs.symbols, self._known_values(z), strict=False))

    def given(self, z: Floats, values: Floats) -> dict[Node, Floats]:
        """Return the value of every symbol, for several sets of values as (sets, values)."""
        return dict(zip(self._graphs.symbols, self._symbol_values(z, values), strict=True))

    def has_pole(self, z: Floats, values: Floats) -> Bools:
        """Tell for each set of values whether some divisor takes both signs among the rows."""
        flags = np.zeros(len(values), bool)
        for divisor in self._graphs.divisors(self._symbol_values(z, values)):
            flags |= (divisor < 0).any(axis=1) & (divisor > 0).any(axis=1)
        return flags

    def rounding(self, z: Floats, values: Floats) -> Floats:
        """Return a bound on the rounding error of the outputs, as (sets of values, rows)."""
        total = np.zeros((len(values), z.shape[-2]))
        for rows in chunks(z.shape[-2], _NODES * len(values)):
            part = total[:, rows]
            symbol_values = self._symbol_values(z[..., rows, :], values)
            for effect in self._graphs.rounding_effects(symbol_values):
                np.add(part, np.abs(effect), out=part, where=np.isfinite(effect))
        return total * _ROUNDING_UNIT

    def at(self, z: Floats, values: Floats, by: Sequence[int] = ()) -> tuple[Floats, Floats]:
        """Return the outputs and their Jacobian, for several sets of values.

        The outputs are (sets, rows). The Jacobian is (sets, values, rows), with the derivatives by
        the values of the constants at the positions `by`. A slope that is undefined counts as 0.
        """
        rows = z.shape[-2]
        if rows > _ROWS_AT_ONCE:
            starts = range(0, rows, _ROWS_AT_ONCE)
            parts = [self.at(z[..., i : i + _ROWS_AT_ONCE, :], values, by) for i in starts]
            outputs, jacobian = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
            return outputs, jacobian
        outputs, *slopes = self._graphs.with_slopes(tuple(by))(self._symbol_values(z, values))
        shape = len(values), rows
        if outputs.shape != shape:
            outputs = np.full(shape, outputs)
        return outputs, self._jacobian(z, len(values), by, slopes)

    def _jacobian(self, z: Floats, sets: int, by: Sequence[int], slopes: list[Floats]) -> Floats:
        """Return the slopes by some constants as one array, with a slope for each level."""
        constants = [self.constants[k] for k in by]
        jacobian = np.empty((sets, sum([len(each.values) for each in constants]), z.shape[-2]))
        start = 0
        for each, slope in zip(constants, slopes, strict=True):
            if each.by:
                finite = np.atleast_2d(np.where(np.isfinite(slope), slope, 0))
                jacobian[:, start : start + len(each.values)] = finite[:, None] * each.shares(z)
            else:
                jacobian[:, start] = slope
            start += len(each.values)
        is_finite = np.isfinite(jacobian)
        if np.count_nonzero(is_finite) < jacobian.size:
            jacobian[~is_finite] = 0
        return jacobian

    def __call__(self, z: Floats) -> Floats:
        outputs, _ = self.at(z, self.values[None])
        return outputs.T

    def backward(self, z: Floats, values: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives by the output into those by the constants. No layer lies beneath."""
        _, jacobian = self.at(z, self.values[None], by=range(len(self.constants)))
        return slope * jacobian[0].T, np.zeros_like(z)
