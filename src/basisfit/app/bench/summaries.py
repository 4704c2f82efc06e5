"""A result in the words and tables that the command prints, sorted by how soon they are needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from msgspec.structs import replace as changed

from basisfit.api.model import record_of
from basisfit.api.result import FitResult
from basisfit.app.answers import Rival, Summary
from basisfit.app.bench.using import sliders_of
from basisfit.plot.fits.inputs import target_title
from basisfit.report import curves_text
from basisfit.report.cautions import cautions, routine_notes
from basisfit.report.law_text import alternative_rows, alternatives_remark, form_lines
from basisfit.report.model_tables import constant_tables, detail_tables
from basisfit.report.statistics_text import (
    constant_rows,
    statistic_rows,
)
from basisfit.report.tables import Table, table_of
from basisfit.report.terms_text import term_tables, terms_key
from basisfit.wording import counted, figure, listed

# A table in view ends with the interval. Any p-values and twin solutions are among the details.
_COLUMNS_IN_VIEW = 5
# The page lists these rows itself, each with a button that brings it back.
_LEFT_OUT = "left-out-on-request"
# The table of curves is for sorting and comparing. An opened curve has all its digits.
_DIGITS_OF_CURVES = 4
_DIGITS_OF_R2 = 5
# With more constants in all, those of a curve come into view when it is opened.
_MAX_CONSTANTS_IN_VIEW = 8
_TITLES = {
    "formula": "Your formula",
    "law": "A formula found by search",
    "mean": "The mean: no trend was found",
    "linear": "Linear model",
    "quadratic": "Quadratic model",
    "gp": "Gaussian process",
    "rbf": "Radial basis functions",
    "mlp": "Neural network",
}


def _in_view(rows: Sequence[Sequence[str]]) -> Table:
    return table_of([row[:_COLUMNS_IN_VIEW] for row in rows])


def _quality(result: FitResult) -> str:
    provenance = record_of(result).provenance
    statistics = record_of(result).explanation.statistics  # type: ignore[union-attr]
    parts = [counted(provenance.rows, "row")]
    if statistics:
        shown = ("R²", "residual sd", "chi-squared")
        rows = statistic_rows(statistics)
        parts += [f"{name} {text}" for name, text in rows if name in shown and text != "-"]
    if provenance.error_is_measured:
        parts.append(f"held-out RMSE {figure(provenance.held_out_rmse)}")
    return f"{', '.join(parts)}. {provenance.noise.sentences() or ''}".strip()


def _tables(result: FitResult) -> tuple[list[Table], list[Table]]:
    """Return the tables that are in view, and those that are folded away."""
    model = record_of(result)
    explanation = model.explanation
    assert explanation is not None
    in_view, folded = [], []
    for table in constant_tables(model):
        if table.headings[0] == "constant":
            in_view.append(_in_view(constant_rows(explanation.constants)))
            folded.append(table)
        else:
            in_view.append(table)
    if not explanation.screening:
        # The first table has any coded terms, whose intervals say more than those of raw powers.
        key = terms_key(explanation)
        in_view[:0] = [replace(_in_view(rows), key=key) for rows in term_tables(model)[:1]]
    details = detail_tables(model)
    # The alternatives come last, and have their own place on the page.
    return in_view, [*(details[:-1] if explanation.alternatives else details), *folded]


def _common(result: FitResult) -> Summary:
    """Return what one fit and many curves have alike."""
    model = record_of(result)
    lines = dict(form_lines(model))
    lines.pop("Law", None)
    usual = result.law or _TITLES.get(result.method, result.method.replace("-", " "))
    title = model.provenance.settings.get("title") or usual
    names = (name.partition("[")[0] for name in result.constants)
    return Summary(
        title=title[0].upper() + title[1:],
        target=target_title(model),
        law=result.law,
        form=lines.pop("Form", ""),
        meanings=list(lines.values()),
        cautions=[each for each in cautions(model) if getattr(each, "code", "") != _LEFT_OUT],
        notes=list(routine_notes(result.notes)),
        constants=tuple(dict.fromkeys(names)),
        noise=model.provenance.noise.kind,
        sliders=sliders_of(result),
    )


def _single(result: FitResult) -> Summary:
    model = record_of(result)
    assert model.explanation is not None
    summary = _common(result)
    formula = model.explanation.formula
    if formula and not summary.form:
        meanings = [f"{symbol} is {meaning}." for symbol, meaning in formula.symbols.items()]
        summary = replace(summary, equation=formula.short, meanings=meanings)
    estimates, details = _tables(result)
    weights = (row[1] for row in alternative_rows(model.explanation.alternatives)[1:])
    rivals = [
        Rival(each.law, each.title, each.form, weight, figure(each.held_out_rmse), each.tied)
        for each, weight in zip(model.explanation.alternatives, weights, strict=True)
    ]
    remarks = [alternatives_remark(model, how_to_select=False)]
    if (weight := model.provenance.settings.get("weight")) is not None:
        remarks.insert(0, f"The law that is shown has a weight of evidence of {weight:.2f}.")
    return replace(
        summary,
        estimates=estimates,
        details=details,
        quality=_quality(result),
        rivals=rivals,
        rivals_remark=" ".join(remarks),
    )


def _curve_values(result: FitResult) -> pl.DataFrame:
    """Return the table of curves without the errors, and without what all have in common."""
    model = record_of(result)
    curves = model.curves
    assert curves is not None
    frame = result.table()
    labels = frame.columns[: len(curves.columns)]
    own = (each.name for one in curves.records for each in curves_text.own_estimates(one, curves))
    names = [name for name in dict.fromkeys([*own, "r2"]) if name in frame and name not in labels]
    digits = dict.fromkeys(names, _DIGITS_OF_CURVES) | {"r2": _DIGITS_OF_R2}
    values = [frame[name].round_sig_figs(digits[name]) for name in names]
    are_all_ok = all(each.status == "ok" for each in curves.records)
    status = [] if are_all_ok else [frame.to_series(len(labels))]
    return pl.DataFrame([*(frame[name] for name in labels), *status, *values])


def _unfitted(records: Sequence[Any]) -> Iterator[str]:
    for status in ("failed", "flat"):
        if names := [each.name for each in records if each.status == status]:
            yield f"{status.title()}: {listed(names)}. Open a curve to see why."


def _many(result: FitResult) -> Summary:
    model = record_of(result)
    curves = model.curves
    assert curves is not None
    assert model.explanation is not None
    shared = _in_view(curves_text.shared_rows(curves))
    estimates = [replace(shared, headings=["in all curves", *shared.headings[1:]])]
    if curves.reference is not None:
        key = f"Ratios to {curves.reference}, with 95% intervals."
        estimates.append(table_of(curves_text.ratio_rows(model, curves), key))
    key = "A small p-value shows that the constant differs between the curves."
    details = [table_of(curves_text.difference_rows(curves), key)]
    own = [
        changed(each, name=f"{each.name}[{record.name}]")
        for record in curves.records
        for each in record.constants
        if not (each.fixed or each.name in curves.shared)
    ]
    # A constant that is only bounded needs the words of the fuller table.
    if len(own) <= _MAX_CONSTANTS_IN_VIEW and not any(each.bounded for each in curves.records):
        estimates.insert(0, _in_view(constant_rows(tuple(own))))
    else:
        rows = curves_text.estimate_rows(model, curves, with_intervals=True)
        details.insert(0, table_of(rows, "In brackets are 95% intervals."))
    if statistics := model.explanation.statistics:
        details.append(table_of(statistic_rows(statistics)))
    summary = _common(result)
    return replace(
        summary,
        estimates=estimates,
        details=details,
        quality=curves_text.curves_summary(model, curves),
        cautions=[*_unfitted(curves.records), *summary.cautions],
        notes=[*curves_text.remark_lines(curves), *summary.notes],
        curves=_curve_values(result),
        curve_names=tuple(result.curves),
    )


def summary_of(result: FitResult) -> Summary:
    return _many(result) if result.curves else _single(result)


def curve_summary(curve: Any) -> Summary:
    """Return the summary of one of many curves, which may have failed."""
    if curve.status == "failed":
        return Summary(curve.name, cautions=[curve.reason], has_model=False)
    summary = _single(curve)
    reasons = [curve.reason] if curve.status == "flat" else []
    return replace(summary, title=curve.name, cautions=[*reasons, *summary.cautions])
