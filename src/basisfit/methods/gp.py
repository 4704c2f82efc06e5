"""The exact Gaussian process: a reference, with a coefficient for every row."""

from dataclasses import replace

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.methods.shared.kriging import check_size, kriging, regularised
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import Centers, Penalty, pinned_inverse_scales
from basisfit.model.fit import Fit, Settings
from basisfit.numerics.processes.process import LEAST_NOISE, Kernel, process_of, tune
from basisfit.numerics.radial import RadialShape

# About twice the pilot's rows. Time grows as their cube, so few steps are taken from its kernel.
_ROWS, _QUICK_ROWS, _STEPS, _QUICK_STEPS = 1_500, 700, 15, 8
# For a pinned width: two noises to a decade, from interpolation to noise alone.
_NOISES = np.geomspace(1e-10, 100, 25)


class GpSettings(Settings, frozen=True):
    shape: RadialShape | None = None
    width: Centers | None = None
    penalty: Penalty | None = None


def _kernel(task: Task, settings: GpSettings) -> tuple[Prepared, Kernel]:
    shared = task.data.inputs > 1 and not task.has_rows_for_scales
    pilot = task.pilots.get(warps=not (task.pinned or shared), shared=shared)
    data, kernel = pilot.data, pilot.kernels[0]
    kernel = replace(kernel, shape=settings.shape or kernel.shape)
    rows = data.sample(_ROWS if task.thorough else _QUICK_ROWS, task.seed)
    if settings.width is None:
        if (len(rows) > pilot.rows or settings.shape) and not data.source.needs_folds:
            steps = _STEPS if task.thorough else _QUICK_STEPS
            kernel = tune(kernel, rows.z, rows.y, rows.weights, steps, shared=shared)
        kernel = regularised(kernel, rows, data, shared) if settings.penalty is None else kernel
    else:
        kernel = replace(
            kernel, inverse_scales=pinned_inverse_scales(data, settings.width, None)[0]
        )
        tried = [replace(kernel, noise=noise) for noise in _NOISES]
        kernel = max(tried, key=lambda k: process_of(k, rows.z, rows.weights).log_evidence(rows.y))
    if settings.penalty is not None:
        kernel = replace(kernel, noise=max(settings.penalty, LEAST_NOISE))
    return data, kernel


def fit_gp(task: Task, settings: GpSettings) -> Fit:
    check_size(task.data)
    data, kernel = _kernel(task, settings)
    return kriging(data, kernel, data.inputs if task.has_rows_for_scales else 1)


GP = Method("gp", "reference", fit_gp, GpSettings)
