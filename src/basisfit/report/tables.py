"""The tables of the page and of notebooks, as text in cells. Templates do the escaping."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from basisfit.contest.phrases import error_at_size, finished, r_squared, rmse, standing
from basisfit.contest.results import Result, Setup
from basisfit.inference.explanation import audit as limits
from basisfit.model.model import ModelRecord
from basisfit.plot.palette import colour_of
from basisfit.report.explanation_text import MOST_LISTED, audit_rows, term_tables, terms_key
from basisfit.report.law_text import alternative_rows, alternatives_remark
from basisfit.report.statistics_text import constant_rows, statistic_rows, statistics_remarks
from basisfit.wording import figure


@dataclass(frozen=True)
class Row:
    """`flagged` holds the positions of cells that are past a limit."""

    name: str
    cells: Sequence[str]
    colour: str | None = None
    tag: str = ""
    flagged: Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    """`headings` opens with that of the names. `key` says how to read the columns."""

    headings: Sequence[str]
    rows: Sequence[Row]
    key: str = ""


def _row(name: str, result: Result, cells: Sequence[str]) -> Row:
    return Row(name, cells, colour_of(name), standing(name, result))


def ranking_table(result: Result, setup: Setup) -> Table:
    against_truth, rows = setup.kind == "experiment", []
    for name, method in finished(result).items():
        errors, wins = [mse**0.5 for mse in method.test_mse], method.wins or {}
        cells = [
            f"{method.parameters:,}",
            f"{method.stored:,}",
            figure(rmse(method), 4),
            figure(stdev(errors), 2) if len(errors) > 1 else "-",
            figure(fmean(method.train_mse) ** 0.5) if against_truth else r_squared(method),
            f"{wins[result.verdict.best]}/{len(errors)}" if result.verdict.best in wins else "-",
            f"{fmean(method.fit_seconds):.2f}",
        ]
        rows.append(_row(name, result, cells))
    fifth = "train RMSE" if against_truth else "R²"
    where = "against the truth, on fresh rows" if against_truth else "on held-out rows"
    key = (
        f"RMSE is the typical error {where}, in the target's units, and sd its spread over the "
        "repeats. Params are the numbers fitted to the target; stored are all that a prediction "
        "needs. Wins are the repeats in which a method beat the best."
    )
    if result.verdict.tied:
        key += " A tied method cannot be told from the best."
    if any(row.tag == "reference" for row in rows):
        key += " A reference is outside the budget, and is shown for context."
    return Table(["method", "params", "stored", "RMSE", "± sd", fifth, "wins", "fit s"], rows, key)


def size_table(results: Sequence[Result]) -> Table:
    """The results are one target's, by rising budget."""
    rows = [
        Row(name, [error_at_size(result.methods[name]) for result in results], colour_of(name))
        for name, method in results[-1].methods.items()
        if method.kind != "reference"
    ]
    headings = ["method", *(f"budget {result.budget}" for result in results)]
    return Table(headings, rows, "Each cell is the RMSE, with the parameters used in brackets.")


def interval_table(result: Result) -> Table:
    rows = []
    for name, method in finished(result).items():
        if method.coverage is not None:
            rough = method.log_evidence is not None and not method.evidence_is_exact
            cells = [
                f"{method.coverage:.1%}",
                figure(method.interval_width),
                figure(method.log_likelihood),
                "≈ " * rough + figure(method.log_evidence),
            ]
            rows.append(_row(name, result, cells))
    key = (
        "Of intervals that keep their promise, the narrower are better. Log likelihood is the "
        "mean for a test row and log evidence is that of the training rows (≈ is approximate); "
        "higher is better for both."
    )
    return Table(["method", "held at 90%", "width", "log likelihood", "log evidence"], rows, key)


def audit_table(result: Result) -> Table:
    rows = []
    for name, method in finished(result).items():
        if not (audit := method.audit):
            continue
        measures = [
            (f"{audit.count:,}", audit.count > limits.MOST_COEFFICIENTS),
            (figure(audit.max_abs_coefficient), False),
            (f"{audit.effective_degrees_of_freedom:.1f}", False),
            (figure(audit.condition_number, 2), audit.condition_number > limits.WORST_CONDITION),
            (figure(audit.cancellation), audit.cancellation > limits.WORST_CANCELLATION),
            (f"{audit.instability:.0%}", audit.instability > limits.WORST_INSTABILITY),
        ]
        flagged = [position for position, (_, past) in enumerate(measures) if past]
        tag = "readable" * audit.readable
        rows.append(Row(name, [text for text, _ in measures], colour_of(name), tag, flagged))
    key = (
        f"▲ marks a measure past its limit. A readable model has at most "
        f"{limits.MOST_COEFFICIENTS} terms and {limits.MOST_PARAMETERS} parameters; an overlap "
        f"(condition number) of at most {limits.WORST_CONDITION:,.0f}; terms that cancel to no "
        f"less than 1/{limits.WORST_CANCELLATION:g} of their size; and coefficients that drift "
        f"by at most {limits.WORST_INSTABILITY:.0%} when the rows are resampled. Dof is the "
        "effective degrees of freedom. All are from the first repeat."
    )
    return Table(["method", "terms", "max |w|", "dof", "overlap", "cancel", "drift"], rows, key)


def unmarked_obstacles(result: Result) -> list[str]:
    """Why a method is not readable, where no mark in the audit's table shows it."""
    audits = {
        row.name: result.methods[row.name].audit
        for row in audit_table(result).rows
        if not row.flagged
    }
    return [
        f"{name} is not readable: {'; '.join(audit.reasons)}."
        for name, audit in audits.items()
        if audit and audit.reasons
    ]


def _rest(listed: Sequence[object], noun: str) -> str:
    return f" to_dict() lists all {len(listed)} {noun}." * (len(listed) > MOST_LISTED)


def estimate_tables(model: ModelRecord) -> list[Table]:
    explanation = model.explanation
    assert explanation is not None
    caution = terms_key(explanation) + _rest(explanation.terms, "terms")
    terms = term_tables(model)
    listed = [
        (constant_rows(explanation.constants), ""),
        *((table, caution * (table is terms[-1])) for table in terms),
    ]
    if statistics := explanation.statistics:
        listed.append((statistic_rows(statistics), statistics_remarks(model, statistics)))
    if explanation.alternatives:
        listed.append((alternative_rows(explanation.alternatives), alternatives_remark(model)))
    return [
        Table(heading, [Row(label, cells) for label, *cells in rows], key)
        for (heading, *rows), key in listed
    ]


def explanation_tables(model: ModelRecord) -> list[Table]:
    explanation = model.explanation
    assert explanation is not None
    felt = [effect for effect in explanation.effects if effect.share > 1e-12]
    effects = [
        Row(effect.input, [f"{effect.share:.1%}", figure(min(effect.y)), figure(max(effect.y))])
        for effect in felt[:MOST_LISTED]
    ]
    reach = "The lowest and highest mean prediction as one input moves over its range."
    pairs = [Row(" with ".join(p.inputs), [f"{p.share:.1%}"]) for p in explanation.interactions]
    return [
        *estimate_tables(model),
        Table(
            ["input", "share of variance", "lowest", "highest"],
            effects,
            reach + _rest(felt, "inputs"),
        ),
        Table(["interaction", "share of variance"], pairs),
        Table(
            ["audit", "value"], [Row(name, rest) for name, *rest in audit_rows(explanation.audit)]
        ),
    ]
