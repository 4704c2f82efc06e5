"""Rows that lie far from the user's formula, which shows them better than any flexible fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.likelihood import Poisson, Proportional
from basisfit.data.noise_choice import log_odds_against
from basisfit.data.prepared import Prepared
from basisfit.inference.outliers.mistyped import BACK_IN_LINE, CORRECTIONS
from basisfit.inference.outliers.robust_process import MAD_TO_SD
from basisfit.inference.outliers.screen import can_be_screened, without_outliers
from basisfit.messages import Note, Option
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.numerics.censoring import censored_errors
from basisfit.numerics.nonlinear.separable import descend
from basisfit.numerics.nonlinear.solution import Stop
from basisfit.numerics.points.neighbours import adjacent_rows
from basisfit.parametric import expressions
from basisfit.parametric.deviance import known_noise

# With fewer residual degrees of freedom, a robust deviation is mostly chance.
_MIN_RESIDUAL_DOF = 5
# Cauchy's weights at this many deviations keep 95% of least squares' efficiency.
_CAUCHY_SCALE = 2.385
# The robust fit reweights the rows this many times, with this many solver steps after each.
_REWEIGHTINGS = 12
_STEPS_PER_REWEIGHTING = 2
# No weight falls below this share of itself, so that each row keeps a finite variance.
_LEAST_WEIGHT_SHARE = 1e-100
# It sees a sample of this many rows, since more would hardly move it.
_ROBUST_FIT_ROWS = 4_000
# A robust fit leaves out a row that is this many robust deviations from the formula.
_OUTLIER_DEVIATIONS = 5.0
# Any other fit has a note on a row that is this many away.
_GROSS_OUTLIER_DEVIATIONS = 8.0
# Residuals under this share of the target's spread are rounding.
_LEAST_DEVIATION = 1e-9
# Where the noise seems small, an outlier must still reach this share of the limit in units of the
# RMS residual of all other rows.
_SHARE_OF_THE_LIMIT = 0.75
# A jump may be misplaced by this many rows.
_ROWS_FROM_A_JUMP = 3
# A step between two rows is a jump if it is this share of all the formula's change around them.
_SHARE_OF_A_JUMP = 0.8
# Each look for a jump passes over the whole table, and few rows can be beside one.
_MAX_JUMP_CHECKS = 50


def _errors(expression: Expression, data: Prepared) -> Floats:
    """Return weighted errors in the units of `data.y`, with any known change of the noise undone.

    A censored row has an error only where the formula lies on the wrong side of its limit.
    """
    if data.source.is_least_squares:
        errors = (expressions.fitted_values(expression, data) - data.y) * np.sqrt(data.weights)
    else:
        measured = replace(data, source=replace(data.source, censoring=None))
        problem = expressions.problem_of(expression, measured)
        errors = problem.outputs(expression.values) - problem.y
    return np.nan_to_num(censored_errors(errors, data.source.censoring), nan=np.inf)


def _possible_shapes(expression: Expression, data: Prepared) -> Iterator[tuple[Floats, float]]:
    """Yield ways in which the noise may change over the rows, each with the log odds against it.

    Under constant noise these include growing ones, lest their largest rows be called outliers.
    """
    yield np.ones(len(data)), 0.0
    if data.source.is_scale_known or data.source.likelihood.kind != "constant":
        return
    fitted = expressions.fitted_values(expression, data)
    heights = np.fmax(np.abs(fitted), np.abs(data.y)) + _LEAST_DEVIATION
    # A formula that is 0 by its form, as at time 0, says nothing of how small the noise is there.
    heights[fitted == 0] = np.median(heights)
    for likelihood in (Poisson(), Proportional()):
        yield likelihood.deviations(heights), log_odds_against(likelihood)


def _robust_scores(expression: Expression, data: Prepared) -> tuple[Floats, Floats]:
    """Return the size of each residual in robust deviations, and those deviations."""
    source = data.source
    sizes = np.abs(_errors(expression, data))
    is_measured = np.ones(len(data), bool) if source.censoring is None else source.censoring == 0
    # Rows that happen to agree better than their known noise do not make the others outliers.
    least = known_noise(data) if source.is_scale_known else _LEAST_DEVIATION

    options = []
    for shape, log_odds in _possible_shapes(expression, data):
        # A robust fit passes through about as many rows as it has constants.
        median = np.median(np.sort((sizes / shape)[is_measured])[expression.stored :])
        deviations = np.maximum(MAD_TO_SD * median * shape, least)
        capped_scores = np.minimum(sizes / deviations, _OUTLIER_DEVIATIONS)
        loss = np.log(deviations).sum() + np.sum(capped_scores**2) / 2
        options.append((loss + log_odds, deviations))
    _, deviations = min(options, key=lambda option: option[0])
    return sizes / deviations, deviations


def _robustly_refitted(expression: Expression, data: Prepared) -> Expression:
    """Refit by iteratively reweighted least squares, so that outliers do not hide each other."""
    rows = data.sample(_ROBUST_FIT_ROWS, 0)
    for _ in range(_REWEIGHTINGS):
        scores, deviations = _robust_scores(expression, rows)
        shares = (deviations.min() / deviations) ** 2 / (1 + (scores / _CAUCHY_SCALE) ** 2)
        weights = rows.weights * np.maximum(shares, _LEAST_WEIGHT_SHARE)
        mean = float(weights.mean())
        source = replace(
            rows.source, weights=weights / mean, weight_unit=rows.source.weight_unit * mean
        )
        problem = expressions.problem_of(expression, replace(rows, source=source))
        solution = descend(problem, expression.values[None], steps=_STEPS_PER_REWEIGHTING)
        if solution.stop is not Stop.NOT_FINITE:
            expression = expression.with_values(solution.point)
    return expression


def _is_large(expression: Expression, data: Prepared, suspects: Bools, limit: float) -> Bools:
    """Flag the residuals that are large for the whole table, as least squares sees it."""
    squares = _errors(expression, data) ** 2
    residual_dof = max(int(np.sum(~suspects)) - expression.stored, 1)
    return squares > (_SHARE_OF_THE_LIMIT * limit) ** 2 * squares[~suspects].sum() / residual_dof


def _is_decimal_slip(fitted: Floats, data: Prepared, tolerances: Floats) -> Bools:
    """Flag the rows that another place of the decimal point would put on the formula."""
    corrected = np.outer(list(CORRECTIONS), data.y)
    can_be_corrected = (np.abs(corrected - fitted) < tolerances).any(axis=0)
    # Near 0, dividing by a power of ten would put any value on the formula.
    is_clear_of_zero = np.abs(fitted) > 2 * tolerances
    return can_be_corrected & is_clear_of_zero


def _is_across_a_jump(fitted: Floats, data: Prepared, row: int, tolerance: float) -> bool:
    """Return whether the formula jumps near this row, to within `tolerance` of the row's value."""
    # With several inputs, the rows that are two steps away are already a large part of the table.
    max_steps = _ROWS_FROM_A_JUMP if data.inputs == 1 else 1
    around = {row}
    for _ in range(max_steps):
        neighbours = [adjacent_rows(data.z, each).tolist() for each in around]
        around.update(*neighbours)
        values = np.sort(fitted[list(around)])
        has_jump = np.diff(values).max() > _SHARE_OF_A_JUMP * np.ptp(values)
        if has_jump and np.abs(values - data.y[row]).min() < tolerance:
            return True
    return False


