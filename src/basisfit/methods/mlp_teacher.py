"""The teacher of a small network: several networks, blended with the pilot's Gaussian process.

One network on few rows is erratic, and an average of them is not. The average is too large to
ship, so it labels many points near the rows, and the small network learns those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, chunks, squared_distances
from basisfit.methods.gp import held_out
from basisfit.methods.mlp_training import Network
from basisfit.methods.pilot import Pilot
from basisfit.solve.process import Process

_NEIGHBOURS = 12
_CANDIDATES = 3_000


@dataclass(frozen=True, eq=False)
class Teacher:
    """`held` predicts each row without knowing it, and is NaN where it was never held out."""

    predict: Callable[[Floats], Floats]
    held: Floats


def ensemble(
    networks: Sequence[Network], held: Floats, standard: Callable[[Floats], Floats]
) -> Teacher:
    def predict(z: Floats) -> Floats:
        x = standard(z)
        return np.mean([network(x) for network in networks], axis=0)

    return Teacher(predict, held)


def process_teacher(pilot: Pilot) -> Teacher:
    data, kernel = pilot.data, pilot.kernels[0]
    matrix = kernel(data.z, data.z)
    process = Process(matrix, kernel.noise, data.weights)
    coefficients, constant = process.solution(data.y)

    def predict(z: Floats) -> Floats:
        parts = [kernel(z[part], data.z) @ coefficients for part in chunks(len(z), 16 * len(data))]
        return np.concatenate(parts) + constant

    return Teacher(predict, held_out(data, matrix, kernel.noise, process)[0])


def blend(first: Teacher, second: Teacher, y: Floats, weights: Floats) -> tuple[Teacher, float]:
    """The mixture with the least held-out error, and the second's share in it."""
    known = ~np.isnan(first.held + second.held)
    gap, missed = (second.held - first.held)[known], (y - first.held)[known]
    share = float(
        np.clip(weights[known] @ (gap * missed) / (weights[known] @ gap**2 + 1e-300), 0, 1)
    )
    share = float(round(share)) if abs(share - 0.5) > 0.45 else share
    parts = [(teacher, part) for teacher, part in ((first, 1 - share), (second, share)) if part]
    return Teacher(
        lambda z: np.sum([part * teacher.predict(z) for teacher, part in parts], axis=0),
        np.sum([part * teacher.held for teacher, part in parts], axis=0),
    ), share


def nearby(z: Floats, metric: Floats, rows: np.ndarray, rng: np.random.Generator) -> Floats:
    """A point near each of `rows`, as a new row might lie: part of the way to a neighbour."""
    others = z[rng.permutation(len(z))[:_CANDIDATES]]
    count = min(_NEIGHBOURS, len(others) - 1) + 1
    nearest = np.vstack(
        [
            np.argpartition(squared_distances(z[part] * metric, others * metric), count - 1)[
                :, :count
            ]
            for part in chunks(len(z), len(others))
        ]
    )
    steps = others[nearest[rows, rng.integers(count, size=len(rows))]] - z[rows]
    shares = rng.normal(0.25, 0.35, (len(rows), 1)) + rng.normal(0, 0.3, steps.shape)
    return z[rows] + shares * steps
