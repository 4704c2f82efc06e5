"""The rows of one repeat, which every method sees alike."""

from dataclasses import dataclass
from functools import cached_property

from basisfit.arrays import Floats
from basisfit.contest.stage import Stage, Truth
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared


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