def _outliers(expression: Expression, data: Prepared, limit: float) -> Bools:
    """Flag the rows that are more than `limit` robust deviations from a robust fit."""
    source = data.source
    measured = len(data) if source.censoring is None else np.count_nonzero(source.censoring == 0)
    if not expression.stored or measured < expression.stored + _MIN_RESIDUAL_DOF:
        return np.zeros(len(data), bool)
    expression = _robustly_refitted(expression, data)
    scores, deviations = _robust_scores(expression, data)
    fitted = expressions.fitted_values(expression, data)
    relative = source.likelihood.deviations(fitted * data.unit) / data.deviation_unit
    tolerances = BACK_IN_LINE * deviations * relative / np.sqrt(data.weights)
    suspects = scores > limit
    is_large = _is_large(expression, data, suspects, limit)
    is_outlier = suspects & (is_large | _is_decimal_slip(fitted, data, tolerances))
    for row in np.flatnonzero(is_outlier)[:_MAX_JUMP_CHECKS].tolist():
        if _is_across_a_jump(fitted, data, row, tolerances[row]):
            is_outlier[row] = False
    return is_outlier


def with_outlier_note(fit: Fit) -> Fit:
    """Return the fit with a note on any gross outliers from its formula that have none yet."""
    expression = fit.function.expression
    source = fit.data.source
    if expression is None or source.spec.robust:
        return fit
    is_outlier = _outliers(expression, fit.data, _GROSS_OUTLIER_DEVIATIONS)
    if not is_outlier.any():
        return fit
    rows = rows_named(source, is_outlier)
    if any(f"outlier in {rows}" in note for note in source.notes):
        return fit
    note = Note(
        "gross-outlier",
        f"{source.target!r} is a gross outlier from the formula in {rows}. ",
        "Correct it, or withstand it with ",
        Option("robust", True),
        ".",
    )
    return replace(fit, notes=(*fit.notes, note))


def without_formula_outliers(data: Dataset, fit_to: Callable[[Dataset], Fit]) -> Dataset:
    """Return the data less the rows that are outliers from the formula that `fit_to` fits.

    The first fit lacks the rows that any model would reject, but the formula then tests them all.
    """
    first = fit_to(without_outliers(data)[0] if can_be_screened(data) else data)
    expression = first.function.expression
    assert expression is not None
    data_as_fitted = replace(data, likelihood=first.data.source.likelihood)
    rows = expressions.prepared(data_as_fitted, first.data.encoder, first.data.output.link)
    is_outlier = _outliers(expression, rows, _OUTLIER_DEVIATIONS)
    if not is_outlier.any():
        return data
    note = Note(
        "outliers-left-out",
        f"Left out {rows_named(data, is_outlier)}: {data.target!r} is an outlier there.",
    )
    return replace(data[~is_outlier], notes=(*data.notes, note))
