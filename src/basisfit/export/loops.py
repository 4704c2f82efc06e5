"""A graph as loops over one row, in the syntax that C and JavaScript share."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from basisfit.export.description import quoted
from basisfit.export.schedule import parts_at, schedule
from basisfit.expr.infix import OPERATORS, Names, Text, literal, spell
from basisfit.expr.node import Node, Type, node
from basisfit.expr.operations import ELEMENTWISE

FORMS = OPERATORS | {"and": "{} && {}", "or": "{} || {}", "not": "!{}", "select": "{} ? {} : {}"}
_WIDTH = 96
_WHOLE_WORDS: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}
_STARTS = {"sum": 0.0, "vecmat": 0.0, "any": False, "smallest": np.inf}
_UNNAMED = {"matvec": "weighted", "distances": "squared", "search": "found", "any": "some"}


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def _loop(index: str, count: int, lines: list[str], declare: str, until: str = "") -> list[str]:
    if count == 1 or not lines:
        return lines
    test = f"{index} < {count}" + (f" && !{until}" if until else "")
    return [f"for ({declare} {index} = 0; {test}; {index}++) {{", *indented(lines), "}"]


def table_lines(table: Node, spelled: list[str], row: str, remark: str) -> list[str]:
    """The inside of a table's brackets. `row` and `remark` format a matrix's row and a name."""
    if len(table.shape) == 1 and not table.items:
        return textwrap.wrap(", ".join(spelled) + ",", _WIDTH - 4, **_WHOLE_WORDS)
    step, lines = len(spelled) // table.size, []
    for i in range(table.size):
        text = ", ".join(spelled[i * step : (i + 1) * step])
        text = row.format(text) if len(table.shape) == 2 else text
        lines += textwrap.wrap(f"{text},", _WIDTH - 4, subsequent_indent=" ", **_WHOLE_WORDS)
        lines[-1] += remark.format(quoted(table.items[i])) if table.items else ""
    return lines


class Language(ABC):
    """A source file as it is put together. A table is added when first used, so none is idle."""

    def __init__(self) -> None:
        self.tables: dict[Node, str] = {}

    def local(self, name: str) -> str:
        """A variable's name, which must not hide a table's."""
        return name

    @abstractmethod
    def table(self, constant: Node) -> str:
        """The name of a constant."""

    @abstractmethod
    def number(self, value: Any, type: Type) -> str: ...

    @abstractmethod
    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text: ...

    @abstractmethod
    def scalar(self, type: Type, changes: bool) -> str:
        """What stands before a new variable's name."""

    @abstractmethod
    def array(self, name: str, size: int, type: Type, zeros: bool) -> str: ...


def _offset(index: str, start: int) -> str:
    if index.isdigit():
        return str(int(index) + start)
    return f"{index} + {start}" if start else index


