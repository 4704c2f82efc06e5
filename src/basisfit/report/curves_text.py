"""A model of many curves as text: a short table with a row for each, and how they differ."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from math import floor, log10

from rich.cells import cell_len

from basisfit.model.curves import CurveRecord, Curves
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.model import ModelRecord
from basisfit.report.law_text import form_lines
from basisfit.report.statistics_text import constant_rows, p_text, statistic_rows
from basisfit.report.text import WIDTH, columns, cut_to, formula_paragraph, paragraph
from basisfit.wording import counted, figure, joined_by_and

Reported = Estimate | Derived
Table = list[list[str]]

# Of more curves than this, the text lists only the first `_CURVES_LISTED`.
_MAX_CURVES_IN_FULL = 32
_CURVES_LISTED = 16
# It gives the reasons or remarks of at most this many curves.
_MAX_REMARKS = 12
# A curve's name is cut to this width.
_NAME_WIDTH = 24
# An error has this many significant digits, and its value ends at the same decimal place,
_ERROR_DIGITS = 2
# unless that leaves it fewer or more digits than these.
_MIN_VALUE_DIGITS = 3
_MAX_VALUE_DIGITS = 9


def _digits(estimate: Reported) -> int:
    if not (estimate.value and estimate.std_error):
        return _MIN_VALUE_DIGITS + 1
    decades = floor(log10(abs(estimate.value))) - floor(log10(estimate.std_error))
    return min(max(decades + _ERROR_DIGITS, _MIN_VALUE_DIGITS), _MAX_VALUE_DIGITS)


def _bound(estimate: Reported) -> str:
    """Return the one end of an open interval, or a question mark if there is none."""
    if estimate.lower is not None:
        return f"> {figure(estimate.lower)}"
    return "?" if estimate.upper is None else f"< {figure(estimate.upper)}"


def _with_error(estimate: Reported) -> str:
    value = figure(estimate.value, _digits(estimate))
    return f"{value} ± {figure(estimate.std_error, _ERROR_DIGITS)}" if estimate.std_error else value


def _with_interval(estimate: Reported) -> str:
    digits = _digits(estimate)
    value = figure(estimate.value, digits)
    if estimate.lower == estimate.upper:
        return value
    if estimate.lower is None or estimate.upper is None:
        return f"{value} ({_bound(estimate)})"
    return f"{value} ({figure(estimate.lower, digits)} to {figure(estimate.upper, digits)})"


def cell(record: CurveRecord, estimate: Reported, *, with_interval: bool = True) -> str:
    """Return one of a curve's estimates as text, or only its bound if its value means nothing."""
    is_open = estimate.lower is None or estimate.upper is None
    if is_open and estimate.name in record.bounded:
        return _bound(estimate)
    return _with_interval(estimate) if with_interval else _with_error(estimate)


def _label_heading(model: ModelRecord, curves: Curves) -> str:
    return ", ".join(model.schema.names[j] for j in curves.columns)


def listed_curves(curves: Curves) -> Sequence[CurveRecord]:
    """Return the curves that a short table has room for."""
    records = curves.records
    return records if len(records) <= _MAX_CURVES_IN_FULL else records[:_CURVES_LISTED]


def own_estimates(record: CurveRecord, curves: Curves) -> list[Reported]:
    """Return what a curve has of its own: its constants that are not shared, and derived ones."""
    fitted = [each for each in record.constants if not (each.fixed or each.name in curves.shared)]
    return [*fitted, *record.derived]


def _table(
    model: ModelRecord,
    curves: Curves,
    estimates_of: Callable[[CurveRecord], Sequence[Reported]],
    *,
    with_intervals: bool = True,
) -> Table:
    """Return a row for each listed curve. One without estimates has its status in their place."""
    names = list(dict.fromkeys(each.name for own in curves.records for each in estimates_of(own)))
    rows = [[_label_heading(model, curves), *names]]
    for record in listed_curves(curves):
        own = estimates_of(record)
        cells = {each.name: cell(record, each, with_interval=with_intervals) for each in own}
        blank = "-" if record.status == "ok" else record.status
        rows.append([record.name, *(cells.get(name, blank) for name in names)])
    return rows


def estimate_rows(model: ModelRecord, curves: Curves, *, with_intervals: bool) -> Table:
    """Return the table of each curve's own estimates, with their errors or their intervals."""
    own = partial(own_estimates, curves=curves)
    return _table(model, curves, own, with_intervals=with_intervals)


def _with_deviations(rows: Table, curves: Curves) -> Table:
    deviations = [
        each.statistics.residual_sd if each.statistics else None for each in listed_curves(curves)
    ]
    last_column = ["sd", *(figure(each) for each in deviations)]
    return [[*row, last] for row, last in zip(rows, last_column, strict=True)]


def ratio_rows(model: ModelRecord, curves: Curves) -> Table:
    """Return the table of each curve's ratios to the reference, with their intervals."""
    return _table(model, curves, lambda record: record.ratios)


