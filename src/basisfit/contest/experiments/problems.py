"""The two test problems. Inputs are uniform on the unit cube, and the truth is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.contest.grid import Truth
from basisfit.contest.split import Split
from basisfit.data.dataset import assemble
from basisfit.data.schema import InputColumn, Schema
from basisfit.errors import InputError

# The training rows of each seed, which are noisy.
ROWS = 600
# The fresh rows of each seed, on which errors are measured against the truth.
TEST_ROWS = 2_000
# The truth of "bumps" is a sum of this many Gaussian bumps, each with this standard deviation.
_BUMP_COUNT = 7
_BUMP_WIDTH = 0.1


@dataclass(frozen=True)
class ClassicSettings:
    """The constants that the classic protocol holds fixed.

    The polynomial has a `degree` and is centred on `origin`. The radial basis has `centers` of one
    `width`. The Fourier basis draws its `frequencies` with a deviation of `frequency_scale`.
    """

    degree: int
    origin: float
    centers: int
    width: float
    frequencies: int
    frequency_scale: float


@dataclass(frozen=True)
class SyntheticProblem:
    """A known function to learn. `noise` is a standard deviation, and `budget` the default."""

    inputs: int
    noise: float
    budget: int
    draw_truth: Callable[[np.random.Generator], Truth]
    classic: ClassicSettings


def _bumps(rng: np.random.Generator) -> Truth:
    """Draw a truth of two inputs: bumps of random place, height and sign."""
    centers = rng.uniform(0.1, 0.9, (_BUMP_COUNT, 2))
    heights = rng.uniform(0.5, 1.5, _BUMP_COUNT) * rng.choice([-1, 1], _BUMP_COUNT)

    def truth(x: Floats) -> Floats:
        squared_distances = ((x[:, None] - centers) ** 2).sum(axis=2)
        return np.exp(-squared_distances / (2 * _BUMP_WIDTH**2)) @ heights

    return truth


def friedman(x: Floats) -> Floats:
    """Return the test function of Friedman (1991), Multivariate adaptive regression splines."""
    x1, x2, x3, x4, x5 = x.T
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


PROBLEMS = {
    "bumps": SyntheticProblem(
        inputs=2,
        noise=0.05,
        budget=340,
        draw_truth=_bumps,
        classic=ClassicSettings(
            degree=25,
            origin=0.0,
            centers=300,
            width=0.08,
            frequencies=175,
            frequency_scale=5 * np.pi,
        ),
    ),
    "friedman": SyntheticProblem(
        inputs=5,
        noise=1.0,
        budget=420,
        draw_truth=lambda _: friedman,
        classic=ClassicSettings(
            degree=6, origin=0.5, centers=400, width=0.5, frequencies=230, frequency_scale=2 * np.pi
        ),
    ),
}


def find_problem(name: str) -> SyntheticProblem:
    if name not in PROBLEMS:
        raise InputError(
            f"There is no problem {name!r}. Choose {' or '.join(PROBLEMS)}.", code="unknown-problem"
        )
    return PROBLEMS[name]


def draw_split(problem: SyntheticProblem, seed: int) -> Split:
    """Draw a truth, noisy training rows and fresh test rows."""
    rng = np.random.default_rng(seed)
    truth = problem.draw_truth(rng)
    schema = Schema(tuple(InputColumn(f"x{j + 1}", "number") for j in range(problem.inputs)))
    x = rng.random((ROWS, problem.inputs))
    test_x = rng.random((TEST_ROWS, problem.inputs))
    y = truth(x) + problem.noise * rng.standard_normal(ROWS)
    # Rows that are drawn independently form no batches, and looking for some is slow.
    train = assemble(schema, "y", x, y, seek_clusters=False)
    test = assemble(schema, "y", test_x, truth(test_x), seek_clusters=False)
    observed = test.y + problem.noise * rng.standard_normal(TEST_ROWS)
    return Split(train, test, observed, seed, truth)
