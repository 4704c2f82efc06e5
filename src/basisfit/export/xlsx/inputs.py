"""From typed cells to features, and whether those lie outside the training data."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn
from basisfit.export.essentials import has_cloud
from basisfit.export.xlsx.cells import (
    WARP_HEADINGS,
    Plan,
    Step,
    clipped,
    row_cell,
    span,
    warp_constants,
)
from basisfit.model.model import Model
from basisfit.model.support import Bounds
from basisfit.tables.cells.labels import number_label
from basisfit.tables.cells.spellings import TRUTH

_DAY, _DAY_OF_1970, _LAST_DAY = 86_400, 25_569, 2_958_465


def typed_labels(column: InputColumn) -> list[str | float]:
    """Labels as a cell holds them: a number is no text, so that any decimal mark will do."""
    pairs = list(zip(column.labels, column.codes, strict=True))
    numeric = all(label == number_label(float(code)) and len(label) <= 15 for label, code in pairs)
    return list(column.codes if numeric else column.labels)


def typed_value(column: InputColumn, raw: float) -> str | float | None:
    """What one types for a raw value."""
    if not column.used or np.isnan(raw):
        return None
    if column.kind == "category":
        return typed_labels(column)[column.codes.index(raw)]
    return raw / _DAY + _DAY_OF_1970 if column.kind == "date" else raw


@dataclass(frozen=True)
class Reading:
    """An input as a raw number, a category's position or "" for a gap; and when it is allowed."""

    step: Step
    allowed: str
    choices: str | None = None


def _seconds_formula(typed: str) -> str:
    """Days resolve only a microsecond, so a time that near a whole millisecond is taken for it."""
    seconds = f"({typed}-{_DAY_OF_1970})*{_DAY}"
    snapped = f"IF(ABS({seconds}-ROUND({seconds},3))<0.0000015,ROUND({seconds},3),{seconds})"
    # No spreadsheet date is that large, so such a number is seconds since 1970 already.
    return f"IF(ABS({typed})>{_LAST_DAY},{typed}+0,{snapped})"


def _label_formula(column: InputColumn, typed: str) -> str:
    """What was typed, as text. Like the library, it takes true and false in any case."""
    # TRIM drops padding, as the library does, but would also close up double spaces.
    text = f'{typed}&""' if any("  " in label for label in column.labels) else f"TRIM({typed})"
    if not TRUTH.keys() & set(column.labels):
        return text
    text = f'IF(OR(LOWER({text})="true",LOWER({text})="false"),LOWER({text}),{text})'
    # In LibreOffice a truth value is a number, which its format may not give away.
    only = TRUTH.keys() >= set(column.labels)
    logical = f"OR(ISLOGICAL({typed}),ISNUMBER({typed}))" if only else f"ISLOGICAL({typed})"
    return f'IF({logical},IF({typed},"true","false"),{text})'


def _category(plan: Plan, column: InputColumn, bounds: Bounds, raw: float) -> Reading:
    typed, pairs = row_cell(bounds.column), zip(typed_labels(column), column.codes, strict=True)
    rows = [
        ("", label, position, int(code in (bounds.codes or ())))
        for position, (label, code) in enumerate(pairs, 1)
    ]
    table = plan.table(f"Categories of {column.name}", ["label", "position", "in training"], rows)
    index = None if np.isnan(raw) else column.codes.index(raw)
    text = plan.step(
        f"label of {column.name}",
        _label_formula(column, typed),
        "" if index is None else column.labels[index],
    )
    # MATCH would ignore case, read * and ? as wildcards, and fail on long labels.
    position = f'SUMPRODUCT(MAX(EXACT({table.column(0)}&"",{text})*{table.column(1)}))'
    step = plan.step(
        f"position of {column.name}",
        f'IF(LEN(TRIM({text}))=0,"",{position})',
        "" if index is None else index + 1,
    )
    return Reading(step, f"IF({step}=0,FALSE,INDEX({table.column(2)},{step})=1)", table.column(0))


