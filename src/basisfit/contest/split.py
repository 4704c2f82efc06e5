"""The rows of one repeat, which every method sees alike."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.contest.grid import Grid, Truth
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.selection.probes import Probes

# Intervals are scored on at most this many test rows of a split, as a record stores each one.
_MAX_MEASURED_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Split:
    """The training and test rows of one repeat.

    Errors are scored against `test.y`, and intervals against `observed`. The two differ in an
    experiment, where `test.y` is the truth without noise. `factor` is the column of which the test
    rows hold whole levels, if they do.
    """

    train: Dataset
    test: Dataset
    observed: Floats
    seed: int
    truth: Truth | None = None
    factor: int | None = None

    @cached_property
    def prepared(self) -> Prepared:
        return Prepared.of(self.train.condensed())

    @cached_property
    def probes(self) -> Probes:
        return Probes(self.train)

    @cached_property
    def measured(self) -> Dataset:
        """The test rows on which intervals are scored, with their observed targets."""
        step = math.ceil(len(self.test) / _MAX_MEASURED_ROWS)
        rows = np.arange(0, len(self.test), step)
        return replace(self.test, y=self.observed)[rows]

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.train, self.test, self.prepared, self.truth)
