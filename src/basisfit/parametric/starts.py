"""Starting values for a formula's constants, drawn from the scales of its data.

A formula says how large its parts must be: the argument of exp is near 1, the terms of a sum are
alike, and what is taken from an input lies among its values. These wishes pass down the graph to
the constants, so a draw changes with the units just as the constants do.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import Problem
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import WAVES

# A point is far from an input's rows at this many times their range. Nearer ones do no harm.
_FAR = 5
# A wave that the residuals show may be a harmonic of the one whose constants are drawn.
_HARMONICS = (1, 1, 1, 1, 2, 3)
# Rows that show the draws the scales of the data, beside each input's extremes.
_SCALE_ROWS = 24
# More cycles than this would take more draws to hit than the search makes.
_MOST_CYCLES = 300


def is_far(point: float, values: Floats) -> bool:
    """Return whether a point lies many ranges away from values that vary."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return high > low and max(low - point, point - high) > _FAR * (high - low)


class Draws:
    """Arrays are (draws, rows), or (draws, 1) for a size that is wanted; None is any size.

    `known` has the values of the inputs. The `linear` constants need no start. A wave may have up
    to `cycles` over the range of its input, or about one of the counts that are `likely` for it.
    """

    def __init__(
        self,
        formula: Node,
        known: Mapping[Node, Floats],
        linear: Collection[Node],
        count: int,
        cycles: float,
        rng: np.random.Generator,
        likely: Mapping[Node, Floats] | None = None,
    ) -> None:
        self._likely = likely or {}
        self._formula, self._values, self._rng = formula, dict(known), rng
        self._shape, self._cycles = (count, 1), cycles
        self._leaves = {y: {n for n in ordered([y]) if n.op == "input"} for y in ordered([formula])}
        self._columns = [leaf for leaf, values in known.items() if values.shape[1] > 1]
        self._open = dict.fromkeys(
            y for y in self._leaves if y.op == "input" and y not in known and y not in linear
        )

    def constants(self, target: Floats) -> dict[Node, Floats]:
        wanted = list(self._open)
        with np.errstate(all="ignore"):
            while self._open:
                before = len(self._open)
                self._wish(self._formula, self._size(target[None]) * self._sign(0.8))
                if len(self._open) == before:
                    sizes = [
                        self._size(self._values[x]) ** p for x in self._columns for p in (1, -1)
                    ]
                    size = self._either(self._decades(-2, 2), *sizes, 1.0)
                    self._wish(
                        next(iter(self._open)), size * self._decades(-1, 1) * self._sign(0.8)
                    )
        return {leaf: self._values[leaf] for leaf in wanted}

    def _decades(self, low: float, high: float) -> Floats:
        return 10 ** self._rng.uniform(low, high, self._shape)

    def _sign(self, positive: float) -> Floats:
        return np.where(self._rng.random(self._shape) < positive, 1.0, -1.0)

    def _either(self, *options: Floats | float) -> Floats:
        chosen = self._rng.integers(len(options), size=self._shape)
        return np.select([chosen == k for k in range(len(options))], options)

    def _at_a_row(self, values: Floats) -> Floats:
        rows = self._rng.integers(values.shape[1], size=self._shape)
        return np.take_along_axis(values, rows, axis=1)

    def _extent(self, values: Floats) -> tuple[Floats, Floats]:
        values = np.where(np.isfinite(values), values, np.nan)
        return np.fmin.reduce(values, 1, keepdims=True), np.fmax.reduce(values, 1, keepdims=True)

    def _size(self, values: Floats, of_wave: bool = False) -> Floats:
        """A value, the largest, or their range, with its sign. For a wave only the range counts."""
        (low, high), some = self._extent(values), self._at_a_row(values)
        largest = np.where(-low > high, low, high)
        spread = np.where(high > low, (high - low) * np.sign(largest), largest)
        some = np.where(np.isfinite(some) & (some != 0), some, largest)
        return spread if of_wave else self._either(some, some, largest, spread)

    def _value(self, y: Node) -> Floats | None:
        if y not in self._values and y.op != "input" and self._leaves[y] <= self._values.keys():
            arguments = [self._value(argument) for argument in y.arguments]
            self._values[y] = ELEMENTWISE[y.op].value(*arguments) if arguments else y.value[None]
        return self._values.get(y)

    def _varies(self, y: Node) -> bool:
        return not self._leaves[y].isdisjoint(self._columns)

    def _exponent(self) -> Floats:
        """For exp and its like: mostly a modest change, at times a steep or a faint one."""
        modest = self._decades(-0.5, 1.3)
        return self._either(modest, modest, self._decades(-2, 3)) * self._sign(0.4)

    def _wish(self, y: Node, wanted: Floats | None, of_wave: bool = False) -> None:
        if self._leaves[y].isdisjoint(self._open):
            return
        if y.op == "input":
            if wanted is not None:
                self._values[y] = wanted
                del self._open[y]
        elif y.op == "power":
            self._power(y.arguments[0], y.arguments[1], wanted)
        elif len(y.arguments) == 2:
            # What has inputs in it goes first, since it tells the other its size.
            for k in sorted((0, 1), key=lambda k: not self._varies(y.arguments[k])):
                if not self._leaves[y.arguments[k]].isdisjoint(self._open):
                    self._wish(y.arguments[k], self._share(y, k, wanted, of_wave), of_wave)
        elif y.op in WAVES:
            cycles = self._decades(-1, np.log10(self._cycles))
            evenly = self._cycles * self._rng.random(self._shape)
            turns = self._either(cycles, cycles, evenly) if self._varies(y) else evenly % 1
            if y in self._likely:
                turns = self._rng.choice(self._likely[y], self._shape)
                turns /= self._rng.choice(_HARMONICS, self._shape)
            self._wish(y.arguments[0], 2 * np.pi * turns, True)
        else:
            self._wish(y.arguments[0], self._argument(y.op, wanted), of_wave and y.op == "negative")

    def _argument(self, op: str, wanted: Floats | None) -> Floats | None:
        if op in ("negative", "abs", "sqrt"):
            return wanted if wanted is None else wanted**2 if op == "sqrt" else -wanted
        if op in ("asin", "acos", "tan"):
            return self._rng.uniform(-1, 1, self._shape)
        return self._decades(-1, 2) if op in ("log", "log10") else self._exponent()

    def _power(self, base: Node, exponent: Node, wanted: Floats | None) -> None:
        usual = self._either(self._rng.uniform(0.2, 4, self._shape), self._decades(-1, 1.3))
        self._wish(
            exponent, self._exponent() if self._varies(exponent) else usual * self._sign(0.6)
        )
        power = self._value(exponent)
        if power is not None and self._varies(exponent):
            self._wish(base, np.exp(self._exponent() / self._size(power)))
        elif power is not None:
            self._wish(base, None if wanted is None else np.abs(wanted) ** (1 / power))

    def _share(self, y: Node, k: int, wanted: Floats | None, of_wave: bool) -> Floats | None:
        """What the operand k of two should be, given the other if that is known."""
        own, other = y.arguments[k], y.arguments[1 - k]
        beside = self._value(other)
        if y.op in ("multiply", "divide"):
            if beside is None or wanted is None:
                return None
            if y.op == "divide" and k == 1:
                return self._size(beside, of_wave) / wanted
            return wanted / self._size(beside if y.op == "multiply" else 1 / beside, of_wave)
        if wanted is not None and y.op == "subtract" and k == 1:
            wanted = -wanted
        if beside is None:
            # A term with inputs will set the scale of a constant beside it.
            return (
                None if self._settles(other) and self._varies(other) > self._varies(own) else wanted
            )
        if not beside.any() or (of_wave and self._varies(own)):
            return wanted
        alike = self._size(beside) * self._decades(-2, 1.5) * self._sign(0.75)
        options = [alike] if wanted is None else [alike, alike, wanted]
        if self._varies(other) and not self._varies(own):
            options += [-place if y.op == "add" else place for place in self._places(beside)]
        return self._either(*options)

    def _places(self, values: Floats) -> list[Floats]:
        """Mostly among the values, as a peak's is; else just beyond them, as a pole's is."""
        low, high = self._extent(values)
        anywhere = low + (high - low) * self._rng.random(self._shape)
        gap = (high - low) * self._decades(-2.5, 1)
        among = self._either(self._at_a_row(values), anywhere)
        return [among, among, among, self._either(low - gap, high + gap)]

    def _settles(self, y: Node) -> bool:
        """Whether it will be known: it has no linear constant."""
        return self._leaves[y] <= self._values.keys() | self._open.keys()


