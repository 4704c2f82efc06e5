"""Kernel regression with the tangent kernel of an infinitely wide tanh network: a reference."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.shared.kriging import check_size
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Predictor, Settings
from basisfit.numerics.networks.tangent_kernel import tangent_kernel
from basisfit.numerics.processes.process import Process

# There are three noise levels to a decade, from interpolation to noise alone.
_NOISES = np.geomspace(1e-9, 100, 34)
# The scales of the inputs run from a nearly linear tanh to a saturated one.
_INPUT_SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)
# Each scale costs a kernel matrix and its eigenvalues on this many rows.
_TUNING_ROWS = 300
# These keep a constant input from dividing by zero, and a zero target from having no logarithm.
_TINY_DEVIATION = 1e-9
_TINY_SQUARES = 1e-300


def _log_evidences(matrix: Floats, y: Floats) -> Floats:
    """Return the log evidence, up to a constant, at each of the noise levels."""
    values, vectors = np.linalg.eigh(matrix)
    variances = np.maximum(values, 0)[:, None] + _NOISES
    squares = (y @ vectors) ** 2 @ (1 / variances) + _TINY_SQUARES
    return -(len(y) * np.log(squares) + np.log(variances).sum(axis=0)) / 2


def _best_scale_and_noise(standardised: Floats, y: Floats) -> tuple[float, float]:
    """Return the scale of the inputs and the noise level that have the greatest evidence."""
    evidences = [
        _log_evidences(tangent_kernel(scale * standardised, scale * standardised), y)
        for scale in _INPUT_SCALES
    ]
    best_scale, best_noise = np.unravel_index(np.argmax(evidences), np.shape(evidences))
    return _INPUT_SCALES[best_scale], _NOISES[best_noise]


def fit_ntk(task: Task, _: Settings) -> Predictor:
    """Return the kernel regression, on inputs prepared as for the MLP and scaled by one factor."""
    data = task.data
    check_size(data)
    if data.inputs <= len(data) / 2:
        data = task.pilots.get(warps=True, shared=False).data
    mean = data.z.mean(axis=0)
    deviation = data.z.std(axis=0) + _TINY_DEVIATION
    rows = data.sample(_TUNING_ROWS, task.seed)
    scale, noise = _best_scale_and_noise((rows.z - mean) / deviation, rows.y)

    def kernel(z: Floats, other: Floats) -> Floats:
        return tangent_kernel(scale * (z - mean) / deviation, scale * (other - mean) / deviation)

    process = Process(kernel(data.z, data.z), noise, data.weights)
    coefficients, constant = process.solution(data.y)
    encode = data.encoder.encode

    def predict(x: Floats) -> Floats:
        total = kernel(encode(x), data.z) @ coefficients + constant
        return data.output.decode(data.mean + data.sd * total)

    return Predictor(
        predict,
        parameters=len(data) + 1 + data.warps,
        stored=data.z.size + len(data) + 1 + data.encoder.stored,
        kernel=lambda x, other: kernel(encode(x), encode(other)),
    )


NTK = Method("ntk", "reference", fit_ntk, saves=False)
