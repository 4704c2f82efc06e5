"""What `optimize` answers. The fields are the keys of its JSON."""

from collections.abc import Sequence

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plain import Plain
from basisfit.tables.naming import distinct_names
from basisfit.use.region import Region


class Prediction(Plain, frozen=True):
    """A predicted value, with the ends of its interval."""

    value: float
    lower: float
    upper: float


class Solution(Plain, frozen=True):
    """An input that gives a reading. The interval is `cut` if the input's range ends it."""

    input: float
    lower: float
    upper: float
    cut: bool


class Optimum(Plain, frozen=True, omit_defaults=True):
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


class Inverse(Optimum, frozen=True, kw_only=True):
    """An inverse prediction. `inputs` has the first solution, or else the nearest input."""

    input_interval: tuple[float, float] | None
    solutions: tuple[Solution, ...]


def target_names(models: Sequence[ModelRecord]) -> tuple[str, ...]:
    """Return the name of each model's target, told apart where two are the same."""
    return distinct_names([model.target for model in models])[0]


def predicted_at(
    region: Region, models: Sequence[ModelRecord], point: Floats, level: float
) -> tuple[dict[str, Prediction], bool]:
    """Return each model's prediction at a point, and whether it is outside for any of them."""
    predictions = {}
    outside = False
    for name, model in zip(target_names(models), models, strict=True):
        x = region.rows(model.schema, point[None])
        lower, upper = model.interval(x, level)
        predictions[name] = Prediction(model.predict(x).item(), lower.item(), upper.item())
        if model.outside(x)[0]:
            outside = True
    return predictions, outside
