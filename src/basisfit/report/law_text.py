"""A formula model's form, its name and its runners-up as text, for a terminal or a page."""

import numpy as np

from basisfit.expr.parsing import parse
from basisfit.expr.printing import decimal
from basisfit.model.explanation import Alternative
from basisfit.model.model import ModelRecord
from basisfit.tables.cells.convert import date_labels
from basisfit.wording import figure

_CHOSEN = (
    "The form was chosen from these rows. The constants' errors assume that it is right; the "
    "prediction intervals allow for the choice."
)
_NOT_CHOSEN = "These are the likeliest laws, but none of them was better than the model."
_HOW_TO_SELECT = "To fit one of these laws, choose the method law and set the name shown."
# A smaller weight of evidence would be printed as 0.
_LEAST_WEIGHT = 0.005
# One new row tells two laws apart if they differ there by this many of its deviations.
_TELLING_SEPARATION = 2.0


def form_lines(model: ModelRecord) -> list[tuple[str, str]]:
    """Return labelled lines on a formula model's law and form, which can be fitted as it is."""
    explanation = model.explanation
    settings = model.provenance.settings
    if not (explanation and model.function.expression):
        return []
    form = model.function.expression.text
    left = parse(settings["formula"]).left_text if "formula" in settings else None
    lines = [
        ("Law", _law_text(model)),
        ("Form", f"{left} = {form}" if left else form),
        ("Where", settings.get("meanings")),
    ]
    for column, origin in explanation.origins.items():
        lines.append(("Origin", _origin_text(model, column, origin)))
    return [(label, text) for label, text in lines if text]


def _weight_text(weight: float | None) -> str:
    if weight is None:
        return "-"
    return "<0.01" if weight < _LEAST_WEIGHT else f"{weight:.2f}"


def _law_text(model: ModelRecord) -> str | None:
    """Return the title of a named law, with its weight of evidence if it was chosen."""
    assert model.explanation is not None
    settings = model.provenance.settings
    title = settings.get("title", model.explanation.law)
    if title and "weight" in settings:
        return f"{title}, with a weight of evidence of {_weight_text(settings['weight'])}"
    return title if model.explanation.law else None


def _origin_text(model: ModelRecord, column: str, origin: float) -> str:
    if model.schema.columns[model.schema.names.index(column)].kind != "date":
        return f"{column} is counted from {decimal(origin)}."
    return f"{column} is counted in seconds from {date_labels(np.array([origin]))[0]} UTC."


def _label(alternative: Alternative) -> str:
    """Return an alternative's form, after the setting that selects it and its title."""
    if not alternative.law:
        return alternative.form
    title = f", {alternative.title}" if alternative.title else ""
    return f"name={alternative.law}{title}: {alternative.form}"


def alternative_rows(alternatives: tuple[Alternative, ...]) -> list[list[str]]:
    """Return the table of the other laws, with its headings."""
    rows = [
        [
            _label(each),
            _weight_text(each.weight),
            f"{each.parameters}",
            figure(each.held_out_rmse),
            "yes" if each.tied else "no",
        ]
        for each in alternatives
    ]
    headings = ["alternative", "weight", "constants", "held-out RMSE", "tied"]
    if any(each.held_out_rmse is not None for each in alternatives):
        return [headings, *rows]
    unmeasured = headings.index("held-out RMSE")
    return [row[:unmeasured] + row[unmeasured + 1 :] for row in (headings, *rows)]


def _tie_text(tied: Alternative) -> str:
    """Say that the rows cannot tell the model from its closest rival, and what would."""
    text = "The rows cannot tell it from the tied forms, which may differ beyond them."
    if tied.measure_at is None or tied.separation is None:
        return text
    place = ", ".join(f"{name} = {decimal(value)}" for name, value in tied.measure_at.items())
    rival = f"the {tied.title}" if tied.title else tied.form
    if tied.separation >= _TELLING_SEPARATION:
        return f"{text} A measurement at {place} would tell it from {rival}."
    return f"{text} Measurements at {place} would best tell it from {rival}, but it takes several."


def alternatives_remark(model: ModelRecord, *, how_to_select: bool = True) -> str:
    """Say how the model came to beat the listed laws, and how to tell it from a tied one."""
    assert model.explanation is not None
    alternatives = model.explanation.alternatives
    is_law = model.function.expression is not None and bool(model.function.expression.inputs)
    sentences = [_CHOSEN if is_law else _NOT_CHOSEN]
    sentences += [_tie_text(each) for each in alternatives if each.tied][:1]
    if how_to_select and any(each.law for each in alternatives):
        sentences.append(_HOW_TO_SELECT)
    return " ".join(sentences)