def difference_rows(curves: Curves) -> Table:
    rows = [[each.constant, p_text(each.p_value)] for each in curves.differences]
    return [["same in all curves?", "p-value"], *rows]


def shared_rows(curves: Curves) -> Table:
    """Return the table of the constants that all curves have in common, fixed ones included."""
    first = next((record for record in curves.records if record.constants), None)
    constants = first.constants if first else ()
    return constant_rows(tuple(c for c in constants if c.fixed or c.name in curves.shared))


def _in_parts(rows: Table) -> list[str]:
    """Lay out a table, in several parts side by side with the names if it is too wide for one."""
    rows = [[cut_to(name, _NAME_WIDTH), *cells] for name, *cells in rows]
    name_width, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    parts: list[list[int]] = [[]]
    for position, width in enumerate(widths, 1):
        used = name_width + sum(1 + widths[k - 1] for k in parts[-1])
        if parts[-1] and used + 1 + width > WIDTH:
            parts.append([])
        parts[-1].append(position)
    return [columns([[row[0], *(row[k] for k in part)] for row in rows]) for part in parts]


def curves_summary(model: ModelRecord, curves: Curves) -> str:
    """Return a few sentences on what was fitted to how many curves, and how they fared."""
    counts = Counter(record.status for record in curves.records)
    fates = [
        f"{counts[status]:,} {status}" for status in ("ok", "flat", "failed") if counts[status]
    ]
    are_several = len(curves.records) > 1
    manner = "Each is fitted as if it were alone, with its own noise." if are_several else ""
    if curves.is_global:
        common = joined_by_and([*curves.shared, "one level of noise"])
        manner = f"They are fitted together, and share {common}."
    sentences = [
        f"{model.target}: {counted(len(curves.records), 'curve')} by "
        f"{_label_heading(model, curves)} ({', '.join(fates)}), in "
        f"{counted(model.provenance.rows, 'row')}.",
        manner,
        model.provenance.noise.sentences(),
    ]
    return " ".join(filter(None, sentences))


def remark_lines(curves: Curves) -> list[str]:
    """Return each curve's reason or remarks, those of failed and then of flat curves first."""
    ranks = {"failed": 0, "flat": 1, "ok": 2}
    remarked = sorted(
        (each for each in curves.records if each.reason), key=lambda c: ranks[c.status]
    )
    verbs = {"failed": " failed.", "flat": " is flat.", "ok": ":"}
    lines = [
        f"{each.name}{verbs[each.status]} {str(each.reason).removesuffix('.')}."
        for each in remarked[:_MAX_REMARKS]
    ]
    if len(remarked) > _MAX_REMARKS:
        lines.append(f"The whole table has remarks on {len(remarked) - _MAX_REMARKS:,} more.")
    return lines


def _estimate_blocks(model: ModelRecord, curves: Curves, table_option: str) -> list[str]:
    """Return the table of the curves, with their intervals if there is room for those."""
    rows = estimate_rows(model, curves, with_intervals=True)
    key = "In brackets are 95% intervals."
    if len(_in_parts(rows)) > 1:
        rows = estimate_rows(model, curves, with_intervals=False)
        key = "Each value is given ± its standard error."
    parts = _in_parts(rows)
    with_deviations = _in_parts(_with_deviations(rows, curves))
    if len(with_deviations) == len(parts):
        parts = with_deviations
        key += " The sd is that of the residuals."
    unlisted = len(curves.records) - len(listed_curves(curves))
    lacks = f"the other {unlisted:,} curves" if unlisted else "errors and intervals"
    key += f" For the whole table, with {lacks}, use {table_option}."
    return [*parts[:-1], f"{parts[-1]}\n{paragraph(key)}"]


def curves_text(model: ModelRecord, table_option: str) -> str:
    """Return what a fit of many curves prints. `table_option` tells how to get the whole table."""
    curves = model.curves
    assert curves is not None
    assert model.explanation is not None
    blocks = [
        paragraph(curves_summary(model, curves)),
        "\n".join(formula_paragraph(text, f"{label}: ") for label, text in form_lines(model)),
    ]
    if len(shared := shared_rows(curves)) > 1:
        blocks.append(columns(shared))
    if any(own_estimates(record, curves) for record in curves.records):
        blocks += _estimate_blocks(model, curves, table_option)
    blocks.append("\n".join(paragraph(line, rest="  ") for line in remark_lines(curves)))
    if curves.reference is not None:
        heading = paragraph(f"Ratios to {curves.reference}, with 95% intervals:")
        blocks.append(heading + "\n" + "\n\n".join(_in_parts(ratio_rows(model, curves))))
    if curves.differences:
        key = paragraph("A small p-value shows that the constant differs between the curves.")
        blocks.append(f"{columns(difference_rows(curves))}\n{key}")
    if statistics := model.explanation.statistics:
        blocks.append(columns(statistic_rows(statistics)))
    return "\n\n".join(filter(None, blocks))
