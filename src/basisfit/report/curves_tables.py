"""The tables on a model of many curves, for its page and for notebooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from basisfit.model.curves import CurveRecord, Curves
from basisfit.model.model import ModelRecord
from basisfit.report.curves_text import (
    Reported,
    cell,
    difference_rows,
    own_estimates,
    shared_rows,
)
from basisfit.report.statistics_text import statistic_rows
from basisfit.report.tables import Table, table_of
from basisfit.wording import figure

_R2_DIGITS = 4


class Cell(NamedTuple):
    """A text, any `interval` to go under it, and the number by which it sorts, if it has one."""

    text: str
    interval: str = ""
    order: float | None = None


_BLANK = Cell("-")


@dataclass(frozen=True)
class CurveTable:
    """A row of cells for each curve. The `label` is the heading over the curves' names."""

    label: str
    headings: Sequence[str]
    rows: Sequence[tuple[CurveRecord, Sequence[Cell]]]


def _estimate_cell(record: CurveRecord, estimate: Reported) -> Cell:
    """Return a value over its interval. One that is only bounded sorts by its bound."""
    text, _, interval = cell(record, estimate).removesuffix(")").partition(" (")
    order = estimate.value
    if estimate.name in record.bounded:
        order = estimate.upper if estimate.lower is None else estimate.lower
    return Cell(text, interval, order)


def _estimate_cells(record: CurveRecord, curves: Curves) -> dict[str, Cell]:
    """Return the cells of a curve's own estimates and of its ratios, by their headings."""
    cells = {each.name: _estimate_cell(record, each) for each in own_estimates(record, curves)}
    ratios = {f"{each.name} ratio": _estimate_cell(record, each) for each in record.ratios}
    return cells | ratios


def _statistic_cells(record: CurveRecord) -> list[Cell]:
    statistics = record.statistics
    deviation = statistics.residual_sd if statistics else None
    r2 = statistics.r2 if statistics and record.status == "ok" else None
    return [
        Cell(f"{record.rows:,}", order=record.rows),
        Cell(figure(deviation), order=deviation),
        _BLANK if r2 is None else Cell(f"{r2:z.{_R2_DIGITS}f}", order=r2),
    ]


def curve_table(model: ModelRecord, records: Sequence[CurveRecord]) -> CurveTable:
    """Return the table of some of a model's curves."""
    curves = model.curves
    assert curves is not None
    estimates = [_estimate_cells(record, curves) for record in records]
    names = list(dict.fromkeys(name for own in estimates for name in own))
    rows = [
        (record, [*(own.get(name, _BLANK) for name in names), *_statistic_cells(record)])
        for record, own in zip(records, estimates, strict=True)
    ]
    label = ", ".join(model.schema.names[column] for column in curves.columns)
    return CurveTable(label, [*names, "rows", "sd", "R²"], rows)


def common_tables(model: ModelRecord) -> list[Table]:
    """Return the tables on all the curves: what they share, how they differ, and a global fit."""
    assert model.curves is not None
    assert model.explanation is not None
    differences = "A small p-value shows that the constant differs between the curves."
    tables = [
        table_of(shared_rows(model.curves), "All the curves share these constants."),
        table_of(difference_rows(model.curves), differences),
    ]
    if statistics := model.explanation.statistics:
        tables.append(table_of(statistic_rows(statistics)))
    return [table for table in tables if table.rows]
