"""Saying what design was seen, and which terms it cannot tell apart."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from basisfit.arrays import Ints
from basisfit.data.aliases import are_aliased, second_order_terms, term_columns, term_name
from basisfit.data.dataset import Dataset
from basisfit.data.design import SMALL_STUDY, Design, Factor, combinations, factor_of, unlike
from basisfit.data.prepared import Prepared
from basisfit.messages import Note
from basisfit.tables.table import Table
from basisfit.wording import counted, joined_by_and

# A note names this many inputs or sets of terms, so that it stays a line or two.
_MOST_NAMED = 4
# A screening design has about this many factors at most; the table of terms grows as its square.
_MOST_FACTORS = 20

_joined = partial(joined_by_and, most=_MOST_NAMED)


def _description(design: Design, names: Sequence[str], *, all_factors: bool) -> str | None:
    """Return a sentence on the levels, the replicates and the spacing of a design, if it has any.

    `all_factors` says that no input is scattered. Beside one, only balanced factors count.
    """
    factors = {
        column: factor
        for column, factor in unlike(design.factors).items()
        if all_factors or factor.is_balanced
    }
    parts = []
    if factors:
        levels = _levels(factors, names)
        parts.append(f"a full grid of {levels}" if design.is_grid and len(factors) > 1 else levels)
    if factors and all_factors:
        counts = combinations(factors)
        if (counts > 1).any():
            parts.append(_replication(counts))
    if design.offsets:
        parts.append(f"{_joined([repr(names[j]) for j in design.offsets])} spaced by ratios")
    return f"Design: {'; '.join(parts)}." if parts else None


def _levels(factors: dict[int, Factor], names: Sequence[str]) -> str:
    """Return words such as "'a' and 'b' at 3 levels"."""
    by_count: dict[int, list[str]] = {}
    for column, factor in factors.items():
        by_count.setdefault(len(factor), []).append(repr(names[column]))
    return _joined([f"{_joined(group)} at {count} levels" for count, group in by_count.items()])


def _replication(counts: Ints) -> str:
    """Return words such as "each setting in 2 to 3 rows", from the rows at each setting."""
    repeats = counts[counts > 1]
    times = str(repeats.min())
    if repeats.max() > repeats.min():
        times += f" to {repeats.max()}"
    settings = "each setting" if len(repeats) == len(counts) else counted(len(repeats), "setting")
    return f"{settings} in {times} rows"


def table_design(table: Table) -> str | None:
    """Return a sentence on a table's design, taking the columns of few values for inputs."""
    numeric = {j: c.values for j, c in enumerate(table.columns) if c.kind in ("number", "date")}
    factors = {j: values for j, values in numeric.items() if factor_of(values, exact=True)}
    first = dict(list(numeric.items())[:1])
    return _description(Design.of(factors or first), table.names, all_factors=bool(factors))


def _aliases(data: Prepared) -> list[list[str]]:
    """Return the sets of first- and second-order terms that are the same column on these rows."""
    numeric = {j for j, f in enumerate(data.encoder.features) if f.kind == "number"}
    terms = [term for term in second_order_terms(data) if {j for j, _ in term} <= numeric]
    columns = term_columns(data.z, terms)
    alike = {tuple(np.flatnonzero(row)) for row in are_aliased(columns, columns)}
    names = [term_name(term, data.names) for term in terms]
    return [[names[i] for i in same] for same in sorted(alike) if len(same) > 1]


def design_notes(data: Dataset) -> tuple[Note, ...]:
    """Return notes on the design of the rows, its aliased terms and any clusters."""
    design = data.design
    names = list(data.schema.names)
    if design.reading is not None:
        names[design.reading] = data.target
    all_factors = len(design.factors) == len(data.numeric) > 0
    notes = []
    if description := _description(design, names, all_factors=all_factors):
        notes.append(Note("design", description))
    is_small = len(data) <= SMALL_STUDY and len(design.factors) <= _MOST_FACTORS
    if all_factors and is_small:
        aliases = _aliases(Prepared.of(data))
        if aliases:
            notes.append(_alias_note(aliases))
    if data.groups is not None and not data.groups_are_given:
        notes.append(
            Note(
                "clusters",
                f"The rows form {len(np.unique(data.groups)):,} clusters of near copies. "
                "Each is held out whole, so the error is that on a new cluster.",
            )
        )
    return tuple(notes)


def _alias_note(aliases: list[list[str]]) -> Note:
    listed = "; ".join(map(_joined, aliases[:_MOST_NAMED]))
    if len(aliases) > _MOST_NAMED:
        listed += "; ..."
    return Note(
        "aliased-terms",
        f"The design cannot tell these terms apart: {listed}. An effect of one may belong "
        "to another, so add runs that change one of their inputs alone.",
    )
