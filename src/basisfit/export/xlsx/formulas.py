"""A graph as one row of formulas: a block of cells for each node that is named or shared."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.export.xlsx.cells import Plan, Step, Table, span
from basisfit.export.xlsx.infinity import INFINITY, NO_NUMBER, Infinities
from basisfit.expr.evaluation import all_values
from basisfit.expr.infix import OPERATORS, Text, literal, spell
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE
from basisfit.expr.rewriting import SIMPLER, rewritten

_FORMS = {op: form.replace(" ", "").replace("==", "=") for op, form in OPERATORS.items()} | {
    "log": "LN({})",
    "minimum": "MIN({},{})",
    "maximum": "MAX({},{})",
    "select": "IF({},{},{})",
    "isnan": '{}=""',
    **{op: f"{op.upper()}({{}},{{}})" for op in ("and", "or", "power")},
}
_REDUCTIONS = {"sum": "SUM", "any": "OR", "smallest": "MIN"}
# A formula has room for about this many terms.
_MOST_TERMS = 150


def _is_columnar(y: Node) -> bool:
    """Whether one array formula can give it, down a column, so that it needs no cells."""
    if y.op == "distances":
        return len(y.arguments) == 2 and y.arguments[0].size <= _MOST_TERMS
    if y.op in OPERATORS and y.size > 1:
        return all(argument.size == 1 or _is_columnar(argument) for argument in y.arguments)
    return y.op == "constant"


def _ranges(y: Node) -> Sequence[Node]:
    """The arguments that the node reads as ranges, whose cells must lie side by side."""
    match y.op, y.arguments:
        case "matvec", (_, vector):
            return [vector]
        case "vecmat" | "distances", (vector, *_):
            return [vector]
        case "gather", (values, positions) if positions.op != "constant":
            return [values] * (values.op != "constant")
        case "scatter", (values, positions):
            if positions.op != "constant":
                return y.arguments
            return [values] * (int(np.bincount(positions.value).max()) > _MOST_TERMS)
    return y.arguments * (y.op in _REDUCTIONS and not _is_columnar(y.arguments[0]))


def _is_input(y: Node) -> bool:
    """Whether its cells are those of inputs, where a missing value is "" and not an error."""
    return y.op == "input" or (y.op in ("gather", "repeat") and _is_input(y.arguments[0]))


def _title(y: Node) -> str:
    return y.label.name if y.label else y.op


def _items(y: Node) -> Sequence[str]:
    return y.items or [str(i + 1) for i in range(y.size)]


class Formulas:
    """Adds the working to a plan. `inputs` has the cells of x, and `example` their values."""

    def __init__(
        self,
        plan: Plan,
        outputs: Mapping[str, Node],
        x: Node,
        inputs: list[str],
        example: np.ndarray,
    ) -> None:
        self._plan, self._tables = plan, dict[Node, Table]()
        self._cells, self._blocks = {x: list(map(Text, inputs))}, dict[Node, list[Step]]()
        self._outputs = rewritten(outputs, {"polynomials": SIMPLER["polynomials"]})
        order = ordered(self._outputs.values())
        self._values = all_values(order, {x: example[:, None]})
        uses = Counter(argument for y in order for argument in y.arguments)
        ranged = {argument for y in order for argument in _ranges(y)}
        # Each of several cells would repeat these.
        shared = {a for y in order for a in y.arguments if y.op == "gather" or a.size < y.size}
        self._infinities = Infinities(order)
        # So would a form that tests its arguments, and an answer that is tested.
        shared |= {a for y in self._infinities.special for a in y.arguments}
        shared |= self._infinities.encoded.intersection(self._outputs.values())
        for y in order:
            kept = y.label or uses[y] > 1 or y in shared or y.op == "scatter"
            if y in ranged or (y.arguments and kept and not (y.size > 1 and _is_columnar(y))):
                self._add_block(y, y in ranged)

    def output(self, name: str, i: int) -> tuple[str, float | bool]:
        """An output's formula, and its value for the example."""
        y = self._outputs[name]
        return self._infinities.answer(y, self._at(y, i)), self._values[y][i, 0].item()

    def _add_block(self, y: Node, whole: bool) -> None:
        cells, steps = [self._at(y, i) for i in range(y.size)], []
        for i, (cell, item) in enumerate(zip(cells, _items(y), strict=True)):
            if whole or cell.rank < 5 or "(" in cell.text:
                heading = f"{_title(y)}: {item}" if y.items or y.size > 1 else _title(y)
                value = self._values[y][i, 0].item()
                if y in self._infinities.encoded:
                    value = float(np.clip(value, -INFINITY, INFINITY))
                steps.append(self._plan.step(heading, cell.text, value))
                cells[i] = Text(str(steps[-1]))
        self._cells[y], self._blocks[y] = cells, steps
        if steps and y.label:
            self._plan.blocks.append((y.label.name, span(steps), y.label.about))

    def _table(self, y: Node) -> Table:
        if y not in self._tables:
            values = y.value.reshape(y.size, -1).astype(float).tolist()
            title = f"{_title(y)}: {y.label.about if y.label else ''}".removesuffix(": ")
            headings = [str(j + 1) for j in range(y.shape[1])] if y.shape[1:] else ["value"]
            rows = [(item, *row) for item, row in zip(_items(y), values, strict=True)]
            self._tables[y] = self._plan.table(title, headings, rows)
        return self._tables[y]

    def _constant(self, y: Node, i: int) -> Text:
        value = y.value[i].item()
        if np.isnan(value):
            return Text(NO_NUMBER)
        if y.type != "float64" or (y.is_literal and float(f"{value:.15g}") == value):
            return literal(str(value).upper().removesuffix(".0"))
        return Text(self._table(y).cell(i, 0))

    def _column(self, y: Node) -> Text:
        if y.size == 1:
            return self._at(y, 0)
        if y.op == "constant":
            return Text(self._table(y).column(0))
        if y.op != "distances":
            return spell(y.op, list(map(self._column, y.arguments)), _FORMS)
        point, centers = y.arguments[0], self._table(y.arguments[1])
        squares = [f"({self._at(point, j)}-{centers.column(j)})^2" for j in range(point.size)]
        return Text("+".join(squares), 2)

    def _at(self, y: Node, i: int) -> Text:
        """The formula of element i, or the cell that has it."""
        i *= y.size > 1
        if y in self._cells:
            return self._cells[y][i]
        match y.op, y.arguments:
            case "constant", _:
                return self._constant(y, i)
            case _ if y in self._infinities.special:
                return self._infinities.formula(y, lambda scalar: self._at(scalar, 0))
            case "isnan", (value,) if not _is_input(value):
                return Text(f"ISERROR({self._at(value, i)})")
            case "repeat", (value,):
                return self._at(value, 0)
            case "select", (condition, *branches) if condition.op == "constant":
                return self._at(branches[not condition.value[i * (condition.size > 1)]], i)
            case "gather", (values, positions) if positions.op == "constant":
                return self._at(values, int(positions.value[i]))
            case "concatenate", parts:
                for part in parts:
                    if i < part.size:
                        return self._at(part, i)
                    i -= part.size
            case "scatter", (values, positions) if not _ranges(y):
                terms = [
                    self._at(values, k).within(3)
                    for k in np.flatnonzero(positions.value == i).tolist()
                ]
                return Text("+".join(terms), 2) if terms else Text("0")
        if y.op in ELEMENTWISE:
            operands = [self._at(argument, i) for argument in y.arguments]
            return spell(y.op if y.op in _FORMS else y.op.upper(), operands, _FORMS)
        return Text(self._over_ranges(y, i), 1 if y.op in ("any", "search") else 5)

    def _over_ranges(self, y: Node, i: int) -> str:
        first, *others = [span(self._blocks[each]) for each in _ranges(y)] or [""]
        match y.op, y.arguments:
            case "matvec", (matrix, _):
                return f"SUMPRODUCT({first},{self._table(matrix).row(i)})"
            case "vecmat", (_, matrix):
                return f"SUMPRODUCT(MMULT({first},{self._table(matrix).column(i)}))"
            case "distances", (_, centers, *scales):
                weights = "".join(f"*{self._table(s).row(i * (s.size > 1))}" for s in scales)
                return f"SUMPRODUCT((({first}-{self._table(centers).row(i)}){weights})^2)"
            case "gather", (values, positions):
                return f"INDEX({first or self._column(values)},{self._at(positions, i)}+1)"
            case "scatter", (_, positions) if not others:
                return f"SUMPRODUCT(MMULT({first},--({self._table(positions).column(0)}={i})))"
            case "scatter", _:
                # Not SUMIF, which would pass over an error.
                return f"SUMPRODUCT({first}*({others[0]}={i}))"
            case "search", (values, knots, start, last):
                table, a, b = self._table(knots), int(start.value[i]), int(last.value[i])
                passed = f"{table.cells(a + 1, 0, b, 0)}<={self._at(values, i).within(2)}"
                return f"{a}+SUMPRODUCT(--({passed}))" if b > a else str(a)
        if first:
            return f"{_REDUCTIONS[y.op]}({first})"
        # SUMPRODUCT makes any spreadsheet treat its argument as an array formula.
        forms = {"sum": "({})", "any": "(--({}))>0", "smallest": "(MIN({}))"}
        return "SUMPRODUCT" + forms[y.op].format(self._column(y.arguments[0]))
