"""What the names in a derived quantity mean: constants, their levels, and earlier quantities."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import column_named
from basisfit.data.link import Link
from basisfit.expr.node import Node, constant, node, ordered, variable
from basisfit.expr.parsing import Symbol
from basisfit.expr.quantities import CURVE_FUNCTIONS, parse_quantity, quantity_error
from basisfit.model.expression import Expression
from basisfit.parametric.derived.curves import Axis, Curve, FormulaCurve
from basisfit.parametric.derived.quantity import Call, Quantity, leaves_of
from basisfit.tables.naming import first_names

# These names are numbers, unless the formula has constants that are so called.
_NUMBERS = {"pi": np.pi, "inf": np.inf}

# A level for each of some categories.
Levels = tuple[str, ...]


class _Meaning(NamedTuple):
    """What a name stands for: a graph for each combination of the levels of its `categories`."""

    categories: tuple[str, ...]
    graphs: Mapping[Levels, Node]


class Scope:
    """The names that a model gives to derived quantities. Each quantity defined here joins them.

    `curve_at` gives the curve for a level of each of the formula's categories. It is None if the
    model is no curve, because it has no numeric input or several.
    """

    def __init__(
        self,
        expression: Expression | None,
        fixed: Mapping[str, float],
        curve_at: Callable[[Levels], Curve] | None,
    ) -> None:
        self._curve_at = curve_at and cache(curve_at)
        self._meanings: dict[str, _Meaning] = {}
        self._positions: dict[Node, int] = {}
        self._calls: dict[Node, Call] = {}
        self._levels = _levels_of(expression) if expression else {}
        for each in expression.constants if expression else ():
            graphs: dict[Levels, Node] = {}
            each_level: list[Levels] = [(level,) for level in each.levels]
            for levels in each_level or [()]:
                graphs[levels] = variable("constant", 1, (each.name, *levels))
                self._positions[graphs[levels]] = len(self._positions)
            self._meanings[each.name] = _Meaning((each.by,) if each.by else (), graphs)
        for name, value in fixed.items():
            self._meanings[name] = _Meaning((), {(): constant(float(value))})
        self._constant_names = list(self._meanings)

    @classmethod
    def of_formula(
        cls,
        expression: Expression,
        encoder: Encoder,
        rows: Dataset,
        link: Link | None,
        fixed: Mapping[str, float],
    ) -> Self:
        """Return the scope of a formula that is bound to these rows. Its values do not matter."""
        features = {name: encoder.features[j] for name, j in expression.inputs.items()}
        numbers = {
            name: rows.x[:, feature.column]
            for name, feature in features.items()
            if feature.kind == "number"
        }
        varying = [name for name, x in numbers.items() if (x != x[0]).any()] or list(numbers)
        if len(varying) != 1:
            return cls(expression, fixed, None)
        (name,) = varying
        held = tuple((other, float(x[0])) for other, x in numbers.items() if other != name)
        curve = partial(FormulaCurve, expression, link, name, Axis.of(numbers[name]), held=held)
        categories = list(_levels_of(expression))
        return cls(
            expression, fixed, lambda levels: curve(dict(zip(categories, levels, strict=True)))
        )

    def define(self, name: str, text: str) -> list[Quantity]:
        """Return the quantity, or one for each level if it depends on a category.

        An `InputError` says what is wrong with the text.
        """
        if name in self._constant_names and text != name:
            raise quantity_error(name, "A constant has that name. Choose another.")
        graph = parse_quantity(name, text)
        needed = {each for y in ordered([graph]) for each in self._open_categories(name, y)}
        categories = tuple(each for each in self._levels if each in needed)
        graphs = {
            levels: self._bound(name, graph, dict(zip(categories, levels, strict=True)))
            for levels in itertools.product(*(self._levels[each] for each in categories))
        }
        self._meanings[name] = _Meaning(categories, graphs)
        return [
            self._quantity(f"{name}[{', '.join(levels)}]" if levels else name, text, bound)
            for levels, bound in graphs.items()
        ]

    def _meaning(self, quantity: str, name: str) -> _Meaning:
        if known := column_named(name, list(self._meanings)):
            return self._meanings[known]
        if name in _NUMBERS:
            return _Meaning((), {(): constant(_NUMBERS[name])})
        if not self._constant_names:
            raise quantity_error(
                quantity,
                f"The model has no named constants, so {name!r} means nothing. Fit a formula, or "
                f"use only numbers and {', '.join(CURVE_FUNCTIONS)}.",
            )
        raise quantity_error(
            quantity,
            f"{name!r} is neither a constant nor an earlier quantity. "
            f"Use {first_names(list(self._meanings))}; capitals count.",
        )

    def _named_levels(self, quantity: str, symbol: Symbol) -> Levels | None:
        """Return the levels in a symbol's brackets, or None if it leaves them open."""
        meaning = self._meaning(quantity, symbol.name)
        written = {", ".join(levels): levels for levels in meaning.graphs}
        if symbol.by in written:
            return written[symbol.by]
        if symbol.by is None or symbol.by == ", ".join(meaning.categories):
            return None
        if not meaning.categories:
            raise quantity_error(quantity, f"{symbol.name} has no levels. Leave out the [ ].")
        raise quantity_error(
            quantity,
            f"{symbol.name} has no level {symbol.by!r}. It has {first_names(list(written))}.",
        )

    def _open_categories(self, quantity: str, y: Node) -> tuple[str, ...]:
        """Return the categories for each of whose levels a node has another value."""
        if y.op in CURVE_FUNCTIONS:
            return tuple(self._levels)
        if y.op != "input" or self._named_levels(quantity, Symbol.of(y)):
            return ()
        return self._meaning(quantity, Symbol.of(y).name).categories

    def _bound(self, quantity: str, graph: Node, levels: Mapping[str, str]) -> Node:
        """Return the graph at these levels, with an input for each constant and each call."""
        new: dict[Node, Node] = {}
        for y in ordered([graph]):
            arguments = tuple(new[argument] for argument in y.arguments)
            if y.op in CURVE_FUNCTIONS:
                new[y] = self._call(quantity, y.op, arguments, tuple(levels.values()))
            elif y.op == "input":
                meaning = self._meaning(quantity, Symbol.of(y).name)
                named = self._named_levels(quantity, Symbol.of(y))
                new[y] = meaning.graphs[named or tuple(levels[c] for c in meaning.categories)]
            else:
                new[y] = node(y.op, arguments, y.shape, y.type, y.label) if arguments else y
        return new[graph]

    def _call(
        self, quantity: str, function: str, arguments: tuple[Node, ...], levels: Levels
    ) -> Node:
        """Return the input that stands for a function of the curve. Equal calls share one."""
        if self._curve_at is None:
            raise quantity_error(
                quantity,
                f"{function}() needs a model of exactly one numeric input. Write the quantity in "
                "the constants of a formula instead.",
            )
        call = Call(function, arguments, self._curve_at(levels))
        leaf = next((leaf for leaf, other in self._calls.items() if other == call), None)
        leaf = leaf or variable("call", 1, [str(len(self._calls))])
        self._calls[leaf] = call
        return leaf

    def _needed(self, graph: Node) -> Iterator[Node]:
        """Yield the inputs of a graph, each after those that the arguments of its call need."""
        for leaf in leaves_of(graph):
            if leaf in self._calls:
                for argument in self._calls[leaf].arguments:
                    yield from self._needed(argument)
            yield leaf

    def _quantity(self, name: str, text: str, graph: Node) -> Quantity:
        leaves = list(self._needed(graph))
        constants = {leaf: self._positions[leaf] for leaf in leaves if leaf in self._positions}
        calls = {leaf: self._calls[leaf] for leaf in leaves if leaf in self._calls}
        return Quantity(name, text, graph, constants, calls)


def _levels_of(expression: Expression) -> dict[str, Levels]:
    """Return the levels of each category by which some constant goes."""
    return {each.by: each.levels for each in expression.constants if each.by}
