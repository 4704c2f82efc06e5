"""What `optimize` answers. The fields are the keys of its JSON."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.tables.naming import distinct_names
from basisfit.use.region import Region


class Prediction(Plain, frozen=True):
    value: float
    lower: float
    upper: float


class Solution(Plain, frozen=True):
    """An input that gives a reading. The interval is `cut` if the input's range ends it."""

    input: float
    lower: float
    upper: float
    cut: bool


class Answer(Plain, frozen=True, omit_defaults=True):
    """A setting, which is `on_edge` if the end of the data is what holds it."""

    inputs: dict[str, float | str]
    feasible: bool
    outside: bool
    on_edge: bool
    predictions: dict[str, Prediction]
    level: float
    in_the_way: tuple[str, ...]
    text: str
    desirability: float | None = None


class Inverse(Answer, frozen=True, kw_only=True):
    """`inputs` has the first of the `solutions`, or else the input that comes nearest."""

    input_interval: tuple[float, float] | None
    solutions: tuple[Solution, ...]


def target_names(models: Sequence[ModelRecord]) -> tuple[str, ...]:
    return distinct_names([model.target for model in models])[0]


def predicted_at(
    region: Region, models: Sequence[ModelRecord], point: Floats, level: float
) -> tuple[dict[str, Prediction], bool]:
    """Each model's prediction, and whether the point is outside for any."""
    predictions, outside = {}, False
    for name, model in zip(target_names(models), models, strict=True):
        x = region.rows(model.schema, point[None])
        predictions[name] = Prediction(*np.r_[model.predict(x), *model.interval(x, level)].tolist())
        outside |= bool(model.outside(x)[0])
    return predictions, outside
