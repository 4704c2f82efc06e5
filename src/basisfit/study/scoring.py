"""Measuring one fit on the test rows of its case."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from basisfit.analysis.audit import audit, coefficients_of
from basisfit.analysis.effects import effects_of
from basisfit.analysis.kernel_view import alignment, similarity
from basisfit.arrays import Floats
from basisfit.methods.base import Fit, Predictor
from basisfit.model.function import Function
from basisfit.model.model import Model
from basisfit.seeds import generator
from basisfit.study.case import Case, numbers
from basisfit.study.records import LEVELS, KernelView, Numbers, Portrait, Record, Scores, Trial

Predict = Callable[[Floats], Floats]
KernelOf = Callable[[Floats, Floats], Floats]
_ROWS_SCORED = 20_000


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def point_scores(
    case: Case,
    predict: Predict,
    parameters: int,
    stored: int,
    seconds: float,
    on_test: Floats | None = None,
) -> Scores:
    train, test = case.train, case.test
    if len(train) > _ROWS_SCORED:
        train = train[np.sort(generator("scored").permutation(len(train))[:_ROWS_SCORED])]
    with np.errstate(over="ignore", invalid="ignore"):
        on_test = predict(test.x) if on_test is None else on_test
        errors = train.mean_square(predict(train.x) - train.y), test.mean_square(on_test - test.y)
    if not np.isfinite(errors).all():
        raise ArithmeticError("some of its predictions are not finite")
    variance = test.mean_square(test.y - np.average(case.train.y, weights=case.train.weights))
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


def _kernels(fit: Fit | Predictor) -> tuple[KernelOf | None, KernelOf | None]:
    """The kernel of raw rows, and for a network also the one before training."""
    if isinstance(fit, Predictor):
        return fit.kernel, None

    def of(function: Function) -> KernelOf:
        encode = fit.data.encoder.encode
        return lambda x, other: fit.kernel(encode(x), encode(other), function)

    return of(fit.function), None if fit.start is None else of(fit.start)


def kernel_view(case: Case, fit: Fit | Predictor) -> KernelView | None:
    after, before = _kernels(fit)
    if after is None:
        return None
    x, y = case.test.x[case.drawn], case.test.y[case.drawn]
    matrix = after(x, x)
    if before is None:
        return KernelView(alignment(matrix, y)) if np.isfinite(matrix).all() else None
    start = before(x, x)
    return KernelView(alignment(matrix, y), alignment(start, y), 1 - similarity(start, matrix))


def _slice(case: Case, kernel: KernelOf | None) -> Numbers:
    if kernel is None or (line := case.kernel_line) is None:
        return ()
    values = kernel(line, line[len(line) // 2][None])[:, 0]
    return numbers(values / (values[len(line) // 2] or 1))


def portrait(case: Case, fit: Fit | Predictor, predict: Predict, model: Model | None) -> Portrait:
    after, before = _kernels(fit)
    drawing = Portrait(
        numbers(predict(case.test.x[case.drawn])),
        grid=() if case.grid is None else numbers(predict(case.grid)),
        kernel=_slice(case, after),
        kernel_before=_slice(case, before),
    )
    if model is None or isinstance(fit, Predictor):
        return drawing
    if case.grid is not None and len(case.grid_columns) == 1:
        lower, upper = map(numbers, model.interval(case.grid, 0.9))
        drawing = replace(drawing, lower=lower, upper=upper)
    sample = case.train.x[generator("effects").permutation(len(case.train))[:600]]
    effects, pairs = effects_of(model, sample)
    coefficients = numbers(coefficients_of(fit)[:1_000])
    return replace(drawing, coefficients=coefficients, effects=effects[:12], interactions=pairs)


def predictor_record(trial: Trial, case: Case, fit: Predictor, seconds: float) -> Record:
    record = Record(
        trial, "ok", None, point_scores(case, fit.predict, fit.parameters, fit.stored, seconds)
    )
    if trial.repeat:
        return record
    drawing = portrait(case, fit, fit.predict, None)
    return replace(record, kernel=kernel_view(case, fit), portrait=drawing)


def model_record(trial: Trial, case: Case, fit: Fit, model: Model, seconds: float) -> Record:
    scores = point_scores(case, model.predict, model.parameters, model.stored, seconds)
    some = slice(None, None, -(-len(case.test) // _ROWS_SCORED))
    multipliers = [*map(model.uncertainty.calibration.multiplier, LEVELS), 1.0, 0.0]
    bands = model.bands(case.test.x[some], multipliers)
    scores = with_bands(scores, bands, case.observed[some], case.test.weights[some])
    scores = replace(
        with_coefficients(scores, coefficients_of(fit)),
        log_evidence=_finite(model.provenance.log_evidence),
        evidence_is_exact=fit.evidence_is_exact,
    )
    record = Record(trial, "ok", None, scores, fit.settings, fit.notes)
    if trial.repeat:
        return record
    drawing = portrait(case, fit, model.predict, model)
    return replace(record, audit=audit(fit), kernel=kernel_view(case, fit), portrait=drawing)
