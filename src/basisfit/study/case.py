"""The rows of one repeat, which every method sees alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset, assemble
from basisfit.data.prepared import Prepared
from basisfit.data.schema import InputColumn, Schema
from basisfit.study.problems import ROWS, TEST_ROWS, Problem, Truth
from basisfit.study.stage import Stage


@dataclass(frozen=True, eq=False)
class Case:
    """Errors are scored against `test.y`, and intervals against `observed`."""

    train: Dataset
    test: Dataset
    observed: Floats
    seed: int
    truth: Truth | None = None

    @cached_property
    def prepared(self) -> Prepared:
        return Prepared.of(self.train)

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.train, self.test, self.prepared, self.truth)


def draw_case(problem: Problem, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    truth = problem.draw_truth(rng)
    schema = Schema(tuple(InputColumn(f"x{j + 1}", "number") for j in range(problem.inputs)))
    x, test_x = rng.random((ROWS, problem.inputs)), rng.random((TEST_ROWS, problem.inputs))
    train = assemble(schema, "y", x, truth(x) + problem.noise * rng.standard_normal(ROWS))
    test = assemble(schema, "y", test_x, truth(test_x))
    return Case(train, test, test.y + problem.noise * rng.standard_normal(TEST_ROWS), seed, truth)
