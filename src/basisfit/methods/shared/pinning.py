"""Reading what a user pinned, from their own units into those of the features."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.layers import Radial
from basisfit.tables.naming import find_name

Penalty: TypeAlias = Annotated[float, Meta(ge=0, le=1e100)]
Numbers: TypeAlias = float | list[float]
ByInput: TypeAlias = Numbers | dict[str, Numbers]
Centers: TypeAlias = float | list[Numbers | dict[str, float]] | dict[str, Numbers]

# In half ranges of an input, from its middle. Beyond it, a wrong unit is the likelier cause.
_MAX_CENTER_DISTANCE = 10
# These are enough rows to catch a wrong unit, without a pass over a large table.
_ROWS_CHECKED = 5_000
# A radial function that is below this on every row reaches none of them.
_NEGLIGIBLE_VALUE = 1e-12


def _finite_array(value: Any, what: str) -> Floats:
    """Return the value of the setting `what` as an array of at least one finite number."""
    try:
        numbers = np.atleast_1d(np.array(value, float))
    except (ValueError, TypeError):
        raise InputError(
            f"The rows of `{what}` differ in form. Give each the same inputs.", code="bad-setting"
        ) from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(
            f"`{what}` must hold finite numbers, and at least one.", code="bad-setting"
        )
    return numbers


def _numeric_features(data: Prepared) -> dict[str, int]:
    """Return the position of each numeric feature, by its name."""
    pairs = zip(data.names, data.encoder.features, strict=True)
    return {name: j for j, (name, feature) in enumerate(pairs) if feature.kind == "number"}


def _by_named_input(data: Prepared, values: dict[str, Numbers], what: str) -> dict[int, Floats]:
    numeric = _numeric_features(data)
    unusable = [name for name in values if name in data.source.schema.names and name not in numeric]
    if unusable:
        raise InputError(
            f"`{what}` is for numeric inputs that are in use, and {unusable[0]!r} is not.",
            code="bad-setting",
        )
    names = list(numeric)
    positions = [numeric[names[find_name(name, names)]] for name in values]
    pairs = zip(positions, values.values(), strict=True)
    return {position: _finite_array(value, what) for position, value in pairs}


def by_input(data: Prepared, value: ByInput, what: str) -> dict[int, Floats]:
    """Return the numbers of the setting `what`, by the position of the feature they belong to.

    A bare list will do where only one input is numeric.
    """
    if isinstance(value, dict):
        return _by_named_input(data, value, what)
    numeric = _numeric_features(data)
    if len(numeric) != 1:
        example = next(iter(numeric), "NAME")
        raise InputError(
            f"Say which input `{what}` belongs to: ",
            Option("settings", {what: {example: [1, 2, 3]}}),
            ".",
            code="bad-setting",
        )
    return dict.fromkeys(numeric.values(), _finite_array(value, what))


def _table(data: Prepared, value: Any, what: str) -> Floats:
    """Return the setting `what` as a matrix with a column for each numeric input, in order."""
    numeric = _numeric_features(data)
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        value = {name: [row.get(name, np.nan) for row in value] for name in value[0]}
    if isinstance(value, dict):
        given = by_input(data, value, what)
        table = _finite_array([given[j] for j in numeric.values() if j in given], what).T
    else:
        table = _finite_array(value, what)
        is_column = table.ndim == 1 and len(numeric) == 1
        table = table[:, None] if is_column else np.atleast_2d(table)
    if table.shape[1] != len(numeric):
        raise InputError(
            f"`{what}` needs a number for each of {', '.join(numeric)}.", code="bad-setting"
        )
    return table


def pinned_centers(data: Prepared, centers: Centers) -> Floats:
    """Return the centers as (centers, features), with zero in features that are not numbers."""
    table = _table(data, centers, "centers")
    result = np.zeros((len(table), data.inputs))
    for column, j in enumerate(_numeric_features(data).values()):
        result[:, j] = data.encoder.features[j].encode(table[:, column])
    if np.abs(result).max(axis=1).min() > _MAX_CENTER_DISTANCE:
        raise InputError(
            "No center lies near the range of the inputs. Check its units.", code="bad-setting"
        )
    return result


def pinned_inverse_scales(data: Prepared, width: Centers, centers: int | None) -> Floats:
    """Return the reciprocal widths: one row for all centers, or one for each of so many."""
    numeric = list(_numeric_features(data).values())
    widths = [width] * len(numeric) if isinstance(width, float) else width
    table = _table(data, widths, "width")
    if (table <= 0).any() or len(table) not in (1, centers):
        raise InputError(
            "`width` must be positive: one number, one an input, or one a center.",
            code="bad-setting",
        )
    result = np.zeros((len(table), data.inputs))
    result[:, numeric] = [data.encoder.features[j].scale for j in numeric] / table
    return result


def within_reach(data: Prepared, layer: Radial) -> Radial:
    """Return the layer, after checking that some row is near enough to one of its centers."""
    if layer(data.sample(_ROWS_CHECKED, 0).z).max() < _NEGLIGIBLE_VALUE:
        raise InputError(
            "No row lies within a few widths of any center. Check their units.", code="bad-setting"
        )
    return layer
