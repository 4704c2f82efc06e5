"""A model of one numeric input as a curve, for many sets of its constants at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol, Self

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.link import Link
from basisfit.expr.derivatives import derivatives, input_slopes
from basisfit.expr.evaluation import Evaluator
from basisfit.expr.node import Node
from basisfit.expr.parsing import CACHED_FORMULAS, Symbol, parse, substituted
from basisfit.model.expression import Expression, guarded

# The rows' range is cut into this many cells, so that a feature a few rows wide has several.
_CELLS = 192
# Beyond the rows, nodes lie at these multiples of their range: close together at first, and at
# last so far that the area under x^-1.3 has converged.
_REACHES = 2.0 ** np.r_[-6:4:0.5, 4:88:3]
# Between 0 and rows on one side of it, nodes lie at these shares of the nearest row.
_SHARES_TOWARDS_ZERO = 2.0 ** -np.arange(1.0, 40.0, 3.0)
# A step for a difference quotient is this share of the cells around it.
_STEP_SHARE = 1e-3
# The width of the cells is averaged over this many to each side, since rows may nearly coincide.
_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Axis:
    """Values of the input at which a curve is searched. `nodes` are spread as the rows are."""

    nodes: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        """Return the axis for rows with these inputs."""
        distinct = np.unique(x[~np.isnan(x)])
        return cls(np.quantile(distinct, np.linspace(0, 1, _CELLS + 1)))

    @property
    def low(self) -> float:
        return float(self.nodes[0])

    @property
    def high(self) -> float:
        return float(self.nodes[-1])

    @property
    def span(self) -> float:
        return self.high - self.low or abs(self.high) or 1.0

    @cached_property
    def extended(self) -> Floats:
        """The nodes, with others on both sides that lie ever further apart."""
        beyond = [self.low - self.span * _REACHES, self.high + self.span * _REACHES]
        if self.low > 0 or self.high < 0:
            beyond.append(min(self.low, self.high, key=abs) * _SHARES_TOWARDS_ZERO)
        return np.unique(np.concatenate([self.nodes, *beyond]))

    def holds(self, x: Floats) -> Bools:
        """Tell which values are within the range of the rows."""
        return (self.low <= x) & (x <= self.high)

    def step(self, x: Floats) -> Floats:
        """Return a step at each value that is small against any feature of the curve."""
        widths = (self.nodes[2 * _NEIGHBOURS :] - self.nodes[: -2 * _NEIGHBOURS]) / 2 / _NEIGHBOURS
        return _STEP_SHARE * np.interp(x, self.nodes[_NEIGHBOURS:-_NEIGHBOURS], widths)


class Curve(Protocol):
    """A function of one input and of some constants.

    `points` is (sets, constants) and `x` is (sets, values) or (1, values). An `order` of 0 means
    the curve, and 1 its slope. A curve that `extrapolates` may be searched beyond the rows.
    """

    @property
    def axis(self) -> Axis: ...

    @property
    def extrapolates(self) -> bool: ...

    def along(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        """Return the values and their derivatives by the input, both as (sets, values)."""

    def linearised(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        """Return the values, and their derivatives as (sets, constants, values)."""


@lru_cache(maxsize=CACHED_FORMULAS)
def _evaluator(
    text: str, inverse: str | None, inputs: tuple[Node, ...], order: int, by_input: bool
) -> Evaluator:
    """Return the target or its slope, and then its derivatives by the input or by the others.

    The `inputs` are the symbol of the numeric input, and then all the formula's other symbols.
    """
    x, *others = inputs
    value = substituted(parse(text).right, lambda symbol: symbol.node, guarded)
    if inverse is not None:
        right_side = value
        value = substituted(parse(inverse).right, lambda _: right_side, guarded)
    if order == 1:
        value = input_slopes(value, x)
    slopes = [input_slopes(value, x)] if by_input else derivatives(value, others)
    return Evaluator(inputs, [value, *slopes])


@dataclass(frozen=True, eq=False)
class FormulaCurve:
    """A formula as a curve in the target's units, with any left side undone.

    `input` is the formula's name for the input, and `levels` has a level for each category. Any
    other inputs are `held` at a value, as a subject's dose is, or else are flags of gaps.
    """

    expression: Expression
    link: Link | None
    input: str
    axis: Axis
    levels: Mapping[str, str]
    held: tuple[tuple[str, float], ...] = ()
    extrapolates: bool = True

    @cached_property
    def positions(self) -> dict[Node, int]:
        """For each constant's symbol, the position of its value at these levels."""
        names = self.expression.names
        positions = {}
        for each in self.expression.constants:
            name = f"{each.name}[{self.levels[each.by]}]" if each.by else each.name
            positions[each.symbol.node] = names.index(name)
        return positions

    @cached_property
    def _known(self) -> dict[Node, Floats]:
        """The values of pi and of the formula's other inputs."""
        features = np.zeros((1, max(self.expression.inputs.values()) + 1))
        for name, value in self.held:
            features[0, self.expression.inputs[name]] = value
        known = self.expression.known(features)
        del known[Symbol(self.input).node]
        return known

    @cached_property
    def _inputs(self) -> tuple[Node, ...]:
        return (Symbol(self.input).node, *self.positions, *self._known)

    def _outputs(self, points: Floats, x: Floats, order: int, *, by_input: bool) -> list[Floats]:
        inverse = self.link.inverse if self.link else None
        evaluator = _evaluator(self.expression.text, inverse, self._inputs, order, by_input)
        constants = [points[:, k, None] for k in self.positions.values()]
        zeros = np.zeros((len(points), x.shape[1]))
        return [output + zeros for output in evaluator([x, *constants, *self._known.values()])]

    def along(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        values, slopes = self._outputs(points, x, order, by_input=True)
        return values, slopes

    def linearised(self, points: Floats, x: Floats, order: int) -> tuple[Floats, Floats]:
        values, *by_constants = self._outputs(points, x, order, by_input=False)
        gradients = np.zeros((*points.shape, x.shape[1]))
        for k, slopes in zip(self.positions.values(), by_constants, strict=False):
            # As in the fit, the slope of 0^b by b and the like count as 0.
            gradients[:, k] = np.where(np.isfinite(slopes), slopes, 0)
        return values, gradients
