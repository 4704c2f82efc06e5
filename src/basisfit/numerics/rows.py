"""Weighted rows to fit."""

from dataclasses import dataclass
from typing import Any

from basisfit.arrays import Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs (rows, inputs), targets (rows,) and relative weights (rows,)."""

    x: Floats
    y: Floats
    weights: Floats

    def __getitem__(self, chosen: Any) -> "Rows":
        return Rows(self.x[chosen], self.y[chosen], self.weights[chosen])

    def __len__(self) -> int:
        return len(self.y)
