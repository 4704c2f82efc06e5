"""The classic protocol: fixed bases, a short list of penalties, and nothing else tuned.

Each method trains on 500 rows, chooses on the other 100, and is refitted on all 600.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.contest.experiments.problems import ClassicSettings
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

# These constants define the protocol, so none of them is to be tuned.
TRAINING_ROWS = 500
PENALTIES = (1e-8, 1e-6, 1e-4, 1e-2, 1.0)
WEIGHT_DECAYS = (0.0, 1e-5, 1e-4, 1e-3)
HIDDEN_UNITS = (16, 16)
LEARNING_RATE = 1e-3
EPOCHS = 4_000
# Stopping early holds the weights in as a small decay would, so the posterior assumes this much.
_LEAST_EFFECTIVE_DECAY = 1e-5


class _Holdout(NamedTuple):
    """The rows on which a method trains, and those on which it chooses its penalty."""

    train: Ints
    validation: Ints


def _unscaled(data: Dataset, origin: float = 0.0, mean: float = 0.0, sd: float = 1.0) -> Prepared:
    """Return the rows without the scaling of inputs that tuned fits have."""
    features = tuple(Feature(j, "number", 0.0, origin, 1.0) for j in range(data.x.shape[1]))
    z = data.x - origin
    y = (data.y - mean) / sd
    return Prepared(data, Encoder(features), Output(0.0, 1.0), mean, sd, z, y)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a classic method fitted, without the costlier posterior that `fit` adds.

    `out_of_fold` holds predictions for the validation rows, and NaN for the others. `start` is a
    network before training.
    """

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
        """Return the outcome as a `Fit`, with the posterior of its linearized model."""
        tangent = self.function.tangent(self.data.z)
        is_network = self.start is not None
        # A classic basis has no intercept, so that direction is neither fitted nor uncertain.
        free = tangent if is_network else tangent[:, :-1]
        system = free.T @ free + self.penalty * np.eye(free.shape[1])
        root = cholesky.inverse_root(cholesky.factor_with_jitter(system))
        fixed_directions = 0 if is_network else 1
        posterior = Posterior(np.pad(root, [(0, 0), (0, fixed_directions)]))
        degrees_of_freedom = len(root) - self.penalty * float(np.sum(root**2))
        return Fit(
            self.data,
            self.function,
            self.parameters,
            posterior,
            degrees_of_freedom,
            np.ones(len(root)),
            settings=dict(self.settings),
            start=self.start,
        )


def _ridge_solution(gram: Floats, moments: Floats, penalty: float) -> Floats:
    system = gram + penalty * np.eye(len(gram))
    lower = cholesky.factor(system)
    return np.linalg.solve(system, moments) if lower is None else cholesky.solve(lower, moments)


def _ridge(data: Prepared, layer: Layer, holdout: _Holdout) -> Outcome:
    """Fit a basis by ridge regression, with the penalty that does best on the validation rows."""
    features = layer(data.z)
    training = features[holdout.train]
    validation = features[holdout.validation]
    gram = training.T @ training
    moments = data.y[holdout.train] @ training
    predictions = [validation @ _ridge_solution(gram, moments, penalty) for penalty in PENALTIES]
    errors = [np.mean((values - data.y[holdout.validation]) ** 2) for values in predictions]
    best = int(np.argmin(errors))
    penalty = PENALTIES[best]
    out_of_fold = np.full(len(data), np.nan)
    out_of_fold[holdout.validation] = predictions[best]
    coefficients = _ridge_solution(gram + validation.T @ validation, data.y @ features, penalty)
    return Outcome(
        data,
        function=Function((Branch((layer,)),), coefficients, 0.0),
        parameters=layer.outputs,
        out_of_fold=out_of_fold,
        settings={"penalty": penalty},
        penalty=penalty,
    )


def _polynomial(
    data: Dataset, fixed: ClassicSettings, holdout: _Holdout, _: np.random.Generator
) -> Outcome:
    highest = np.full(data.x.shape[1], fixed.degree)
    terms = [(), *islice(graded(highest), count_up_to(highest, fixed.degree) - 1)]
    return _ridge(_unscaled(data, origin=fixed.origin), product(terms, monomials), holdout)


def _rbf(
    data: Dataset, fixed: ClassicSettings, holdout: _Holdout, rng: np.random.Generator
) -> Outcome:
    inputs = data.x.shape[1]
    layer = Radial(rng.random((fixed.centers, inputs)), np.full((1, inputs), 1 / fixed.width))
    return _ridge(_unscaled(data), layer, holdout)


def _fourier(
    data: Dataset, fixed: ClassicSettings, holdout: _Holdout, rng: np.random.Generator
) -> Outcome:
    frequencies = rng.normal(0, fixed.frequency_scale, (fixed.frequencies, data.x.shape[1]))
    return _ridge(_unscaled(data), Dense.waves(frequencies), holdout)


def _mlp(data: Dataset, _: ClassicSettings, holdout: _Holdout, rng: np.random.Generator) -> Outcome:
    """Train a network, with the weight decay and the epochs that do best on the validation rows."""
    prepared = _unscaled(data, mean=float(data.y.mean()), sd=float(data.y.std()))
    shape = Shape(data.x.shape[1], HIDDEN_UNITS)
    rows = Rows(prepared.z, prepared.y, data.weights)
    start = shape.uniform_start(rng)
    rates = np.full(EPOCHS, LEARNING_RATE)
    training, validation = rows[holdout.train], rows[holdout.validation]
    runs = {
        decay: adam.train(shape, start, training, rates, l2=decay, validation=validation)
        for decay in WEIGHT_DECAYS
    }
    decay = min(runs, key=lambda key: runs[key].validation_error)
    best = runs[decay]
    final = adam.train(shape, start, rows, rates[: best.epoch], l2=decay)
    out_of_fold = np.full(len(data), np.nan)
    out_of_fold[holdout.validation] = shape.predict(best.parameters, validation.x)
    return Outcome(
        prepared,
        function=network_function(shape, final.parameters),
        parameters=shape.size,
        out_of_fold=out_of_fold,
        settings={"weight_decay": decay, "epochs": best.epoch},
        penalty=max(decay, _LEAST_EFFECTIVE_DECAY) * len(data) / 2,
        start=network_function(shape, start),
    )


_ClassicMethod = Callable[[Dataset, ClassicSettings, _Holdout, np.random.Generator], Outcome]
CLASSIC: dict[str, _ClassicMethod] = {
    "polynomial": _polynomial,
    "rbf": _rbf,
    "fourier": _fourier,
    "mlp": _mlp,
}


def run_classic(method: str, data: Dataset, fixed: ClassicSettings, seed: int) -> Outcome:
    """Fit one method by the classic protocol. All methods of a seed validate on the same rows."""
    order = generator("split", seed).permutation(len(data))
    holdout = _Holdout(train=order[:TRAINING_ROWS], validation=order[TRAINING_ROWS:])
    return CLASSIC[method](data, fixed, holdout, generator(method, seed))
