"""Comparisons and explanations as rich tables, which take their colours from the notebook."""

from collections.abc import Sequence

from basisfit.contest.results import Results
from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.report.curves_tables import common_tables, curve_table
from basisfit.report.curves_text import curves_summary, listed_curves
from basisfit.report.explanation_text import readability, summary_text
from basisfit.report.law_text import form_lines
from basisfit.report.markup import render


def results_html(results: Results) -> str:
    """Return a study's verdicts and tables."""
    return render("comparison.html", results=results)


def explanation_html(model: ModelRecord) -> str:
    """Return a model's formula, estimates, effects and audit."""
    assert model.explanation is not None
    return render(
        "explanation.html",
        model=model,
        form=form_lines(model),
        summary=summary_text(model).replace("\n", " "),
        readability="" if model.function.expression else readability(model.explanation.audit),
    )


def fit_html(model: ModelRecord, notes: Sequence[Note], changes: str | None) -> str:
    """Return what `fit` prints, as tables. `changes` is the text on a fit like an earlier one."""
    return render(
        "fit.html",
        model=model,
        form=form_lines(model),
        summary=summary_text(model).replace("\n", " "),
        notes=notes,
        changes=changes,
    )


def curves_html(model: ModelRecord, notes: Sequence[Note] = (), changes: str | None = None) -> str:
    """Return what a fit of many curves prints, as tables."""
    curves = model.curves
    assert curves is not None
    records = listed_curves(curves)
    return render(
        "curves_notebook.html",
        summary=curves_summary(model, curves),
        form=form_lines(model),
        table=curve_table(model, records),
        unlisted=len(curves.records) - len(records),
        common_tables=common_tables(model),
        notes=notes,
        changes=changes,
    )
