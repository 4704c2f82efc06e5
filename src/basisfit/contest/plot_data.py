"""What a report draws of one fit. Only the first repeat of a study has these."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.contest.grid import Grid, numbers
from basisfit.contest.records import MAIN_LEVEL, KernelView, Numbers, PlotData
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

# The effect of an input is its mean over a sample of this many training rows.
_ROWS_FOR_EFFECTS = 600
# A figure has no room for more effects or coefficients than these.
_MAX_EFFECTS = 12
_MAX_COEFFICIENTS = 1_000


def _kernels(fit: Fit | Predictor) -> tuple[KernelOf | None, KernelOf | None]:
    """Return a fit's kernel on raw rows, and for a network also the one before training."""
    if isinstance(fit, Predictor):
        return fit.kernel, None

    def of(function: Function) -> KernelOf:
        encode = fit.data.encoder.encode
        return lambda x, other: fit.kernel(encode(x), encode(other), function)

    before_training = None if fit.start is None else of(fit.start)
    return of(fit.function), before_training


def kernel_view(split: Split, fit: Fit | Predictor) -> KernelView | None:
    """Return the alignment of a fit's kernel on the test rows drawn, if it has a kernel."""
    after, before = _kernels(fit)
    if after is None:
        return None
    drawn = split.grid.drawn
    x, y = split.test.x[drawn], split.test.y[drawn]
    matrix = after(x, x)
    if before is None:
        return KernelView(alignment(matrix, y)) if np.isfinite(matrix).all() else None
    start = before(x, x)
    return KernelView(
        alignment=alignment(matrix, y),
        alignment_before=alignment(start, y),
        movement=1 - similarity(start, matrix),
    )


def _kernel_curve(grid: Grid, kernel: KernelOf | None) -> Numbers:
    """Return the kernel between the middle of the grid's line and each point, relative to 1."""
    if kernel is None or grid.kernel_line is None:
        return ()
    middle = len(grid.kernel_line) // 2
    values = kernel(grid.kernel_line, grid.kernel_line[middle][None])[:, 0]
    return numbers(values / (values[middle] or 1))


def plot_data_of(
    split: Split, fit: Fit | Predictor, predict: Predict, model: ModelRecord | None
) -> PlotData:
    """Return what a report draws of a fit. Bands, effects and coefficients need its `model`."""
    grid = split.grid
    after, before = _kernels(fit)
    plot_data = PlotData(
        numbers(predict(split.test.x[grid.drawn])),
        grid=() if grid.points is None else numbers(predict(grid.points)),
        kernel=_kernel_curve(grid, after),
        kernel_before=_kernel_curve(grid, before),
    )
    if model is None or isinstance(fit, Predictor):
        return plot_data
    if grid.points is not None and len(grid.columns) == 1:
        lower, upper = map(numbers, model.interval(grid.points, MAIN_LEVEL))
        plot_data = replace(plot_data, lower=lower, upper=upper)
    sample = generator("effects").permutation(len(split.train))[:_ROWS_FOR_EFFECTS]
    effects, interactions = effects_of(model, split.train.x[sample])
    return replace(
        plot_data,
        coefficients=numbers(coefficients_of(fit)[:_MAX_COEFFICIENTS]),
        effects=effects[:_MAX_EFFECTS],
        interactions=interactions,
    )
