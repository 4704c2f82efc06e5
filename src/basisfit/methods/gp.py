"""The exact Gaussian process: a reference, with a coefficient for every row."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.errors import NotApplicable
from basisfit.methods.base import Fit, Method, Settings, Task
from basisfit.methods.linear_fit import LARGEST_NORM, discounted, left_out
from basisfit.methods.pinning import Centers, Penalty, pinned_sharpness
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Radial, RadialShape
from basisfit.model.uncertainty import Posterior
from basisfit.solve import cholesky
from basisfit.solve.process import LEAST_NOISE, Kernel, Process, process_of, tune

MOST_ROWS = 4_000


class GpSettings(Settings, frozen=True):
    shape: RadialShape | None = None
    width: Centers | None = None
    penalty: Penalty | None = None


def check_size(data: Prepared) -> None:
    if len(data) > MOST_ROWS:
        raise NotApplicable(
            f"An exact kernel on {len(data):,} rows would take too much time and memory; the "
            f"limit is {MOST_ROWS:,}. The method rbf approximates it at any size."
        )


def held_out(
    data: Prepared, matrix: Floats, noise: float, process: Process
) -> tuple[Floats, Floats]:
    """Held-out predictions of kernel regression, and each row's leverage while held out."""
    precision = process.precision()
    if not data.source.needs_folds:
        scale = noise / data.weights
        residuals, slack = scale * (precision @ data.y), scale * np.diagonal(precision)
        held, leverage = left_out(data, residuals[:, None], slack[:, None], None)
        return held[0], leverage[0]
    held = np.full(len(data), np.nan)
    for train, test in folds(data.source, FOLDS, 0):
        part = Process(matrix[np.ix_(train, train)], noise, data.weights[train])
        coefficients, constant = part.solution(data.y[train])
        held[test] = matrix[np.ix_(test, train)] @ coefficients + constant
    return held, np.zeros(len(data))


def _excess(kernel: Kernel, data: Prepared) -> float:
    coefficients, _ = process_of(kernel, data.z, data.weights).solution(data.y)
    return float(np.linalg.norm(coefficients)) / LARGEST_NORM


def _kernel(task: Task, settings: GpSettings) -> tuple[Prepared, Kernel]:
    shared = task.data.inputs > 1 and not task.rows_tell_scales
    pilot = task.pilots.get(bends=not (task.pinned or shared), shared=shared)
    data, kernel = pilot.data, pilot.kernels[0]
    kernel = replace(kernel, shape=settings.shape or kernel.shape)
    rows = data.sample(1_500 if task.thorough else 700, task.seed)
    if settings.width is None:
        steps = 15 if task.thorough else 8
        kernel = tune(kernel, rows.z, rows.y, rows.weights, steps, shared=shared)
        while settings.penalty is None and (excess := _excess(kernel, data)) > 1:
            # More noise tames the coefficients, and shorter scales then make up for it.
            least = kernel.noise * max(2 * excess, 4)
            kernel = tune(
                kernel, rows.z, rows.y, rows.weights, 2 * steps, shared=shared, least_noise=least
            )
    else:
        kernel = replace(kernel, sharpness=pinned_sharpness(data, settings.width, None)[0])
        tried = [replace(kernel, noise=noise) for noise in np.geomspace(1e-10, 100, 25)]
        kernel = max(tried, key=lambda k: process_of(k, rows.z, rows.weights).log_evidence(rows.y))
    if settings.penalty is not None:
        kernel = replace(kernel, noise=max(settings.penalty, LEAST_NOISE))
    return data, kernel


def fit_gp(task: Task, settings: GpSettings) -> Fit:
    check_size(task.data)
    data, kernel = _kernel(task, settings)
    layer = Radial(data.z, kernel.sharpness[None, :], kernel.shape)
    matrix = layer(data.z)
    process = Process(matrix, kernel.noise, data.weights)
    coefficients, constant = process.solution(data.y)
    root = cholesky.inverse_root(process.lower)
    freedom = len(data) - kernel.noise * float(np.sum(root**2 / data.weights))
    tuned = (data.inputs if task.rows_tell_scales else 1) + data.bends
    fit = Fit(
        data,
        Function((Branch((layer,)),), coefficients, constant),
        len(data) + 1 + tuned,
        *held_out(data, matrix, kernel.noise, process),
        Posterior(np.pad(root, [(0, 0), (0, 1)]) / np.sqrt(kernel.noise), 1 / kernel.noise),
        freedom,
        np.ones(0),
        process.log_evidence(data.y) - float(np.log(data.weights).sum()) / 2,
        evidence_is_exact=True,
        settings={"shape": kernel.shape, "penalty": kernel.noise},
        exact_kernel=kernel,
    )
    return discounted(fit, tuned)


GP = Method("gp", "reference", fit_gp, GpSettings)
