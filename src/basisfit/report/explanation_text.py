"""A model's explanation as text: the audit, the formula, and what each input does."""

import numpy as np

from basisfit.model.explanation import UNMEASURED, Audit, Effect, ExplanationRecord
from basisfit.model.lowering.cost import cost_of
from basisfit.model.lowering.program import lower
from basisfit.model.model import ModelRecord
from basisfit.report.experiment_text import (
    alias_chains,
    anova_key,
    anova_rows,
    screening_key,
    screening_rows,
)
from basisfit.report.law_text import alternative_rows, alternatives_remark, form_lines
from basisfit.report.statistics_text import (
    constant_rows,
    derived_key,
    derived_rows,
    statistic_rows,
    statistics_remarks,
)
from basisfit.report.terms_text import MAX_ROWS_LISTED, term_tables, terms_key
from basisfit.report.text import columns, formula_lines, formula_paragraph, paragraph
from basisfit.wording import counted, figure

EFFECT_HEADINGS = ("input", "share of variance", "lowest", "highest")
# A smaller share of the variance is rounding error.
_LEAST_SHARE = 1e-12
# The sparkline of an effect has this many characters, chosen from these.
_SPARKLINE_WIDTH = 16
_BARS = "▁▂▃▄▅▆▇█"
# So much of a category's label fits in the place of a sparkline.
_LABEL_WIDTH = 10


def audit_rows(audit: Audit) -> list[list[str]]:
    return [
        ["coefficients", f"{audit.count}"],
        ["max|w|", figure(audit.max_abs_coefficient)],
        ["norm of w", figure(audit.coefficient_norm)],
        ["effective degrees of freedom", f"{audit.effective_degrees_of_freedom:.1f}"],
        ["condition number", figure(audit.condition_number)],
        ["size of the terms over their sum", figure(audit.cancellation)],
        ["change under resampling", f"{audit.instability:.1%}"],
    ]


def readability(audit: Audit) -> str:
    """Say whether a model's coefficients can be read, and if not, why."""
    if audit.readable:
        return "Readable: its terms are few, distinct and stable."
    return f"Not readable: {'; '.join(audit.reasons)}."


def nonzero_effects(explanation: ExplanationRecord) -> list[Effect]:
    """Return the effects of the inputs that move the prediction, the largest first."""
    return [effect for effect in explanation.effects if effect.share > _LEAST_SHARE]


def effect_cells(effect: Effect) -> list[str]:
    """Return the cells under `EFFECT_HEADINGS`."""
    return [effect.input, f"{effect.share:.1%}", figure(min(effect.y)), figure(max(effect.y))]


def interaction_rows(explanation: ExplanationRecord) -> list[list[str]]:
    rows = [[" with ".join(pair.inputs), f"{pair.share:.1%}"] for pair in explanation.interactions]
    return [["interaction", "share of variance"], *rows]


def _sparkline(effect: Effect) -> str:
    """Return an effect's curve in block characters, or the highest level of a category."""
    if effect.labels:
        highest = effect.labels[int(np.argmax(effect.y))]
        return f"{highest[:_LABEL_WIDTH]} is top"
    x = np.linspace(effect.x[0], effect.x[-1], _SPARKLINE_WIDTH)
    heights = np.interp(x, effect.x, effect.y)
    steps = (heights - heights.min()) / (np.ptp(heights) or 1) * (len(_BARS) - 1)
    return "".join(_BARS[round(step)] for step in steps)


def _table(rows: list[list[str]], key: str) -> str:
    return f"{columns(rows)}\n{paragraph(key)}".rstrip()


def _derived(explanation: ExplanationRecord) -> list[str]:
    """Return the table of derived quantities, if there are any."""
    derived = explanation.derived
    return [_table(derived_rows(derived), derived_key(derived))] if derived else []


def _aliases(explanation: ExplanationRecord) -> list[str]:
    """Return the terms that the design cannot tell apart, if there are any."""
    chains = [paragraph(chain, "  ", "    ") for chain in alias_chains(explanation)]
    return ["\n".join(["Aliases, apart from their signs:", *chains])] if chains else []


