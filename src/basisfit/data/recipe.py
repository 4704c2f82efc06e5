"""What the user asked of a fit, beyond its columns and constraints: to fit others like it."""

from typing import Any

from msgspec import field

from basisfit.plain import Plain


class Recipe(Plain, frozen=True, omit_defaults=True):
    """`reading` holds the reading flags that were given, and `settings` those that were pinned.

    The last two fields let a command know the fitted table again, so as not to replace it.
    `target_sample` is a few of the target's values. `added_columns` names the columns of
    basisfit's own output in which that table ended, and is None if it was not read from a file.
    """

    formula: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    budget: int | None = None
    named: bool = False
    robust: bool = False
    keep_outliers: bool = False
    group: str | None = None
    order_by: str | None = None
    weights: str | None = None
    reading: dict[str, str | int] = field(default_factory=dict)
    target_sample: tuple[float, ...] = ()
    added_columns: tuple[str, ...] | None = None
