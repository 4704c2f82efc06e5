"""Saying what design was seen, and which terms it cannot tell apart."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.design import SMALL_STUDY, Design, combinations, factor_of, unlike
from basisfit.data.prepared import Prepared
from basisfit.messages import Note
from basisfit.tables.table import Table
from basisfit.wording import counted, joined_by_and

_MOST_NAMED = 4
# A screening design has about this many factors at most; the table of terms grows as its square.
_MOST_FACTORS = 20

_joined = partial(joined_by_and, most=_MOST_NAMED)


def _line(design: Design, names: Sequence[str], all_factors: bool) -> str | None:
    """`all_factors` says that no input is scattered. Beside one, only even replication counts."""
    factors = {j: f for j, f in unlike(design.factors).items() if all_factors or f.is_balanced}
    parts = []
    if factors:
        by_count: dict[int, list[str]] = {}
        for j, factor in factors.items():
            by_count.setdefault(len(factor), []).append(repr(names[j]))
        levels = _joined([f"{_joined(own)} at {count} levels" for count, own in by_count.items()])
        parts.append(f"a full grid of {levels}" if design.is_grid and len(factors) > 1 else levels)
    if factors and all_factors and (repeats := (counts := combinations(factors))[counts > 1]).size:
        times = f"{repeats.min()}" + f" to {repeats.max()}" * int(np.ptp(repeats) > 0)
        which = "each setting" if len(repeats) == len(counts) else counted(len(repeats), "setting")
        parts.append(f"{which} in {times} rows")
    if design.offsets:
        parts.append(f"{_joined([repr(names[j]) for j in design.offsets])} spaced by ratios")
    return f"Design: {'; '.join(parts)}." if parts else None


def table_design(table: Table) -> str | None:
    """Without a target named, the columns that take few values are taken for the inputs."""
    numeric = {j: c.values for j, c in enumerate(table.columns) if c.kind in ("number", "date")}
    factors = {j: values for j, values in numeric.items() if factor_of(values, exact=True)}
    first = dict(list(numeric.items())[:1])
    return _line(Design.of(factors or first), table.names, bool(factors))


def _aliases(data: Prepared) -> list[list[str]]:
    """Sets of first- and second-order terms that are one and the same column on these rows."""
    numeric = [j for j, f in enumerate(data.encoder.features) if f.kind == "number"]
    pairs = combinations_with_replacement(numeric, 2)
    terms = [*((j,) for j in numeric), *((j, k) for j, k in pairs if j < k or data.levels[j] > 2)]
    columns = np.array([data.z[:, term].prod(axis=1) for term in terms])
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-9
    alike = {tuple(np.flatnonzero(row > 1 - 1e-6)) for row in np.abs(columns @ columns.T)}

    def label(term: tuple[int, ...]) -> str:
        names = [data.names[j] for j in term]
        return f"{names[0]}^2" if len(set(term)) < len(term) else "*".join(names)

    return [[label(terms[i]) for i in same] for same in sorted(alike) if len(same) > 1]


def design_notes(data: Dataset) -> tuple[Note, ...]:
    """Return notes on the design of the rows, its aliased terms and any clusters."""
    design = data.design
    names = list(data.schema.names)
    if design.reading is not None:
        names[design.reading] = data.target
    all_factors = len(design.factors) == len(data.numeric) > 0
    notes = []
    if description := _line(design, names, all_factors=all_factors):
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
