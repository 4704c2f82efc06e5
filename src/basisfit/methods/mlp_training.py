"""Networks that fill a budget, and the search for the depth and penalty that validate best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.splits import Split
from basisfit.seeds import generator
from basisfit.solve import adam
from basisfit.solve.network import Shape
from basisfit.solve.second_order import predictions

BATCH = 128
_RATE = 0.03
_FIRST_PENALTY = 0.03


def filling(inputs: int, depth: int, room: int) -> Shape | None:
    """The network of this depth and near-equal widths with the most parameters that fit."""
    width = 0
    while Shape(inputs, (width + 1,) * depth).size <= room:
        width += 1
    if width < (1 if depth == 1 else 3):
        return None
    widths = product(range(width, width + 3), repeat=depth)
    shapes = [Shape(inputs, hidden) for hidden in widths]
    return max((shape for shape in shapes if shape.size <= room), key=lambda shape: shape.size)


def shapes_within(inputs: int, room: int) -> list[Shape]:
    """One for each depth that can fill the room, or else the largest."""
    shapes = [shape for depth in (1, 2, 3) if (shape := filling(inputs, depth, room))]
    return [s for s in shapes if s.size >= 0.87 * room] or [max(shapes, key=lambda s: s.size)]


@dataclass(frozen=True, eq=False)
class Network:
    shape: Shape
    flat: Floats
    start: Floats

    def __call__(self, x: Floats) -> Floats:
        return predictions(self.shape, self.flat, x)


@dataclass(frozen=True)
class Recipe:
    """`penalty` weighs the squares of the weights, and a quarter of it their sizes."""

    shape: Shape
    penalty: float

    def train(
        self, rows: adam.Rows, passes: float, seed: int, after: Network | None = None
    ) -> Network:
        """Adam, until about `passes` rows have gone through the network."""
        start = after.start if after else self.shape.uniform_start(generator("start", seed))
        batch = BATCH * int(np.clip(np.sqrt(len(rows) / 4_000), 1, 8))
        epochs = max(2, round(passes / max(len(rows), BATCH)))
        penalties = self.penalty * ~self.shape.is_bias()
        rates = adam.cosine_rates(_RATE * min(1, (600 / self.shape.size) ** 0.5), epochs)
        trained = adam.train(
            self.shape,
            after.flat if after else start,
            rows,
            rates,
            l2=penalties,
            l1=penalties / 4,
            batch=batch,
            seed=seed,
        )
        return Network(self.shape, trained.parameters, start)


def search(
    shapes: Sequence[Shape],
    penalty: float | None,
    rows: adam.Rows,
    splits: Sequence[Split],
    noise: float,
    passes: float,
    seed: int,
) -> Recipe:
    """Walk the penalty for the middle shape, then try the others. `noise` is a first guess."""
    errors: dict[Recipe, float] = {}

    def error(recipe: Recipe) -> float:
        if recipe not in errors:
            errors[recipe] = 0.0
            for k, (train, test) in enumerate(splits):
                network, held = recipe.train(rows[train], passes, seed + k), rows[test]
                errors[recipe] += float(held.weights @ (network(held.x) - held.y) ** 2)
        return errors[recipe]

    def walked(recipe: Recipe, step: float, tries: int) -> Recipe:
        for factor in (step, 1 / step) if penalty is None else ():
            first = recipe
            for _ in range(tries):
                if not error(other := replace(recipe, penalty=recipe.penalty * factor)) < error(
                    recipe
                ):
                    break
                recipe = other
            if recipe is not first:
                break
        return recipe

    guess = max(2 * noise / len(rows), 1e-8) if penalty is None else penalty
    best = walked(Recipe(shapes[len(shapes) // 2], guess), 4, 4)
    if len(shapes) == 1:
        return best
    other = min((replace(best, shape=shape) for shape in shapes), key=error)
    return best if other == best else walked(other, 3, 1)
