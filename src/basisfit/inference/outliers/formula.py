"""Rows that lie far from the user's formula, which shows them better than any flexible fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.prepared import Prepared
from basisfit.inference.outliers.mistyped import BACK_IN_LINE, CORRECTIONS
from basisfit.inference.outliers.robust_process import MAD_TO_SD
from basisfit.inference.outliers.screen import without_outliers
from basisfit.messages import Note, Option
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.separable import descend
from basisfit.numerics.nonlinear.solution import Stop
from basisfit.numerics.points.neighbours import adjacent_rows
from basisfit.parametric import expressions

# With fewer residual degrees of freedom, a robust deviation is mostly chance.
_MIN_RESIDUAL_DOF = 5
# Cauchy's weights at this many deviations keep 95% of least squares' efficiency.
_CAUCHY_SCALE = 2.385
# The robust fit reweights the rows this many times, with this many solver steps after each.
_REWEIGHTINGS = 12
_STEPS_PER_REWEIGHTING = 2
# It sees a sample of this many rows, since more would hardly move it.
_ROBUST_FIT_ROWS = 4_000
# A robust fit leaves out a row that is this many robust deviations from the formula.
_OUTLIER_DEVIATIONS = 5.0
# Any other fit has a note on a row that is this many away.
_GROSS_OUTLIER_DEVIATIONS = 8.0
# The noise may be even, or grow with the root or with the size of the target.
_NOISE_POWERS = (0.0, 0.5, 1.0)
# Noise that grows must be likelier than even noise by this much in the log-likelihood.
_GROWING_NOISE_PENALTY = 2.0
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


def _robust_scores(expression: Expression, data: Prepared) -> tuple[Floats, Floats]:
    """Return the size of each residual in robust deviations, and those deviations."""
    fitted = expressions.fitted_values(expression, data)
    sizes = np.nan_to_num(np.abs(fitted - data.y), nan=np.inf) * np.sqrt(data.weights)
    heights = np.fmax(np.abs(fitted), np.abs(data.y)) + _LEAST_DEVIATION
    # A formula that is 0 by its form, as at time 0, says nothing of how small the noise is there.
    heights[fitted == 0] = np.median(heights)
    options = []
    for power in _NOISE_POWERS:
        # A robust fit passes through about as many rows as it has constants.
        median = np.median(np.sort(sizes / heights**power)[expression.stored :])
        deviations = np.maximum(MAD_TO_SD * median * heights**power, _LEAST_DEVIATION)
        capped_scores = np.minimum(sizes / deviations, _OUTLIER_DEVIATIONS)
        loss = np.log(deviations).sum() + np.sum(capped_scores**2) / 2
        if power > 0:
            loss += _GROWING_NOISE_PENALTY
        options.append((loss, deviations))
    _, deviations = min(options, key=lambda option: option[0])
    return sizes / deviations, deviations


def _robustly_refitted(expression: Expression, data: Prepared) -> Expression:
    """Refit by iteratively reweighted least squares, so that outliers do not hide each other."""
    rows = data.sample(_ROBUST_FIT_ROWS, 0)
    for _ in range(_REWEIGHTINGS):
        scores, deviations = _robust_scores(expression, rows)
        weights = rows.weights / deviations**2 / (1 + (scores / _CAUCHY_SCALE) ** 2)
        reweighted = replace(rows, source=replace(rows.source, weights=weights / weights.mean()))
        problem = expressions.problem_of(expression, reweighted)
        solution = descend(problem, expression.values[None], steps=_STEPS_PER_REWEIGHTING)
        if solution.stop is not Stop.NOT_FINITE:
            expression = expression.with_values(solution.point)
    return expression


def _is_large(expression: Expression, data: Prepared, suspects: Bools, limit: float) -> Bools:
    """Flag the residuals that are large for the whole table, as least squares sees it."""
    residuals = expressions.fitted_values(expression, data) - data.y
    squares = np.nan_to_num(residuals**2 * data.weights, nan=np.inf)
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
    if not expression.stored or len(data) < expression.stored + _MIN_RESIDUAL_DOF:
        return np.zeros(len(data), bool)
    expression = _robustly_refitted(expression, data)
    scores, deviations = _robust_scores(expression, data)
    fitted = expressions.fitted_values(expression, data)
    tolerances = BACK_IN_LINE * deviations / np.sqrt(data.weights)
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
    first = fit_to(without_outliers(data)[0])
    expression = first.function.expression
    assert expression is not None
    rows = expressions.prepared(data, first.data.encoder, first.data.output.link)
    is_outlier = _outliers(expression, rows, _OUTLIER_DEVIATIONS)
    if not is_outlier.any():
        return data
    note = Note(
        "outliers-left-out",
        f"Left out {rows_named(data, is_outlier)}: {data.target!r} is an outlier there.",
    )
    return replace(data[~is_outlier], notes=(*data.notes, note))
