"""What becomes of cells such as <0.05 once it is known which columns are targets.

The reader takes them for censored numbers wherever it can. Only a target can be censored, so in
any other column they are labels or gaps.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.cells.spellings import LIMIT_SIGN, PADDING
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.table import Column, Table
from basisfit.wording import EXAMPLES_SHOWN, counted, listed

# A censored value without its limit: <LOD, > ULOQ, BLQ (below the limit of quantification) and
# TNTC (too numerous to count).
_UNSTATED_LIMIT = re.compile(
    rf"(?i){LIMIT_SIGN}[^\W\d][\w. ]*|b\.?d\.?l\.?|bl?loq|blq|bql|blod|aloq|alq|tntc"
    r"|not? detect(?:ed)?|non-?detect(?:ed)?|undetect(?:ed|able)"
)
# This may be "not detected", which is censored, or "not determined", which is missing.
_PERHAPS_UNDETECTED = re.compile(r"(?i)n\.?/?d\.?")


def censored_only_in(
    table: Table, targets: Collection[Column], missing: Sequence[str] = ()
) -> Table:
    """Return a table in which no column is censored but the `targets`, which stay as they are.

    A target that says "<LOD" in place of a limit is refused, whether it is in the table or not.
    """
    notes = [note for target in targets for note in _unstated_limits(target, missing)]
    columns = []
    for column in table.columns:
        if column.censoring is None or column in targets:
            columns.append(column)
            continue
        as_input = uncensored(column, missing)
        columns.append(as_input)
        if as_input.kind == "number":
            notes.append(_gaps_note(column, table))
        elif not np.all(column.censoring[~np.isnan(column.values)]):
            notes.append(_labels_note(column))
    return replace(table, columns=tuple(columns), notes=(*table.notes, *notes))


def with_classes_as_labels(table: Table, missing: Sequence[str]) -> Table:
    """Return a table in which columns of nothing but limits, such as <50 and >=50, are labels."""
    columns = [
        uncensored(column, missing) if _is_all_censored(column) else column
        for column in table.columns
    ]
    return replace(table, columns=tuple(columns))


def _is_all_censored(column: Column) -> bool:
    return column.censoring is not None and np.count_nonzero(column.censoring) == column.valid


def uncensored(column: Column, missing: Sequence[str] = ()) -> Column:
    """Return a censored column as labels or, if it is mostly measured, as numbers with gaps."""
    if column.censoring is None:
        return column
    # Polars loads only where there is text.
    from basisfit.tables.cells.column import column_of_cells

    assert column.cells is not None
    options = ReadOptions(missing=tuple(missing), censored=False)
    reread = column_of_cells(column.name, column.cells, options, Remarks())
    return reread if reread.labels else as_kind(column, "number")


def _examples(column: Column, table: Table) -> str:
    """Return the first few censored cells of a column, each with its place."""
    assert column.censoring is not None
    assert column.cells is not None
    rows = np.flatnonzero(column.censoring).tolist()
    shown = []
    for row in rows[:EXAMPLES_SHOWN]:
        line = row + 1 if table.lines is None else table.lines[row]
        shown.append(f"{quoted(column.cells[row])} ({table.line_word} {line})")
    return listed(shown, len(rows))


def _gaps_note(column: Column, table: Table) -> Note:
    return Note(
        "censored-input",
        f"Only a target can be censored, so the limits in column {column.name!r} are read as "
        f"missing: {_examples(column, table)}.",
    )


def _labels_note(column: Column) -> Note:
    assert column.censoring is not None
    assert column.cells is not None
    example = column.cells[int(np.flatnonzero(column.censoring)[0])].strip(PADDING)
    return Note(
        "mixed-column",
        f"Column {column.name!r} mixes numbers with limits such as {quoted(example)}. Only a "
        "target can be censored, so it is read as labels. To read the numbers, and the limits as "
        "gaps, give ",
        Option("missing", [example]),
        ".",
    )


def _words_in(target: Column, missing: Sequence[str]) -> list[str]:
    """Return the cells of a target that gave no number, except those declared to be missing."""
    if target.labels:
        return list(target.labels)
    if target.cells is None:
        return []
    gaps = target.cells.filter(np.isnan(target.values)).drop_nulls()
    words = (str(cell).strip(PADDING) for cell in gaps)
    return [word for word in words if word not in missing]


def _unstated_limits(target: Column, missing: Sequence[str]) -> list[Note]:
    """Refuse a target with cells such as <LOD, and return a note on any such as ND."""
    words = _words_in(target, missing)
    unstated = next(filter(_UNSTATED_LIMIT.fullmatch, words), None)
    if unstated is not None:
        raise InputError(
            f"The target {target.name!r} has {quoted(unstated)}, which gives no number. Write the "
            "limit in its place, as in <0.05 or >300, so that it is fitted as a censored value. ",
            Option("missing", [unstated]),
            " leaves such rows out, which biases the fit.",
            code="unstated-limit",
        )
    doubtful = list(filter(_PERHAPS_UNDETECTED.fullmatch, words))
    if not doubtful:
        return []
    note = Note(
        "unstated-limit",
        f"The target {target.name!r} has {quoted(doubtful[0])} in {counted(len(doubtful), 'row')}, "
        'read as missing. If that means "not detected", leaving it out biases the fit: write the '
        "limit in its place, as in <0.05. If nothing was measured, say so with ",
        Option("missing", [doubtful[0]]),
        ".",
    )
    return [note]
