"""A derived quantity's value and gradient, for many sets of constants at once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import Evaluator
from basisfit.expr.node import Node, ordered
from basisfit.parametric.derived.answers import Answer, Landmarks, Remark, Varying
from basisfit.parametric.derived.areas import area
from basisfit.parametric.derived.crossings import x_at, x_at_max
from basisfit.parametric.derived.curves import Curve, FormulaCurve

# The curve's limit at infinity is read at these multiples of the rows' range.
_FAR_REACHES = np.array([1e12, 1e24])
# It exists if the two readings agree to this share of their size, or of the curve's at the rows.
_LIMIT_TOLERANCE = 1e-3
# A formula's exp stops short of overflow, so a value beyond this stands for infinity.
_OVERFLOW = 1e290
_NO_LANDMARKS: Mapping[Node, Landmarks] = {}


class Call(NamedTuple):
    """A function of a curve, with the graphs of its arguments."""

    function: str
    arguments: tuple[Node, ...]
    curve: Curve


class Evaluation(NamedTuple):
    """A quantity for each set of constants, with NaN where it has no value.

    `gradients` is (sets, constants). `answers` has what each function of the curve gave.
    """

    values: Floats
    gradients: Floats
    answers: Mapping[Node, Answer]

    def landmarks(self, sets: Ints) -> dict[Node, Landmarks]:
        """Return the crossings and peaks that were found for some of the sets."""
        found = {leaf: answer.landmarks for leaf, answer in self.answers.items()}
        return {leaf: landmarks.of(sets) for leaf, landmarks in found.items() if landmarks}


def _read_off(curve: Curve, points: Floats, x: Varying, order: int) -> Answer:
    """Return the curve or its slope at `x`. At an infinite `x`, that is its limit."""
    axis = curve.axis
    is_infinite = np.isinf(x.values)
    far = axis.low + np.sign(x.values)[:, None] * axis.span * _FAR_REACHES
    places = np.where(is_infinite[:, None], far, x.values[:, None])
    readings, slopes = curve.along(points, np.column_stack([places, far * 0 + axis.high]), order)
    _, by_constants = curve.linearised(points, places[:, 1:], order)
    values = readings[:, 1]
    sizes = np.fmax(np.abs(values), np.abs(readings[:, -1]))
    has_settled = np.abs(values - readings[:, 0]) <= _LIMIT_TOLERANCE * sizes
    lacks_limit = is_infinite & ~has_settled
    is_guess = ~axis.holds(x.values) & (not curve.extrapolates)
    remarks = np.select([lacks_limit, is_guess], [Remark.NO_LIMIT, Remark.BEYOND_ROWS])
    gradients = by_constants[:, :, 0] + x.times(slopes[:, 1])
    return Answer(Varying(np.where(lacks_limit, np.nan, values), gradients), remarks)


def _answer(call: Call, points: Floats, arguments: list[Varying], near: Landmarks | None) -> Answer:
    match call.function:
        case "curve":
            return _read_off(call.curve, points, arguments[0], order=0)
        case "slope":
            return _read_off(call.curve, points, arguments[0], order=1)
        case "area":
            return area(call.curve, points, *arguments)
        case "x_at":
            return x_at(call.curve, points, *arguments, near=near)
    return x_at_max(call.curve, points, near=near)


def leaves_of(graph: Node) -> list[Node]:
    """Return the inputs of a graph."""
    return [y for y in ordered([graph]) if y.op == "input"]


@lru_cache(maxsize=256)
def _with_partials(graph: Node) -> tuple[list[Node], Evaluator]:
    """Return a graph's inputs, and the evaluator of its value and of its derivatives by them."""
    leaves = leaves_of(graph)
    return leaves, Evaluator(leaves, [graph, *derivatives(graph, leaves)])


def _composed(graph: Node, known: Mapping[Node, Varying], points: Floats) -> Varying:
    """Return a graph's values from those of its inputs, and its gradient by the chain rule."""
    leaves, evaluator = _with_partials(graph)
    values, *partials = evaluator([known[leaf].values for leaf in leaves])
    gradients = np.zeros(points.shape)
    for leaf, partial in zip(leaves, partials, strict=True):
        gradients += known[leaf].times(np.reshape(partial, -1))
    return Varying(values + np.zeros(len(points)), gradients)


@dataclass(frozen=True, eq=False)
class Quantity:
    """An expression whose inputs are constants and functions of the curve.

    Attributes
    ----------
    name
        Its name, with any levels in square brackets.
    text
        The expression as it was typed.
    graph
        The expression, whose inputs are the keys of `constants` and of `calls`.
    constants
        The position of each constant's value.
    calls
        The functions of the curve, each after those that its arguments need.
    """

    name: str
    text: str
    graph: Node
    constants: Mapping[Node, int]
    calls: Mapping[Node, Call]

    @cached_property
    def positions(self) -> frozenset[int]:
        """The positions of all the values of a formula on which the quantity may depend."""
        positions = set(self.constants.values())
        for call in self.calls.values():
            if isinstance(call.curve, FormulaCurve):
                positions.update(call.curve.positions.values())
        return frozenset(positions)

    @cached_property
    def identity(self) -> Hashable:
        """What the quantities of several fits of one formula share if either can stand for all."""
        axes = [call.curve.axis.nodes.tobytes() for call in self.calls.values()]
        held = [getattr(call.curve, "held", ()) for call in self.calls.values()]
        return self.name, self.graph, *axes, *held

    def evaluate(
        self, points: Floats, near: Mapping[Node, Landmarks] = _NO_LANDMARKS
    ) -> Evaluation:
        """Return the quantity for `points`, which is (sets, constants).

        With the landmarks of an evaluation for `near` constants, crossings and peaks are those
        that it found, followed to where they now are.
        """
        units = np.eye(points.shape[1])
        known = {leaf: Varying(points[:, k], units[k, None]) for leaf, k in self.constants.items()}
        answers = {}
        with np.errstate(all="ignore"):
            for leaf, call in self.calls.items():
                arguments = [_composed(argument, known, points) for argument in call.arguments]
                answers[leaf] = _answer(call, points, arguments, near.get(leaf))
                known[leaf] = answers[leaf].result
            values, gradients = _composed(self.graph, known, points)
        return Evaluation(np.where(np.abs(values) < _OVERFLOW, values, np.nan), gradients, answers)
