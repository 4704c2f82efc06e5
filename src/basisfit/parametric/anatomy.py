"""What part each constant plays in a formula, as far as its graph shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Bools
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import Symbol
from basisfit.model.expression import Expression
from basisfit.parametric.expressions import summands

WAVES = ("sin", "cos")
_SUMS = ("add", "subtract")
_ARITHMETIC = (*_SUMS, "multiply", "divide", "negative")


def _factors(node: Node) -> list[Node]:
    """Return all that is multiplied or divided in a product."""
    if node.op in ("multiply", "divide", "negative"):
        return [factor for argument in node.arguments for factor in _factors(argument)]
    return [node]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Constants are given as their nodes, and `mask` turns those into flags for the values."""

    expression: Expression

    @cached_property
    def nodes(self) -> list[Node]:
        return ordered([self.expression.formula])

    @cached_property
    def constants(self) -> list[Node]:
        return [each.symbol.node for each in self.expression.constants]

    def mask(self, *constants: Node) -> Bools:
        return np.array([self.constants[k] in constants for k in self.expression.owners], bool)

    def constants_in(self, node: Node) -> list[Node]:
        return [inner for inner in ordered([node]) if inner in self.constants]

    def varies(self, node: Node) -> bool:
        """Return whether a node depends on an input."""
        inside = ordered([node])
        return any(Symbol(name).node in inside for name in self.expression.inputs)

    def _is_data(self, node: Node) -> bool:
        return self.varies(node) and not self.constants_in(node)

    def _data_in(self, node: Node) -> list[Node]:
        """Return the largest parts of a node that are functions of the inputs alone."""
        if self._is_data(node):
            return [node]
        return list(dict.fromkeys(part for a in node.arguments for part in self._data_in(a)))

    @cached_property
    def places(self) -> dict[Node, tuple[Node, float]]:
        """For each constant that marks a place, as m in x - m: x, and the sign that m has on x."""
        found = {}
        for node in self.nodes:
            for argument in node.arguments if node.op not in _SUMS else ():
                if argument.op not in _SUMS:
                    continue
                for axis, constant in (argument.arguments, argument.arguments[::-1]):
                    if constant in self.constants and self._is_data(axis):
                        found[constant] = axis, 1.0 if argument.op == "subtract" else -1.0
        return found

    @cached_property
    def waves(self) -> dict[Node, Node]:
        """For each sine or cosine whose frequency is fitted, what it is a wave in."""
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
        """The constants that are added to the argument of a sine or cosine."""
        terms = [t for node in self.nodes if node.op in WAVES for t in summands(node.arguments[0])]
        return [constant for constant in self.constants if constant in terms]

    @cached_property
    def scales(self) -> list[Node]:
        """The constants that multiply or divide an exponential or a power of an input."""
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
        """The constants that stand for the logarithm of another, as k does in exp(k) or 10^k."""
        powers = [node for node in self.nodes if node.op in ("exp", "power")]
        exponents = [node.arguments[-1] for node in powers if not self.varies(node)]
        return [constant for constant in self.constants if constant in exponents]

    @cached_property
    def divisors(self) -> list[Node]:
        """The constants that divide within a function, as a period or a lifetime does."""
        calls = [node for node in self.nodes if node.op not in _ARITHMETIC]
        inside = ordered([argument for call in calls for argument in call.arguments])
        below = [node.arguments[1] for node in inside if node.op == "divide"]
        return [c for node in below if not self.varies(node) for c in self.constants_in(node)]

    @cached_property
    def sums(self) -> list[list[list[Node]]]:
        """For each sum, the constants of each term with an input that occur only in such terms."""
        sums = [summands(node) for node in self.nodes if node.op in _SUMS]
        whole = [s for s in sums if not any(set(s) < set(other) for other in sums)]
        return [self._constants_of_terms(terms) for terms in whole]

    def _constants_of_terms(self, terms: list[Node]) -> list[list[Node]]:
        varying = [term for term in terms if self.varies(term)]
        elsewhere = set(ordered([self.expression.formula], known=varying))
        return [[c for c in self.constants_in(term) if c not in elsewhere] for term in varying]
