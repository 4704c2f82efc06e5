"""How the command line writes the options that messages name."""

import re
import shlex
from typing import Any

from basisfit.messages import Option, is_range

# The options whose flag is not simply the keyword with dashes.
_FLAGS = {
    "settings": "--set",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "client": "--scheduler",
    "formulas": "--formula",
    "level": "--interval",
    "output": "-o",
}
# What every common shell passes on as it is.
_NEEDS_NO_QUOTES = re.compile(r"[\w.,:=+/-]+")


def flag_of(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def _typed(value: Any) -> str:
    """Return a value as it is typed after its flag."""
    if is_range(value):
        return ":".join("" if end is None else _typed(end) for end in value)
    if isinstance(value, tuple | list):
        return ",".join(map(_typed, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def _assignments(values: dict[str, Any], prefix: str = "") -> list[str]:
    """Return KEY=VALUE for each entry, and KEY.INNER=VALUE for those of a nested dict."""
    assignments = []
    for key, value in values.items():
        if isinstance(value, dict):
            assignments += _assignments(value, f"{prefix}{key}.")
        else:
            assignments.append(f"{prefix}{key}={_typed(value)}")
    return assignments


def _quoted(argument: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(argument):
        return argument
    # Windows knows only double quotes, but within them other shells expand these characters.
    if re.search(r'["$`\\!]', argument):
        return shlex.quote(argument)
    return f'"{argument}"'


def as_flag(option: Option) -> str:
    """Spell an option as the flag and the argument that a user would type."""
    flag, value = flag_of(option.name), option.value
    if value is None or value is True:
        return flag
    arguments = _assignments(value) if isinstance(value, dict) else [_typed(value)]
    return " ".join(f"{flag} {_quoted(argument)}" for argument in arguments)
