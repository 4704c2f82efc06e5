"""Deciding which warps of the inputs and of the target are worth a parameter, for the pilot."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.data.weighting import are_uneven
from basisfit.methods.shared.kernel_scores import CLEAR_ERROR_RATIO, left_out_error, log_evidence
from basisfit.numerics.processes.process import Kernel, Process, fit_kernel, process_of, tune
from basisfit.numerics.warp import unwarp, warp

# With fewer distinct rows, a warp cannot be told from the curve itself.
MIN_ROWS_TO_WARP = 20
# The same holds for an input with fewer levels.
_MIN_LEVELS_TO_WARP = 4
# A warp must raise the log evidence by this much to be worth a parameter.
_LOG_EVIDENCE_PER_WARP = 3.0
# A smaller warp is so near a line that it is dropped untested.
_MIN_WARP = 0.25
# The grid is denser and longer above zero, for right-skewed targets. Each warp costs a solve.
_TARGET_WARPS = (-2.0, -1.0, -0.5, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
# The target's warp may be this many times the likeliest. Beyond, the kernel would need retuning.
_MAX_RATIO_TO_LIKELIEST = 1.5


def logarithmic_if_supported(data: Prepared, row_count: int, seed: int, steps: int) -> Prepared:
    """Take logarithms of the inputs that are spaced by ratios, unless the evidence is against it.

    The evidence is that of a kernel which is tuned on `row_count` rows.
    """

    def best_evidence(scaled: Prepared) -> float:
        rows = scaled.sample(row_count, seed)
        limits = scaled.inverse_scale_limits
        kernel = fit_kernel("matern52", rows.z, rows.y, rows.weights, steps, limits=limits)
        return log_evidence(kernel, rows)

    logarithmic = data.logarithmic()
    if logarithmic is data:
        return data
    if best_evidence(logarithmic) < best_evidence(data) - _LOG_EVIDENCE_PER_WARP:
        return data
    return logarithmic


def warpable_inputs(data: Prepared) -> Bools:
    """Tell for each input whether it has enough levels for a warp, and none yet."""
    warps = np.array([feature.warp for feature in data.encoder.features])
    return (data.levels >= _MIN_LEVELS_TO_WARP) & (warps == 0)


def significant_warps(kernel: Kernel, rows: Prepared) -> Kernel:
    """Return the kernel without the warps that add too little to the evidence."""
    kernel = replace(kernel, warps=np.where(np.abs(kernel.warps) < _MIN_WARP, 0, kernel.warps))
    evidence = log_evidence(kernel, rows)
    for j in np.flatnonzero(kernel.warps):
        simpler = kernel.unwarped(int(j))
        simpler_evidence = log_evidence(simpler, rows)
        if simpler_evidence > evidence - _LOG_EVIDENCE_PER_WARP:
            kernel = simpler
            evidence = simpler_evidence
    return kernel


def confirmed_warps(kernel: Kernel, rows: Prepared, steps: int) -> Kernel:
    """Return the kernel if its warps clearly help on held-out rows, and else one without any.

    The evidence alone would also favour a warp that only mimics uneven noise.
    """
    if not kernel.warps.any():
        return kernel
    start = replace(kernel, warps=np.zeros(rows.inputs))
    unwarped = tune(start, rows.z, rows.y, rows.weights, steps)
    if left_out_error(kernel, rows) < CLEAR_ERROR_RATIO * left_out_error(unwarped, rows):
        return kernel
    return unwarped


def _warped_evidence(process: Process, target: Floats, h: float) -> float:
    """Return the log evidence of the target under the warp `h`, with the warp's Jacobian."""
    evidence = process.log_evidence(warp(target, h))
    if h == 0:
        return evidence
    slopes = np.sinh(h) / h / (np.cosh(h) + target * np.sinh(h))
    return evidence + np.log(slopes).sum()


def best_target_warp(kernel: Kernel, rows: Prepared, steps: int) -> tuple[float, Kernel]:
    """Return the target's warp with clearly the least leave-one-out error, and a kernel for it.

    The warp is 0 if none is clearly best. Weights describe the noise of the target as it is, so a
    weighted target is never warped.
    """
    if are_uneven(rows.source.precisions):
        return 0.0, kernel
    target = np.clip(rows.mean + rows.sd * rows.y, -1, 1)

    def error(h: float, precision: Floats) -> float:
        """Return the leave-one-out error under the warp `h`, on the unwarped scale."""
        warped = warp(target, h)
        left_out = warped - precision @ warped / np.diagonal(precision)
        return rows.source.mean_square(unwarp(left_out, h) - target)

    process = process_of(kernel, rows.z, rows.weights)
    evidences = {h: _warped_evidence(process, target, h) for h in _TARGET_WARPS}
    likeliest = max(evidences, key=evidences.__getitem__)
    if evidences[likeliest] < _warped_evidence(process, target, 0) + _LOG_EVIDENCE_PER_WARP:
        return 0.0, kernel

    retuned = tune(kernel, rows.z, warp(target, likeliest), rows.weights, steps)
    precision = process_of(retuned, rows.z, rows.weights).precision()
    candidates = [h for h in _TARGET_WARPS if 0 < h / likeliest <= _MAX_RATIO_TO_LIKELIEST]
    best = min(candidates, key=lambda h: error(h, precision))
    unwarped_error = min(error(0, process.precision()), error(0, precision))
    if error(best, precision) < CLEAR_ERROR_RATIO * unwarped_error:
        return best, retuned
    return 0.0, kernel
