"""What the user is told when a formula is undefined, or counts an input from a far origin."""

from collections.abc import Mapping

import numpy as np

from basisfit.arrays import Bools
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable
from basisfit.expr.parsing import as_typed
from basisfit.messages import Note
from basisfit.model.expression import Expression
from basisfit.parametric import expressions
from basisfit.parametric.formula_search import RANKING_ROWS
from basisfit.parametric.origins import (
    counted_from,
    far_origins,
)
from basisfit.parametric.starts import start_sampler
from basisfit.seeds import generator

# This many sets of constants are tried, to find one for which the fewest rows are undefined.
_DIAGNOSIS_DRAWS = 300


def _failing_rows(expression: Expression, data: Prepared, seed: int) -> Bools:
    """Flag the rows where the formula is undefined, with the constants that suit the most rows."""
    sample = data.sample(RANKING_ROWS, seed)
    problem = expressions.problem_of(expression, sample)
    points = expression.values[None]
    if not problem.linear.all():
        rng = generator("starts", seed)
        draw = start_sampler(expression, sample, problem, distinct_values=len(sample), rng=rng)
        points = draw(_DIAGNOSIS_DRAWS)
    points = np.where(problem.linear, 1, points)
    outputs, _ = expression.at(sample.z, points)
    best = points[np.argmax(np.isfinite(outputs).sum(axis=1))]
    return ~np.isfinite(expression.with_values(best)(data.z)[:, 0])


def undefined_error(expression: Expression, data: Prepared, seed: int) -> NotApplicable:
    """Return the error for a formula that no constants make finite, naming the rows at fault."""
    failing = _failing_rows(expression, data, seed)
    if not failing.any():
        return NotApplicable(
            "The formula overflows for all constants tried. Give some a start.",
            code="formula-overflows",
        )
    rows = rows_named(data.source, failing)
    if expression.inputs:
        first_row = data.z[np.argmax(failing)]
        inputs = [f"{name!r} is {first_row[j]:g}" for name, j in expression.inputs.items()]
        rows += f", where {' and '.join(inputs)},"
    return NotApplicable(
        f"The formula is undefined in {rows} for all constants tried. Leave out such rows, or "
        "change the formula: it may divide by 0, or take a logarithm or root of too little.",
        code="formula-undefined",
    )


def shifted_origin_notes(
    origins: Mapping[str, float], *, earlier_origins: Mapping[str, float], moved: set[str]
) -> tuple[Note, ...]:
    """Return notes on why the formula is not as the user wrote it, and which constants moved."""
    constants = ", ".join(sorted(moved))
    notes = [
        Note(
            "origin-moved",
            f"Counted from 0, {' and '.join(map(repr, origins))} would make {constants} overflow "
            "or lose its digits. So the form below counts from an origin at the rows. It is the "
            f"same curve, and only the value of {constants} depends on that origin.",
        )
    ]
    for column, earlier in earlier_origins.items():
        if origins.get(column, earlier) != earlier:
            notes.append(
                Note(
                    "origin-differs",
                    f"The old model's origin of {column!r} is far from these rows, so this model "
                    f"has its own. Old and new values of {constants} each refer to their own "
                    "origin.",
                )
            )
    return tuple(notes)


def date_notes(expression: Expression, source: Dataset) -> tuple[Note, ...]:
    """Return a note for each date that a formula counts from 1970, though that origin matters."""
    notes = []
    for column, origin in far_origins(source).items():
        is_date = source.schema.columns[source.schema.names.index(column)].kind == "date"
        if is_date and counted_from(expression.text, {column: origin}) != expression.text:
            name = as_typed(column)
            text = (
                f"The formula counts {column!r} in seconds from 1970, and its curve depends on "
                "that origin. To count from the first row, write "
                f"{counted_from(name, {column: origin})} for {name}."
            )
            notes.append(Note("date-origin", text))
    return tuple(notes)
