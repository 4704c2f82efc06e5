"""An exact Gaussian process as a fit, with a coefficient for every distinct row."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from basisfit.arrays import Floats, Ints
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
# Each round of regularising raises the noise by at least this factor. More is quicker, but
# overshoots.
_MIN_NOISE_GROWTH = 4
# After each such rise, the length scales are tuned again for this many steps.
_RETUNING_STEPS = 30
# A center is needless once the others leave less than this share of the variance there.
_MIMICKED = 1e-12


def check_size(data: Prepared) -> None:
    """Raise `NotApplicable` if there are too many rows for an exact kernel."""
    if len(data) > MOST_ROWS:
        raise NotApplicable(
            f"An exact kernel on {len(data):,} rows would take too much time and memory; the "
            f"limit is {MOST_ROWS:,}. The method rbf approximates it at any size.",
            code="too-many-rows",
        )


def _relative_norm(kernel: Kernel, data: Prepared) -> float:
    """Return the norm of the coefficients, as a multiple of the largest that is allowed."""
    coefficients, _ = process_of(kernel, data.z, data.weights).solution(data.y)
    return float(np.linalg.norm(coefficients)) / LARGEST_NORM


def regularised(kernel: Kernel, rows: Prepared, data: Prepared, *, shared: bool) -> Kernel:
    """Return the kernel with enough noise to keep the coefficients on `data` within bounds.

    It is tuned again on the sample `rows`, so that shorter scales make up for the added noise.
    """
    norm = _relative_norm(kernel, data)
    while norm > 1:
        noise = kernel.noise * max(2 * norm, _MIN_NOISE_GROWTH)
        kernel = tune(
            kernel, rows.z, rows.y, rows.weights, _RETUNING_STEPS, shared=shared, least_noise=noise
        )
        norm = _relative_norm(kernel, data)
    return kernel


def _stand_ins(matrix: Floats, most: int) -> tuple[Ints, Floats]:
    """Return up to `most` centers, and the combination of their functions that is nearest each one.

    A pivoted Cholesky factorisation takes next the center that the earlier ones mimic worst.
    """
    factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=_MIMICKED, lower=True)
    count = min(most, rank)
    lower = np.tril(factor)[:, :count]
    combinations = solve_triangular(lower[:count], lower.T, trans="T", lower=True)
    return pivots[:count] - 1, combinations[:, np.argsort(pivots)]


def kriging(data: Prepared, kernel: Kernel, tuned: int, most_centers: int = MOST_ROWS) -> Fit:
    """Return the process's mean and posterior as a fit that counts `tuned` length scales.

    Replicates become one center, with their mean and their total weight. If there are then more
    than `most_centers`, some stand in for the others, as in Seeger's projected process.
    """
    _, first_rows, center_of = np.unique(data.source.points, return_index=True, return_inverse=True)
    center_count = len(first_rows)
    weights = np.bincount(center_of, data.weights).astype(float)
    means = np.bincount(center_of, data.weights * data.y) / weights
    layer = Radial(data.z[first_rows], kernel.inverse_scales[None, :], kernel.shape)
    matrix = layer(layer.centers)
    process = Process(matrix, kernel.noise, weights)
    coefficients, constant = process.solution(means)
    root = cholesky.inverse_root(process.lower)
    degrees_of_freedom = center_count - kernel.noise * float(np.sum(root**2 / weights))
    if center_count > most_centers:
        kept, combinations = _stand_ins(matrix, most_centers)
        layer = Radial(layer.centers[kept], layer.inverse_scales, layer.shape)
        projected = Process(matrix[:, kept] @ combinations, kernel.noise, weights)
        coefficients, constant = projected.solution(means)
        coefficients = combinations @ coefficients
        root = np.linalg.qr(cholesky.inverse_root(projected.lower) @ combinations.T).R
    root_with_constant = np.pad(root, [(0, 0), (0, 1)])
    # The evidence must also account for the scatter among replicates.
    has_replicates = center_count < len(data)
    on_all_rows = process_of(kernel, data.z, data.weights) if has_replicates else process
    return Fit(
        data=data,
        function=Function((Branch((layer,)),), coefficients, constant),
        parameters=layer.outputs + 1 + tuned + data.warps,
        posterior=Posterior(root_with_constant / np.sqrt(kernel.noise), prior=1 / kernel.noise),
        degrees_of_freedom=degrees_of_freedom,
        prior=np.ones(0),
        log_evidence=on_all_rows.log_evidence(data.y) - float(np.log(data.weights).sum()) / 2,
        evidence_is_exact=True,
        settings={"shape": kernel.shape, "penalty": kernel.noise},
        exact_kernel=kernel,
    )
