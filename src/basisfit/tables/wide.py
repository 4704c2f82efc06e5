"""Wide tables as long ones: replicates side by side, and a column for each curve."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.tables.naming import distinct_names, find_name, matching_names, split_names
from basisfit.tables.stacking import Piece, as_numbers, has_numbers, stacked
from basisfit.tables.table import Column, Table
from basisfit.wording import counted, listed

# The names of the long table's columns: that of the curves' labels, and that of their values.
CURVE = "curve"
VALUE = "value"

_WELL = re.compile(r"[A-Z]{1,2}[0-9]{1,2}")
# What a plate reader writes beside its wells.
_BOOKKEEPING = re.compile(r"(?i)(?:cycle|plate|barcode|temp|t ?°|time|elapsed|kinetic read)")
_TIME = re.compile(r"(?i)time|elapsed")

# The columns that repeat one measurement, in the order of the table, by the name that they share.
Groups = dict[str, list[Column]]


@dataclass(frozen=True)
class Long:
    """A long table, with the names of its targets, of its inputs and of the curves' labels."""

    table: Table
    targets: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    label: str | None = None


def _groups(table: Table, reserved: Collection[str]) -> Groups:
    """Return all columns, with replicates together. One with a part of its own stays alone."""
    groups: Groups = {}
    for column in table.columns:
        name = column.series or column.name
        first = groups.get(name, [column])[0]
        is_alike = has_numbers(column) and has_numbers(first) and column.unit in (None, first.unit)
        if column.name in reserved or not is_alike or (first is not column and name in reserved):
            name = column.name
        groups.setdefault(name, []).append(column)
    return groups


def _replicates_note(groups: Groups) -> list[Note]:
    counts = [f"{name!r} ({len(group)})" for name, group in groups.items() if len(group) > 1]
    if not counts:
        return []
    text = (
        "Columns that share a name, or stand unnamed after one, are read as replicates: "
        f"{listed(counts)}. "
    )
    return [Note("replicates", text, Option("ignore"), " leaves one out.")]


def _with_notes(table: Table, notes: list[Note]) -> Table:
    """Return a long table with notes added, and without those on names that it no longer has."""
    kept = [note for note in table.notes if note.code != "repeated-name"]
    return replace(table, notes=(*kept, *notes))


def _existing(names: Collection[str], table: Table) -> set[str]:
    """Return the exact names of those columns that the user's `names` mean."""
    return {table.names[i] for name in names for i in matching_names(name, table.names)}


def with_replicates_stacked(
    table: Table, targets: Sequence[str], reserved: Collection[str] = ()
) -> Long:
    """Return a table with a row for each replicate of the targets, or as it is if they have none.

    The `reserved` columns play other parts, or are to be ignored, so they are no replicates.
    """
    reserved = _existing(reserved, table)
    groups = _groups(table, reserved)
    names = list(groups)
    wanted = split_names(targets, [*names, *table.names])
    found = [[names[i] for i in matching_names(name, names)] for name in wanted]
    if any(len(matches) != 1 for matches in found):
        return Long(table, wanted)
    chosen = {name: groups[name] for (name,) in found}
    depth = max(map(len, chosen.values()), default=1)
    if depth == 1:
        return Long(table, tuple(group[0].name for group in chosen.values()))

    # Where the inputs are repeated with the target, as in x, y, x, y, they are no other series.
    others = [
        name
        for name, group in groups.items()
        if name not in chosen and len(group) > 1 and _stand_together(group, table)
    ]
    unwanted = [column for name in (*chosen, *others) for column in groups[name]]
    unwanted += [c for c in table.columns if c.series in chosen and c.name in reserved]
    carried = [column for column in table.columns if column not in unwanted]
    piece = Piece({name: list(map(as_numbers, group)) for name, group in chosen.items()}, "")
    notes = _replicates_note(chosen)
    if others:
        text = f"Left out {listed([*map(repr, others)])}, which has replicates of its own. "
        notes.append(Note("column-left-out", text, Option("curves", ["all"]), " fits each series."))
    return Long(_with_notes(stacked(table, carried, [piece]), notes), tuple(chosen))


def _stand_together(group: list[Column], table: Table) -> bool:
    return table.columns.index(group[-1]) - table.columns.index(group[0]) == len(group) - 1


def _range(text: str, names: list[str]) -> list[str]:
    """Return the names from one to another, for a text such as A1:H12, or else the one name."""
    if matching_names(text, names) or ":" not in text:
        return [names[find_name(text, names)]]
    # A name may have a colon of its own.
    splits = [(text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text)]
    ends = next((s for s in splits if all(matching_names(end, names) for end in s)), splits[0])
    first, last = sorted(find_name(end.strip(), names) for end in ends)
    return names[first : last + 1]


