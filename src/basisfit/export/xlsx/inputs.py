"""From what is typed to the raw inputs, where "" is a missing value."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn
from basisfit.export.xlsx.cells import Plan, Step, Table, row_cell
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.tables.cells.labels import number_label
from basisfit.tables.cells.spellings import TRUTH

_SECONDS_PER_DAY = 86_400
# A spreadsheet counts days from 1899-12-30, so this is 1970-01-01.
_DAY_OF_1970 = 25_569
# This is 9999-12-31, the last date that a spreadsheet knows.
_LAST_DAY = 2_958_465
# A spreadsheet shows a number to at most this many digits.
_SHOWN_DIGITS = 15


def example(model: ModelRecord) -> Floats:
    """Return a typical row, in round numbers where that keeps it among the training data."""
    x = typical_row(model)
    rounded = x.copy()
    for bounds in model.support.bounds:
        j = bounds.column
        column = model.schema.columns[j]
        low, high = bounds.seen
        if column.kind == "category" and x[j] not in column.codes:
            x[j] = rounded[j] = np.nan
        elif column.kind != "category" and high > low:
            # Three significant digits of the range are kept.
            rounded[j] = round(x[j], 2 - int(np.log10(high - low) // 1))
    return x if model.outside(rounded[None])[0] else rounded


def typed_labels(column: InputColumn) -> list[str | float]:
    """Return labels as cells hold them: numbers stay numbers, so that any decimal mark will do."""
    pairs = list(zip(column.labels, column.codes, strict=True))
    numeric = all(
        label == number_label(float(code)) and len(label) <= _SHOWN_DIGITS for label, code in pairs
    )
    return list(column.codes if numeric else column.labels)


def typed_value(column: InputColumn, raw: float) -> str | float | None:
    """Return what one types for a raw value, or None for an empty cell."""
    if not column.used or np.isnan(raw):
        return None
    if column.kind == "category":
        return typed_labels(column)[column.codes.index(raw)]
    return raw / _SECONDS_PER_DAY + _DAY_OF_1970 if column.kind == "date" else raw


def _seconds_formula(typed: str) -> str:
    """Return the formula for a typed date as seconds since 1970.

    Days resolve only a microsecond, so a time that near a whole millisecond is taken for it.
    """
    seconds = f"({typed}-{_DAY_OF_1970})*{_SECONDS_PER_DAY}"
    snapped = f"IF(ABS({seconds}-ROUND({seconds},3))<0.0000015,ROUND({seconds},3),{seconds})"
    # No spreadsheet date is that large, so such a number is seconds since 1970 already.
    return f"IF(ABS({typed})>{_LAST_DAY},{typed}+0,{snapped})"


def _label_formula(column: InputColumn, typed: str) -> str:
    """Return the formula for a typed label as text. True and false may be in any case."""
    # TRIM drops padding, as the library does, but would also close up double spaces.
    text = f'{typed}&""' if any("  " in label for label in column.labels) else f"TRIM({typed})"
    if not TRUTH.keys() & set(column.labels):
        return text
    text = f'IF(OR(LOWER({text})="true",LOWER({text})="false"),LOWER({text}),{text})'
    # In LibreOffice a truth value is a number, which its format may not give away.
    logical = f"ISLOGICAL({typed})"
    if TRUTH.keys() >= set(column.labels):
        logical = f"OR({logical},ISNUMBER({typed}))"
    return f'IF({logical},IF({typed},"true","false"),{text})'


def _category(plan: Plan, column: InputColumn, typed: str, raw: float) -> tuple[Step, Table]:
    """Add the steps from a typed label to its code. Return the last, and the table of labels."""
    pairs = enumerate(zip(typed_labels(column), column.codes, strict=True), 1)
    rows = [("", label, position, code) for position, (label, code) in pairs]
    table = plan.table(f"Categories of {column.name}", ["label", "position", "code"], rows)
    index = None if np.isnan(raw) else column.codes.index(raw)
    label = "" if index is None else column.labels[index]
    text = plan.step(f"label: {column.name}", _label_formula(column, typed), label)
    # MATCH would ignore case, read * and ? as wildcards, and fail on long labels.
    found = f'SUMPRODUCT(MAX(EXACT({table.column(0)}&"",{text})*{table.column(1)}))'
    position = plan.step(f"position: {column.name}", found, 0 if index is None else index + 1)
    code = f'IF({position}=0,"unseen",INDEX({table.column(2)},{position}))'
    return plan.step(f"code: {column.name}", f'IF(LEN(TRIM({text}))=0,"",{code})', raw), table


def readings(plan: Plan, model: ModelRecord, x: Floats) -> tuple[list[str], dict[int, str]]:
    """Add the steps that read the typed inputs, whose example values are `x`.

    Return the cell of each raw input, and the range that lists the labels of each category.
    """
    cells = ["0"] * len(x)
    choices = {}
    for position in (bounds.column for bounds in model.support.bounds):
        column = model.schema.columns[position]
        typed = row_cell(position)
        if column.labels:
            step, table = _category(plan, column, typed, x[position])
            choices[position] = table.column(0)
        else:
            number = _seconds_formula(typed) if column.kind == "date" else f"{typed}+0"
            formula = f'IF(LEN(TRIM({typed}))=0,"",{number})'
            step = plan.step(f"value: {column.name}", formula, x[position])
        cells[position] = str(step)
    return cells, choices
