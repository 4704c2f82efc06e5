"""What a report draws of one fit. Only the first repeat of a study has these."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from basisfit.analysis.audit import coefficients_of
from basisfit.analysis.effects import effects_of
from basisfit.analysis.kernel_view import alignment, similarity
from basisfit.arrays import Floats
from basisfit.contest.case import Case
from basisfit.contest.records import KernelView, Numbers, Portrait
from basisfit.contest.stage import Stage, numbers
from basisfit.model.function import Function
from basisfit.model.model import Model
from basisfit.seeds import generator
from basisfit.toolkit.method import Fit, Predictor

Predict = Callable[[Floats], Floats]
KernelOf = Callable[[Floats, Floats], Floats]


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
    drawn = case.stage.drawn
    x, y = case.test.x[drawn], case.test.y[drawn]
    matrix = after(x, x)
    if before is None:
        return KernelView(alignment(matrix, y)) if np.isfinite(matrix).all() else None
    start = before(x, x)
    return KernelView(alignment(matrix, y), alignment(start, y), 1 - similarity(start, matrix))


def _slice(stage: Stage, kernel: KernelOf | None) -> Numbers:
    if kernel is None or (line := stage.kernel_line) is None:
        return ()
    values = kernel(line, line[len(line) // 2][None])[:, 0]
    return numbers(values / (values[len(line) // 2] or 1))


def portrait(case: Case, fit: Fit | Predictor, predict: Predict, model: Model | None) -> Portrait:
    stage, (after, before) = case.stage, _kernels(fit)
    drawing = Portrait(
        numbers(predict(case.test.x[stage.drawn])),
        grid=() if stage.grid is None else numbers(predict(stage.grid)),
        kernel=_slice(stage, after),
        kernel_before=_slice(stage, before),
    )
    if model is None or isinstance(fit, Predictor):
        return drawing
    if stage.grid is not None and len(stage.grid_columns) == 1:
        lower, upper = map(numbers, model.interval(stage.grid, 0.9))
        drawing = replace(drawing, lower=lower, upper=upper)
    sample = case.train.x[generator("effects").permutation(len(case.train))[:600]]
    effects, pairs = effects_of(model, sample)
    coefficients = numbers(coefficients_of(fit)[:1_000])
    return replace(drawing, coefficients=coefficients, effects=effects[:12], interactions=pairs)
