"""A formula that a search found, beside its runners-up and beside a flexible method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.inference.explanation.constants_formula import written
from basisfit.messages import Note, Option
from basisfit.methods.rbf import RBF
from basisfit.methods.shared.kernel_scores import left_out_predictions
from basisfit.model.explanation import Alternative
from basisfit.model.fit import Fit
from basisfit.numerics.processes.process import fit_kernel
from basisfit.selection.cross_validation import CrossValidation, ValidatedFit
from basisfit.selection.fold_fit import FoldFit, mean_square
from basisfit.selection.paired import is_clearly_better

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


def alternatives_of(
    validation: CrossValidation, validated: ValidatedFit, held_out_rmse: float
) -> tuple[Alternative, ...]:
    """Return the runners-up of a search, each with its estimated prediction error.

    Each form is fitted on the folds as it stands, without a search, which flatters all alike. So a
    form's error is its ratio to that of the chosen form, times the model's `held_out_rmse`, which
    does allow for the search.
    """
    if not validated.fit.alternatives:
        return ()
    chosen, *others = validated.fit.alternatives
    reference = validation.fold_fits(validated.method, chosen.refit_settings, validation.folds)
    if not reference:
        return ()
    folds = [fold_fit.fold for fold_fit in reference if fold_fit.fold]
    found = []
    for fit in others:
        fold_fits = validation.fold_fits(validated.method, fit.refit_settings, folds)
        if len(fold_fits) < len(reference) or not fit.function.expression:
            continue
        ratio = (mean_square(fold_fits) + 1e-300) / (mean_square(reference) + 1e-300)
        alternative = Alternative(
            formula=written(fit).text,
            form=fit.function.expression.text,
            law=fit.settings.get("law"),
            parameters=fit.parameters,
            held_out_rmse=float(held_out_rmse * np.sqrt(ratio)),
            tied=not _differ_clearly(reference, fold_fits),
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
    return replace(fit, settings=settings, notes=(note, *fit.notes), alternatives=())
