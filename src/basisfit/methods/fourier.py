"""Random Fourier features, with a frequency scale for each input, beside a linear trend."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.base import Fit, Method, Settings, Task
from basisfit.methods.baselines import line
from basisfit.methods.linear_fit import fit_basis
from basisfit.methods.pinning import Penalty
from basisfit.methods.rbf import trend_size
from basisfit.model.function import Branch
from basisfit.model.layers import Dense
from basisfit.seeds import generator
from basisfit.solve.evidence import descend, feature_cost

_TREND = 0.3


class FourierSettings(Settings, frozen=True):
    penalty: Penalty | None = None


def _draw(rng: np.random.Generator, count: int, inputs: int, rough: bool) -> Floats:
    """From the spectrum of a Gaussian kernel, or of a Matern kernel if the data is `rough`."""
    normal = rng.standard_normal((count, inputs))
    return normal / np.sqrt(rng.chisquare(5, (count, 1)) / 5) if rough else normal


def _tune(
    rows: Prepared, draws: Floats, trend: int, start: Floats, steps: int
) -> tuple[float, Floats]:
    """The cost and the best point: log amplitude, then one log scale or one for each input."""
    pairs, best = len(draws), [float("inf")]

    def cost(point: Floats) -> tuple[float, Floats]:
        frequencies, amplitude = draws * np.exp(point[1:]), np.exp(2 * point[0])
        # Single precision is ten times faster, and good enough while the noise hides its rounding.
        angles = (rows.z @ frequencies.T).astype(np.float32 if amplitude < 1e3 else np.float64)
        linear = rows.z[:, :trend] * _TREND * np.sqrt(pairs)
        features = np.hstack([np.cos(angles), np.sin(angles), linear]) * (amplitude / pairs**0.5)
        value, slope = feature_cost(features, rows.y, rows.weights)
        cos, sin = slice(pairs), slice(pairs, 2 * pairs)
        by_angles = slope[:, sin] * features[:, cos] - slope[:, cos] * features[:, sin]
        by_scales = ((by_angles.T @ rows.z) * frequencies).sum(axis=0)
        away = point[1:] - start[1:]
        best[0] = min(best[0], float(value + away @ away / 2))
        by_scales = by_scales.reshape(len(away), -1).sum(axis=1) + away
        return float(value + away @ away / 2), np.r_[2 * np.vdot(slope, features), by_scales]

    point = descend(cost, start, np.r_[-3, start[1:] - 4], np.r_[6, start[1:] + 4], steps)
    return best[0], point


def fit_fourier(task: Task, settings: FourierSettings) -> Fit:
    pilot = task.pilot
    data, rng = pilot.data, generator("frequencies", task.seed)
    room = task.budget - 1 - task.scales - data.bends
    task.require(task.budget - room + 2, "A Fourier basis")
    trend = trend_size(task, room)
    rows, tried = data.sample(3_000 if task.thorough else 1_000, task.seed), []
    for kernel in pilot.kernels[: 2 if task.thorough else 1]:
        draws = _draw(rng, (room - trend) // 2, data.inputs, kernel.shape != "gaussian")
        start = np.r_[-np.log(kernel.noise) / 4, np.log(kernel.sharpness[: task.scales or 1])]
        cost, point = _tune(rows, draws, trend, start, 25 if task.thorough else 10)
        tried.append((cost, draws * np.exp(point[1:])))
    frequencies = min(tried, key=lambda pair: pair[0])[1]
    branches = [Branch((Dense.waves(frequencies),)), line(list(range(trend)))][: 1 + bool(trend)]
    prior = np.r_[np.full(2 * len(frequencies), len(frequencies) ** -0.5), np.full(trend, _TREND)]
    return fit_basis(data, branches, prior, settings.penalty, tuned=task.scales)


FOURIER = Method("fourier", "dense", fit_fourier, FourierSettings, "Fourier features")