def _default_input(groups: Groups, curves: Collection[str]) -> str:
    """Return the column that the curves run along: one called time, or else the first."""
    candidates = [
        name for name, group in groups.items() if name not in curves and not group[0].labels
    ]
    if not candidates:
        raise InputError(
            "Every column of numbers is a curve, so none is left for the input. Take it out of ",
            Option("curves"),
            ".",
            code="no-inputs",
        )
    return next(filter(_TIME.match, candidates), candidates[0])


def _all_curves(groups: Groups, taken: Collection[str]) -> tuple[list[str], list[Note]]:
    """Return every series of numbers that plays no other part, and a note on what is passed by."""
    free = [name for name, group in groups.items() if not {name, group[0].series} & {*taken}]
    is_plate = sum(bool(_WELL.fullmatch(name)) for name in free) > len(free) / 2

    def is_curve(name: str) -> bool:
        if is_plate and _BOOKKEEPING.match(name):
            return False
        # A well that overflowed throughout is a curve that fails, and not a column of labels.
        return has_numbers(groups[name][0]) or (is_plate and bool(_WELL.fullmatch(name)))

    curves = list(filter(is_curve, free))
    passed = [repr(name) for name in free if name not in curves]
    if not passed:
        return curves, []
    text = f"No curve is made of {listed(passed)}. To have one, name it in "
    return curves, [Note("column-left-out", text, Option("curves"), ".")]


def with_curves_stacked(
    table: Table,
    curves: Sequence[str],
    *,
    target: str = VALUE,
    inputs: Collection[str] = (),
    reserved: Collection[str] = (),
) -> Long:
    """Return a table with the values of all `curves` in the column `target`, beside their labels.

    Curves are given by name, as ranges such as A1:H12, or as "all". The `inputs`, and the columns
    that are `reserved` for other parts, are repeated for each curve; the rest are left out.
    """
    inputs = [table.column(name).name for name in inputs]
    taken = {*inputs, *_existing(reserved, table)}
    groups = _groups(table, taken)
    names = list(groups)
    texts = split_names(curves, names)
    wants_all = [text.casefold() for text in texts] == ["all"] and "all" not in names
    chosen = [] if wants_all else [name for text in texts for name in _range(text, names)]
    notes = []
    if not inputs:
        inputs = [groups[_default_input(groups, {*chosen, *taken})][0].name]
        taken.update(inputs)
        if len(groups) > len(chosen) + len(taken):
            text = f"The curves are fitted against {inputs[0]!r}. "
            notes.append(Note("input-chosen", text, Option("inputs"), " changes that."))
    if wants_all:
        chosen, passed_by = _all_curves(groups, taken)
        notes += passed_by
    # A range may pass over an input, as in x, A, x, B, or over a column that is ignored.
    repeats = {name for name in chosen if groups[name][0].series in inputs}
    selected = {name: groups[name] for name in chosen if name not in {*taken, *repeats}}
    _check_curves(selected, target, taken)

    carried = [
        column
        for column in table.columns
        if column.name in taken or (column.series in taken and not _continues(column, table))
    ]
    label = distinct_names([*(column.name for column in carried), target, CURVE])[0][-1]
    pieces = [Piece({target: [*map(as_numbers, group)]}, name) for name, group in selected.items()]
    notes += _replicates_note(selected) + _words_note(selected)
    long = _with_notes(stacked(table, carried, pieces, label), notes)
    return Long(long, (target,), tuple(inputs), label)


def _continues(column: Column, table: Table) -> bool:
    """Tell whether a column stands just after another of its series."""
    position = table.columns.index(column)
    return position > 0 and table.columns[position - 1].series == column.series


def _check_curves(selected: Groups, target: str, taken: Collection[str]) -> None:
    if not any(has_numbers(group[0]) for group in selected.values()):
        raise InputError(
            Option("curves"),
            " names no column of numbers that is free to be a curve. Give the columns of the "
            "measured values, such as A1:H12.",
            code="no-target",
        )
    if target in taken:
        raise InputError(
            f"The curves' values are called {target!r}, and so is another column. Give them "
            "another name with ",
            Option("target"),
            ".",
            code="conflicting-options",
        )


def _words_note(selected: Groups) -> list[Note]:
    worded = [column for group in selected.values() for column in group if column.labels]
    if not worded:
        return []
    text = (
        f"Words in {counted(len(worded), 'column')} of the curves are read as missing: "
        f"{listed([repr(column.name) for column in worded])}. For a reading beyond the "
        "instrument's range, write the limit, as in >4."
    )
    return [Note("unreadable-cells", text)]