def drawing(
    expression: Expression,
    data: Prepared,
    problem: Problem,
    distinct: int,
    rng: np.random.Generator,
    likely: Mapping[Node, Floats] | None = None,
    shown: Floats | None = None,
) -> Callable[[int], Floats]:
    """Return a function that draws so many starts. All levels of a constant start alike.

    Waves may have `likely` counts of cycles. Places and widths follow any rows that are `shown`.
    """
    pool = data.z if shown is None else shown
    ends = np.r_[data.z.argmin(axis=0), data.z.argmax(axis=0)]
    nodes = [expression.constants[k].symbol.node for k in expression.owners]
    linear = {node for node, flag in zip(nodes, problem.linear, strict=True) if flag}
    target, cycles = (
        data.y * expressions.unit_of(data),
        np.clip((distinct - 1) / 2, 1, _MOST_CYCLES),
    )

    def draw(count: int) -> Floats:
        some = pool[rng.integers(len(pool), size=_SCALE_ROWS)]
        known = expression.known(np.vstack([data.z[ends], some]))
        draws = Draws(expression.formula, known, linear, count, cycles, rng, likely)
        drawn = draws.constants(target)
        points = np.hstack([drawn.get(node, np.zeros((count, 1))) for node in nodes])
        # What falls beyond a limit is mirrored in it, or else spread over the range.
        with np.errstate(invalid="ignore"):
            low, high = problem.low, problem.high
            points = np.where(points < low, 2 * low - points, np.minimum(points, 2 * high - points))
            anywhere = low + (high - low) * rng.random(points.shape)
        return np.where((points < low) | (points > high), anywhere, points)

    return draw
