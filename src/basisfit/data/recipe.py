"""What the user asked of a fit, beyond its columns and constraints: to fit others like it."""

from typing import Any

from msgspec import field

from basisfit.plain import Plain


class Recipe(Plain, frozen=True, omit_defaults=True):
    """`reading` holds the reading flags that were given, and `settings` those that were pinned."""

    formula: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    budget: int | None = None
    named: bool = False
    robust: bool = False
    group: str | None = None
    order_by: str | None = None
    weights: str | None = None
    reading: dict[str, str | int] = field(default_factory=dict)