def _estimates(model: ModelRecord, explanation: ExplanationRecord) -> list[str]:
    """Return the tables of constants, terms, statistics and alternatives that the model has."""
    blocks = []
    if explanation.screening:
        blocks.append(_table(screening_rows(explanation), screening_key(explanation)))
    blocks += _aliases(explanation)
    if explanation.constants:
        blocks.append(columns(constant_rows(explanation.constants)))
    if explanation.terms:
        key = terms_key(explanation)
        if len(explanation.terms) > MAX_ROWS_LISTED:
            key += f" The JSON lists all {len(explanation.terms)} terms."
        tables = term_tables(model)
        blocks += map(columns, tables[:-1])
        blocks.append(_table(tables[-1], key.strip()))
    blocks += _derived(explanation)
    if explanation.anova:
        blocks.append(_table(anova_rows(explanation), anova_key(explanation)))
    statistics = explanation.statistics
    if statistics:
        blocks.append(_table(statistic_rows(statistics), statistics_remarks(model, statistics)))
    if explanation.alternatives:
        blocks.append(_alternatives(model, explanation))
    return blocks


def _alternatives(model: ModelRecord, explanation: ExplanationRecord) -> str:
    """Lay out the alternatives. A form is too long for a cell, so it follows its figures."""
    rows = alternative_rows(explanation.alternatives)
    figures = columns([row[1:] for row in rows], left=0).splitlines()
    lines = [formula_paragraph(row[0], f"{own}  ") for own, row in zip(figures, rows, strict=True)]
    return "\n".join([*lines, paragraph(alternatives_remark(model))])


def _effects(explanation: ExplanationRecord) -> list[str]:
    """Return the tables of effects and of interactions, without any that is empty."""
    effects = [[*EFFECT_HEADINGS, "effect, low to high"]]
    for effect in nonzero_effects(explanation)[:MAX_ROWS_LISTED]:
        effects.append([*effect_cells(effect), _sparkline(effect)])
    return [columns(table) for table in (effects, interaction_rows(explanation)) if len(table) > 1]


def _cost_sentence(model: ModelRecord) -> str:
    cost = cost_of(lower(model).prediction)
    work = counted(cost.operations, "operation")
    if cost.calls:
        work += f", {counted(cost.calls, 'call')} of math functions included"
    return f"One prediction in C takes {cost.bytes:,} bytes of constants and {work}."


def summary_text(model: ModelRecord) -> str:
    """Return a paragraph on the model's method, size and error, and on what it guarantees."""
    provenance = model.provenance
    formula = model.explanation.formula if model.explanation else None
    size = counted(model.parameters, "parameter")
    if formula and not model.function.expression and formula.term_count > model.parameters:
        size += f", which multiply out to {formula.term_count} terms"
    error = UNMEASURED
    if provenance.error_is_measured:
        manner = ", weighted like the rows" if model.uncertainty.follows_weights else ""
        error = f"Held-out RMSE {figure(provenance.held_out_rmse)}{manner}."
    sentences = [
        f"{model.target}: {model.method} with {size} ({model.stored} numbers stored), fitted to "
        f"{provenance.rows:,} rows.",
        error,
        *model.promises(str),
    ]
    if provenance.worst_error:
        sentences.append(_cost_sentence(model))
    return paragraph(" ".join(sentences))


def _formula(model: ModelRecord, explanation: ExplanationRecord) -> list[str]:
    """Return the model's form with named constants, and then its formula with their values."""
    blocks = []
    form = [formula_paragraph(text, f"{label}: ") for label, text in form_lines(model)]
    if form:
        blocks.append("\n".join(form))
    formula = explanation.formula
    if formula:
        blocks.append(formula_lines(model.target, formula.short, formula.symbols))
        if model.output.limits:
            blocks.append("The model holds this formula's value within the target's range.")
    return blocks


def fit_text(model: ModelRecord) -> str:
    """Return what a fit prints: the formula, and with least squares, the statistics."""
    explanation = model.explanation
    assert explanation is not None
    estimates = _estimates(model, explanation) if explanation.statistics else _derived(explanation)
    if explanation.alternatives and not explanation.statistics:
        estimates.append(_alternatives(model, explanation))
    return "\n\n".join([summary_text(model), *_formula(model, explanation), *estimates])


def explanation_text(model: ModelRecord) -> str:
    """Return a model's whole explanation: its formula, estimates, audit and effects."""
    explanation = model.explanation
    assert explanation is not None
    blocks = [*_formula(model, explanation), *_estimates(model, explanation)]
    if not model.function.expression:
        audit = columns([["audit", ""], *audit_rows(explanation.audit)])
        blocks = [paragraph(readability(explanation.audit)), *blocks, audit]
    return "\n\n".join([summary_text(model), *blocks, *_effects(explanation)])
