"""Measuring one fit on the test rows of its split."""

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.contest.plot_data import Predict, kernel_view, plot_data_of
from basisfit.contest.records import LEVELS, HeldOut, Record, Scores, Trial
from basisfit.contest.split import Split
from basisfit.fitting.finish import finish, log_evidence
from basisfit.inference.explanation.audit import audit, coefficients_of
from basisfit.inference.intervals.assessment import assess
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit, Predictor
from basisfit.model.model import stored_numbers
from basisfit.seeds import generator
from basisfit.selection.cross_validation import FoldFit

_ROWS_SCORED = 20_000


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def point_scores(
    split: Split,
    predict: Predict,
    parameters: int,
    stored: int,
    seconds: float,
    on_test: Floats | None = None,
) -> Scores:
    train, test = split.train, split.test
    if len(train) > _ROWS_SCORED:
        train = train[np.sort(generator("scored").permutation(len(train))[:_ROWS_SCORED])]
    with np.errstate(over="ignore", invalid="ignore"):
        on_test = predict(test.x) if on_test is None else on_test
        errors = train.mean_square(predict(train.x) - train.y), test.mean_square(on_test - test.y)
    if not np.isfinite(errors).all():
        raise ArithmeticError("some of its predictions are not finite")
    variance = test.mean_square(test.y - np.average(split.train.y, weights=split.train.weights))
    return Scores(parameters, stored, errors[0], errors[1], len(test), variance, seconds)


def with_coefficients(scores: Scores, coefficients: Floats) -> Scores:
    sizes = np.abs(coefficients)
    largest, norm = float(sizes.max(initial=0)), float(np.linalg.norm(sizes))
    return replace(scores, max_abs_coefficient=largest, coefficient_norm=norm)


def with_bands(
    scores: Scores, bands: list[tuple[Floats, Floats]], observed: Floats, weights: Floats
) -> Scores:
    """`bands` are at each of `LEVELS`, then at one deviation, then at none."""

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=weights))

    (lower, upper), deviation = bands[LEVELS.index(0.9)], (bands[-2][1] - bands[-2][0]) / 2
    with np.errstate(all="ignore"):
        standard = (observed - bands[-1][0]) / deviation
        log_density = -(standard**2) / 2 - np.log(np.sqrt(2 * np.pi) * deviation)
    return replace(
        scores,
        coverages=tuple(mean(1.0 * ((a <= observed) & (observed <= b))) for a, b in bands[:-2]),
        interval_width=_finite(mean(upper - lower)),
        log_likelihood=_finite(mean(log_density)),
    )


def predictor_record(trial: Trial, split: Split, fit: Predictor, seconds: float) -> Record:
    record = Record(
        trial, "ok", None, point_scores(split, fit.predict, fit.parameters, fit.stored, seconds)
    )
    if trial.repeat:
        return record
    plot_data = plot_data_of(split, fit, fit.predict, None)
    return replace(record, kernel=kernel_view(split, fit), plot_data=plot_data)


def model_record(trial: Trial, split: Split, task: Task, fit: Fit, seconds: float) -> Record:
    data, fold_fit = fit.data, FoldFit.of(fit, split.measured, None, split.probes.of(fit))
    stored = stored_numbers(data.encoder, fit.function, data.output)
    scores = point_scores(split, fit.predict, fit.parameters, stored, seconds)
    scores = replace(
        with_coefficients(scores, coefficients_of(fit)),
        log_evidence=_finite(log_evidence(fit)),
        evidence_is_exact=fit.evidence_is_exact,
        is_degenerate=fit.is_degenerate,
    )
    held_out = HeldOut(
        fold_fit.predicted, fold_fit.variances, fold_fit.typical, data.output, data.sd
    )
    record = Record(trial, "ok", None, scores, fit.settings, fit.notes, held_out=held_out)
    if trial.repeat:
        return record
    model = finish(trial.method, task, fit, assess(fit, [fold_fit], split.probes.of(fit)))
    plot_data = plot_data_of(split, fit, model.predict, model)
    return replace(record, audit=audit(fit), kernel=kernel_view(split, fit), plot_data=plot_data)