class Body:
    """The statements of one function. `known` names the nodes that are in arrays already."""

    def __init__(self, language: Language, known: dict[Node, str]) -> None:
        self._language, self._known = language, known
        self._names = dict(known)
        self._fresh = Names("i", "j", "g", "lower", "upper", "gradient", *known.values())
        self.arrays: list[Node] = []

    def lines(self, results: dict[str, Node]) -> list[str]:
        """Each key formats a statement that takes a scalar, or names an array to fill."""
        outputs = []
        for key, result in results.items():
            if "{}" not in key:
                result = node("concatenate", (result,), result.shape, result.type)
                self._names[result] = key
            outputs.append(result)
        self._plan, lines = schedule(outputs, self._known), []
        self._filled = {*self._names}
        for (_, length), nodes in self._plan.loops.items():
            lines += [line for each in nodes for line in self._declaration(each)]
            i = "i" if length > 1 else "0"
            steps = [line for each in nodes for line in self._steps(each, i, length)]
            lasting = [each for each in nodes if each.size != length or each in self._plan.arrays]
            alone = length > 1 and [each.op for each in lasting] == ["any"]
            index = self._language.scalar("int64", True)
            steps = [part for line in steps for part in _wrapped(line)]
            lines += _loop("i", length, steps, index, self._names[lasting[0]] if alone else "")
        closing = [key.format(self._at(y, "0")) for key, y in results.items() if "{}" in key]
        return lines + [part for line in closing for part in _wrapped(line)]

    def _at(self, y: Node, i: str, j: str = "") -> Text:
        """Element i of a node, or [i][j] of a matrix."""
        if y.is_literal:
            return literal(self._language.number(y.value[0], y.type))
        if y.op == "constant":
            if not y.is_table:
                return Text(_offset(i if y.size > 1 else "0", y.value[0]), 2 if y.size > 1 else 5)
            place = f"[{i}][{j}]" if j else f"[{i}]" * (y.size > 1)
            return Text(self._language.table(y) + place)
        if y in self._plan.inline:
            return self._expression(y, i if y.size > 1 else "0")
        if y in self._plan.homes:
            home, start = self._plan.homes[y]
            return self._at(home, _offset(i, start))
        in_array = y in self._plan.arrays or y in self._filled
        return Text(self._names[y] + f"[{i if y.size > 1 else 0}]" * in_array)

    def _expression(self, y: Node, i: str) -> Text:
        if y.op == "gather":
            return self._at(y.arguments[0], self._at(y.arguments[1], i).text)
        operands = [self._at(argument, i) for argument in y.arguments]
        return operands[0] if y.op == "repeat" else self._language.call(y.op, operands, y.type)

    def _declaration(self, y: Node) -> Iterator[str]:
        """What must stand before the node's loop."""
        y = self._plan.homes.get(y, (y,))[0]
        if y in self._names or y in self._plan.inline:
            return
        wanted = y.label.name if y.label else _UNNAMED.get(y.op, "t")
        name = self._names[y] = self._fresh(self._language.local(wanted))
        if y in self._plan.arrays or y.op in _STARTS:
            yield from _comment(y)
        if y in self._plan.arrays:
            self.arrays.append(y)
            made = [y, *y.arguments] if y.op == "concatenate" else [y]
            zeros = any(each.op in ("scatter", "vecmat") for each in made)
            yield self._language.array(name, y.size, y.type, zeros)
        elif y.op in _STARTS:
            start = self._language.number(_STARTS[y.op], y.type)
            yield f"{self._language.scalar(y.type, True)} {name} = {start};"

    def _steps(self, y: Node, i: str, length: int) -> list[str]:
        """What the node does in each turn of a loop."""
        if y in self._plan.inline:
            return []
        name, first, call = self._names.get(y, ""), y.arguments[0], self._language.call
        if y.op == "concatenate":
            return [
                f"{name}[{_offset(i, start)}] = {self._at(part, i)};"
                for part, start in parts_at(y)
                if part.size == length and self._plan.homes.get(part) != (y, start)
            ]
        if y.op in ("sum", "scatter"):
            place = self._at(y.arguments[1], i).text if y.op == "scatter" else "0"
            return [f"{self._at(y, place)} += {self._at(first, i)};"]
        if y.op in ("any", "smallest"):
            op, operands = "or" if y.op == "any" else "minimum", [self._at(first, i), Text(name)]
            return [f"{name} = {call(op, operands, y.type)};"]
        if y.op == "vecmat":
            j, table = "j" if y.size > 1 else "0", y.arguments[1]
            weight = self._at(table, i, j if len(table.shape) == 2 else "")
            product = spell("multiply", [weight, self._at(first, i)], FORMS)
            return self._inner(y.size, [f"{self._at(y, j)} += {product};"])
        if y.op == "polynomials":
            return self._polynomials(y, i)
        stored = y in self._plan.arrays
        if y.op in (*ELEMENTWISE, "repeat", "gather"):
            target = self._at(y, i) if stored else f"{self._language.scalar(y.type, False)} {name}"
            return [*_comment(y) * (not stored), f"{target} = {self._expression(y, i)};"]
        own = self._fresh(_UNNAMED[y.op]) if stored else name
        steps = self._search(y, own, i) if y.op == "search" else self._row_sum(y, own, i)
        return [*steps, f"{name}[{i}] = {own};"] if stored else [*_comment(y), *steps]

    def _inner(self, count: int, lines: list[str]) -> list[str]:
        return _loop("j", count, lines, self._language.scalar("int64", True))

    def _row_sum(self, y: Node, name: str, i: str) -> list[str]:
        table, point = y.arguments[:2] if y.op == "matvec" else y.arguments[1::-1]
        j, language = "j" if point.size > 1 else "0", self._language
        entry, element = self._at(table, i, j), self._at(point, j)
        steps = [f"{name} += {entry} * {element.within(4)};"]
        if y.op == "distances":
            offset, d = f"{element.within(2)} - {entry}", self._fresh("offset")
            for scales in y.arguments[2:]:
                offset = f"({offset}) * {self._at(scales, i if scales.size > 1 else '0', j)}"
            steps = [f"{language.scalar(y.type, False)} {d} = {offset};", f"{name} += {d} * {d};"]
        return [f"{language.scalar(y.type, True)} {name} = 0;", *self._inner(point.size, steps)]

    def _search(self, y: Node, name: str, i: str) -> list[str]:
        value, knots, first, last = y.arguments
        passed = f"{self._at(knots, f'{name} + 1')} <= {self._at(value, i)}"
        return [
            f"{self._language.scalar(y.type, True)} {name} = {self._at(first, i)};",
            f"while ({name} < {self._at(last, i)} && {passed})",
            f"    {name}++;",
        ]

    def _polynomials(self, y: Node, i: str) -> list[str]:
        (z, alpha, beta), scalar = y.arguments, self._language.scalar
        before, last, new = map(self._fresh, ("before", "last", "next"))
        value = f"{self._at(alpha, 'j')} * {self._at(z, i)} * {last} - {self._at(beta, 'j')}"
        place = f"{z.size} * j + i" if z.size > 1 else "j"
        steps = [f"{scalar(y.type, False)} {new} = {value} * {before};", f"{before} = {last};"]
        steps.append(f"{self._at(y, place)} = {last} = {new};")
        return [
            f"{scalar(y.type, True)} {before} = 0, {last} = 1;",
            *self._inner(alpha.size, steps),
        ]


def _comment(y: Node) -> list[str]:
    return [f"/* {y.label.about} */"] if y.label and y.label.about else []


def _wrapped(statement: str) -> list[str]:
    indent = " " * (len(statement) - len(statement.lstrip()) + 4)
    return textwrap.wrap(statement, _WIDTH - 4, subsequent_indent=indent, **_WHOLE_WORDS)
