"""A model's explanation as text: the audit, the formula, and what each input does."""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.model.explanation import UNMEASURED, Audit, Effect, ExplanationRecord, Term
from basisfit.model.lowering.cost import cost_of
from basisfit.model.lowering.program import lower
from basisfit.model.model import ModelRecord
from basisfit.report.law_text import alternative_rows, alternatives_remark, form_lines
from basisfit.report.statistics_text import (
    ERROR_HEADINGS,
    constant_rows,
    error_cells,
    statistic_rows,
    statistics_remarks,
)
from basisfit.report.text import columns, formula_lines, formula_paragraph, paragraph
from basisfit.wording import counted, figure

_BARS = "▁▂▃▄▅▆▇█"
MOST_LISTED = 30
_CAUTION = "Standard errors take the choice of terms as given, so they ignore the selection."
_OPTIMISTIC = (
    "A search chose these terms. Their errors, intervals and p-values ignore the selection, so "
    "they are optimistic."
)


def term_label(term: Term, origins: Mapping[str, float] | None = None) -> str:
    def less(name: str) -> str:
        origin = (origins or {}).get(name, 0)
        return f"({name} {'-' if origin > 0 else '+'} {abs(origin):.15g})" if origin else name

    if term.center is not None and term.width is not None:
        axes = (f"{name} {c:.5g} (width {term.width[name]:.3g})" for name, c in term.center.items())
        return "bump at " + ", ".join(axes)
    if term.input is not None:
        return f"wave in {less(term.input)}, period {term.period:.6g}, phase {term.phase:.3f}"
    powers = (less(name) + f"^{power}" * (power > 1) for name, power in (term.powers or {}).items())
    return " * ".join(powers) or "constant"


def _digits(model: ModelRecord, terms: Sequence[Term]) -> int:
    """As many as it takes for raw powers, which may cancel, to give the curve."""
    reach = {model.schema.names[b.column]: max(map(abs, b.seen)) for b in model.support.bounds}
    sizes = [
        abs(term.coefficient)
        * np.prod([np.float64(reach.get(n, 1)) ** p for n, p in term.powers.items()])
        for term in terms
        if term.powers is not None
    ]
    return int(np.clip(6 + np.log10(max([*sizes, 1e-300]) / model.output.scale), 7, 17))


def term_tables(model: ModelRecord) -> list[list[list[str]]]:
    """The coded or centred terms, if there are any, and then those in raw inputs."""
    explanation = model.explanation
    assert explanation is not None
    tables = [
        ("coded term", explanation.coded_terms, None, 7)
        if explanation.coded_terms
        else ("centred term", explanation.centred_terms, explanation.origins, 7),
        ("term", explanation.terms, None, _digits(model, explanation.terms)),
    ]
    shown = len(ERROR_HEADINGS) if explanation.statistics else 1
    return [
        [[heading, "coefficient", *ERROR_HEADINGS[:shown]]]
        + [
            [
                term_label(t, origins),
                figure(t.coefficient, digits),
                *error_cells(t.coefficient, t)[:shown],
            ]
            for t in terms[:MOST_LISTED]
        ]
        for heading, terms, origins, digits in tables
        if terms
    ]


def terms_key(explanation: ExplanationRecord) -> str:
    """How to read the tables of terms."""
    statistics, coding = explanation.statistics, explanation.coding.items()
    codes = [f"({name} - {c.center:.10g})/{c.step:.10g}".replace("- -", "+ ") for name, c in coding]
    key = [f"Coded inputs are {', '.join(codes)}."] * bool(codes)
    if not statistics or statistics.searched:
        key.append(_OPTIMISTIC if statistics else _CAUTION)
    if statistics and any(t.std_error and t.lower is None for t in explanation.terms):
        key.append("The rows cannot separate the terms that have no interval: they are aliased.")
    return " ".join(key)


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
    if audit.readable:
        return "Readable: its terms are few, distinct and stable."
    return f"Not readable: {'; '.join(audit.reasons)}."


def _sketch(effect: Effect) -> str:
    if effect.labels:
        return f"{effect.labels[int(np.argmax(effect.y))][:10]} is top"
    heights = np.interp(np.linspace(effect.x[0], effect.x[-1], 16), effect.x, effect.y)
    steps = (heights - heights.min()) / (np.ptp(heights) or 1) * (len(_BARS) - 1)
    return "".join(_BARS[round(step)] for step in steps)


