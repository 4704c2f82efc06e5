"""The values of a command's JSON, as Python users hold them."""

from typing import Any

from basisfit.plain import Plain, to_builtins


class Record(dict[str, Any]):
    """A JSON object whose keys are also attributes."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"There is no {key!r}. It has {', '.join(self)}.") from None

    def __dir__(self) -> list[str]:
        return list(self)


def with_attributes(value: Any) -> Any:
    """Return a JSON value in which every object is a `Record`."""
    if isinstance(value, dict):
        return Record({key: with_attributes(item) for key, item in value.items()})
    if isinstance(value, list):
        return [with_attributes(item) for item in value]
    return value


class Answer:
    """What `optimize` or `Model.check` found.

    It prints as the command does, and the keys of the command's JSON are its attributes. A design
    and a sensitivity analysis are answers too.
    """

    def __init__(self, record: Plain, text: str) -> None:
        self._values = with_attributes(to_builtins(record))
        self._text = text

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`."""
        return to_builtins(self._values)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return getattr(self._values, key)

    def __repr__(self) -> str:
        return self._text
