"""Reading what a user pinned, from their own units into those of the features."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError
from basisfit.model.layers import Radial
from basisfit.tables.naming import find_name

Penalty: TypeAlias = Annotated[float, Meta(ge=0, le=1e100)]
Numbers: TypeAlias = float | list[float]
ByInput: TypeAlias = Numbers | dict[str, Numbers]
Centers: TypeAlias = float | list[Numbers | dict[str, float]] | dict[str, Numbers]

# In half ranges of an input, from its middle. Beyond it, a wrong unit is the likelier cause.
_FARTHEST = 10
# Enough rows to catch a wrong unit, without a pass over a large table.
_ROWS_CHECKED = 5_000


def _finite(value: Any, what: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.array(value, float))
    except (ValueError, TypeError):
        raise InputError(
            f"The rows of `{what}` differ in form. Give each the same inputs."
        ) from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"`{what}` must hold finite numbers, and at least one.")
    return numbers


def _numeric(data: Prepared) -> dict[str, int]:
    pairs = zip(data.names, data.encoder.features, strict=True)
    return {name: j for j, (name, feature) in enumerate(pairs) if feature.kind == "number"}


def by_input(data: Prepared, value: ByInput, what: str) -> dict[int, Floats]:
    """Numbers for each named feature. A bare list will do where only one input is numeric."""
    numeric = _numeric(data)
    if isinstance(value, dict):
        columns = data.source.schema.names
        if other := next((name for name in value if name in columns and name not in numeric), None):
            raise InputError(
                f"`{what}` is for numeric inputs that are in use, and {other!r} is not."
            )
        places = [list(numeric.values())[find_name(name, list(numeric))] for name in value]
        return {j: _finite(v, what) for j, v in zip(places, value.values(), strict=True)}
    if len(numeric) != 1:
        example = next(iter(numeric), "NAME")
        raise InputError(
            f"Say which input `{what}` belongs to: --set {what}.{example}=1,2, or in Python "
            f"{{'{what}': {{'{example}': [1, 2]}}}}."
        )
    return dict.fromkeys(numeric.values(), _finite(value, what))


def _table(data: Prepared, value: Any, what: str) -> Floats:
    """A matrix with a column for each numeric input, in order."""
    numeric = list(_numeric(data).values())
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        value = {name: [row.get(name, np.nan) for row in value] for name in value[0]}
    if isinstance(value, dict):
        given = by_input(data, value, what)
        table = _finite([given[j] for j in numeric if j in given], what).T
    else:
        table = _finite(value, what)
        table = table[:, None] if table.ndim == 1 and len(numeric) == 1 else np.atleast_2d(table)
    if table.shape[1] != len(numeric):
        raise InputError(f"`{what}` needs a number for each of {', '.join(_numeric(data))}.")
    return table


def pinned_centers(data: Prepared, centers: Centers) -> Floats:
    """Centers as (centers, features), and at zero in the features that are not numbers."""
    table = _table(data, centers, "centers")
    result = np.zeros((len(table), data.inputs))
    for column, j in enumerate(_numeric(data).values()):
        result[:, j] = data.encoder.features[j].encode(table[:, column])
    if np.abs(result).max(axis=1).min() > _FARTHEST:
        raise InputError("No center lies near the range of the inputs. Check its units.")
    return result


def pinned_inverse_scales(data: Prepared, width: Centers, centers: int | None) -> Floats:
    """One over the widths: a row for all centers, or one for each."""
    numeric = list(_numeric(data).values())
    table = _table(data, [width] * len(numeric) if isinstance(width, float) else width, "width")
    if (table <= 0).any() or len(table) not in (1, centers):
        raise InputError("`width` must be positive: one number, one an input, or one a center.")
    result = np.zeros((len(table), data.inputs))
    result[:, numeric] = [data.encoder.features[j].scale for j in numeric] / table
    return result


def within_reach(data: Prepared, layer: Radial) -> Radial:
    if layer(data.sample(_ROWS_CHECKED, 0).z).max() < 1e-12:
        raise InputError("No row lies within a few widths of any center. Check their units.")
    return layer
