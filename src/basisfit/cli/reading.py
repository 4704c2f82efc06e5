"""The flags that every command which reads a table shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from basisfit.tables.options import ReadOptions, split_names

__all__ = ["split_names", "with_reading"]

_FLAGS: dict[str, tuple[Any, str, str]] = {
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


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `reading: ReadOptions` of a command by one flag for each option."""

    @functools.wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> None:
        given = {name: keywords.pop(name, None) for name in _FLAGS}
        # Values are not split at commas, because -99,9 is one value. Names are split by the
        # reader, which knows whether a column has a comma in its name.
        for name in ("missing", "categorical"):
            given[name] = tuple(value.strip() for value in given[name] or ())
        command(*arguments, **keywords, reading=ReadOptions(**given))

    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "reading"]
    for name, (kind, metavar, text) in _FLAGS.items():
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
