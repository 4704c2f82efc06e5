"""The flags that every command which reads a table shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from basisfit.tables.options import ReadOptions

Command = Callable[..., None]
Flags = dict[str, tuple[Any, str, str]]

_ROLES: Flags = {
    "inputs": (list[str], "COLS", "The inputs. Default: all other columns."),
    "ignore": (list[str], "COLS", "Columns to leave out."),
    "group": (str, "COL", "Keep the rows of a group on one side of every split."),
    "order_by": (str, "COL", "Train on the past and test on the future."),
    "weights": (str, "COL", "One over each row's variance, up to a common factor."),
    "robust": (bool, "", "Withstand outliers in the target."),
    "keep_outliers": (
        bool,
        "",
        "Fit every row, even one whose decimal point seems to have slipped.",
    ),
    "increasing": (list[str], "COLS", "Inputs with which the target never falls."),
    "decreasing": (list[str], "COLS", "Inputs with which the target never rises."),
    "target_range": (str, "LOW:HIGH", "Limits of the target, such as 0:1 or 0:."),
}
_READING: Flags = {
    "missing": (list[str], "VALUE", "A value that means missing, such as -999. Repeatable."),
    "categorical": (list[str], "COLS", "Columns whose numbers are codes, not amounts."),
    "sheet": (str, "NAME", "The sheet of a workbook, by name or by number from 1."),
    "encoding": (str, "NAME", "The text encoding, such as utf-8 or cp1252."),
    "separator": (str, "MARK", "A character, or tab, whitespace, aligned or none."),
    "decimal": (str, "MARK", "The decimal mark: point or comma."),
    "thousands": (str, "MARK", "The thousands mark: point, comma, space or none."),
    "header_row": (int, "LINE", "The line of the column names, from 1; 0 for none."),
    "skip": (int, "N", "Lines to pass over at the top."),
    "skip_footer": (int, "N", "Rows to leave out at the end; 0 keeps all."),
    "date_order": (str, "ORDER", "How to read 01/02/03: dmy, mdy or ymd."),
}


def _with_flags(
    command: Command, parameter: str, flags: Flags, build: Callable[[dict[str, Any]], Any]
) -> Command:
    """The command with these flags in place of one parameter, which `build` makes of them."""

    @functools.wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> None:
        given = {name: keywords.pop(name, None) for name in flags}
        command(*arguments, **keywords, **{parameter: build(given)})

    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != parameter]
    for name, (kind, metavar, text) in flags.items():
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def _read_options(given: dict[str, Any]) -> ReadOptions:
    # Values are not split at commas, because -99,9 is one value. Names are split by the reader,
    # which knows whether a column has a comma in its name.
    for name in ("missing", "categorical"):
        given[name] = tuple(value.strip() for value in given[name] or ())
    return ReadOptions(**given)


def with_reading(command: Command) -> Command:
    """Replace the parameter `reading: ReadOptions` of a command by one flag for each option."""
    return _with_flags(command, "reading", _READING, _read_options)


def with_roles(command: Command) -> Command:
    """Replace the parameter `roles`, a dictionary, by the flags that give columns their parts."""
    return _with_flags(command, "roles", _ROLES, dict)
