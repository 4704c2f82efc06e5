"""A graph as loops over one row, in the syntax that C and JavaScript share."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from basisfit.export.description import quoted
from basisfit.export.schedule import EXPRESSIONS, parts_at, schedule
from basisfit.expr.infix import OPERATORS, SUM, UNARY, Names, Text, literal, spell
from basisfit.expr.node import Node, Type, node

FORMS = OPERATORS | {"and": "{} && {}", "or": "{} || {}", "not": "!{}", "select": "{} ? {} : {}"}
# Lines are wrapped at this width, before they are indented.
_WIDTH = 92
_WHOLE_WORDS: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}
# The value with which each reduction starts.
_STARTS = {"sum": 0.0, "vecmat": 0.0, "any": False, "smallest": np.inf}
# What the variable of an operation is called if its node has no label.
_UNNAMED = {"matvec": "weighted", "distances": "squared", "search": "found", "any": "some"}


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def table_lines(table: Node, spelled: list[str], row: str, remark: str) -> list[str]:
    """Return the lines within a table's brackets, given its numbers as they are `spelled`.

    `row` formats a row of a matrix, and `remark` the comment that names an element.
    """
    if len(table.shape) == 1 and not table.items:
        return textwrap.wrap(", ".join(spelled) + ",", _WIDTH, **_WHOLE_WORDS)
    per_row = len(spelled) // table.size
    lines = []
    for i in range(table.size):
        text = ", ".join(spelled[i * per_row : (i + 1) * per_row])
        if len(table.shape) == 2:
            text = row.format(text)
        lines += textwrap.wrap(f"{text},", _WIDTH, subsequent_indent=" ", **_WHOLE_WORDS)
        if table.items:
            lines[-1] += remark.format(quoted(table.items[i]))
    return lines


def comment_lines(y: Node) -> list[str]:
    """Return the comment that explains a node, or no line if it has none."""
    return [f"/* {y.label.about} */"] if y.label and y.label.about else []


class Language(ABC):
    """A source file as it is put together. A table is added when first used, so none is idle."""

    def __init__(self) -> None:
        self.tables: dict[Node, str] = {}

    def local(self, name: str) -> str:
        """Return a name for a variable that does not hide a table's."""
        return name

    @abstractmethod
    def table(self, constant: Node) -> str:
        """Return the name of a constant, and add it to the `tables`."""

    @abstractmethod
    def number(self, value: Any, type: Type) -> str:
        """Return a number as a literal of its type."""

    @abstractmethod
    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        """Return the expression of an operation on scalars, whose result has this type."""

    @abstractmethod
    def scalar(self, type: Type, *, mutable: bool) -> str:
        """Return what stands before a new variable's name."""

    @abstractmethod
    def array(self, name: str, size: int, type: Type, *, zeroed: bool) -> str:
        """Return the declaration of an array. One that is `zeroed` must start as zeros."""


def _offset(index: str, start: int) -> str:
    """Return the sum of an index, which is a variable or a number, and a number."""
    if index.isdigit():
        return str(int(index) + start)
    return f"{index} + {start}" if start else index


def _index(index: str, size: int) -> str:
    """Return the index into something of this size. A scalar stands for every element."""
    return index if size > 1 else "0"


def _wrapped(statements: Iterable[str]) -> list[str]:
    """Return the lines of some statements. The later lines of a long one are indented."""
    lines = []
    for statement in statements:
        indent = " " * (len(statement) - len(statement.lstrip()) + 4)
        lines += textwrap.wrap(statement, _WIDTH, subsequent_indent=indent, **_WHOLE_WORDS)
    return lines