def _table(rows: list[list[str]], key: str) -> str:
    return f"{columns(rows)}\n{paragraph(key)}".rstrip()


def _estimates(model: ModelRecord, explanation: ExplanationRecord) -> list[str]:
    blocks = [columns(constant_rows(explanation.constants))] if explanation.constants else []
    if explanation.terms:
        key, (*first, last) = terms_key(explanation), term_tables(model)
        if len(explanation.terms) > MOST_LISTED:
            key += f" The JSON lists all {len(explanation.terms)} terms."
        blocks += [*map(columns, first), _table(last, key.strip())]
    if statistics := explanation.statistics:
        blocks.append(_table(statistic_rows(statistics), statistics_remarks(model, statistics)))
    return [*blocks, _alternatives(model, explanation)] if explanation.alternatives else blocks


def _alternatives(model: ModelRecord, explanation: ExplanationRecord) -> str:
    """A form is too long for a cell, so it follows its figures and may wrap."""
    rows = alternative_rows(explanation.alternatives)
    figures = columns([row[1:] for row in rows], 0).splitlines()
    lines = [formula_paragraph(row[0], f"{own}  ") for own, row in zip(figures, rows, strict=True)]
    return "\n".join([*lines, paragraph(alternatives_remark(model))])


def _effects(explanation: ExplanationRecord) -> list[str]:
    rows = [
        [e.input, f"{e.share:.1%}", figure(min(e.y)), figure(max(e.y)), _sketch(e)]
        for e in explanation.effects[:MOST_LISTED]
        if e.share > 1e-12
    ]
    pairs = [[" with ".join(pair.inputs), f"{pair.share:.1%}"] for pair in explanation.interactions]
    heading = ["input", "share of variance", "lowest", "highest", "effect, low to high"]
    tables = [heading, *rows], [["interaction", "share of variance"], *pairs]
    return [columns(table) for table in tables if len(table) > 1]


def summary_text(model: ModelRecord) -> str:
    made, formula = model.provenance, model.explanation.formula if model.explanation else None
    size = counted(model.parameters, "parameter")
    if formula and not model.function.expression and formula.term_count > model.parameters:
        size += f", which multiply out to {formula.term_count} terms"
    claim = f"Held-out RMSE {figure(made.held_out_rmse)}."
    sentences = [
        f"{model.target}: {model.method} with {size} ({model.stored} numbers stored), fitted to "
        f"{made.rows:,} rows. {claim if made.error_is_measured else UNMEASURED}",
        *model.promises(str),
    ]
    if made.worst_error:
        cost = cost_of(lower(model).prediction)
        calls = f", {counted(cost.calls, 'call')} of math functions included" * bool(cost.calls)
        sentences.append(
            f"One prediction in C takes {cost.bytes:,} bytes of constants and "
            f"{counted(cost.operations, 'operation')}{calls}."
        )
    return paragraph(" ".join(sentences))


def _formula(model: ModelRecord, explanation: ExplanationRecord) -> list[str]:
    formula = explanation.formula
    form = "\n".join(formula_paragraph(text, f"{label}: ") for label, text in form_lines(model))
    written = formula and formula_lines(model.target, formula.short, formula.symbols)
    if written and model.output.limits:
        written += "\n\nThe model holds this formula's value within the target's range."
    return [block for block in (form, written) if block]


def fit_text(model: ModelRecord) -> str:
    """What `fit` prints: the formula, and with least squares, the statistics."""
    explanation = model.explanation
    assert explanation is not None
    estimates = _estimates(model, explanation) if explanation.statistics else []
    return "\n\n".join([summary_text(model), *_formula(model, explanation), *estimates])


def explanation_text(model: ModelRecord) -> str:
    explanation = model.explanation
    assert explanation is not None
    blocks = [*_formula(model, explanation), *_estimates(model, explanation)]
    if not model.function.expression:
        audit = columns([["audit", ""], *audit_rows(explanation.audit)])
        blocks = [paragraph(readability(explanation.audit)), *blocks, audit]
    return "\n\n".join([summary_text(model), *blocks, *_effects(explanation)])
