"""What a user may ask of a model's prediction."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

from basisfit.data.ranges import ends_of
from basisfit.errors import InputError
from basisfit.model.model import ModelRecord


@dataclass(frozen=True, eq=False)
class Aim:
    """An objective, which is to be high or low, or a condition, which is to be within two ends.

    A value to hit is a condition whose ends are equal.
    """

    kind: Literal["maximize", "minimize", "hit", "keep"]
    model: ModelRecord
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def hit(cls, model: ModelRecord, value: Any) -> Self:
        """Return the aim to reach a value, as the user gave it."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(
                f"The value to hit for {model.target!r} is {value!r}. Give a number.",
                code="bad-option",
            )
        return cls("hit", model, low=number, high=number)

    @classmethod
    def keep(cls, model: ModelRecord, ends: Any) -> Self:
        """Return the aim to stay in a range, as the user gave it. Either end may be open."""
        low, high = ends_of(ends, f"The range to keep {model.target!r} in")
        return cls(
            "keep",
            model,
            low=-math.inf if low is None else low,
            high=math.inf if high is None else high,
        )

    @property
    def wanted(self) -> str:
        """The condition in words, such as "at most 5"."""
        if self.low == self.high:
            return f"{self.low:g}"
        if math.isinf(self.low):
            return f"at most {self.high:g}"
        if math.isinf(self.high):
            return f"at least {self.low:g}"
        return f"{self.low:g} to {self.high:g}"
