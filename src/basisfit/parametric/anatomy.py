"""What part each constant plays in a formula, as far as its graph shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from basisfit.arrays import Bools
from basisfit.expr.derivatives import derivatives
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import conditions_in
from basisfit.expr.parsing import CACHED_FORMULAS, Symbol
from basisfit.model.expression import Expression

WAVES = ("sin", "cos")
_SUMS = ("add", "subtract")
_ARITHMETIC = (*_SUMS, "multiply", "divide", "negative")
# A part of a formula is listed once for each of its values, up to this many times.
_MAX_PART_REPEATS = 3


def summands(formula: Node) -> list[Node]:
    """Return all that is added or subtracted in a sum."""
    if formula.op in (*_SUMS, "negative"):
        return [term for side in formula.arguments for term in summands(side)]
    return [formula]


def value_nodes(expression: Expression) -> list[Node]:
    """Return for each of a formula's values the node of its constant."""
    return [expression.constants[k].symbol.node for k in expression.owners]


def level_masks(expression: Expression) -> list[Bools]:
    """Return for each level of a category the flags of the values that belong to it."""
    no_level = -1
    features = np.array([j for each in expression.constants for j in each.features or [no_level]])
    return [features == j for j in np.unique(features[features != no_level])]


def parts_of(expression: Expression, searched: Bools) -> Bools:
    """Return rows of flags for the `searched` values that act together.

    A part is the values of one function's argument, of one term or of one level, or a single value.
    """
    nodes = value_nodes(expression)
    formula = expression.formula
    calls = [node for node in ordered([formula]) if len(node.arguments) == 1 or node.op == "power"]
    contents = [set(ordered([node])) for node in (*calls, *summands(formula))]
    groups = [np.array([node in content for node in nodes]) for content in contents]
    singles = np.eye(len(nodes), dtype=bool)
    parts = np.unique(np.vstack([*groups, *level_masks(expression), singles]) & searched, axis=0)
    parts = parts[parts.any(axis=1)]
    # A whole part is redrawn as often as all its values alone.
    return np.repeat(parts, np.minimum(parts.sum(axis=1), _MAX_PART_REPEATS), axis=0)


@lru_cache(maxsize=CACHED_FORMULAS)
def _nodes_in_slopes(formula: Node, constants: tuple[Node, ...]) -> list[set[Node]]:
    """Return for each constant the nodes on which its slope depends.

    A constant in a condition counts as one of its own: its slope is infinite at the step.
    """
    in_conditions = set(ordered(conditions_in(formula)))
    return [
        set(ordered([slope])) | ({constant} & in_conditions)
        for constant, slope in zip(constants, derivatives(formula, constants), strict=True)
    ]


def linear_constants(expression: Expression, among: Sequence[int]) -> list[int]:
    """Return the positions of constants in which the formula is linear, all at once."""
    nodes = tuple(each.symbol.node for each in expression.constants)
    in_slope = _nodes_in_slopes(expression.formula, nodes)
    found: list[int] = []
    for k in among:
        if not any(nodes[k] in in_slope[j] or nodes[j] in in_slope[k] for j in [*found, k]):
            found.append(k)
    return found


def _factors(node: Node) -> list[Node]:
    """Return all that is multiplied or divided in a product."""
    if node.op in ("multiply", "divide", "negative"):
        return [factor for argument in node.arguments for factor in _factors(argument)]
    return [node]


