"""`basisfit report`: a page on one model, or a result folder's page again."""

from pathlib import Path
from typing import Annotated

import typer

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.console import print_notes
from basisfit.cli.spec_flags import with_reading
from basisfit.cli.spelling import as_flag
from basisfit.errors import InputError


@with_reading
def report(
    source: Annotated[
        Path, typer.Argument(metavar="MODEL|DIR", help="A model, or a folder that --out wrote.")
    ],
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="The model's rows, or new ones.")
    ] = None,
    output: Annotated[
        Path | None, options.flag("--output", "FILE.html", "The page to write.", "-o")
    ] = None,
    title: Annotated[str | None, options.flag("--title", "TEXT", "The page's title.")] = None,
    *,
    given: Given,
) -> None:
    """Write a web page on a model, or on a saved comparison."""
    if source.is_dir() and (table or output or title):
        raise InputError(
            f"{source} is a folder, whose report.html takes no table, -o or --title. Leave them "
            "out, or name a model file."
        )
    if source.is_file() and not output:
        raise InputError(
            f"{source} is a file, not a folder of results. For a model, add -o FILE.html."
        )
    from basisfit.api.reports import redraw_folder, report_on_file

    if output:
        print_notes(report_on_file(source, table, given, output, title, as_flag))
        print(output)
    else:
        print(redraw_folder(source))
