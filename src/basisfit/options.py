"""Describing the fields of a record of options, so that each front can offer them."""

from dataclasses import fields
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec


class OptionField(NamedTuple):
    """One option: its keyword, its type, a placeholder for its value, and a line of help."""

    name: str
    kind: Any
    metavar: str
    description: str


def about(metavar: str, description: str) -> msgspec.Meta:
    """Return the annotation that makes a field an option."""
    return msgspec.Meta(description=description, extra={"metavar": metavar})


def option_fields(record: type) -> dict[str, OptionField]:
    """Return the options of a dataclass whose fields are annotated by `about`, by keyword."""
    hints = get_type_hints(record, include_extras=True)
    found = {}
    for field in fields(record):
        kind, meta = get_args(hints[field.name])
        found[field.name] = OptionField(field.name, kind, meta.extra["metavar"], meta.description)
    return found
