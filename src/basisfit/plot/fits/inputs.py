"""A model's inputs as a figure needs them, and where those that it does not move are held."""

import math
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.schema import InputColumn
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.model.support import Bounds
from basisfit.plot.labels import with_unit
from basisfit.tables.cells.convert import date_labels

# An input is held at a value that is round to about this share of its range.
_HELD_PRECISION = 0.01
# One that was set to no more values than these is held at one of them, however long it is to write.
_MAX_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Input:
    """One input, at position `index` of a raw row.

    `values` are distinct values that it took in training, in rising order: all of them where they
    are few. `share` is the part of the predictions' variance that it explains alone.
    """

    index: int
    column: InputColumn
    values: Floats
    share: float = 0.0
    is_count: bool = False

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def title(self) -> str:
        """The name with its unit."""
        return with_unit(self.column.name, self.column.unit)

    @property
    def is_category(self) -> bool:
        return self.column.kind == "category"

    def text(self, value: float) -> str:
        """Return a raw value as the user knows it: a label, a date or a number."""
        if self.is_category:
            return self.column.labels[self.column.codes.index(value)]
        if self.column.kind == "date":
            return date_labels(np.round([value]))[0]
        return f"{value:.10g}"

    def setting(self, value: float) -> str:
        """Return a text such as "temp = 80 °C"."""
        unit = self.column.unit if self.title != self.name else None
        return f"{self.name} = {self.text(value)}" + (f" {unit}" if unit else "")


def target_title(model: ModelRecord) -> str:
    """Return the name of what the model predicts, with its unit."""
    if model.uncertainty.likelihood.kind != "binomial":
        return with_unit(model.target, model.target_unit)
    trials = model.spec.trials if model.spec else None
    return f"{model.target} / {trials}" if trials else f"share of {model.target}"


def _input(model: ModelRecord, bounds: Bounds) -> Input:
    assert model.explanation is not None
    column = model.schema.columns[bounds.column]
    effect = next((each for each in model.explanation.effects if each.input == column.name), None)
    places = model.curves.places.get(bounds.column, ()) if model.curves else ()
    values = bounds.codes or (*bounds.seen, *places, *(effect.x if effect else ()))
    share = effect.share if effect else 0.0
    return Input(bounds.column, column, np.unique(values), share, bounds.is_count)


def all_inputs(model: ModelRecord) -> list[Input]:
    """Return the model's inputs, those that matter most first."""
    inputs = [_input(model, bounds) for bounds in model.support.bounds]
    return sorted(inputs, key=lambda each: -each.share)


def active_inputs(model: ModelRecord) -> list[Input]:
    """Return the inputs that change the prediction. A constant has the first that varies."""
    varying = [each for each in all_inputs(model) if len(each.values) > 1]
    idle = model.idle_columns
    return [each for each in varying if each.index not in idle] or varying[:1]


def _rounded(value: float, number: Input) -> float:
    """Return a value near the given one that is short to write, and whole for a count."""
    low, high = number.values[[0, -1]]
    if number.is_count or number.column.kind == "date":
        return float(round(value))
    size = min(high - low, 10 * abs(value))
    is_level = len(number.values) <= _MAX_LEVELS and value in number.values
    if size == 0 or is_level:
        return value
    decimals = -math.floor(math.log10(_HELD_PRECISION * size))
    return float(np.clip(round(value, decimals), low, high))


def _choices(model: ModelRecord, held: Input, typical: float) -> list[float]:
    """Return the values at which an input may be held, the most natural first."""
    if not held.is_category:
        return [_rounded(value, held) for value in (float(np.median(held.values)), float(typical))]
    # The commonest level is the one that has no feature of its own.
    own = [each for each in model.encoder.features if each.column == held.index]
    with_feature = {feature.value for feature in own if feature.kind == "level"}
    return sorted(held.values.tolist(), key=lambda code: code in with_feature)


def held_row(model: ModelRecord) -> Floats:
    """Return a raw row within the data: middling numbers, and the commonest level of a category."""
    row = typical_row(model)
    # Levels come first, since a level that does not suit the numbers puts the row outside.
    for held in sorted(all_inputs(model), key=lambda each: not each.is_category):
        choices = _choices(model, held, row[held.index])
        trials = moved(row, held.index, np.array(choices))
        is_inside = ~model.outside(trials)
        if is_inside.any():
            row = trials[np.argmax(is_inside)]
        elif held.is_category or held.is_count:
            row = trials[0 if held.is_category else -1]
    return row


def moved(row: Floats, index: int, values: Floats) -> Floats:
    """Return a copy of a raw row for each of the values, which it takes at `index`."""
    rows = np.tile(row, (len(values), 1))
    rows[:, index] = values
    return rows