def readings(plan: Plan, model: Model, x: Floats) -> dict[int, Reading]:
    """A reading of each used column."""
    columns, found = model.schema.columns, {}
    ranged = [b for b in model.support.bounds if not columns[b.column].labels]
    if ranged:
        rows = [(columns[b.column].name, *b.allowed) for b in ranged]
        table = plan.table("Ranges beyond which a row is outside", ["low", "high"], rows)
    for row, bounds in enumerate(ranged):
        column, typed = columns[bounds.column], row_cell(bounds.column)
        number = _seconds_formula(typed) if column.kind == "date" else f"{typed}+0"
        formula, raw = f'IF(LEN(TRIM({typed}))=0,"",{number})', x[bounds.column]
        step = plan.step(f"value of {column.name}", formula, "" if np.isnan(raw) else raw)
        allowed = f"AND({step}>={table.cell(row, 0)},{step}<={table.cell(row, 1)})"
        found[bounds.column] = Reading(step, allowed)
    for bounds in model.support.bounds:
        if bounds.column not in found:
            found[bounds.column] = _category(plan, columns[bounds.column], bounds, x[bounds.column])
    return found


def features(plan: Plan, model: Model, read: dict[int, Reading], x: Floats) -> list[Step]:
    """The encoder's features, side by side."""
    schema, all_features = model.schema, model.encoder.features
    if not all_features:
        return []
    rows = [
        (f.name(schema), f.value, f.center, f.scale, *warp_constants(f.warp)) for f in all_features
    ]
    headings = ["value if missing, or code", "center", "scale", *WARP_HEADINGS]
    table, formulas = plan.table("Features: inputs scaled to [-1, 1]", headings, rows), []
    for row, feature in enumerate(all_features):
        value, center, scale, h, cosh, sinh = (table.cell(row, k) for k in range(6))
        source = read[feature.column].step
        if feature.kind == "level":
            position = schema.columns[feature.column].codes.index(feature.value) + 1
            reading = f"IF({source}={position},1,0)"
        else:
            reading = f'IF({source}="",' + (
                f"{value},{source})" if feature.kind == "number" else "1,0)"
            )
        formula = f"({reading}-{center})/{scale}"
        if feature.warp:
            straight = changed(feature, warp=0.0).encode(x[[feature.column]])[0]
            z = plan.step(f"unbent {feature.name(schema)}", formula, straight)
            inside = clipped(z, "-1", "1")
            level = f"({cosh}+{inside}*{sinh})"
            formula = f"(LN{level}+({z}-{inside})*{sinh}/{level})/{h}"
        formulas.append(formula)
    triples = zip(all_features, formulas, model.encoder.encode(x[None])[0], strict=True)
    return [plan.step(f"scaled {f.name(schema)}", formula, z) for f, formula, z in triples]


def _near_cloud(plan: Plan, model: Model, z: list[Step], x: Floats) -> Step:
    support, encoded = model.support, model.encoder.encode(x[None])
    names = [f"direction {k}" for k in range(1, len(support.whitening) + 1)]
    whitening = plan.table(
        "Whitening, which makes the training rows a round cloud",
        [step.heading for step in z],
        [(name, *row) for name, row in zip(names, support.whitening, strict=True)],
    )
    point = [
        plan.step(name, f"SUMPRODUCT({span(z)},{whitening.row(k, 0, len(z))})", value)
        for k, (name, value) in enumerate(zip(names, support.whitening @ encoded[0], strict=True))
    ]
    count = len(support.anchors)
    headings = [f"ball {k}" for k in range(1, count + 1)]
    anchors = plan.table(
        "Centres of the balls that cover that cloud",
        headings,
        [(name, *row) for name, row in zip(names, support.anchors.T, strict=True)],
    )
    slack = support.radius**2 - (support.anchors**2).sum(axis=1)
    limits = plan.table("Size of those balls", headings, [("radius^2 - |centre|^2", *slack)])
    excess = f"SUMSQ({span(point)})-2*MMULT({span(point)},{anchors.column(0, count)})"
    formula = f"IF(SUMPRODUCT(--({excess}<={limits.row(0, 0, count)}))>0,0,1)"
    return plan.step("far from all training rows", formula, int(support.beyond(encoded)[0] > 0))


def outside(plan: Plan, model: Model, read: dict[int, Reading], z: list[Step], x: Floats) -> str:
    """The formula of the flag."""
    faults = [_near_cloud(plan, model, z, x)] if has_cloud(model) else []
    for bounds in model.support.bounds:
        reading, gap = read[bounds.column], int(not bounds.may_be_missing)
        formula = f'IF({reading.step}="",{gap},IF({reading.allowed},0,1))'
        heading = f"unfamiliar {model.schema.names[bounds.column]}"
        faults.append(plan.step(heading, formula, int(bounds.broken(x[[bounds.column]])[0])))
    return f"SUM({span(faults)})>0" if faults else "FALSE"