def lorentzian_widths(formula: Node) -> set[str]:
    """Return the names that, but for a number, are the Lorentzian width of a Voigt profile."""
    names = set()
    for node in ordered([formula]):
        if node.op == "voigt":
            factors = [factor for factor in _factors(node.arguments[2]) if not factor.is_literal]
            if len(factors) == 1 and factors[0].op == "input":
                names.add(Symbol.of(factors[0]).name)
    return names


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The roles of a formula's constants: places, phases, scales and so on.

    Constants are given as their nodes, and `mask` turns those into flags for the values.
    """

    expression: Expression

    @cached_property
    def nodes(self) -> list[Node]:
        return ordered([self.expression.formula])

    @cached_property
    def constants(self) -> list[Node]:
        return [each.symbol.node for each in self.expression.constants]

    def mask(self, *constants: Node) -> Bools:
        """Return flags for the values of some constants, of which each may have several levels."""
        return np.array([self.constants[k] in constants for k in self.expression.owners], bool)

    def constants_in(self, node: Node) -> list[Node]:
        return [inner for inner in ordered([node]) if inner in self.constants]

    def varies(self, node: Node) -> bool:
        """Return whether a node depends on an input."""
        inside = ordered([node])
        return any(Symbol(name).node in inside for name in self.expression.inputs)

    def _is_data(self, node: Node) -> bool:
        """Return whether a node is a function of the inputs alone."""
        return self.varies(node) and not self.constants_in(node)

    def _data_in(self, node: Node) -> list[Node]:
        """Return the largest parts of a node that are functions of the inputs alone."""
        if self._is_data(node):
            return [node]
        parts = [part for argument in node.arguments for part in self._data_in(argument)]
        return list(dict.fromkeys(parts))

    @cached_property
    def places(self) -> dict[Node, tuple[Node, float]]:
        """Map each constant that marks a place, as m does in x - m, to x and to its sign on x."""
        outer_nodes = [node for node in self.nodes if node.op not in _SUMS]
        sums = [inner for node in outer_nodes for inner in node.arguments if inner.op in _SUMS]
        found = {}
        for node in sums:
            sign = 1.0 if node.op == "subtract" else -1.0
            left, right = node.arguments
            for axis, constant in ((left, right), (right, left)):
                if constant in self.constants and self._is_data(axis):
                    found[constant] = (axis, sign)
        return found

    @cached_property
    def waves(self) -> dict[Node, Node]:
        """Map each sine or cosine whose frequency is fitted to the data that it is a wave in."""
        found = {}
        for node in self.nodes:
            if node.op in WAVES:
                terms = [term for term in summands(node.arguments[0]) if self.varies(term)]
                axes = self._data_in(node.arguments[0])
                if len(axes) == 1 and any(map(self.constants_in, terms)):
                    found[node] = axes[0]
        return found

    @cached_property
    def phases(self) -> list[Node]:
        """Return the constants that are added to the argument of a sine or cosine."""
        angles = [node.arguments[0] for node in self.nodes if node.op in WAVES]
        terms = [term for angle in angles for term in summands(angle)]
        return [constant for constant in self.constants if constant in terms]

    @cached_property
    def scales(self) -> list[Node]:
        """Return the constants that multiply or divide an exponential or a power of an input."""
        found = []
        for node in self.nodes:
            factors = _factors(node)
            if any(factor.op in ("exp", "power") and self.varies(factor) for factor in factors):
                found += factors
        return [constant for constant in self.constants if constant in found]

    def within(self, *operations: str) -> list[Node]:
        """Return the constants in the last argument of some operations, such as the exponents."""
        nodes = [node.arguments[-1] for node in self.nodes if node.op in operations]
        return [constant for node in nodes for constant in self.constants_in(node)]

    @cached_property
    def logarithms(self) -> list[Node]:
        """Return the constants that stand for a logarithm, as k does in exp(k) or 10^k."""
        powers = [node for node in self.nodes if node.op in ("exp", "power")]
        exponents = [node.arguments[-1] for node in powers if not self.varies(node)]
        return [constant for constant in self.constants if constant in exponents]

    @cached_property
    def divisors(self) -> list[Node]:
        """Return the constants that divide within a function, as a period or a lifetime does."""
        calls = [node for node in self.nodes if node.op not in _ARITHMETIC]
        inside = ordered([argument for call in calls for argument in call.arguments])
        denominators = [node.arguments[1] for node in inside if node.op == "divide"]
        fixed = [node for node in denominators if not self.varies(node)]
        return [constant for node in fixed for constant in self.constants_in(node)]

    @cached_property
    def sums(self) -> list[list[list[Node]]]:
        """Return for each sum, and for each of its terms with an input, that term's constants.

        A constant that also occurs outside those terms is left out.
        """
        sums = [summands(node) for node in self.nodes if node.op in _SUMS]
        outermost = [terms for terms in sums if not any(set(terms) < set(other) for other in sums)]
        return [self._constants_of_terms(terms) for terms in outermost]

    def _constants_of_terms(self, terms: list[Node]) -> list[list[Node]]:
        varying = [term for term in terms if self.varies(term)]
        elsewhere = set(ordered([self.expression.formula], known=varying))
        return [
            [constant for constant in self.constants_in(term) if constant not in elsewhere]
            for term in varying
        ]
