"""A graph as one row of formulas: a block of cells for each node that is named or shared."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.export.xlsx.cells import Plan, Step, Table, span
from basisfit.export.xlsx.infinity import INFINITY, NO_NUMBER, Infinities
from basisfit.expr.evaluation import all_values
from basisfit.expr.infix import ATOM, COMPARISON, OPERATORS, PRODUCT, SUM, Text, literal, spell
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE
from basisfit.expr.rewriting import SIMPLER, rewritten

_FORMS = {op: form.replace(" ", "").replace("==", "=") for op, form in OPERATORS.items()} | {
    "log": "LN({})",
    "minimum": "MIN({},{})",
    "maximum": "MAX({},{})",
    "select": "IF({},{},{})",
    "isnan": '{}=""',
    # ROUND alone would take every half away from 0.
    "round": "IF(ABS({0}-TRUNC({0}))=0.5,2*ROUND(({0})/2,0),ROUND({0},0))",
    **{op: f"{op.upper()}({{}},{{}})" for op in ("and", "or", "power")},
}
_REDUCTIONS = {"sum": "SUM", "any": "OR", "smallest": "MIN"}
# The same for a column of values. SUMPRODUCT makes any spreadsheet treat it as an array formula.
_ARRAY_REDUCTIONS = {
    "sum": "SUMPRODUCT({})",
    "any": "SUMPRODUCT(--({}))>0",
    "smallest": "SUMPRODUCT(MIN({}))",
}
# A formula has room for about this many terms.
_MOST_TERMS = 150


def _is_columnar(y: Node) -> bool:
    """Tell whether one array formula can give a node down a column, so that it needs no cells."""
    if y.op == "distances":
        return len(y.arguments) == 2 and y.arguments[0].size <= _MOST_TERMS
    if y.op in OPERATORS and y.size > 1:
        return all(argument.size == 1 or _is_columnar(argument) for argument in y.arguments)
    return y.op == "constant"


def _ranges(y: Node) -> Sequence[Node]:
    """Return the arguments that the node reads as ranges, whose cells must lie side by side."""
    match y.op, y.arguments:
        case "matvec", (_, vector):
            return [vector]
        case "vecmat" | "distances", (vector, *_):
            return [vector]
        case "gather", (values, positions) if positions.op != "constant":
            return [] if values.op == "constant" else [values]
        case "scatter", (values, positions):
            if positions.op != "constant":
                return y.arguments
            longest_sum = int(np.bincount(positions.value).max())
            return [values] if longest_sum > _MOST_TERMS else []
    if y.op in _REDUCTIONS and not _is_columnar(y.arguments[0]):
        return y.arguments
    return []


def _is_input(y: Node) -> bool:
    """Tell whether a node's cells are those of inputs, where a gap is "" and not an error."""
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
        self._plan = plan
        self._tables: dict[Node, Table] = {}
        self._cells = {x: list(map(Text, inputs))}
        self._blocks: dict[Node, list[Step]] = {}
        self._outputs = rewritten(outputs, {"polynomials": SIMPLER["polynomials"]})
        order = ordered(self._outputs.values())
        self._values = all_values(order, {x: example[:, None]})
        self._infinities = Infinities(order)
        ranged = {argument for y in order for argument in _ranges(y)}
        repeated = self._repeated(order)
        for y in order:
            deserves_cells = bool(y.label) or y in repeated or y.op == "scatter"
            is_array_formula = y.size > 1 and _is_columnar(y)
            if y in ranged or (y.arguments and deserves_cells and not is_array_formula):
                self._add_block(y, is_range=y in ranged)

    def output(self, name: str, i: int) -> tuple[str, float | bool]:
        """Return the formula of an output's element i, and its value for the example."""
        y = self._outputs[name]
        return self._infinities.answer(y, self._at(y, i)), self._values[y][i, 0].item()

    def _repeated(self, order: Sequence[Node]) -> set[Node]:
        """Return the nodes whose formulas would be written more than once if they had no cells."""
        uses = Counter(argument for y in order for argument in y.arguments)
        repeated = {y for y, count in uses.items() if count > 1}
        for y in order:
            # A form that allows for infinities tests its arguments before it uses them.
            repeats_all = y.op in ("gather", "round") or y in self._infinities.special
            repeated.update(each for each in y.arguments if repeats_all or each.size < y.size)
        # An answer that may be infinite is tested too.
        return repeated | self._infinities.encoded.intersection(self._outputs.values())

    def _add_block(self, y: Node, *, is_range: bool) -> None:
        """Give a node's elements cells. A mere reference needs none, unless in a range."""
        cells = [self._at(y, i) for i in range(y.size)]
        steps = []
        for i, (cell, item) in enumerate(zip(cells, _items(y), strict=True)):
            is_reference = cell.rank == ATOM and "(" not in cell.text
            if is_reference and not is_range:
                continue
            heading = f"{_title(y)}: {item}" if y.items or y.size > 1 else _title(y)
            value = self._values[y][i, 0].item()
            if y in self._infinities.encoded:
                value = float(np.clip(value, -INFINITY, INFINITY))
            steps.append(self._plan.step(heading, cell.text, value))
            cells[i] = Text(str(steps[-1]))
        self._cells[y] = cells
        self._blocks[y] = steps
        if steps and y.label:
            self._plan.blocks.append((y.label.name, span(steps), y.label.about))

    def _table(self, y: Node) -> Table:
        """Return the table of a constant, which is added when it is first used."""
        if y not in self._tables:
            values = y.value.reshape(y.size, -1).astype(float).tolist()
            title = f"{_title(y)}: {y.label.about}" if y.label and y.label.about else _title(y)
            headings = [str(j + 1) for j in range(y.shape[1])] if y.shape[1:] else ["value"]
            rows = [(item, *row) for item, row in zip(_items(y), values, strict=True)]
            self._tables[y] = self._plan.table(title, headings, rows)
        return self._tables[y]

    def _constant(self, y: Node, i: int) -> Text:
        """Return a constant's element i, as a literal only if 15 digits give it exactly."""
        value = y.value[i].item()
        if np.isnan(value):
            return Text(NO_NUMBER)
        if y.type != "float64" or (y.is_literal and float(f"{value:.15g}") == value):
            return literal(str(value).upper().removesuffix(".0"))
        return Text(self._table(y).cell(i, 0))

    def _column(self, y: Node) -> Text:
        """Return the array formula of a node that `_is_columnar`."""
        if y.size == 1:
            return self._at(y, 0)
        if y.op == "constant":
            return Text(self._table(y).column(0))
        if y.op != "distances":
            return spell(y.op, list(map(self._column, y.arguments)), _FORMS)
        point = y.arguments[0]
        centers = self._table(y.arguments[1])
        squares = [f"({self._at(point, j)}-{centers.column(j)})^2" for j in range(point.size)]
        return Text("+".join(squares), SUM)

    def _at(self, y: Node, i: int) -> Text:
        """Return the formula of element i, or the cell that has it. A scalar stands for any."""
        if y.size == 1:
            i = 0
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
            case "select", (condition, chosen, otherwise) if condition.op == "constant":
                holds = condition.value[i if condition.size > 1 else 0]
                return self._at(chosen if holds else otherwise, i)
            case "gather", (values, positions) if positions.op == "constant":
                return self._at(values, int(positions.value[i]))
            case "concatenate", parts:
                for part in parts:
                    if i < part.size:
                        return self._at(part, i)
                    i -= part.size
            case "scatter", (values, positions) if not _ranges(y):
                terms = [
                    self._at(values, k).within(PRODUCT)
                    for k in np.flatnonzero(positions.value == i).tolist()
                ]
                return Text("+".join(terms), SUM) if terms else Text("0")
        if y.op in ELEMENTWISE:
            operands = [self._at(argument, i) for argument in y.arguments]
            return spell(y.op if y.op in _FORMS else y.op.upper(), operands, _FORMS)
        return Text(self._over_ranges(y, i), COMPARISON if y.op in ("any", "search") else ATOM)

    def _over_ranges(self, y: Node, i: int) -> str:
        """Return the formula of element i of an operation that reads whole vectors."""
        first, *others = [span(self._blocks[each]) for each in _ranges(y)] or [""]
        match y.op, y.arguments:
            case "matvec", (matrix, _):
                return f"SUMPRODUCT({first},{self._table(matrix).row(i)})"
            case "vecmat", (_, matrix):
                return f"SUMPRODUCT(MMULT({first},{self._table(matrix).column(i)}))"
            case "distances", (_, centers, *scales):
                rows = [self._table(each).row(i if each.size > 1 else 0) for each in scales]
                weights = "".join(f"*{row}" for row in rows)
                return f"SUMPRODUCT((({first}-{self._table(centers).row(i)}){weights})^2)"
            case "gather", (values, positions):
                return f"INDEX({first or self._column(values)},{self._at(positions, i)}+1)"
            case "scatter", (_, positions) if not others:
                return f"SUMPRODUCT(MMULT({first},--({self._table(positions).column(0)}={i})))"
            case "scatter", _:
                # Not SUMIF, which would pass over an error.
                return f"SUMPRODUCT({first}*({others[0]}={i}))"
            case "search", (values, knots, start, last):
                low, high = int(start.value[i]), int(last.value[i])
                later_knots = self._table(knots).cells(low + 1, 0, high, 0)
                passed = f"{later_knots}<={self._at(values, i).within(SUM)}"
                return f"{low}+SUMPRODUCT(--({passed}))" if high > low else str(low)
        if first:
            return f"{_REDUCTIONS[y.op]}({first})"
        return _ARRAY_REDUCTIONS[y.op].format(self._column(y.arguments[0]))
