"""An exact Gaussian process as a fit, with a coefficient for every distinct row."""

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable
from basisfit.methods.shared.linear_fit import LARGEST_NORM
from basisfit.model.fit import Fit
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Radial
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear import cholesky
from basisfit.numerics.processes.process import Kernel, Process, process_of, tune

# The kernel matrix then takes 128 MB, and its factor's time grows as the cube of the rows.
MOST_ROWS = 4_000
# Each round raises the noise at least so much, then retunes: larger is quicker, but overshoots.
_LEAST_NOISE_GROWTH, _RETUNING_STEPS = 4, 30


def check_size(data: Prepared) -> None:
    if len(data) > MOST_ROWS:
        raise NotApplicable(
            f"An exact kernel on {len(data):,} rows would take too much time and memory; the "
            f"limit is {MOST_ROWS:,}. The method rbf approximates it at any size.",
            code="too-many-rows",
        )


def _excess(kernel: Kernel, data: Prepared) -> float:
    coefficients, _ = process_of(kernel, data.z, data.weights).solution(data.y)
    return float(np.linalg.norm(coefficients)) / LARGEST_NORM


def regularised(kernel: Kernel, rows: Prepared, data: Prepared, shared: bool) -> Kernel:
    """More noise shrinks the coefficients on `data`, and shorter scales then make up for it."""
    while (excess := _excess(kernel, data)) > 1:
        least = kernel.noise * max(2 * excess, _LEAST_NOISE_GROWTH)
        kernel = tune(
            kernel, rows.z, rows.y, rows.weights, _RETUNING_STEPS, shared=shared, least_noise=least
        )
    return kernel


def kriging(data: Prepared, kernel: Kernel, tuned: int) -> Fit:
    """The process's mean and posterior. Replicates are one center, with their mean and weight."""
    _, first, point = np.unique(data.source.points, return_index=True, return_inverse=True)
    weights = np.bincount(point, data.weights).astype(float)
    means = np.bincount(point, data.weights * data.y) / weights
    layer = Radial(data.z[first], kernel.inverse_scales[None, :], kernel.shape)
    process = Process(layer(layer.centers), kernel.noise, weights)
    root = cholesky.inverse_root(process.lower)
    by_rows = process if len(first) == len(data) else process_of(kernel, data.z, data.weights)
    return Fit(
        data,
        Function((Branch((layer,)),), *process.solution(means)),
        len(first) + 1 + tuned + data.warps,
        Posterior(np.pad(root, [(0, 0), (0, 1)]) / np.sqrt(kernel.noise), 1 / kernel.noise),
        len(first) - kernel.noise * float(np.sum(root**2 / weights)),
        np.ones(0),
        by_rows.log_evidence(data.y) - float(np.log(data.weights).sum()) / 2,
        evidence_is_exact=True,
        settings={"shape": kernel.shape, "penalty": kernel.noise},
        exact_kernel=kernel,
    )
