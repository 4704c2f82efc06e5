"""Ways to train a network, and the search for the one that validates best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.methods.shared.distillation import LEAST_SPREAD
from basisfit.numerics.networks import adam
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.networks.second_order import polish, predictions
from basisfit.numerics.rows import Rows
from basisfit.seeds import generator

# A change must gain this in log error: less follows the seeds' luck, more misses real gains.
_MIN_LOG_ERROR_GAIN = 0.08
# Smaller batches take more steps a pass, and larger ones use the kernel's vectors better.
_MIN_BATCH_ROWS = 128
# Adam's peak rate: higher gets further in a short run, at the risk of saturating units.
_PEAK_RATE = 0.05
# The multiplications of second-order steps that go with each row passed through Adam.
_POLISH_WORK_PER_PASS = 5_000
# Batches grow as the root of the rows over this, up to a multiple, so that steps are less noisy.
_ROWS_FOR_SMALLEST_BATCH = 1_500
_MAX_BATCH_MULTIPLE = 8
# Beyond this many weights the rate falls, since a step then moves the output further.
_SIZE_AT_FULL_RATE = 600
# Lower rates give a finer fit: with larger batches, and for a network that is already trained.
_LARGE_BATCH_RATE_FACTOR = 0.5
_CONTINUED_RATE_FACTOR = 0.6
# The schedule needs a start, a middle and an end.
_MIN_EPOCHS = 3
# The L2 penalty over the L1 penalty, which switches idle inputs off but biases the other weights.
_L2_OVER_L1 = 4
# The search's errors are too noisy to tell finer steps of the penalty apart.
_PENALTY_STEP = 4
# Enough for a mean and a spread.
_SCALING_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centres each feature and gives it a spread near 1, as a network's starting weights expect."""

    mean: Floats
    factor: Floats
    by_relevance: bool

    @classmethod
    def of(cls, data: Prepared, inverse_scales: Floats | None = None) -> Self:
        """Return the scaling of these rows.

        With a kernel's `inverse_scales`, inputs that matter less get less spread.
        """
        z = data.sample(_SCALING_ROWS, 0).z
        spread = np.maximum(z.std(axis=0), LEAST_SPREAD)
        share = np.ones(data.inputs) if inverse_scales is None else np.sqrt(inverse_scales * spread)
        factor = share / np.sqrt(np.mean(share**2)) / spread
        return cls(z.mean(axis=0), factor, by_relevance=inverse_scales is not None)

    def __call__(self, z: Floats) -> Floats:
        return (z - self.mean) * self.factor

    def rows(self, data: Prepared) -> Rows:
        return Rows(self(data.z), data.y, data.weights)

    def folded(self, shape: Shape, flat: Floats) -> Floats:
        """Return a network's parameters with this scaling made part of its first layer."""
        flat = flat.copy()
        weights, bias = shape.split(flat)[0]
        weights *= self.factor
        bias -= weights @ self.mean
        return flat


@dataclass(frozen=True)
class Hyperparameters:
    """A way to train a network.

    `penalty` weighs the squares of the weights, and under Adam a share of it weighs their sizes. A
    `polished` network takes second-order steps after Adam.
    """

    shape: Shape
    scaling: Scaling
    penalty: float
    polished: bool = False

    @property
    def penalties(self) -> Floats:
        """Return the L2 penalty of each parameter, which is zero for a bias."""
        return np.where(self.shape.is_bias(), 0.0, self.penalty)

    def train(self, rows: Rows, passes: float, seed: int) -> "Network":
        """Return a network trained from a random start, with about `passes` rows sent through."""
        start = self.shape.uniform_start(generator("start", seed))
        network = Network(self, start, start).after_adam(rows, passes, seed)
        return network.polished(rows, _POLISH_WORK_PER_PASS * passes) if self.polished else network


