"""The workbook: a sheet to type in, a sheet of coefficients, and a sheet that explains them."""

import io
import math
from dataclasses import dataclass
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn
from basisfit.errors import InputError
from basisfit.export import description
from basisfit.export.artefact import Artefact, Request
from basisfit.export.portable import portable
from basisfit.export.xlsx import inputs
from basisfit.export.xlsx.cells import ABOUT, COEFFICIENTS, PREDICT, Plan, Step, span
from basisfit.export.xlsx.formulas import Formulas
from basisfit.messages import Option
from basisfit.model.lowering.program import Program
from basisfit.model.model import ModelRecord

# These four are the limits of Excel.
MOST_COLUMNS = 16_384
MOST_ROWS = 1_048_576
MOST_FORMULA_CHARACTERS = 8_192
MOST_CELL_CHARACTERS = 32_767
# Excel has no subnormal numbers, so anything up to this size is written as 0.
_NEGLIGIBLE = 3e-308

_HINT = (
    "Type inputs in the yellow cells of row 2; leave a missing one blank. For more predictions, "
    "select the whole of row 2 and fill it down. The grey columns are working."
)
_GUIDE = (
    f"On the sheet {PREDICT}, each row below the headings is one prediction.",
    _HINT,
    "Type a category as its label, with its capitals, and a date as a date, in UTC.",
    f"outside is TRUE for {description.OUTSIDE}.",
    "An error such as #N/A or #NUM! means that the model has no finite answer for that row. "
    "In the working, 9E+307 stands for infinity.",
    "The defined names inputs, prediction and outside point at the cells of row 2.",
)
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True},
    "heading": {"bold": True, "bottom": 1, "text_wrap": True},
    "hint": {"italic": True, "text_wrap": True, "valign": "top"},
    "number": {"bg_color": "#FFF2CC"},
    "label": {"bg_color": "#FFF2CC", "num_format": "@"},
    "date": {"bg_color": "#FFF2CC", "num_format": "yyyy-mm-dd hh:mm:ss"},
    "unused": {"bg_color": "#EEEEEE"},
    "answer": {"bg_color": "#E2EFDA", "bold": True},
    "working": {"font_color": "#808080"},
    "working heading": {"font_color": "#808080", "bottom": 1, "text_wrap": True},
}


class _Exact(float):
    """A number that is written in full. XlsxWriter would keep 16 digits of the 17 it needs."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


@dataclass(frozen=True)
class _Sheet:
    """A sheet that writes by type, since XlsxWriter would take users' text for formulas."""

    cells: Any
    styles: dict[str, Any]

    def put(self, row: int, column: int, value: Any, style: str = "") -> None:
        look = [self.styles[style]] if style else []
        if value is None or value == "":
            self.cells.write_blank(row, column, None, *look)
        elif not isinstance(value, str):
            number = math.copysign(0, value) if abs(value) <= _NEGLIGIBLE else value
            self.cells.write_number(row, column, _Exact(number), *look)
        elif value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would pass this on as its own XML, but escapes it when it is in runs.
            self.cells.write_rich_string(row, column, "<", "r", value[2:], *look)
        else:
            text = value.encode(errors="replace").decode()[:MOST_CELL_CHARACTERS]
            self.cells.write_string(row, column, text, *look)

    def put_step(self, step: Step, heading_style: str, style: str) -> None:
        self.put(0, step.column, step.heading, heading_style)
        self.cells.write_formula(1, step.column, f"={step.formula}", self.styles[style], step.value)


def _check_limits(model: ModelRecord, plan: Plan, answers: list[Step]) -> None:
    """Refuse a model whose workbook a spreadsheet could not open."""
    longest = max(len(step.formula) + 1 for step in plan.steps + answers)
    labels = [label for column in model.schema.columns for label in column.labels]
    needs = (
        (plan.steps[-1].column + 1, MOST_COLUMNS, "columns"),
        (max((table.end for table in plan.tables), default=0), MOST_ROWS, "rows"),
        (longest, MOST_FORMULA_CHARACTERS, "characters a formula"),
        (max(map(len, labels), default=0), MOST_CELL_CHARACTERS, "characters in a label"),
    )
    for needed, most, what in needs:
        if needed > most:
            raise InputError(
                f"This model needs {needed:,} {what}, but a spreadsheet allows {most:,}. Fit a "
                "smaller model, by ",
                Option("budget"),
                " or ",
                Option("inputs"),
                ", leave out any ",
                Option("gradient", True),
                " or ",
                Option("interval"),
                ", or export to another format.",
                code="model-too-large",
            )


def _input_style(column: InputColumn, example: str | float | None) -> str:
    if not column.used:
        return "unused"
    if isinstance(example, str):
        return "label"
    return "date" if column.kind == "date" else "number"


def _write_inputs(
    sheet: _Sheet, model: ModelRecord, choices: dict[int, str], x: Floats, answers: list[Step]
) -> None:
    """Write the columns to type in, each with its example from `x` and a hint on its range."""
    bounds = description.bounds_by_column(model)
    answer_headings = {step.heading.lower() for step in answers}
    for position, column in enumerate(model.schema.columns):
        value = inputs.typed_value(column, x[position])
        style = _input_style(column, value)
        is_taken = column.name.strip().lower() in answer_headings
        sheet.put(0, position, f"{column.name} (input)" if is_taken else column.name, "heading")
        sheet.put(1, position, value, style)
        width = 20 if style == "date" else min(max(len(column.name) + 2, 12), 30)
        sheet.cells.set_column(position, position, width, sheet.styles[style])
        about = description.contents(column, bounds.get(position), seconds=False)
        rule = {"validate": "any", "input_message": about, "show_error": False}
        if position in choices:
            rule |= {"validate": "list", "source": f"={choices[position]}"}
        sheet.cells.data_validation(1, position, MOST_ROWS - 1, position, rule)


