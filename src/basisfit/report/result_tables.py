"""The tables of a study's results, for the page, notebooks and the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from basisfit.contest.phrases import error_at_size, finished, r_squared, rmse, standing
from basisfit.contest.results import MethodResult, Result, Setup
from basisfit.inference.explanation import audit as limits
from basisfit.model.explanation import Audit
from basisfit.plot.palette import colour_of
from basisfit.report.tables import Row, Table
from basisfit.wording import figure


@dataclass(frozen=True)
class Notation:
    """The separator of thousands, and the sign before an approximate value."""

    thousands: str
    approximately: str


PAGE = Notation(thousands=",", approximately="≈ ")
TERMINAL = Notation(thousands="", approximately="~")


def spread(values: Sequence[float]) -> str:
    """Return the standard deviation over the repeats, or a dash if there is only one."""
    return figure(stdev(values), 2) if len(values) > 1 else "-"


def wins(method: MethodResult | None, rival: str) -> str:
    """Return in how many repeats a method beat a rival, such as "7/10"."""
    if method is None or method.wins is None or rival not in method.wins:
        return "-"
    return f"{method.wins[rival]}/{len(method.test_mse)}"


def has_approximate_evidence(method: MethodResult) -> bool:
    return method.log_evidence is not None and not method.evidence_is_exact


def with_intervals(result: Result) -> dict[str, MethodResult]:
    """Return the methods whose intervals were scored."""
    methods = finished(result)
    return {name: method for name, method in methods.items() if method.coverage is not None}


def method_row(name: str, result: Result, cells: Sequence[str]) -> Row:
    return Row(name, cells, colour=colour_of(name), tag=standing(name, result))


def ranking_table(result: Result, setup: Setup, notation: Notation = PAGE) -> Table:
    """Return the size, error and speed of each method, from the least error up."""
    against_truth = setup.kind == "experiment"
    rows = []
    for name, method in finished(result).items():
        cells = [
            f"{method.parameters:{notation.thousands}}",
            f"{method.stored:{notation.thousands}}",
            figure(rmse(method), 4),
            spread([mse**0.5 for mse in method.test_mse]),
            figure(fmean(method.train_mse) ** 0.5) if against_truth else r_squared(method),
            wins(method, result.verdict.best),
            f"{fmean(method.fit_seconds):.2f}",
        ]
        rows.append(method_row(name, result, cells))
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
    goodness = "train RMSE" if against_truth else "R²"
    headings = ["method", "params", "stored", "RMSE", "± sd", goodness, "wins", "fit s"]
    return Table(headings, rows, key)


def size_table(results: Sequence[Result]) -> Table:
    """Return each contender's error at each budget. The results are one target's, by budget."""
    rows = [
        Row(name, [error_at_size(result.methods[name]) for result in results], colour_of(name))
        for name, method in results[-1].methods.items()
        if method.kind != "reference"
    ]
    headings = ["method", *(f"budget {result.budget}" for result in results)]
    return Table(headings, rows, "Each cell is the RMSE, with the parameters used in brackets.")


def interval_table(result: Result, notation: Notation = PAGE) -> Table:
    """Return the coverage and width of each method's intervals, and its likelihoods."""
    rows = []
    for name, method in with_intervals(result).items():
        evidence = figure(method.log_evidence)
        if has_approximate_evidence(method):
            evidence = notation.approximately + evidence
        cells = [
            f"{method.coverage:.1%}",
            figure(method.interval_width),
            figure(method.log_likelihood),
            evidence,
        ]
        rows.append(method_row(name, result, cells))
    key = (
        "Of intervals that keep their promise, the narrower are better. Log likelihood is the "
        "mean for a test row and log evidence is that of the training rows (≈ is approximate); "
        "higher is better for both."
    )
    return Table(["method", "held at 90%", "width", "log likelihood", "log evidence"], rows, key)


def _audit_row(name: str, method: MethodResult) -> Row:
    audit = method.audit
    assert audit is not None
    # Each measure's text, and whether it is past its limit.
    measures = [
        (f"{audit.count:,}", audit.count > limits.MAX_READABLE_TERMS),
        (figure(fmean(method.max_abs_coefficient)), False),
        (f"{audit.effective_degrees_of_freedom:.1f}", False),
        (figure(audit.condition_number, 2), audit.condition_number > limits.MAX_CONDITION_NUMBER),
        (figure(audit.cancellation), audit.cancellation > limits.WORST_CANCELLATION),
        (f"{audit.instability:.0%}", audit.instability > limits.WORST_INSTABILITY),
    ]
    return Row(
        name,
        cells=[text for text, _ in measures],
        colour=colour_of(name),
        tag="readable" if audit.readable else "",
        flagged=[position for position, (_, is_past) in enumerate(measures) if is_past],
    )


def _audits(result: Result) -> dict[str, Audit]:
    return {name: method.audit for name, method in finished(result).items() if method.audit}


def audit_table(result: Result) -> Table:
    """Return the measures that decide whether each method's coefficients can be read."""
    rows = [_audit_row(name, result.methods[name]) for name in _audits(result)]
    key = (
        f"▲ marks a measure past its limit. A readable model has at most "
        f"{limits.MAX_READABLE_TERMS} terms and {limits.MOST_PARAMETERS} parameters; an overlap "
        f"(condition number) of at most {limits.MAX_CONDITION_NUMBER:,.0f}; terms that are at most "
        f"{limits.WORST_CANCELLATION:g} times the size of their sum (cancel: the higher, the more "
        f"they cancel); and coefficients that drift by at most {limits.WORST_INSTABILITY:.0%} when "
        "the rows are resampled. Dof is the effective degrees of freedom. Max |w| is the mean over "
        "the repeats of the largest coefficient; the others are from the first repeat."
    )
    return Table(["method", "terms", "max |w|", "dof", "overlap", "cancel", "drift"], rows, key)


def unmarked_obstacles(result: Result) -> list[str]:
    """Say why a method is not readable, where no mark in the audit's table shows it."""
    return [
        f"{name} is not readable: {'; '.join(audit.reasons)}."
        for name, audit in _audits(result).items()
        if audit.reasons and not _audit_row(name, result.methods[name]).flagged
    ]
