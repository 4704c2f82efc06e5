"""A model's account of itself as text: the audit, the formula, and what each input does."""

import numpy as np

from basisfit.model.account import Account, Audit, Effect, Term
from basisfit.model.model import Model
from basisfit.report.text import columns, figure, formula_lines, paragraph
from basisfit.tables.remarks import counted

_BARS = "▁▂▃▄▅▆▇█"
MOST_LISTED = 30
CAUTION = "Standard errors take the choice of terms as given, so they ignore the selection."


def term_label(term: Term) -> str:
    if term.center is not None and term.width is not None:
        axes = (f"{name} {c:.5g} (width {term.width[name]:.3g})" for name, c in term.center.items())
        return "bump at " + ", ".join(axes)
    if term.period is not None:
        return f"wave in {term.input}, period {term.period:.6g}, phase {term.phase:.3f}"
    powers = (name + f"^{power}" * (power > 1) for name, power in (term.powers or {}).items())
    return " * ".join(powers) or "constant"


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


def _terms(account: Account) -> list[str]:
    if not account.terms:
        return []
    listed = account.terms[:MOST_LISTED]
    rows = [[term_label(t), figure(t.coefficient, 7), figure(t.std_error)] for t in listed]
    caution = CAUTION
    if len(listed) < len(account.terms):
        caution += f" --json lists all {len(account.terms)} terms."
    return [columns([["term", "coefficient", "std error"], *rows]) + "\n" + paragraph(caution)]


def _effects(account: Account) -> list[str]:
    rows = [
        [e.input, f"{e.share:.1%}", figure(min(e.y)), figure(max(e.y)), _sketch(e)]
        for e in account.effects[:MOST_LISTED]
        if e.share > 1e-12
    ]
    pairs = [[" with ".join(pair.inputs), f"{pair.share:.1%}"] for pair in account.interactions]
    heading = ["input", "share of variance", "lowest", "highest", "effect, low to high"]
    tables = [heading, *rows], [["interaction", "share of variance"], *pairs]
    return [columns(table) for table in tables if len(table) > 1]


def summary_text(model: Model) -> str:
    made = model.provenance
    return paragraph(
        f"{model.target}: {model.method} with {counted(model.parameters, 'parameter')} "
        f"({model.stored} numbers stored), fitted to {made.rows:,} rows. "
        f"Held-out RMSE {figure(made.held_out_rmse)}."
    )


def explanation_text(model: Model) -> str:
    account = model.account
    assert account is not None
    blocks = [summary_text(model), paragraph(readability(account.audit))]
    if formula := account.formula:
        blocks.append(formula_lines(model.target, formula.short, formula.symbols))
    blocks += _terms(account)
    blocks += [columns([["audit", ""], *audit_rows(account.audit)]), *_effects(account)]
    return "\n\n".join(blocks)