@dataclass(frozen=True, eq=False)
class Network:
    """A network's parameters as one `flat` vector, and those at the `start` of its training."""

    config: Hyperparameters
    flat: Floats
    start: Floats

    def __call__(self, z: Floats) -> Floats:
        return predictions(self.config.shape, self.flat, self.config.scaling(z))

    def after_adam(self, rows: Rows, passes: float, seed: int, rate_factor: float = 1.0) -> Self:
        """Return the network after Adam has sent about `passes` scaled rows through it."""
        shape = self.config.shape
        l2 = self.config.penalties
        growth = np.sqrt(len(rows) / _ROWS_FOR_SMALLEST_BATCH)
        batch = _MIN_BATCH_ROWS * int(np.clip(growth, 1, _MAX_BATCH_MULTIPLE))
        rate = _PEAK_RATE * min(1, (_SIZE_AT_FULL_RATE / shape.size) ** 0.5)
        if batch > _MIN_BATCH_ROWS:
            rate *= _LARGE_BATCH_RATE_FACTOR
        epochs = max(_MIN_EPOCHS, round(passes / max(len(rows), _MIN_BATCH_ROWS)))
        rates = adam.cosine_rates(rate_factor * rate, epochs)
        trained = adam.train(
            shape, self.flat, rows, rates, l2=l2, l1=l2 / _L2_OVER_L1, batch=batch, seed=seed
        )
        return replace(self, flat=trained.parameters)

    def continued(self, rows: Rows, passes: float, seed: int) -> Self:
        """Return the network after further training, by the optimiser that it ended with."""
        if self.config.polished:
            return self.polished(rows, _POLISH_WORK_PER_PASS * passes)
        return self.after_adam(rows, passes, seed, _CONTINUED_RATE_FACTOR)

    def polished(self, rows: Rows, work: float) -> Self:
        """Return the network after the second-order steps that `work` multiplications pay for."""
        config = self.config
        return replace(self, flat=polish(config.shape, self.flat, rows, config.penalties, work))


@dataclass(frozen=True, eq=False)
class Search:
    """Changes one hyperparameter at a time. `splits` are training and held-out rows."""

    splits: Sequence[tuple[Prepared, Prepared]]
    passes: float
    seed: int
    errors: dict[Hyperparameters, float] = field(default_factory=dict)

    def error(self, config: Hyperparameters) -> float:
        """Return the log error of an average of four such networks, estimated from two."""
        if config not in self.errors:
            logs = []
            for k, (train, test) in enumerate(self.splits):
                rows = config.scaling.rows(train)
                seed = self.seed + 2 * k
                first = config.train(rows, self.passes, seed)(test.z) - test.y
                second = config.train(rows, self.passes, seed + 1)(test.z) - test.y
                of_two = test.source.mean_square((first + second) / 2)
                # Two more networks would remove a quarter of one's variance, which is half the
                # mean squared difference of two.
                of_four = of_two - test.source.mean_square(first - second) / 8
                logs.append(np.log(max(of_four, of_two / 2, 1e-300)))
            self.errors[config] = float(np.mean(logs))
        return self.errors[config]

    def best_of(
        self,
        config: Hyperparameters,
        others: Sequence[Hyperparameters],
        margin: float = _MIN_LOG_ERROR_GAIN,
    ) -> Hyperparameters:
        """Return the best of `others` if it beats `config` by the margin, or else `config`."""
        best = min(others, key=self.error, default=config)
        return best if best == config or self.error(best) < self.error(config) - margin else config

    def with_best_penalty(self, config: Hyperparameters, moves: int) -> Hyperparameters:
        """Return `config` with its penalty moved in steps, while that clearly helps."""
        for _ in range(moves):
            near = [
                replace(config, penalty=config.penalty * factor)
                for factor in (1 / _PENALTY_STEP, _PENALTY_STEP)
            ]
            moved = self.best_of(config, near)
            if moved is config:
                break
            config = moved
        return config
