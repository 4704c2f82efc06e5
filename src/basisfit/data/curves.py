"""Parting a table's rows into curves, by the labels in some columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Floats, Ints
from basisfit.data.blocks import clusters_of_rows
from basisfit.data.dataset import Dataset
from basisfit.errors import InputError
from basisfit.limits import MAX_CURVES
from basisfit.messages import Option
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.cells.labels import canonical_label
from basisfit.tables.table import Column, Table
from basisfit.wording import joined_by_and


@dataclass(frozen=True, eq=False)
class Curve:
    """One curve of a table.

    Attributes
    ----------
    name, labels, codes
        Its labels: joined, as the table spells them, and as they stand in a raw matrix.
    table_rows
        The positions of its rows in the table, including those that cannot be fitted.
    positions
        The positions of its rows in the dataset of all curves. There may be none.
    """

    name: str
    labels: tuple[str, ...]
    codes: tuple[float, ...]
    table_rows: Ints
    positions: Ints


def rows_by_codes(codes: Floats) -> dict[tuple[float, ...], Ints]:
    """Return the positions of the rows with each set of codes, in the order of first appearance.

    A row that lacks a code is in none.
    """
    labelled = np.flatnonzero(~np.isnan(codes).any(axis=1))
    if not len(labelled):
        return {}
    order = labelled[np.lexsort(codes[labelled].T)]
    starts_group = (codes[order[1:]] != codes[order[:-1]]).any(axis=1)
    groups = sorted(np.split(order, 1 + np.flatnonzero(starts_group)), key=lambda rows: rows[0])
    return {tuple(codes[rows[0]].tolist()): rows for rows in groups}


def check_curve_count(count: int, by: Sequence[str]) -> None:
    """Refuse more curves than the stated limit."""
    if count > MAX_CURVES:
        raise InputError(
            f"The labels in {joined_by_and([*map(repr, by)])} make {count:,} curves, but the limit "
            f"is {MAX_CURVES:,}. Check that ",
            Option("by"),
            " names the columns that label a curve, or fit the table in parts.",
            code="too-many-curves",
        )


def _labels_in(column: Column, rows: Ints) -> list[str]:
    """Return a column's cells at some rows as they were written, so that 007 keeps its zeros."""
    cells = column.at(rows).cells
    if cells is not None and all(isinstance(cell, str) for cell in cells):
        return [cell.strip() for cell in cells]
    labelled = as_kind(column.at(rows), "category")
    return [labelled.labels[int(code)] for code in labelled.values]


def loose_name(name: str) -> str:
    """Return one spelling for all the names that a user may mean a curve by."""
    return ",".join(canonical_label(label.strip()).casefold() for label in name.split(","))


def curves_of(whole: Dataset, table: Table, by: Sequence[int]) -> list[Curve]:
    """Return the curves that the columns `by` label, in the table that the dataset came from."""
    table_x = whole.schema.matrix(table, whole.target)
    in_table = rows_by_codes(table_x[:, by])
    names = [whole.schema.names[j] for j in by]
    check_curve_count(len(in_table), names)
    in_dataset = rows_by_codes(whole.x[:, by])
    first_rows = np.array([rows[0] for rows in in_table.values()])
    labels = zip(*(_labels_in(table.column(name), first_rows) for name in names), strict=True)
    curves: dict[str, Curve] = {}
    for (codes, rows), own_labels in zip(in_table.items(), labels, strict=True):
        name = ", ".join(own_labels)
        # Labels that have commas themselves may join into the same name.
        while name in curves:
            name += "'"
        curves[name] = Curve(name, own_labels, codes, rows, in_dataset.get(codes, np.zeros(0, int)))
    return list(curves.values())


class Splitter:
    """Gives a curve's rows as the dataset that they would be in a table of their own.

    That dataset lacks the `dropped` columns, which only label the curves.
    """

    def __init__(self, whole: Dataset, dropped: Sequence[int]) -> None:
        columns = whole.schema.columns
        kept = [j for j in range(len(columns)) if j not in dropped]
        self._whole = replace(
            whole,
            schema=changed(whole.schema, columns=tuple(columns[j] for j in kept)),
            x=whole.x[:, kept],
            input_sigmas=None if whole.input_sigmas is None else whole.input_sigmas[:, kept],
            groups=whole.groups if whole.groups_are_given else None,
            may_average_groups=False,
            notes=(),
            spec=replace(whole.spec, by=(), shared=(), reference=None),
        )
        # Curves often have the same inputs, whose clusters need be sought only once.
        self._clusters: dict[bytes, Ints | None] = {}

    def rows_of(self, curve: Curve) -> Dataset:
        rows = self._whole[curve.positions]
        points = np.unique(rows.points, return_inverse=True)[1]
        if rows.groups_are_given:
            return replace(rows, points=points)
        key = rows.x.tobytes()
        if key not in self._clusters:
            self._clusters[key] = clusters_of_rows(rows.schema, rows.x, points)
        return replace(rows, points=points, groups=self._clusters[key])

    def pooled(self, positions: Ints) -> Dataset:
        """Return some rows of any curves as one dataset."""
        return self._whole[positions]
