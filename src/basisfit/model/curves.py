"""What a model of many curves keeps of each one, and of their differences."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Literal, TypeVar

import numpy as np
from msgspec import field
from msgspec.structs import replace

from basisfit.arrays import Floats, Ints
from basisfit.data.curves import rows_by_codes
from basisfit.messages import Note
from basisfit.model.explanation import Derived, Estimate, Statistics
from basisfit.model.uncertainty import Calibration
from basisfit.plain import Plain, require

Status = Literal["ok", "flat", "failed"]
Named = TypeVar("Named", Estimate, Derived)


class Prediction(Plain, frozen=True):
    """The numbers of one curve that take the place of the model's own when it predicts.

    Attributes
    ----------
    values, coefficient, intercept
        The function is `intercept + coefficient * formula`, with these values for the constants.
        A flat curve has a coefficient of 0.
    root, variance
        Its posterior and its noise.
    dof, calibration
        The degrees of freedom of that noise, which are None if it is known; and the position of
        their quantiles among the calibrations.
    seen, allowed
        The ranges of each input of numbers, in the order of the columns, as (inputs, 2).
    held_out_rmse
        The error of predicting each row from the others, to first order.
    """

    values: Floats
    coefficient: float
    intercept: float
    root: Floats
    variance: float
    dof: int | None
    calibration: int
    seen: Floats
    allowed: Floats
    held_out_rmse: float

    def __post_init__(self) -> None:
        require(self.values.ndim == 1 and self.variance >= 0, "a curve's numbers are broken")
        require(self.root.shape[1:] == (len(self.values) + 2,), "a curve's posterior is broken")
        are_ranges = self.seen.shape == self.allowed.shape and self.seen.shape[1:] == (2,)
        require(are_ranges, "a curve's ranges are broken")


class CurveRecord(Plain, frozen=True, omit_defaults=True):
    """One curve. `codes` are its `labels` as they stand in a raw matrix.

    The `reason` says why it is flat or failed, or what a reader must know of one that is ok. The
    constants and derived quantities named in `bounded` are known only by one end of their interval.
    """

    name: str
    labels: tuple[str, ...]
    codes: tuple[float, ...]
    status: Status
    rows: int
    reason: Note | None = None
    constants: tuple[Estimate, ...] = ()
    derived: tuple[Derived, ...] = ()
    ratios: tuple[Estimate, ...] = ()
    bounded: tuple[str, ...] = ()
    statistics: Statistics | None = None
    notes: tuple[Note, ...] = ()
    prediction: Prediction | None = None

    def __post_init__(self) -> None:
        require((self.prediction is None) == (self.status == "failed"), "a curve lacks its numbers")


class Difference(Plain, frozen=True):
    """The test of the hypothesis that all curves have the same value of a constant."""

    constant: str
    p_value: float | None


class Curves(Plain, frozen=True, dict=True):
    """The curves of a model, which the raw `columns` label.

    In a fit that `is_global`, they have one level of noise, and any `shared` constants. For each
    raw column of numbers, `places` has some of its values, which show a figure how it is spaced.
    """

    columns: tuple[int, ...]
    records: tuple[CurveRecord, ...]
    calibrations: tuple[Calibration, ...]
    differences: tuple[Difference, ...] = ()
    shared: tuple[str, ...] = ()
    is_global: bool = False
    reference: str | None = None
    places: dict[int, tuple[float, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        are_labelled = all(
            len(each.labels) == len(each.codes) == len(self.columns) for each in self.records
        )
        require(self.columns and are_labelled, "a curve lacks its labels")
        require(len({each.codes for each in self.records}) == len(self.records), "a curve is twice")
        used = {each.calibration for _, each in self.predictions()}
        require(used and used <= set(range(len(self.calibrations))), "a curve has no quantiles")
        knots = self.calibrations[0].normal
        are_alike = all(np.array_equal(each.normal, knots) for each in self.calibrations)
        require(are_alike, "the curves' quantiles are at unlike levels")

    def predictions(self) -> Iterator[tuple[CurveRecord, Prediction]]:
        """Yield each curve that has not failed, with its numbers."""
        return ((each, each.prediction) for each in self.records if each.prediction)

    def _each_once(self, by_curve: Iterable[tuple[str, Sequence[Named]]]) -> tuple[Named, ...]:
        """Return each quantity for all curves in turn, under names such as k[A]."""
        by_name: dict[str, list[Named]] = {}
        for curve, estimates in by_curve:
            for each in estimates:
                if each.name in self.shared or getattr(each, "fixed", False):
                    by_name.setdefault(each.name, [each])
                else:
                    named = replace(each, name=f"{each.name}[{curve}]")
                    by_name.setdefault(each.name, []).append(named)
        return tuple(chain.from_iterable(by_name.values()))

    @property
    def constants(self) -> tuple[Estimate, ...]:
        """The constants of all curves. A shared or a fixed one comes once, under its own name."""
        return self._each_once((each.name, each.constants) for each in self.records)

    @property
    def derived(self) -> tuple[Derived, ...]:
        """The derived quantities of all curves."""
        return self._each_once((each.name, each.derived) for each in self.records)

    @cached_property
    def _by_codes(self) -> dict[tuple[float, ...], CurveRecord]:
        return {each.codes: each for each in self.records}

    def in_rows(self, x: Floats) -> Iterator[tuple[CurveRecord, Ints]]:
        """Yield each curve that some raw rows name, with the positions of those rows."""
        for codes, rows in rows_by_codes(x[:, self.columns]).items():
            if codes in self._by_codes:
                yield self._by_codes[codes], rows
