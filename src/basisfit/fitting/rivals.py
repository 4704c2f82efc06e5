"""A formula that a search found, beside its runners-up and beside a flexible method."""

from dataclasses import replace

import numpy as np

from basisfit.inference.explanation.constants_formula import written
from basisfit.messages import Note, Option
from basisfit.methods.rbf import RBF
from basisfit.methods.shared.pilot import left_out_predictions
from basisfit.model.explanation import Alternative
from basisfit.model.fit import Fit
from basisfit.numerics.processes.process import first_guess, tune
from basisfit.selection.choice import is_clearly_better
from basisfit.selection.cross_validation import CrossValidation, FoldFit, ValidatedFit, mean_square

# A small process looks for a pattern in the residuals, before a whole method is judged.
_ROWS, _STEPS = 200, 10
# It must predict this share of them; or else held-out squares must be this many times as large.
_PATTERN, _OVERFITTED = 0.1, 2.0
# A flexible method must lower the squared error to this share, so that it is worth the law's loss.
_WORTH_A_LAW = 0.8


def alternatives_of(
    validation: CrossValidation, validated: ValidatedFit, claim: float
) -> tuple[Alternative, ...]:
    """Each form is refitted as it stands, which flatters all alike. So an error is the `claim`,
    which allows for the search, times its ratio to the error of the chosen form.
    """
    if not validated.fit.alternatives:
        return ()
    chosen, *others = validated.fit.alternatives
    own, found = validation.fold_fits(validated.method, chosen.refit_settings, validation.folds), []
    for fit in others if own else ():
        fold_fits = validation.fold_fits(
            validated.method, fit.refit_settings, [r.fold for r in own if r.fold]
        )
        if len(fold_fits) == len(own) and fit.function.expression:
            error = claim * np.sqrt((mean_square(fold_fits) + 1e-300) / (mean_square(own) + 1e-300))
            tied = not (is_clearly_better(own, fold_fits) or is_clearly_better(fold_fits, own))
            texts = written(fit).text, fit.function.expression.text
            found.append(
                Alternative(*texts, fit.settings.get("law"), fit.parameters, float(error), tied)
            )
    return tuple(found)


def _is_doubtful(validation: CrossValidation, fit: Fit, fold_fits: list[FoldFit]) -> bool:
    rows = validation.task.data.sample(_ROWS, validation.task.seed)
    residuals = rows.source.y - fit.predict(rows.source.x)
    if (squares := rows.source.mean_square(residuals)) <= (1e-10 * np.ptp(rows.source.y)) ** 2:
        return False
    if mean_square(fold_fits) > _OVERFITTED * squares:
        return True
    rows = replace(rows, y=residuals / np.sqrt(squares))
    known = rows.z, rows.y, rows.weights
    kernel = tune(first_guess("matern52", *known), *known, _STEPS)
    predicted = left_out_predictions(rows, kernel(rows.z, rows.z), kernel.noise)
    return rows.source.mean_square(rows.y - np.nan_to_num(predicted)) < 1 - _PATTERN


def challenged(validation: CrossValidation, validated: ValidatedFit) -> Fit:
    """The fit loses its name, and says so, if a flexible method predicts clearly better."""
    fit, own, rival = validated.fit, list[FoldFit](), list[FoldFit]()
    if not _is_doubtful(validation, fit, list(validated.fold_fits)):
        return fit
    for fold_fit in validated.fold_fits:
        if fold_fit.fold and (flexible := validation.fold_fits(RBF, None, [fold_fit.fold])):
            own, rival = [*own, fold_fit], rival + flexible
            if len(own) > 1 and (is_clearly_better(own, rival) or is_clearly_better(rival, own)):
                break
    ratio = mean_square(rival) / (mean_square(own) or 1) if own else 1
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
