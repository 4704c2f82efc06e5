"""`basisfit app`: the workbench in the browser."""

from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer

from basisfit.cli.spelling import as_flag
from basisfit.errors import RunError


def workbench(
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="A file to start with.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65_535, metavar="N", help="Default: a free one.", show_default=False
        ),
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
) -> None:
    """Open the workbench, to fit a table in your browser."""
    if find_spec("shiny") is None:
        raise RunError(
            'The workbench needs Shiny. Install it with: pip install "basisfit[app]"',
            code="missing-package",
        )
    from basisfit.app.server import serve

    tell = partial(print, flush=True)
    serve(table, port, opens_browser=not no_browser, as_flag=as_flag, tell=tell)
