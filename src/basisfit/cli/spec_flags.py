"""Flags that are made from the fields of the record of options, so that none is listed twice."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import typer

from basisfit.api.options import FIT_OPTIONS, NAMES, PAIRS, READING_OPTIONS, SETTINGS
from basisfit.cli.spelling import flag_of
from basisfit.errors import InputError
from basisfit.options import OptionField

Command = Callable[..., None]

# What Typer makes of the argument, by the type of the option. Any other is taken as text.
_ARGUMENT_TYPES: dict[Any, Any] = {
    bool: bool,
    int: int,
    int | None: int,
    float: float,
    float | None: float,
    NAMES: list[str],
    PAIRS: list[str],
    SETTINGS: list[str],
}


def _setting_value(text: str) -> Any:
    """Read JSON or a comma list of JSON values, or else return the text itself."""
    for reading in (text, f"[{text}]"):
        try:
            return json.loads(reading)
        except ValueError:
            continue
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        return text
    return numbers if len(numbers) > 1 else numbers[0]


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """Read KEY=VALUE, which pins a setting, and KEY.INPUT=VALUE, which pins it for one input."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        path, equals, text = assignment.rpartition("=")
        key, dot, name = path.strip().partition(".")
        if not (equals and key):
            raise InputError(f"--set {assignment} has no value. Write it like --set degree=3.")
        if not dot:
            settings[key] = _setting_value(text)
        elif isinstance(by_input := settings.setdefault(key, {}), dict):
            by_input[name] = _setting_value(text)
        else:
            raise InputError(f"{key} is set both for all inputs and for {name!r}. Keep one form.")
    return settings


def _value(option: OptionField, argument: Any) -> Any:
    if option.kind == SETTINGS:
        return parse_settings(argument)
    if option.kind == NAMES:
        # Commas stay, since -99,9 is one value and only the table shows which names have one.
        return [value.strip() for value in argument]
    return argument


def _parameter(option: OptionField) -> inspect.Parameter:
    argument_type = _ARGUMENT_TYPES.get(option.kind, str)
    text = option.description
    if argument_type == list[str]:
        text += " Repeatable."
    flag = typer.Option(flag_of(option.name), metavar=option.metavar, help=text)
    annotation = Annotated[argument_type | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def with_flags(names: Iterable[str]) -> Callable[[Command], Command]:
    """Give a command a flag for each of these options, in place of its parameter `given`.

    That parameter then receives a dict of the options that the user gave.
    """
    options = [FIT_OPTIONS[name] for name in names]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_given(**keywords: Any) -> None:
            given = {}
            for option in options:
                argument = keywords.pop(option.name, None)
                if argument not in (None, []):
                    given[option.name] = _value(option, argument)
            command(**keywords, given=given)

        signature = inspect.signature(command, eval_str=True)
        parameters = [each for each in signature.parameters.values() if each.name != "given"]
        parameters += map(_parameter, options)
        with_given.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        with_given.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_given

    return decorate


with_reading = with_flags(READING_OPTIONS)