def _write_formulas(sheet: _Sheet, answers: list[Step], plan: Plan) -> None:
    """Write the answers, then a column with a hint, and then the working."""
    hint = plan.first_column - 1
    cells = sheet.cells
    for step in answers:
        sheet.put_step(step, "heading", "answer")
    sheet.put(0, hint, _HINT, "hint")
    for step in plan.steps:
        sheet.put_step(step, "working heading", "working")
    cells.set_column(answers[0].column, answers[-1].column, 16)
    cells.set_column(hint, hint, 60)
    cells.set_column(plan.first_column, plan.steps[-1].column, 14, options={"level": 1})
    cells.set_row(0, 48)
    cells.freeze_panes(1, 0)
    cells.set_selection(1, 0, 1, 0)


def _write_tables(sheet: _Sheet, plan: Plan) -> None:
    sheet.cells.set_column(0, 0, 36)
    sheet.cells.set_column(1, max((len(table.headings) for table in plan.tables), default=1), 14)
    for table in plan.tables:
        sheet.put(table.top, 0, table.title, "title")
        for column, heading in enumerate(["", *table.headings]):
            sheet.put(table.top + 1, column, heading, "heading")
        for row, values in enumerate(table.rows, table.first_row):
            for column, value in enumerate(values):
                sheet.put(row, column, value)


def _write_about(sheet: _Sheet, request: Request, plan: Plan) -> None:
    """Write a description and a guide, then tables of the inputs and of the working."""
    model = request.model
    bounds = description.bounds_by_column(model)
    lines = [*description.summary(model), "", *_GUIDE]
    if request.gradient:
        lines.append(f"d_INPUT: {description.GRADIENT}")
    if request.level:
        lines.append(f"lower, upper: {description.interval_sentence(request.level)}")
    lines.append("")
    for row, line in enumerate(lines):
        sheet.put(row, 0, line)
    rows = [("input", "unit", "in training", "labels")]
    for position, source in enumerate(model.schema.columns):
        about = description.contents(source, bounds.get(position), seconds=False)
        labels = ", ".join(map(description.quoted, source.labels))
        rows.append((source.name, source.unit or "", about, labels))
    blocks = [("block of working", "cells", "meaning"), *plan.blocks]
    for top, table in ((len(lines), rows), (len(lines) + len(rows) + 1, blocks)):
        for row, texts in enumerate(table):
            for column, text in enumerate(texts):
                sheet.put(top + row, column, text, "" if row else "heading")
    for column, width in enumerate((28, 12, 60, 40)):
        sheet.cells.set_column(column, column, width)


def _shown_elements(model: ModelRecord, program: Program) -> dict[str, tuple[str, int]]:
    """Return the heading of each answer, with the output and the element that it shows."""
    shown = {name: (name, 0) for name in program.outputs if name != "gradient"}
    if program.gradient:
        for position, column in enumerate(model.schema.columns):
            if column.has_slope:
                shown[f"d_{column.name}"] = ("gradient", position)
    return shown


def _define_names(book: Workbook, program: Program, answers: list[Step]) -> None:
    """Name the cells of the inputs, and that of each answer that is no slope."""
    book.define_name("inputs", f"={PREDICT}!{xl_range_abs(1, 0, 1, program.x.size - 1)}")
    for step in answers:
        if step.heading in program.outputs:
            cell = xl_rowcol_to_cell(1, step.column, row_abs=True, col_abs=True)
            book.define_name(step.heading, f"={PREDICT}!{cell}")


def write(request: Request, program: Program) -> Artefact:
    """Return the workbook's file."""
    program = portable(program, native=("erf", "erfc"))
    model = request.model
    x = inputs.example(model)
    shown = _shown_elements(model, program)
    # The inputs come first, then the answers and a hint, and then the working.
    plan = Plan(first_column=len(x) + len(shown) + 1)
    cells, choices = inputs.readings(plan, model, x)
    formulas = Formulas(plan, program.outputs, program.x, inputs=cells, example=x)
    if not plan.steps:
        plan.step("no working", "0", 0)
    # An answer that is filled down without its working would read blanks as zeros.
    guard = f'IF(COUNTA({span(plan.steps)})<{len(plan.steps)},"fill down the whole row",{{}})'
    answers = []
    for place, (heading, (output, element)) in enumerate(shown.items(), len(x)):
        formula, value = formulas.output(output, element)
        answers.append(Step(heading, guard.format(formula), value, place))
    _check_limits(model, plan, answers)
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"title": request.name})
        styles = {key: book.add_format(style) for key, style in _STYLES.items()}
        first, tables, about = (
            _Sheet(book.add_worksheet(title), styles) for title in (PREDICT, COEFFICIENTS, ABOUT)
        )
        _write_inputs(first, model, choices, x, answers)
        _write_formulas(first, answers, plan)
        _write_tables(tables, plan)
        _write_about(about, request, plan)
        _define_names(book, program, answers)
    return Artefact({request.path: content.getvalue()})
