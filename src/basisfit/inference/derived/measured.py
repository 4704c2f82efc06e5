"""A derived quantity of one fit, while its error and its interval are being worked out."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.derived import notes
from basisfit.inference.statistics import Inference
from basisfit.messages import Note
from basisfit.model.explanation import Derived
from basisfit.parametric.derived.quantity import Evaluation, Quantity


@dataclass(eq=False)
class Measured:
    """A quantity at the fitted constants. Its `ends` are infinite if open, and NaN if unknown."""

    quantity: Quantity
    evaluation: Evaluation
    notes: list[Note]
    error: float | None = None
    ends: Floats = field(default_factory=lambda: np.full(2, np.nan))

    @classmethod
    def at(cls, quantity: Quantity, point: Floats) -> Self:
        """Return the quantity's value at these constants, with any notes on it."""
        evaluation = quantity.evaluate(point[None])
        return cls(quantity, evaluation, list(notes.on_evaluation(quantity, evaluation, point)))

    @property
    def value(self) -> float:
        return float(self.evaluation.values[0])

    @property
    def gradient(self) -> Floats:
        return self.evaluation.gradients[0]

    def set_symmetric_ends(self, quantile: float) -> None:
        """Put the ends so many standard errors to either side of the value."""
        assert self.error is not None
        self.ends = self.value + quantile * self.error * np.array([-1, 1])

    def record(self, inference: Inference | None) -> Derived:
        """Return what the model keeps, with None for all that the quantity lacks."""
        value, lower, upper = (
            float(each) if np.isfinite(each) else None for each in (self.value, *self.ends)
        )
        p_value = None
        if inference and self.error is not None:
            p_value = inference.p_value(self.value, self.error)
        name, text = self.quantity.name, self.quantity.text
        return Derived(name, value, self.error, lower, upper, p_value, expression=text)
