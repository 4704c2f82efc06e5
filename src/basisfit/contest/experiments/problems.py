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

ROWS, TEST_ROWS = 600, 2_000


@dataclass(frozen=True)
class Classic:
    """The constants that the classic protocol holds fixed."""

    degree: int
    origin: float
    centers: int
    width: float
    frequencies: int
    frequency_scale: float


@dataclass(frozen=True)
class Problem:
    inputs: int
    noise: float
    budget: int
    draw_truth: Callable[[np.random.Generator], Truth]
    classic: Classic


def _bumps(rng: np.random.Generator) -> Truth:
    centers = rng.uniform(0.1, 0.9, (7, 2))
    heights = rng.uniform(0.5, 1.5, 7) * rng.choice([-1, 1], 7)
    return lambda x: np.exp(-((x[:, None] - centers) ** 2).sum(axis=2) / (2 * 0.1**2)) @ heights


def friedman(x: Floats) -> Floats:
    """Friedman (1991), Multivariate adaptive regression splines."""
    x1, x2, x3, x4, x5 = x.T
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


PROBLEMS = {
    "bumps": Problem(2, 0.05, 340, _bumps, Classic(25, 0.0, 300, 0.08, 175, 5 * np.pi)),
    "friedman": Problem(5, 1.0, 420, lambda _: friedman, Classic(6, 0.5, 400, 0.5, 230, 2 * np.pi)),
}


def find_problem(name: str) -> Problem:
    if name not in PROBLEMS:
        raise InputError(
            f"There is no problem {name!r}. Choose {' or '.join(PROBLEMS)}.", code="unknown-problem"
        )
    return PROBLEMS[name]


def draw_split(problem: Problem, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    truth = problem.draw_truth(rng)
    schema = Schema(tuple(InputColumn(f"x{j + 1}", "number") for j in range(problem.inputs)))
    x, test_x = rng.random((ROWS, problem.inputs)), rng.random((TEST_ROWS, problem.inputs))
    train = assemble(schema, "y", x, truth(x) + problem.noise * rng.standard_normal(ROWS))
    test = assemble(schema, "y", test_x, truth(test_x))
    return Split(train, test, test.y + problem.noise * rng.standard_normal(TEST_ROWS), seed, truth)
