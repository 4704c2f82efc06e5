"""The teacher of a small network: several networks, blended with the pilot's Gaussian process.

One network on few rows is erratic, and an average of them is not. The average is too large to
ship, so it labels many points like the rows, and the small network learns those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.methods.gp import held_out
from basisfit.methods.mlp_training import Network, Recipe
from basisfit.methods.pilot import Pilot
from basisfit.solve.process import Process

_GAIN_FROM_ALL_ROWS = 0.04


@dataclass(frozen=True, eq=False)
class Teacher:
    """`missed` is each row's residual when it was held out, or NaN if it never was.

    `scatter` is the part of their mean square that the teacher itself averages away.
    """

    predict: Callable[[Floats], Floats]
    missed: Floats
    scatter: float = 0.0


def _mean(values: Floats, weights: Floats) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known]))


def bagged(
    data: Prepared, recipes: Sequence[Recipe], passes: float, seed: int
) -> tuple[Teacher, list[Network]]:
    """Two rounds of a network for each fold. Each is tested on its fold, then learns that too."""
    members: list[Network] = []
    missed = np.full((2, len(data)), np.nan)
    for turn in range(2):
        for train, test in folds(data.source, FOLDS, seed + 1 + turn):
            recipe, own_seed = recipes[len(members) % len(recipes)], seed + len(members)
            rows = recipe.scaling.rows(data)
            network = recipe.train(rows[train], 0.6 * passes, own_seed)
            missed[turn, test] = data.y[test] - network(data.z[test])
            members.append(network.continued(rows, 0.4 * passes, own_seed))
    # Error falls as a fit gets more rows, and most where rows are scarce for the network's size.
    missed *= 1 - _GAIN_FROM_ALL_ROWS * min(1, 3 * recipes[0].shape.size / len(data))
    between = _mean((missed[0] - missed[1]) ** 2 / 2, data.weights)
    return Teacher(
        lambda z: sum(member(z) for member in members) / np.float64(len(members)),
        missed.mean(axis=0),
        between * (1 / 2 - 1 / len(members)),
    ), members


def process_teacher(data: Prepared, pilot: Pilot) -> Teacher:
    kernel = pilot.kernels[0]
    matrix = kernel(data.z, data.z)
    process = Process(matrix, kernel.noise, data.weights)
    coefficients, constant = process.solution(data.y)

    def predict(z: Floats) -> Floats:
        parts = [kernel(z[part], data.z) @ coefficients for part in chunks(len(z), 16 * len(data))]
        return np.concatenate(parts) + constant

    # Its length scales were tuned on these rows, which flatters leaving one out.
    optimism = 1 + min((data.inputs + data.bends) / len(data), 0.5)
    return Teacher(predict, optimism * (data.y - held_out(data, matrix, kernel.noise, process)[0]))


def expected_error(teacher: Teacher, weights: Floats) -> float:
    square = _mean(teacher.missed**2, weights)
    return max(square - teacher.scatter, square / 2)


def blend(first: Teacher, second: Teacher, weights: Floats) -> Teacher:
    """The mixture with the least expected error."""

    def mixture(share: float) -> Teacher:
        parts = [(teacher, part) for teacher, part in ((first, 1 - share), (second, share)) if part]
        return Teacher(
            lambda z: np.sum([part * teacher.predict(z) for teacher, part in parts], axis=0),
            np.sum([part * teacher.missed for teacher, part in parts], axis=0),
            sum(part**2 * teacher.scatter for teacher, part in parts),
        )

    return min(map(mixture, np.linspace(0, 1, 11)), key=lambda t: expected_error(t, weights))
