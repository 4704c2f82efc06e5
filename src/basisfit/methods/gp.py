"""The exact Gaussian process: a reference, with a coefficient for every row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.methods.shared.kernel_scores import log_evidence
from basisfit.methods.shared.kriging import check_size, kriging, regularised
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.pinning import Centers, Penalty, pinned_inverse_scales
from basisfit.model.fit import Fit, Settings
from basisfit.numerics.processes.process import LEAST_NOISE, Kernel, tune
from basisfit.numerics.radial import RadialShape


class _Effort(NamedTuple):
    """The rows and steps with which tuning goes on from the pilot's kernel.

    The rows are about twice the pilot's. Time grows as their cube, so the steps are few.
    """

    rows: int
    steps: int


_FULL_EFFORT = _Effort(rows=1_500, steps=15)
_QUICK_EFFORT = _Effort(rows=700, steps=8)
# A pinned width is tried with two noise levels to a decade, from interpolation to noise alone.
_NOISES = np.geomspace(1e-10, 100, 25)


class GpSettings(Settings, frozen=True):
    """What the user may pin: the kernel's shape and width, and the ratio of noise to signal."""

    shape: RadialShape | None = None
    width: Centers | None = None
    penalty: Penalty | None = None


def _with_likeliest_noise(kernel: Kernel, rows: Prepared) -> Kernel:
    candidates = [replace(kernel, noise=noise) for noise in _NOISES]
    return max(candidates, key=lambda candidate: log_evidence(candidate, rows))


def fit_gp(task: Task, settings: GpSettings) -> Fit:
    """Return the process whose kernel is the pilot's, tuned further or as the user pinned it."""
    check_size(task.data)
    shared = task.data.inputs > 1 and not task.has_rows_for_scales
    pilot = task.pilots.get(warps=not (task.pinned or shared), shared=shared)
    data = pilot.data
    effort = _FULL_EFFORT if task.thorough else _QUICK_EFFORT
    rows = data.sample(effort.rows, task.seed)

    kernel = pilot.kernels[0]
    if settings.shape is not None:
        kernel = replace(kernel, shape=settings.shape)
    if settings.width is not None:
        inverse_scales = pinned_inverse_scales(data, settings.width, centers=None)[0]
        kernel = _with_likeliest_noise(replace(kernel, inverse_scales=inverse_scales), rows)
    else:
        differs_from_pilot = len(rows) > pilot.rows or settings.shape is not None
        # Tuning by the evidence would undo the smoothing that the pilot's folds called for.
        if differs_from_pilot and not data.source.needs_folds:
            kernel = tune(kernel, rows.z, rows.y, rows.weights, effort.steps, shared=shared)
        if settings.penalty is None:
            kernel = regularised(kernel, rows, data, shared=shared)
    if settings.penalty is not None:
        kernel = replace(kernel, noise=max(settings.penalty, LEAST_NOISE))
    return kriging(data, kernel, tuned=data.inputs if task.has_rows_for_scales else 1)


GP = Method("gp", "reference", fit_gp, GpSettings)
