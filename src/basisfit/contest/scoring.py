"""Measuring one fit on the test rows of its split."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.contest.plot_data import Predict, kernel_view, plot_data_of
from basisfit.contest.records import LEVELS, MAIN_LEVEL, HeldOut, Record, Scores, Trial
from basisfit.contest.split import Split
from basisfit.fitting.finish import finish, log_evidence
from basisfit.inference.explanation.audit import audit, coefficients_of
from basisfit.inference.intervals.assessment import assess
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit, Predictor
from basisfit.model.model import stored_numbers
from basisfit.seeds import generator
from basisfit.selection.fold_fit import FoldFit

# The training error is measured on a sample of at most this many rows, which bounds its time.
_MAX_TRAINING_ROWS_SCORED = 20_000
# A band for each level, one of a single deviation, and one of no width.
BAND_COUNT = len(LEVELS) + 2


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def point_scores(
    split: Split,
    predict: Predict,
    *,
    parameters: int,
    stored: int,
    seconds: float,
    on_test: Floats | None = None,
) -> Scores:
    """Return a fit's errors on a split. `on_test` saves predicting the test rows a second time."""
    train, test = split.train, split.test
    if len(train) > _MAX_TRAINING_ROWS_SCORED:
        sample = generator("scored").permutation(len(train))[:_MAX_TRAINING_ROWS_SCORED]
        train = train[np.sort(sample)]
    with np.errstate(over="ignore", invalid="ignore"):
        if on_test is None:
            on_test = predict(test.x)
        train_mse = train.mean_square(train.errors_of(predict(train.x)))
        test_mse = test.mean_square(test.errors_of(on_test))
    if not np.isfinite([train_mse, test_mse]).all():
        raise ArithmeticError("some of its predictions are not finite")
    training_mean = np.average(split.train.y, weights=split.train.weights)
    return Scores(
        parameters=parameters,
        stored=stored,
        train_mse=train_mse,
        test_mse=test_mse,
        test_rows=len(test),
        test_variance=test.mean_square(test.y - training_mean),
        seconds=seconds,
    )


def with_coefficients(scores: Scores, coefficients: Floats) -> Scores:
    """Return the scores with the largest coefficient and the norm of all."""
    sizes = np.abs(coefficients)
    return replace(
        scores,
        max_abs_coefficient=float(sizes.max(initial=0)),
        coefficient_norm=float(np.linalg.norm(sizes)),
    )


def band_multipliers(multiplier_at: Callable[[float], float]) -> list[float]:
    """Return the half-widths, in deviations, of the bands that `with_bands` scores."""
    return [*map(multiplier_at, LEVELS), 1.0, 0.0]


def with_bands(
    scores: Scores, bands: list[tuple[Floats, Floats]], observed: Floats, weights: Floats
) -> Scores:
    """Return the scores with the coverage, width and log likelihood of the intervals.

    `bands` holds the lower and upper ends for each of `band_multipliers`.
    """

    def mean(values: np.ndarray) -> float:
        return float(np.average(values.astype(float), weights=weights))

    *intervals, one_deviation, no_width = bands
    deviation = (one_deviation[1] - one_deviation[0]) / 2
    with np.errstate(all="ignore"):
        standardized = (observed - no_width[0]) / deviation
        log_density = -(standardized**2) / 2 - np.log(np.sqrt(2 * np.pi) * deviation)
    coverages = [mean((lower <= observed) & (observed <= upper)) for lower, upper in intervals]
    lower, upper = intervals[LEVELS.index(MAIN_LEVEL)]
    return replace(
        scores,
        coverages=tuple(coverages),
        interval_width=_finite(mean(upper - lower)),
        log_likelihood=_finite(mean(log_density)),
    )


def predictor_record(trial: Trial, split: Split, fit: Predictor, seconds: float) -> Record:
    """Return the record of a reference method, which predicts but gives no model."""
    scores = point_scores(
        split, fit.predict, parameters=fit.parameters, stored=fit.stored, seconds=seconds
    )
    record = Record(trial, "ok", scores=scores)
    if trial.repeat > 0:
        return record
    plot_data = plot_data_of(split, fit, fit.predict, model=None)
    return replace(record, kernel=kernel_view(split, fit), plot_data=plot_data)


def model_record(trial: Trial, split: Split, task: Task, fit: Fit, seconds: float) -> Record:
    """Return the record of a fit. That of the first repeat also has an audit and plot data."""
    data = fit.data
    fold_fit = FoldFit.of(fit, split.measured, None, split.probes.of(fit))
    stored = stored_numbers(data.encoder, fit.function, data.output)
    scores = point_scores(
        split, fit.predict, parameters=fit.parameters, stored=stored, seconds=seconds
    )
    scores = replace(
        with_coefficients(scores, coefficients_of(fit)),
        log_evidence=_finite(log_evidence(fit)),
        evidence_is_exact=fit.evidence_is_exact,
        is_degenerate=fit.is_degenerate,
    )
    held_out = HeldOut(
        predicted=fold_fit.predicted,
        variances=fold_fit.variances,
        typical=fold_fit.typical,
        output=data.output,
        sd=data.sd,
    )
    record = Record(
        trial, "ok", scores=scores, settings=fit.settings, notes=fit.notes, held_out=held_out
    )
    if trial.repeat > 0:
        return record
    model = finish(trial.method, task, fit, assess(fit, [fold_fit], split.probes.of(fit)))
    plot_data = plot_data_of(split, fit, model.predict, model)
    return replace(record, audit=audit(fit), kernel=kernel_view(split, fit), plot_data=plot_data)
