"""A least-squares model's constants and statistics as rows of text, for a terminal or a page."""

import math

from basisfit.model.explanation import Derived, Estimate, Statistics, Term
from basisfit.model.model import ModelRecord
from basisfit.wording import figure, printable

ERROR_HEADINGS = ["std error", "lower 95%", "upper 95%", "p-value"]
# A smaller p-value says nothing more, and would widen its column.
_SMALLEST_P_SHOWN = 1e-99
# The same holds for a lower R².
_LOWEST_R2_SHOWN = -99
# The lack-of-fit test is remarked on where it is significant at this level.
_SIGNIFICANCE_LEVEL = 0.05
# The range of the significant digits of an estimate.
_MIN_DIGITS = 4
_MAX_DIGITS = 12
# The range of the decimal places of an R².
_MIN_DECIMALS = 4
_MAX_DECIMALS = 10


def p_text(p_value: float | None) -> str:
    if p_value is not None and p_value < _SMALLEST_P_SHOWN:
        return f"<{_SMALLEST_P_SHOWN}"
    return figure(p_value, 2)


def _digits(value: float, error: float | None) -> int:
    """Return the significant digits of a value that reach to about the third of its error."""
    certain_digits = math.log10(abs(value / error)) if error and value else 3
    return int(min(max(certain_digits + 3.5, _MIN_DIGITS), _MAX_DIGITS))


def error_cells(value: float, estimate: Estimate | Derived | Term) -> list[str]:
    """Return the cells under `ERROR_HEADINGS`.

    An end that a constant's interval lacks reads "none", and one that was never computed "-".
    """
    digits = max(_digits(value, estimate.std_error) - 1, _MIN_DIGITS)
    ends = (estimate.lower, estimate.upper)
    was_computed = any(each is not None for each in (estimate.std_error, *ends))
    missing = "none" if was_computed and not isinstance(estimate, Term) else "-"
    interval = [missing if end is None else figure(end, digits) for end in ends]
    return [figure(estimate.std_error), *interval, p_text(estimate.p_value)]


def constant_rows(constants: tuple[Estimate, ...]) -> list[list[str]]:
    """Return the table of constants, with a column for each twin solution."""
    count = len(constants[0].twins) if constants else 0
    twins = ["twin"] if count == 1 else [f"twin {k + 1}" for k in range(count)]
    rows = [["constant", "value", *ERROR_HEADINGS, *twins]]
    for each in constants:
        digits = max(_digits(each.value, each.std_error), _MIN_DIGITS + 1)
        if each.fixed:
            blanks = ["-"] * (len(rows[0]) - 3)
            rows.append([each.name, f"{each.value:.{_MAX_DIGITS}g}", "fixed", *blanks])
            continue
        others = [figure(value, digits) for value in each.twins]
        rows.append(
            [each.name, figure(each.value, digits), *error_cells(each.value, each), *others]
        )
    return rows


def derived_rows(derived: tuple[Derived, ...]) -> list[list[str]]:
    """Return the table of derived quantities. It has no p-values, since few could be 0."""
    rows = [["derived", "value", *ERROR_HEADINGS[:-1]]]
    for each in derived:
        value = each.value or 0.0
        digits = max(_digits(value, each.std_error), _MIN_DIGITS + 1)
        cells = error_cells(value, each)[:-1]
        rows.append([printable(each.name), figure(each.value, digits), *cells])
    return rows


def derived_key(derived: tuple[Derived, ...]) -> str:
    """Say what each derived quantity stands for, unless its name is its expression."""
    definitions = [
        f"{each.name.partition('[')[0]} = {each.expression}"
        for each in derived
        if not each.name.startswith(each.expression)
    ]
    return printable("; ".join(dict.fromkeys(definitions)))


def _r2_text(value: float | None) -> str:
    """Return an R² with decimals enough to tell it from 1."""
    if value is None:
        return "-"
    if value <= _LOWEST_R2_SHOWN:
        return f"< {_LOWEST_R2_SHOWN}"
    decimals = _MIN_DECIMALS
    if value < 1:
        needed = 2 - math.floor(math.log10(1 - value))
        decimals = min(max(needed, _MIN_DECIMALS), _MAX_DECIMALS)
    return f"{value:z.{decimals}f}"


def statistic_rows(statistics: Statistics) -> list[list[str]]:
    rows = [
        ["statistic", ""],
        ["residual degrees of freedom", f"{statistics.residual_dof:,}"],
        ["residual sum of squares", figure(statistics.rss, 5)],
        ["residual sd", figure(statistics.residual_sd, 4)],
        ["largest residual", figure(statistics.max_abs_residual)],
        ["R²", _r2_text(statistics.r2)],
        ["adjusted R²", _r2_text(statistics.adjusted_r2)],
        ["predicted R²", _r2_text(statistics.predicted_r2)],
    ]
    if statistics.chi2 is not None:
        chi2 = figure(statistics.chi2, 4)
        if statistics.chi2_p_value is not None:
            chi2 += f", p {p_text(statistics.chi2_p_value)}"
        # These would only repeat chi-squared.
        del rows[2:4]
        rows.append(["chi-squared", chi2])
    for name, value in (
        ("deviance", statistics.deviance),
        ("log-likelihood", statistics.log_likelihood),
        ("AICc", statistics.aicc),
    ):
        if value is not None:
            rows.append([name, f"{value:z.2f}"])
    if test := statistics.lack_of_fit:
        rows.append(["lack of fit", f"F {figure(test.f)}, p {p_text(test.p_value)}"])
    return rows


def statistics_remarks(model: ModelRecord, statistics: Statistics) -> str:
    """Say how to read the statistics, and why any is missing."""
    remarks = []
    test = statistics.lack_of_fit
    noise = model.provenance.noise
    if described := noise.sentences():
        remarks.append(described)
    if noise.kind in ("proportional", "lognormal"):
        remarks.append("The sum of squares and the sd are of relative residuals.")
    if noise.kind != "constant" and statistics.r2 is not None:
        remarks.append("R² is the share of the deviance that is explained.")
    if model.output.link:
        remarks.append(
            "The sums of squares, the sd and R² are on the scale of the formula's left side; the "
            "largest residual is in the target's units."
        )
    if test and test.p_value < _SIGNIFICANCE_LEVEL:
        remarks.append(
            "The lack of fit is significant: the model misses the rows by more than replicates "
            "differ from each other."
        )
    if noise.censored:
        remarks.append("With censored values there is no R² and no lack-of-fit test.")
    elif not statistics.residual_dof and statistics.chi2 is None:
        remarks.append("The model passes through every row, so no error can be estimated.")
    elif statistics.r2 is None:
        remarks.append("The target is constant, so there is no R².")
    elif statistics.predicted_r2 is None and not noise.uncertain_inputs:
        remarks.append("There is no predicted R²: some row cannot be predicted from the others.")
    if not test and statistics.residual_dof and statistics.chi2 is None and not noise.censored:
        remarks.append(
            "There is no lack-of-fit test: it needs replicates that differ, and more distinct "
            "settings than parameters."
        )
    if statistics.by_groups:
        remarks.append("Errors and p-values allow for what the rows of a group share.")
    return " ".join(remarks)
