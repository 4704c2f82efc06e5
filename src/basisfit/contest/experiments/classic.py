"""The classic protocol: fixed bases, a short list of penalties, and nothing else tuned.

Each method trains on 500 rows, chooses on the other 100, and is refitted on all 600.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.contest.experiments.problems import Classic
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder, Feature, Output
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.networks import network_function
from basisfit.methods.shared.polynomials import monomials, product
from basisfit.model.fit import Fit
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense, Layer, Radial
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.linear import cholesky
from basisfit.numerics.linear.terms import count_up_to, graded
from basisfit.numerics.networks import adam
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows
from basisfit.seeds import generator

PENALTIES = (1e-8, 1e-6, 1e-4, 1e-2, 1.0)
WEIGHT_DECAYS = (0.0, 1e-5, 1e-4, 1e-3)
HIDDEN, RATE, EPOCHS, TRAINING_ROWS = (16, 16), 1e-3, 4_000, 500


def _plain(data: Dataset, origin: float = 0.0, mean: float = 0.0, sd: float = 1.0) -> Prepared:
    """The rows without the scaling that tuned fits enjoy."""
    features = tuple(Feature(j, "number", 0.0, origin, 1.0) for j in range(data.x.shape[1]))
    z, y = data.x - origin, (data.y - mean) / sd
    return Prepared(data, Encoder(features), Output(0.0, 1.0), mean, sd, z, y)


def _split(data: Dataset, rng: np.random.Generator) -> tuple[Ints, Ints]:
    order = rng.permutation(len(data))
    return order[:TRAINING_ROWS], order[TRAINING_ROWS:]


@dataclass(frozen=True, eq=False)
class Outcome:
    """`out_of_fold` is NaN but for the validation rows. `fit()` adds the costlier posterior."""

    data: Prepared
    function: Function
    parameters: int
    out_of_fold: Floats
    settings: dict[str, float]
    penalty: float
    start: Function | None = None

    def predict(self, x: Floats) -> Floats:
        return self.data.mean + self.data.sd * self.function(self.data.encoder.encode(x))

    def fit(self) -> Fit:
        tangent, trained = self.function.tangent(self.data.z), self.start is not None
        # A classic basis has no intercept, so that direction is neither fitted nor uncertain.
        free = tangent if trained else tangent[:, :-1]
        system = free.T @ free + self.penalty * np.eye(free.shape[1])
        root = cholesky.inverse_root(cholesky.factor_with_jitter(system))
        return Fit(
            self.data,
            self.function,
            self.parameters,
            Posterior(np.pad(root, [(0, 0), (0, int(not trained))])),
            len(root) - self.penalty * float(np.sum(root**2)),
            np.ones(len(root)),
            settings=dict(self.settings),
            start=self.start,
        )


def _ridge(data: Prepared, layer: Layer, split: tuple[Ints, Ints]) -> Outcome:
    features, (train, check) = layer(data.z), split
    first, second = features[train], features[check]
    gram, against = first.T @ first, data.y[train] @ first

    def solution(gram: Floats, against: Floats, penalty: float) -> Floats:
        system = gram + penalty * np.eye(len(gram))
        lower = cholesky.factor(system)
        return np.linalg.solve(system, against) if lower is None else cholesky.solve(lower, against)

    tried = [second @ solution(gram, against, penalty) for penalty in PENALTIES]
    best = int(np.argmin([np.mean((values - data.y[check]) ** 2) for values in tried]))
    out_of_fold, penalty = np.full(len(data), np.nan), PENALTIES[best]
    out_of_fold[check] = tried[best]
    coefficients = solution(gram + second.T @ second, data.y @ features, penalty)
    function = Function((Branch((layer,)),), coefficients, 0.0)
    return Outcome(data, function, layer.outputs, out_of_fold, {"penalty": penalty}, penalty)


def _polynomial(
    data: Dataset, fixed: Classic, split: tuple[Ints, Ints], _: np.random.Generator
) -> Outcome:
    highest = np.full(data.x.shape[1], fixed.degree)
    terms = [(), *islice(graded(highest), count_up_to(highest, fixed.degree) - 1)]
    return _ridge(_plain(data, fixed.origin), product(terms, monomials), split)


def _rbf(
    data: Dataset, fixed: Classic, split: tuple[Ints, Ints], rng: np.random.Generator
) -> Outcome:
    inputs = data.x.shape[1]
    layer = Radial(rng.random((fixed.centers, inputs)), np.full((1, inputs), 1 / fixed.width))
    return _ridge(_plain(data), layer, split)


def _fourier(
    data: Dataset, fixed: Classic, split: tuple[Ints, Ints], rng: np.random.Generator
) -> Outcome:
    frequencies = rng.normal(0, fixed.frequency_scale, (fixed.frequencies, data.x.shape[1]))
    return _ridge(_plain(data), Dense.waves(frequencies), split)


def _mlp(data: Dataset, _: Classic, split: tuple[Ints, Ints], rng: np.random.Generator) -> Outcome:
    prepared = _plain(data, 0.0, float(data.y.mean()), float(data.y.std()))
    shape, rows = Shape(data.x.shape[1], HIDDEN), Rows(prepared.z, prepared.y, data.weights)
    start, rates, (train, check) = shape.uniform_start(rng), np.full(EPOCHS, RATE), split
    runs = {
        decay: adam.train(shape, start, rows[train], rates, l2=decay, validation=rows[check])
        for decay in WEIGHT_DECAYS
    }
    decay = min(runs, key=lambda key: runs[key].validation_error)
    final = adam.train(shape, start, rows, rates[: runs[decay].epoch], l2=decay).parameters
    out_of_fold = np.full(len(data), np.nan)
    out_of_fold[check] = shape.predict(runs[decay].parameters, rows.x[check])
    settings = {"weight_decay": decay, "epochs": runs[decay].epoch}
    # Stopping early holds the weights in as a small penalty would.
    penalty = max(decay, 1e-5) * len(data) / 2
    function, before = network_function(shape, final), network_function(shape, start)
    return Outcome(prepared, function, shape.size, out_of_fold, settings, penalty, before)


CLASSIC: dict[
    str, Callable[[Dataset, Classic, tuple[Ints, Ints], np.random.Generator], Outcome]
] = {
    "polynomial": _polynomial,
    "rbf": _rbf,
    "fourier": _fourier,
    "mlp": _mlp,
}


def run_classic(method: str, data: Dataset, fixed: Classic, seed: int) -> Outcome:
    split = _split(data, generator("split", seed))
    return CLASSIC[method](data, fixed, split, generator(method, seed))
