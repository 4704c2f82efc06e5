"""A network's teachers: the pilot's Gaussian process, and an average of several networks.

One network on few rows is erratic, and an average of them is not.
"""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats, short_chunks
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.methods.mlp.training import Hyperparameters, Network
from basisfit.methods.shared.distillation import Teacher, known_mean
from basisfit.methods.shared.kernel_scores import left_out_predictions
from basisfit.methods.shared.pilot import Pilot
from basisfit.numerics.processes.process import Process

# Shares of a member's passes: more before its test gives truer residuals, more after a better fit.
_SHARE_BEFORE_TEST = 0.6
_SHARE_AFTER_TEST = 0.4
# The most that tuning is taken to have flattered the process: more would shut it out of a blend.
_MAX_OPTIMISM = 0.5


def bagged(
    data: Prepared, configs: Sequence[Hyperparameters], passes: float, seed: int
) -> tuple[Teacher, list[Network]]:
    """Return the mean of several networks as a teacher, and the networks.

    There are two rounds of a network for each fold. Each is tested on its fold, and then learns
    that too.
    """
    members: list[Network] = []
    residuals = np.full((2, len(data)), np.nan)
    for turn in range(2):
        for train, test in folds(data.source, FOLDS, seed + 1 + turn):
            config = configs[len(members) % len(configs)]
            own_seed = seed + len(members)
            rows = config.scaling.rows(data)
            network = config.train(rows[train], _SHARE_BEFORE_TEST * passes, own_seed)
            residuals[turn, test] = data.y[test] - network(data.z[test])
            members.append(network.continued(rows, _SHARE_AFTER_TEST * passes, own_seed))
    member_variance = known_mean((residuals[0] - residuals[1]) ** 2 / 2, data.weights)
    # The residuals are those of a mean of two members, which varies more than the mean of all.
    excess_variance = member_variance * (1 / 2 - 1 / len(members))

    def predict(z: Floats) -> Floats:
        return np.mean([member(z) for member in members], axis=0)

    return Teacher(predict, residuals.mean(axis=0), excess_variance), members


def process_teacher(data: Prepared, pilot: Pilot) -> Teacher:
    """Return the pilot's Gaussian process on these rows as a teacher."""
    kernel = pilot.kernels[0]
    matrix = kernel(data.z, data.z)
    process = Process(matrix, kernel.noise, data.weights)
    coefficients, constant = process.solution(data.y)

    def predict(z: Floats) -> Floats:
        parts = [kernel(z[part], data.z) @ coefficients for part in short_chunks(len(z), len(data))]
        return np.concatenate(parts) + constant

    # Its length scales were tuned on these rows, which flatters leaving one out.
    optimism = 1 + min((data.inputs + data.warps) / len(data), _MAX_OPTIMISM)
    return Teacher(predict, optimism * (data.y - left_out_predictions(data, matrix, kernel.noise)))
