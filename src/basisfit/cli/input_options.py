"""The flags by which `optimize` and `suggest` are told about single inputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from basisfit.cli import options
from basisfit.errors import InputError

if TYPE_CHECKING:
    from basisfit.use.limits import InputOptions

Whole = Annotated[
    list[str] | None, options.flag("--whole", "COL", "A count. Default: judged by the rows.")
]
Continuous = Annotated[
    list[str] | None, options.flag("--continuous", "COL", "No count, though its rows are whole.")
]


def input_options_of(
    fix: list[str] | None,
    within: list[str] | None,
    whole: list[str] | None,
    continuous: list[str] | None,
) -> InputOptions:
    from basisfit.use.limits import InputOptions

    if both := set(whole or ()) & set(continuous or ()):
        raise InputError(f"{min(both)!r} is given to both --whole and --continuous. Keep one.")
    counts = dict.fromkeys(whole or (), True) | dict.fromkeys(continuous or (), False)
    return InputOptions(*options.settings_of(fix, within), counts)
