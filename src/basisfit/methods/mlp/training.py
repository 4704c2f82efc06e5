"""Ways to train a network, and the search for the one that validates best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.seeds import generator
from basisfit.solve import adam
from basisfit.solve.network import Shape
from basisfit.solve.rows import Rows
from basisfit.solve.second_order import polish, predictions

_MARGIN = 0.08
_BATCH = 128
_RATE = 0.05
# The multiplications of second-order steps that go with each row passed through Adam.
_POLISH = 5_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centres each feature and gives it a spread near 1, as a network's starting weights expect."""

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, data: Prepared, inverse_scales: Floats | None = None) -> Self:
        """With a kernel's `inverse_scales`, inputs that matter less get less spread."""
        z = data.sample(20_000, 0).z
        spread = np.maximum(z.std(axis=0), 0.1)
        share = np.ones(data.inputs) if inverse_scales is None else np.sqrt(inverse_scales * spread)
        return cls(z.mean(axis=0), share / np.sqrt(np.mean(share**2)) / spread)

    def __call__(self, z: Floats) -> Floats:
        return (z - self.mean) * self.factor

    def rows(self, data: Prepared) -> Rows:
        return Rows(self(data.z), data.y, data.weights)

    def folded(self, shape: Shape, flat: Floats) -> Floats:
        """The network with this map made part of its first layer."""
        flat = flat.copy()
        weights, bias = shape.split(flat)[0]
        weights *= self.factor
        bias -= weights @ self.mean
        return flat


@dataclass(frozen=True)
class Hyperparameters:
    """`penalty` weighs the squares of the weights, and under Adam a quarter of it their sizes."""

    shape: Shape
    scaling: Scaling
    penalty: float
    polished: bool = False

    @property
    def penalties(self) -> Floats:
        return self.penalty * ~self.shape.is_bias()

    def train(self, rows: Rows, passes: float, seed: int) -> "Network":
        start = self.shape.uniform_start(generator("start", seed))
        network = Network(self, start, start).after_adam(rows, passes, seed)
        return network.polished(rows, _POLISH * passes) if self.polished else network


@dataclass(frozen=True, eq=False)
class Network:
    config: Hyperparameters
    flat: Floats
    start: Floats

    def __call__(self, z: Floats) -> Floats:
        return predictions(self.config.shape, self.flat, self.config.scaling(z))

    def after_adam(self, rows: Rows, passes: float, seed: int, rate_factor: float = 1.0) -> Self:
        """After Adam has sent about `passes` scaled rows through the network."""
        shape, l2 = self.config.shape, self.config.penalties
        batch = _BATCH * int(np.clip(np.sqrt(len(rows) / 1_500), 1, 8))
        rate = _RATE * min(1, (600 / shape.size) ** 0.5) * (1 if batch == _BATCH else 0.5)
        rates = adam.cosine_rates(
            rate_factor * rate, max(3, round(passes / max(len(rows), _BATCH)))
        )
        trained = adam.train(
            shape, self.flat, rows, rates, l2=l2, l1=l2 / 4, batch=batch, seed=seed
        )
        return replace(self, flat=trained.parameters)

    def continued(self, rows: Rows, passes: float, seed: int) -> Self:
        """After further training, in the way that it ended."""
        if self.config.polished:
            return self.polished(rows, _POLISH * passes)
        return self.after_adam(rows, passes, seed, 0.6)

    def polished(self, rows: Rows, work: float) -> Self:
        config = self.config
        return replace(self, flat=polish(config.shape, self.flat, rows, config.penalties, work))


@dataclass(frozen=True, eq=False)
class Search:
    """Changes one hyperparameter at a time. `splits` are training and held-out rows."""

    splits: Sequence[tuple[Prepared, Prepared]]
    passes: float
    seed: int
    errors: dict[Hyperparameters, float]

    def error(self, config: Hyperparameters) -> float:
        """The log error of an average of four such networks, estimated from two."""
        if config not in self.errors:
            logs = []
            for k, (train, test) in enumerate(self.splits):
                rows, seeds = config.scaling.rows(train), (self.seed + 2 * k + i for i in (0, 1))
                a, b = (config.train(rows, self.passes, seed)(test.z) - test.y for seed in seeds)
                both = test.source.mean_square((a + b) / 2)
                logs.append(
                    np.log(max(both - test.source.mean_square(a - b) / 8, both / 2, 1e-300))
                )
            self.errors[config] = float(np.mean(logs))
        return self.errors[config]

    def best_of(
        self, config: Hyperparameters, others: Sequence[Hyperparameters], margin: float = _MARGIN
    ) -> Hyperparameters:
        """The best of `others` if it is clearly better: these errors are noisy."""
        best = min(others, key=self.error, default=config)
        return best if best == config or self.error(best) < self.error(config) - margin else config

    def with_best_penalty(self, config: Hyperparameters, moves: int) -> Hyperparameters:
        """The penalty is moved by factors of 4 for as long as that clearly helps."""
        for _ in range(moves):
            near = [replace(config, penalty=config.penalty * factor) for factor in (0.25, 4)]
            if (moved := self.best_of(config, near)) is config:
                break
            config = moved
        return config