class Body:
    """The statements of one function. `known` names the nodes that are in arrays already.

    Outer loops count with i, and inner loops with j. `arrays` lists those that it has declared.
    """

    def __init__(self, language: Language, known: dict[Node, str]) -> None:
        self._language = language
        self._known = known
        self._names = dict(known)
        self._fresh = Names("i", "j", "g", "lower", "upper", "gradient", *known.values())
        self.arrays: list[Node] = []

    def lines(self, results: dict[str, Node]) -> list[str]:
        """Return the statements that work out some results and hand them over.

        A key is either a statement with a place for a scalar, such as "return {};", or the name
        of an array to fill.
        """
        outputs = []
        for key, result in results.items():
            if "{}" not in key:
                result = node("concatenate", (result,), result.shape, result.type)
                self._names[result] = key
            outputs.append(result)
        self._plan = schedule(outputs, self._known)
        self._callers_arrays = set(self._names)
        lines = []
        for (_, length), nodes in self._plan.loops.items():
            for y in nodes:
                lines += self._declaration(y)
            lines += self._outer_loop(nodes, length)
        closing = [key.format(self._at(y, "0")) for key, y in results.items() if "{}" in key]
        return lines + _wrapped(closing)

    def _outer_loop(self, nodes: list[Node], length: int) -> list[str]:
        i = _index("i", length)
        steps = _wrapped(line for y in nodes for line in self._steps(y, i, length))
        outliving = [y for y in nodes if y.size != length or y in self._plan.arrays]
        if length > 1 and [y.op for y in outliving] == ["any"]:
            # Nothing else comes of this loop, so it can stop at the first element that is true.
            return self._loop("i", length, steps, until=self._names[outliving[0]])
        return self._loop("i", length, steps)

    def _loop(self, index: str, count: int, steps: list[str], until: str = "") -> list[str]:
        """Return a loop around some steps, which ends early once any flag `until` is true."""
        if count == 1 or not steps:
            return steps
        test = f"{index} < {count} && !{until}" if until else f"{index} < {count}"
        start = self._variable(index, "int64", "0", mutable=True)
        return [f"for ({start} {test}; {index}++) {{", *indented(steps), "}"]

    def _variable(self, name: str, type: Type, value: Text | str, *, mutable: bool) -> str:
        """Return the declaration of a scalar, with its first value."""
        return f"{self._language.scalar(type, mutable=mutable)} {name} = {value};"

    def _at(self, y: Node, i: str, j: str = "") -> Text:
        """Return element i of a node, or element [i][j] of a matrix."""
        if y.op == "constant":
            return self._constant_at(y, i, j)
        if y in self._plan.inline:
            return self._expression(y, _index(i, y.size))
        if y in self._plan.homes:
            home, start = self._plan.homes[y]
            return self._at(home, _offset(i, start))
        if y in self._plan.arrays or y in self._callers_arrays:
            return Text(f"{self._names[y]}[{_index(i, y.size)}]")
        return Text(self._names[y])

    def _constant_at(self, y: Node, i: str, j: str) -> Text:
        if y.is_literal:
            return literal(self._language.number(y.value[0], y.type))
        if not y.is_table:
            # Consecutive whole numbers need no table.
            first = y.value[0]
            return Text(_offset(i, first), SUM) if y.size > 1 else Text(str(first))
        name = self._language.table(y)
        if j:
            return Text(f"{name}[{i}][{j}]")
        return Text(f"{name}[{i}]" if y.size > 1 else name)

    def _expression(self, y: Node, i: str) -> Text:
        """Return the expression that works out element i of a node from its arguments."""
        if y.op == "gather":
            values, positions = y.arguments
            return self._at(values, self._at(positions, i).text)
        operands = [self._at(argument, i) for argument in y.arguments]
        return operands[0] if y.op == "repeat" else self._language.call(y.op, operands, y.type)

    def _declaration(self, y: Node) -> list[str]:
        """Give a node its name, and return the lines that must stand before its loop."""
        if y in self._plan.homes:
            y, _ = self._plan.homes[y]
        if y in self._names or y in self._plan.inline:
            return []
        wanted = y.label.name if y.label else _UNNAMED.get(y.op, "t")
        name = self._fresh(self._language.local(wanted))
        self._names[y] = name
        if y in self._plan.arrays:
            self.arrays.append(y)
            writers = y.arguments if y.op == "concatenate" else [y]
            accumulates = any(writer.op in ("scatter", "vecmat") for writer in writers)
            array = self._language.array(name, y.size, y.type, zeroed=accumulates)
            return [*comment_lines(y), array]
        if y.op in _STARTS:
            start = self._language.number(_STARTS[y.op], y.type)
            return [*comment_lines(y), self._variable(name, y.type, start, mutable=True)]
        return []

    def _steps(self, y: Node, i: str, length: int) -> list[str]:
        """Return what a node does in each turn of a loop of this length."""
        if y in self._plan.inline:
            return []
        first = y.arguments[0]
        match y.op:
            case "concatenate":
                return [
                    f"{self._names[y]}[{_offset(i, start)}] = {self._at(part, i)};"
                    for part, start in parts_at(y)
                    if part.size == length and self._plan.homes.get(part) != (y, start)
                ]
            case "sum":
                return [f"{self._at(y, '0')} += {self._at(first, i)};"]
            case "scatter":
                place = self._at(y.arguments[1], i).text
                return [f"{self._at(y, place)} += {self._at(first, i)};"]
            case "any" | "smallest":
                name = self._names[y]
                op = "or" if y.op == "any" else "minimum"
                combined = self._language.call(op, [self._at(first, i), Text(name)], y.type)
                return [f"{name} = {combined};"]
            case "vecmat":
                return self._add_weighted_row(y, i)
            case "polynomials":
                return self._polynomials(y, i)
        return self._pointwise(y, i)

    def _pointwise(self, y: Node, i: str) -> list[str]:
        """Return the statements that work out element i of a node, into its array or a scalar."""
        name = self._names[y]
        is_stored = y in self._plan.arrays
        if y.op in EXPRESSIONS:
            value = self._expression(y, i)
            if is_stored:
                return [f"{self._at(y, i)} = {value};"]
            return [*comment_lines(y), self._variable(name, y.type, value, mutable=False)]
        steps_into = self._search if y.op == "search" else self._row_sum
        if is_stored:
            scalar = self._fresh(_UNNAMED[y.op])
            return [*steps_into(y, scalar, i), f"{name}[{i}] = {scalar};"]
        return [*comment_lines(y), *steps_into(y, name, i)]

    def _add_weighted_row(self, y: Node, i: str) -> list[str]:
        """Return the statements that add a vector's element i times a table's row i to `y`."""
        vector, table = y.arguments
        j = _index("j", y.size)
        weight = self._at(table, i, j) if len(table.shape) == 2 else self._at(table, i)
        product = spell("multiply", [weight, self._at(vector, i)], FORMS)
        return self._loop("j", y.size, [f"{self._at(y, j)} += {product};"])

    def _row_sum(self, y: Node, name: str, i: str) -> list[str]:
        """Return the statements for a point's product with a table's row i, or distance from it."""
        if y.op == "matvec":
            table, point = y.arguments
        else:
            point, table = y.arguments[:2]
        j = _index("j", point.size)
        entry = self._at(table, i, j)
        element = self._at(point, j)
        if y.op == "matvec":
            steps = [f"{name} += {entry} * {element.within(UNARY)};"]
        else:
            offset = self._fresh("offset")
            value = f"{element.within(SUM)} - {entry}"
            for scales in y.arguments[2:]:
                value = f"({value}) * {self._at(scales, _index(i, scales.size), j)}"
            steps = [
                self._variable(offset, y.type, value, mutable=False),
                f"{name} += {offset} * {offset};",
            ]
        start = self._variable(name, y.type, "0", mutable=True)
        return [start, *self._loop("j", point.size, steps)]

    def _search(self, y: Node, name: str, i: str) -> list[str]:
        """Return the statements that find the last knot that is not above element i."""
        value, knots, first, last = y.arguments
        passed = f"{self._at(knots, f'{name} + 1')} <= {self._at(value, i)}"
        return [
            self._variable(name, y.type, self._at(first, i), mutable=True),
            f"while ({name} < {self._at(last, i)} && {passed})",
            f"    {name}++;",
        ]

    def _polynomials(self, y: Node, i: str) -> list[str]:
        """Return the statements that run the three-term recurrence at element i."""
        z, alpha, beta = y.arguments
        before, last, following = map(self._fresh, ("before", "last", "next"))
        rise = f"{self._at(alpha, 'j')} * {self._at(z, i)} * {last}"
        fall = f"{self._at(beta, 'j')} * {before}"
        place = f"{z.size} * j + i" if z.size > 1 else "j"
        steps = [
            self._variable(following, y.type, f"{rise} - {fall}", mutable=False),
            f"{before} = {last};",
            f"{self._at(y, place)} = {last} = {following};",
        ]
        start = f"{self._language.scalar(y.type, mutable=True)} {before} = 0, {last} = 1;"
        return [start, *self._loop("j", alpha.size, steps)]
