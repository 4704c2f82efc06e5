"""Rows that lie far from the user's formula. It can judge them better than any flexible fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.prepared import Prepared
from basisfit.inference.outliers.mistyped import BACK_IN_LINE, CORRECTIONS
from basisfit.inference.outliers.screen import MAD_TO_SD, without_outliers
from basisfit.messages import Note, Option
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.separable import descend
from basisfit.numerics.points.neighbours import adjacent_rows
from basisfit.parametric import expressions

# With fewer rows to spare, a robust deviation is mostly chance.
_FEWEST_SPARE = 5
# Cauchy's weights at this many deviations keep 95% of least squares' efficiency.
_CAUCHY = 2.385
_ROUNDS, _ROWS = 12, 4_000
# In robust deviations: to be left out if robust, and else to be worth a note.
_FAR, _GROSS = 5.0, 8.0
# The noise may be even, or grow with the root or the size of the target, if that is likelier by
# this much on a log scale.
_POWERS, _WORTH_A_POWER = (0.0, 0.5, 1.0), 2.0
# Residuals under this share of the target's spread are rounding.
_LEAST_DEVIATION = 1e-9
# Where the noise seems small, an outlier must still reach this share of the limit in units of the
# RMS residual of all other rows.
_SHARE_OF_THE_LIMIT = 0.75
# A jump may be misplaced by this many rows, and is this share of all the formula's change there.
_ROWS_FROM_A_JUMP = 3
_SHARE_OF_A_JUMP = 0.8
# Each look for a jump passes over the whole table, and few rows can be beside one.
_MOST_LOOKS = 50


def _scores(expression: Expression, data: Prepared) -> tuple[Floats, Floats]:
    """Each residual's size in robust deviations, and those deviations."""
    fitted = expression(data.z)[:, 0] / expressions.unit_of(data)
    sizes = np.nan_to_num(np.abs(fitted - data.y), nan=np.inf) * np.sqrt(data.weights)
    heights, options = np.fmax(np.abs(fitted), np.abs(data.y)) + _LEAST_DEVIATION, []
    # A formula that is 0 by its form, as at time 0, says nothing of how small the noise is there.
    heights[fitted == 0] = np.median(heights)
    for power in _POWERS:
        # A robust fit passes through about as many rows as it has constants.
        middle = np.median(np.sort(sizes / heights**power)[expression.stored :])
        deviations = np.maximum(MAD_TO_SD * middle * heights**power, _LEAST_DEVIATION)
        cost = np.log(deviations).sum() + np.sum(np.minimum(sizes / deviations, _FAR) ** 2) / 2
        options.append((cost + _WORTH_A_POWER * (power > 0), deviations))
    deviations = min(options, key=lambda option: option[0])[1]
    return sizes / deviations, deviations


def _is_large(expression: Expression, data: Prepared, suspects: Bools, limit: float) -> Bools:
    """Flag the residuals that are large for the whole table, as least squares sees it."""
    residuals = expression(data.z)[:, 0] / expressions.unit_of(data) - data.y
    squares = np.nan_to_num(residuals**2 * data.weights, nan=np.inf)
    spare = max(int(np.sum(~suspects)) - expression.stored, 1)
    return squares > (_SHARE_OF_THE_LIMIT * limit) ** 2 * squares[~suspects].sum() / spare


def _has_slipped(fitted: Floats, data: Prepared, deviations: Floats) -> Bools:
    """Flag the rows that another place of the decimal point would put on the formula."""
    reach = BACK_IN_LINE * deviations / np.sqrt(data.weights)
    corrected = np.outer(list(CORRECTIONS), data.y)
    return (np.abs(corrected - fitted) < reach).any(axis=0) & (np.abs(fitted) > 2 * reach)


def _is_across_a_jump(fitted: Floats, data: Prepared, row: int, reach: float) -> bool:
    """Return whether the formula jumps near this row, to within `reach` of the row's value."""
    around = {row}
    # With several inputs, the rows that are two steps away are already a large part of the table.
    for _ in range(_ROWS_FROM_A_JUMP if data.inputs == 1 else 1):
        around.update(*[adjacent_rows(data.z, each).tolist() for each in around])
        values = np.sort(fitted[list(around)])
        jumps = np.diff(values).max() > _SHARE_OF_A_JUMP * np.ptp(values)
        if jumps and np.abs(values - data.y[row]).min() < reach:
            return True
    return False


def _far(expression: Expression, data: Prepared, limit: float) -> Bools:
    """By iteratively reweighted least squares, so that outliers do not hide each other."""
    if len(data) < expression.stored + _FEWEST_SPARE or not expression.stored:
        return np.zeros(len(data), bool)
    rows = data.sample(_ROWS, 0)
    for _ in range(_ROUNDS):
        scores, deviations = _scores(expression, rows)
        weights = rows.weights / deviations**2 / (1 + (scores / _CAUCHY) ** 2)
        trusted = replace(rows, source=replace(rows.source, weights=weights / weights.mean()))
        points, costs = descend(
            expressions.problem_of(expression, trusted), expression.values[None], 2
        )
        expression = expression.with_values(points[0]) if np.isfinite(costs[0]) else expression
    scores, deviations = _scores(expression, data)
    fitted = expression(data.z)[:, 0] / expressions.unit_of(data)
    far = scores > limit
    far &= _is_large(expression, data, far, limit) | _has_slipped(fitted, data, deviations)
    for row in np.flatnonzero(far)[:_MOST_LOOKS].tolist():
        reach = BACK_IN_LINE * deviations[row] / np.sqrt(data.weights[row])
        far[row] = not _is_across_a_jump(fitted, data, row, reach)
    return far


def with_outlier_note(fit: Fit) -> Fit:
    expression, source = fit.function.expression, fit.data.source
    if (
        not expression
        or source.spec.robust
        or not (far := _far(expression, fit.data, _GROSS)).any()
    ):
        return fit
    if any(f"outlier in {rows_named(source, far)}" in note for note in source.notes):
        return fit
    note = Note(
        "gross-outlier",
        f"{source.target!r} is a gross outlier from the formula in {rows_named(source, far)}. "
        "Correct it, or withstand it with ",
        Option("robust", True),
        ".",
    )
    return replace(fit, notes=(*fit.notes, note))


def without_formula_outliers(data: Dataset, fit_to: Callable[[Dataset], Fit]) -> Dataset:
    """The first fit lacks the rows that any model would reject; the formula decides."""
    first = fit_to(without_outliers(data)[0])
    expression = first.function.expression
    assert expression is not None
    rows = expressions.prepared(data, first.data.encoder, first.data.output.link)
    if not (far := _far(expression, rows, _FAR)).any():
        return data
    note = Note(
        "outliers-left-out",
        f"Left out {rows_named(data, far)}: {data.target!r} is an outlier there.",
    )
    return replace(data[~far], notes=(*data.notes, note))
