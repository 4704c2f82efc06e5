"""The rows of a table as a figure shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Measurements:
    """What was measured, and what is known of its errors.

    Attributes
    ----------
    rows
        The position of each measurement in its table, counted from 0.
    x, y
        The raw inputs as (rows, columns), and the target. A binomial target is a share.
    left_out
        Whether the fit passed over the row.
    censoring
        -1 where the true value is below `y`, 1 where it is above, and else 0.
    sigmas, input_sigmas
        The known standard deviations of `y` and of `x`, or NaN.
    trials
        The number of trials behind a binomial share, or NaN.
    """

    rows: Ints
    x: Floats
    y: Floats
    left_out: Bools
    censoring: Ints
    sigmas: Floats
    input_sigmas: Floats
    trials: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> Self:
        """Return all rows of a table, as fitted and without known errors."""
        count = len(y)
        return cls(
            rows=np.arange(count),
            x=x,
            y=y,
            left_out=np.zeros(count, bool),
            censoring=np.zeros(count, int),
            sigmas=np.full(count, np.nan),
            input_sigmas=np.full(x.shape, np.nan),
            trials=np.full(count, np.nan),
        )

    @classmethod
    def none(cls, columns: int) -> Self:
        """Return no rows at all, for a model that is drawn without its table."""
        return cls.of(np.empty((0, columns)), np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of several parts, one after another."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))
