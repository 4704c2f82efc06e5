"""A formula model's form, its name and its runners-up as text, for a terminal or a page."""

import numpy as np

from basisfit.expr.parsing import parse
from basisfit.expr.printing import decimal
from basisfit.model.explanation import Alternative
from basisfit.model.model import ModelRecord
from basisfit.tables.cells.convert import date_labels
from basisfit.wording import figure

_SEARCHED = (
    "A search chose this form. The constants' errors take it as given; the held-out RMSE allows "
    "for the search."
)


def form_lines(model: ModelRecord) -> list[tuple[str, str]]:
    """Return labelled lines on a formula model's law and form, which can be fitted as it is."""
    explanation = model.explanation
    settings = model.provenance.settings
    if not (explanation and model.function.expression):
        return []
    form = model.function.expression.text
    left = parse(settings["formula"]).left_text if "formula" in settings else None
    lines = [
        ("Law", explanation.law),
        ("Form", f"{left} = {form}" if left else form),
        ("Where", settings.get("meanings")),
    ]
    for column, origin in explanation.origins.items():
        lines.append(("Origin", _origin_text(model, column, origin)))
    return [(label, text) for label, text in lines if text]


def _origin_text(model: ModelRecord, column: str, origin: float) -> str:
    if model.schema.columns[model.schema.names.index(column)].kind != "date":
        return f"{column} is counted from {decimal(origin)}."
    return f"{column} is counted in seconds from {date_labels(np.array([origin]))[0]} UTC."


def alternative_rows(alternatives: tuple[Alternative, ...]) -> list[list[str]]:
    rows = [
        [
            f"{each.law}: {each.form}" if each.law else each.form,
            f"{each.parameters}",
            figure(each.held_out_rmse),
            "yes" if each.tied else "no",
        ]
        for each in alternatives
    ]
    return [["alternative", "constants", "held-out RMSE", "tied"], *rows]


def alternatives_remark(model: ModelRecord) -> str:
    """Say that a search chose the form, and whether the rows can tell it from the others."""
    assert model.explanation is not None
    tied = [each for each in model.explanation.alternatives if each.tied]
    if any(each.parameters <= model.parameters for each in tied):
        return (
            f"{_SEARCHED} The rows cannot tell it from the tied forms, which may differ beyond "
            "them: go by what you know, or measure over a wider range."
        )
    if tied:
        return f"{_SEARCHED} The rows cannot tell it from the tied forms, but those are longer."
    return _SEARCHED
