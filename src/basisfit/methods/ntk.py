"""Kernel regression with the tangent kernel of an infinitely wide tanh network: a reference."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.methods.shared.kriging import check_size
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Predictor, Settings
from basisfit.numerics.networks.tangent_kernel import tangent_kernel
from basisfit.numerics.processes.process import Process

# Three to a decade, from interpolation to noise alone.
_NOISES = np.geomspace(1e-9, 100, 34)
# Input scales from a nearly linear tanh to a saturated one. Each costs a kernel on these rows.
_SCALES, _ROWS = (0.25, 0.5, 1.0, 2.0, 4.0), 300


def _evidence(matrix: Floats, y: Floats) -> Floats:
    """The log evidence, up to a constant, at each of the noise levels."""
    values, vectors = np.linalg.eigh(matrix)
    variances = np.maximum(values, 0)[:, None] + _NOISES
    squares = (y @ vectors) ** 2 @ (1 / variances) + 1e-300
    return -(len(y) * np.log(squares) + np.log(variances).sum(axis=0)) / 2


def fit_ntk(task: Task, _: Settings) -> Predictor:
    """Inputs are prepared as for the MLP, then scaled by the one factor that evidence prefers."""
    check_size(task.data)
    data = (
        task.pilots.get(warps=True, shared=False).data
        if task.data.inputs <= len(task.data) / 2
        else task.data
    )
    mean, spread = data.z.mean(axis=0), data.z.std(axis=0) + 1e-9
    rows = data.sample(_ROWS, task.seed)
    standard = (rows.z - mean) / spread
    table = [_evidence(tangent_kernel(s * standard, s * standard), rows.y) for s in _SCALES]
    which, noise = np.unravel_index(np.argmax(table), np.shape(table))

    def kernel(z: Floats, other: Floats) -> Floats:
        left, right = (_SCALES[which] * (points - mean) / spread for points in (z, other))
        return tangent_kernel(left, right)

    coefficients, constant = Process(kernel(data.z, data.z), _NOISES[noise], data.weights).solution(
        data.y
    )
    encode = data.encoder.encode

    def predict(x: Floats) -> Floats:
        total = kernel(encode(x), data.z) @ coefficients + constant
        return data.output.decode(data.mean + data.sd * total)

    return Predictor(
        predict,
        len(data) + 1 + data.warps,
        data.z.size + len(data) + 1 + data.encoder.stored,
        lambda x, other: kernel(encode(x), encode(other)),
    )


NTK = Method("ntk", "reference", fit_ntk, saves=False)
