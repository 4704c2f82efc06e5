"""The laws that are listed beside a model, and a flexible method as the rival of a law."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.inference.discrimination import telling_place
from basisfit.inference.explanation.constants_formula import written
from basisfit.messages import Note, Option
from basisfit.methods.rbf import RBF
from basisfit.methods.shared.kernel_scores import left_out_predictions
from basisfit.model.explanation import Alternative
from basisfit.model.fit import Fit
from basisfit.numerics.processes.process import fit_kernel
from basisfit.selection.cross_validation import (
    CrossValidation,
    ValidatedFit,
    shortfall_for_validation,
)
from basisfit.selection.fold_fit import FoldFit, mean_square
from basisfit.selection.paired import is_clearly_better

# This many rows give a law's error to a few percent.
_LEFT_OUT_ROWS = 2_000
# A Gaussian process on this many rows looks for a pattern in the residuals, which costs far less
# than cross-validating a flexible method.
_PATTERN_ROWS = 200
# The process is tuned for only this many steps, for the same reason.
_PATTERN_TUNING_STEPS = 10
# There is a pattern if the process predicts this share of the residuals' mean square.
_MIN_PATTERN_SHARE = 0.1
# A formula is overfitted if its held-out squared error is this multiple of that on its own rows.
_OVERFITTED_RATIO = 2.0
# Residuals under this share of the target's range are rounding.
_ROUNDING = 1e-10
# A flexible method must lower the squared error to this share, so that it is worth the law's loss.
_WORTH_A_LAW = 0.8


def _differ_clearly(first: Sequence[FoldFit], second: Sequence[FoldFit]) -> bool:
    return is_clearly_better(first, second) or is_clearly_better(second, first)


def _left_out_rmse(fit: Fit) -> float:
    rows = fit.data.sample(_LEFT_OUT_ROWS, 0).source
    return float(np.sqrt(rows.mean_square(fit.left_out_errors(rows))))


def alternatives_of(fit: Fit, held_out_rmse: float) -> tuple[Alternative, ...]:
    """Return the laws that a fit lists, each with its weight and its estimated prediction error.

    That error is of leaving out one row at a time. Beside a law, it is scaled by the ratio of the
    model's `held_out_rmse` to that law's own such error, so that it too allows for the search.
    """
    expression = fit.function.expression
    is_law = expression is not None and bool(expression.inputs)
    scale = held_out_rmse / (_left_out_rmse(fit) or 1) if is_law and fit.alternatives else 1.0
    is_measured = shortfall_for_validation(fit.data.source) is None
    found = []
    for other in fit.alternatives:
        is_tied = is_law and other.settings["tied"]
        place = telling_place(fit, other) if is_tied else None
        alternative = Alternative(
            formula=written(other).text,
            form=other.settings["formula"],
            law=other.settings.get("law"),
            parameters=other.parameters,
            held_out_rmse=scale * _left_out_rmse(other) if is_measured else None,
            tied=is_tied,
            title=other.settings.get("title"),
            weight=other.settings["weight"],
            measure_at=place.inputs if place else None,
            separation=place.separation if place else None,
        )
        found.append(alternative)
    return tuple(found)


def _is_doubtful(validation: CrossValidation, validated: ValidatedFit) -> bool:
    """Tell whether a formula is overfitted, or leaves a pattern in its residuals."""
    rows = validation.task.data.sample(_PATTERN_ROWS, validation.task.seed)
    residuals = rows.source.y - validated.fit.predict(rows.source.x)
    training_error = rows.source.mean_square(residuals)
    if training_error <= (_ROUNDING * np.ptp(rows.source.y)) ** 2:
        return False
    if mean_square(validated.fold_fits) > _OVERFITTED_RATIO * training_error:
        return True
    rows = replace(rows, y=residuals / np.sqrt(training_error))
    kernel = fit_kernel("matern52", rows.z, rows.y, rows.weights, _PATTERN_TUNING_STEPS)
    predicted = left_out_predictions(rows, kernel(rows.z, rows.z), kernel.noise)
    return rows.source.mean_square(rows.y - np.nan_to_num(predicted)) < 1 - _MIN_PATTERN_SHARE


def _paired_with_rbf(
    validation: CrossValidation, fold_fits: Sequence[FoldFit]
) -> tuple[list[FoldFit], list[FoldFit]]:
    """Return a formula's fits and those of rbf, on as many folds as it takes to tell them apart."""
    own: list[FoldFit] = []
    rival: list[FoldFit] = []
    for fold_fit in fold_fits:
        if fold_fit.fold is None:
            continue
        flexible = validation.fold_fits(RBF, None, [fold_fit.fold])
        if not flexible:
            continue
        own.append(fold_fit)
        rival.extend(flexible)
        if len(own) > 1 and _differ_clearly(own, rival):
            break
    return own, rival


def challenged(validation: CrossValidation, validated: ValidatedFit) -> Fit:
    """Return the fit, which is no longer called a law if rbf predicts clearly better."""
    fit = validated.fit
    if not _is_doubtful(validation, validated):
        return fit
    own, rival = _paired_with_rbf(validation, validated.fold_fits)
    if not own:
        return fit
    ratio = mean_square(rival) / (mean_square(own) or 1)
    if ratio > _WORTH_A_LAW or not is_clearly_better(rival, own):
        return fit
    note = Note(
        "no-law",
        f"No law was found: on held-out rows, the error of rbf is {np.sqrt(ratio):.2g} times that "
        "of this formula, which is only an approximation. ",
        Option("method", "auto"),
        " gives a closer model.",
    )
    settings = {"formula": fit.settings["formula"]}
    named = [each for each in (fit, *fit.alternatives) if "law" in each.settings]
    listed = [replace(each, settings=each.settings | {"tied": False}) for each in named]
    notes = [each for each in fit.notes if not each.code.startswith("law-misfit")]
    return replace(fit, settings=settings, notes=(note, *notes), alternatives=tuple(listed))
