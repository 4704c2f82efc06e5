"""A least-squares model's constants and statistics as rows of text, for a terminal or a page."""

import math

from basisfit.model.explanation import Estimate, Statistics, Term
from basisfit.model.model import ModelRecord
from basisfit.wording import figure

ERROR_HEADINGS = ["std error", "lower 95%", "upper 95%", "p-value"]


def p_text(p_value: float | None) -> str:
    return "<1e-99" if p_value is not None and p_value < 1e-99 else figure(p_value, 2)


def _digits(value: float, error: float | None) -> int:
    """Enough to show three digits of the error."""
    known = math.log10(abs(value / error)) if error and value else 3
    return int(min(max(known + 3.5, 4), 12))


def error_cells(value: float, each: Estimate | Term) -> list[str]:
    digits = min(max(_digits(value, each.std_error) - 1, 4), 11)
    is_open = isinstance(each, Estimate) and (each.std_error, each.lower, each.upper) != (None,) * 3
    missing = "none" if is_open else "-"
    ends = [missing if end is None else figure(end, digits) for end in (each.lower, each.upper)]
    return [figure(each.std_error), *ends, p_text(each.p_value)]


def constant_rows(constants: tuple[Estimate, ...]) -> list[list[str]]:
    """Return the table of constants, with a column for each twin solution."""
    count = len(constants[0].twins) if constants else 0
    twins = ["twin"] if count == 1 else [f"twin {k + 1}" for k in range(count)]
    rows = [["constant", "value", *ERROR_HEADINGS, *twins]]
    for each in constants:
        digits = max(_digits(each.value, each.std_error), 5)
        others = [figure(value, digits) for value in each.twins]
        rows.append(
            [each.name, figure(each.value, digits), *error_cells(each.value, each), *others]
        )
    return rows


def _share(value: float | None) -> str:
    """With digits enough to tell it from 1."""
    if value is None:
        return "-"
    places = 4 if value >= 1 else min(max(2 - math.floor(math.log10(1 - value)), 4), 10)
    return f"{value:z.{places}f}" if value > -99 else "< -99"


def statistic_rows(statistics: Statistics) -> list[list[str]]:
    rows = [
        ["statistic", ""],
        ["residual degrees of freedom", f"{statistics.residual_dof:,}"],
        ["residual sum of squares", figure(statistics.rss, 5)],
        ["residual sd", figure(statistics.residual_sd, 4)],
        ["largest residual", figure(statistics.max_abs_residual)],
        ["R²", _share(statistics.r2)],
        ["adjusted R²", _share(statistics.adjusted_r2)],
        ["predicted R²", _share(statistics.predicted_r2)],
    ]
    if test := statistics.lack_of_fit:
        rows.append(["lack of fit", f"F {figure(test.f)}, p {p_text(test.p_value)}"])
    return rows


def statistics_remarks(model: ModelRecord, statistics: Statistics) -> str:
    """How to read the statistics, and why any is missing."""
    remarks, test = [], statistics.lack_of_fit
    if model.output.link:
        remarks.append(
            "The sums of squares, the sd and R² are on the scale of the formula's left side; the "
            "largest residual is in the target's units."
        )
    if test and test.p_value < 0.05:
        remarks.append("The model misses by more than the replicates scatter: it lacks something.")
    if not statistics.residual_dof:
        remarks.append("The model passes through every row, so no error can be estimated.")
    elif statistics.r2 is None:
        remarks.append("The target is constant, so there is no R².")
    elif statistics.predicted_r2 is None:
        remarks.append("There is no predicted R²: some row cannot be predicted from the others.")
    if not test and statistics.residual_dof:
        remarks.append(
            "There is no lack-of-fit test: it needs replicates that differ, and more distinct "
            "settings than parameters."
        )
    if statistics.by_groups:
        remarks.append("Errors and p-values allow for what the rows of a group share.")
    return " ".join(remarks)
