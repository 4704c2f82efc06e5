"""Notes on inputs that are used, but that the user should look at again."""

from collections.abc import Iterator, Sequence

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.design import at_set_points
from basisfit.data.encoder import MOST_LEVELS
from basisfit.data.screening import far_values, gives_away, near_twins, summary_labels
from basisfit.messages import Note, Option
from basisfit.tables.cells.convert import date_labels
from basisfit.tables.table import Column
from basisfit.wording import EXAMPLES_SHOWN, listed


def input_notes(
    columns: Sequence[Column],
    target: Column,
    *,
    lines: Ints,
    line_word: str,
    in_formulas: set[str],
    formula_only: bool,
) -> Iterator[Note]:
    """Yield notes on likely typing errors, gaps, doubtful categories and leaks of the target."""
    for column in columns:
        if not column.labels:
            far = far_values(column.values)
            if far.any():
                yield _far_value_note(column, far, lines, line_word)
        if missing := len(column.values) - column.valid:
            yield Note(
                "missing-inputs",
                f"{column.name!r} is missing in {missing:,} of {len(column.values):,} rows. "
                "The model fills the gap and learns what a gap means.",
            )
        if twins := near_twins(column.labels):
            yield Note(
                "similar-labels",
                f"{column.name!r} has both {twins[0]!r} and {twins[1]!r}, which count as two "
                "categories. If they are one, spell them alike.",
            )
        # A formula has a constant for every level of a category, however many there are.
        if len(column.labels) > MOST_LEVELS and not formula_only:
            yield Note(
                "many-categories",
                f"{column.name!r} has {len(column.labels):,} categories. Only the {MOST_LEVELS} "
                "commonest are told apart.",
            )
        # An only input, or one that a formula names, is meant to determine the target.
        may_leak = len(columns) > 1 and column.name not in in_formulas
        if may_leak and gives_away(column, target.values) and not at_set_points(target.values):
            yield Note(
                "target-leak",
                f"{column.name!r} all but gives {target.name!r} away. That is right for a sensor's "
                "reading; but if it is worked out from the target, leave it out with ",
                Option("ignore"),
                ".",
            )


def summary_row_notes(columns: Sequence[Column]) -> Iterator[Note]:
    """Yield a note for each column with labels such as "total" or "mean"."""
    for column in columns:
        if summaries := summary_labels(column.labels):
            yield Note(
                "summary-rows",
                f"Rows whose {column.name!r} is {listed([*map(repr, summaries)])} are fitted as "
                "data. If they sum up other rows, delete them.",
            )


def _far_value_note(column: Column, far: Bools, lines: Ints, line_word: str) -> Note:
    def spelled(values: Floats) -> list[str]:
        if column.kind == "date":
            return date_labels(values)
        return [f"{value:.6g}" for value in values]

    rest = column.values[~far]
    low, high = spelled(np.array([np.nanmin(rest), np.nanmax(rest)]))
    examples = zip(spelled(column.values[far][:EXAMPLES_SHOWN]), lines[far], strict=False)
    cells = [f"{text} in {line_word} {line}" for text, line in examples]
    return Note(
        "far-input",
        f"{column.name!r} is {listed(cells, int(far.sum()))}, far from its other values "
        f"({low} to {high}), which can ruin every model. "
        "If that is a typing error, correct it or empty the cell.",
    )
