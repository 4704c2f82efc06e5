"""What a report draws of one fit. Only the first repeat of a study has these."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.contest.grid import Grid, numbers
from basisfit.contest.records import KernelView, Numbers, PlotData
from basisfit.contest.split import Split
from basisfit.inference.explanation.audit import coefficients_of
from basisfit.inference.explanation.effects import effects_of
from basisfit.inference.explanation.kernel_view import alignment, similarity
from basisfit.model.fit import Fit, Predictor
from basisfit.model.function import Function
from basisfit.model.model import ModelRecord
from basisfit.seeds import generator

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


def kernel_view(split: Split, fit: Fit | Predictor) -> KernelView | None:
    after, before = _kernels(fit)
    if after is None:
        return None
    drawn = split.grid.drawn
    x, y = split.test.x[drawn], split.test.y[drawn]
    matrix = after(x, x)
    if before is None:
        return KernelView(alignment(matrix, y)) if np.isfinite(matrix).all() else None
    start = before(x, x)
    return KernelView(alignment(matrix, y), alignment(start, y), 1 - similarity(start, matrix))


def _slice(grid: Grid, kernel: KernelOf | None) -> Numbers:
    if kernel is None or (line := grid.kernel_line) is None:
        return ()
    values = kernel(line, line[len(line) // 2][None])[:, 0]
    return numbers(values / (values[len(line) // 2] or 1))


def plot_data_of(
    split: Split, fit: Fit | Predictor, predict: Predict, model: ModelRecord | None
) -> PlotData:
    grid, (after, before) = split.grid, _kernels(fit)
    plot_data = PlotData(
        numbers(predict(split.test.x[grid.drawn])),
        grid=() if grid.points is None else numbers(predict(grid.points)),
        kernel=_slice(grid, after),
        kernel_before=_slice(grid, before),
    )
    if model is None or isinstance(fit, Predictor):
        return plot_data
    if grid.points is not None and len(grid.columns) == 1:
        lower, upper = map(numbers, model.interval(grid.points, 0.9))
        plot_data = replace(plot_data, lower=lower, upper=upper)
    sample = split.train.x[generator("effects").permutation(len(split.train))[:600]]
    effects, pairs = effects_of(model, sample)
    coefficients = numbers(coefficients_of(fit)[:1_000])
    return replace(plot_data, coefficients=coefficients, effects=effects[:12], interactions=pairs)
