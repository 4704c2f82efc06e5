"""Testing whether the target drifted in the course of an experiment, beyond what the model says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from basisfit.arrays import Floats
from basisfit.data.run_order import RunOrder
from basisfit.inference.correlation import FALSE_ALARM_RATE
from basisfit.inference.statistics import Inference
from basisfit.messages import Note, Option, Part
from basisfit.model.fit import Fit
from basisfit.selection.fold_fit import FoldFit
from basisfit.wording import figure

# With fewer degrees of freedom, not even a strong drift could be told from chance.
_MIN_DOF = 2
# If less than this share of the order's variation is beyond the model's terms, the runs were not
# shuffled, and a drift would pass for their effects.
_MIN_FREE_SHARE = 0.1
# A longer table is no run sheet, and the test would hold all its derivatives at once.
_MAX_RUNS = 5_000


class _Residuals(NamedTuple):
    """Residuals in the target's units, and the derivatives of what was `fitted` to their rows."""

    numbers: Floats
    values: Floats
    weights: Floats
    fitted: Floats


def _of_least_squares(fit: Fit, order: RunOrder) -> _Residuals:
    data = fit.data
    inference = Inference.independent(fit)
    values = data.unit * inference.residuals
    tangent = fit.function.tangent(data.z) @ fit.posterior.root.T
    return _Residuals(order.at(data.source.lines), values, inference.weights, tangent)


def _held_out(fold_fits: Sequence[FoldFit], order: RunOrder) -> _Residuals:
    """Return the errors on the folds, since a flexible fit follows its own rows too closely."""
    fold_fits = [each for each in fold_fits if each.factor is None]
    numbers = order.at(np.concatenate([each.test.lines for each in fold_fits]))
    values = -np.concatenate([each.test.errors_of(each.predicted) for each in fold_fits])
    weights = np.concatenate([each.test.weights for each in fold_fits])
    return _Residuals(numbers, values, weights, np.ones((len(values), 1)))


def _note_on(residuals: _Residuals, fit: Fit, name: str) -> Note | None:
    """Return the result of adding a line in the run's number to the model, if rows are spare."""
    known = ~np.isnan(residuals.numbers)
    numbers, values, weights, fitted = (each[known] for each in residuals)
    roots = np.sqrt(weights)
    both = roots[:, None] * np.column_stack([numbers - numbers.mean(), values])
    model = roots[:, None] * fitted
    solution, _, rank, _ = np.linalg.lstsq(model, both)
    trend, rest = (both - model @ solution).T
    dof = len(numbers) - rank - 1
    if dof < _MIN_DOF:
        return None
    if trend @ trend < _MIN_FREE_SHARE * both[:, 0] @ both[:, 0]:
        return Note(
            "runs-not-shuffled",
            f"The model's terms follow {name!r} so closely that a drift would pass for their "
            "effects. Make the runs in a random order next time.",
        )
    slope = trend @ rest / (trend @ trend)
    variance = np.sum((rest - slope * trend) ** 2) / dof
    with np.errstate(divide="ignore"):
        p_value = float(2 * stdtr(dof, -abs(slope) * np.sqrt(trend @ trend / variance)))
    if p_value > FALSE_ALARM_RATE:
        return Note("run-order", f"No clear drift along {name!r} (p {figure(p_value, 2)}).")
    # With the run among its inputs, the table would no longer be taken for a screening design.
    method: list[Part] = [", with ", Option("method", "screening")] if fit.selection else []
    return Note(
        "run-drift",
        f"{fit.data.source.target!r} drifts along {name!r}: beyond the model, it "
        f"{'rises' if slope > 0 else 'falls'} by {figure(abs(slope) * np.ptp(numbers))} from the "
        f"first run to the last (p {figure(p_value, 2)}). That blurs the effects. Look for its "
        f"cause, or fit it too by naming {name!r} and the factors in ",
        Option("inputs"),
        *method,
        ".",
    )


def drift_notes(fit: Fit, fold_fits: Sequence[FoldFit]) -> tuple[Note, ...]:
    """Return a note on any drift along the order of the runs, where the table has that order."""
    data = fit.data
    order = data.source.run_order
    if order is None or order.name in data.source.schema.kinds:
        return ()
    if data.source.grouped or len(data) > _MAX_RUNS:
        return ()
    if fit.least_squares and data.output.is_linear and not data.warps:
        if Inference.independent(fit).is_exact:
            return ()
        residuals = _of_least_squares(fit, order)
    elif any(each.factor is None for each in fold_fits):
        residuals = _held_out(fold_fits, order)
    else:
        return ()
    if np.isnan(residuals.numbers).all() or not residuals.values.any():
        return ()
    note = _note_on(residuals, fit, order.name)
    return (note,) if note else ()
