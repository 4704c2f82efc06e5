"""`basisfit plot`: a figure of a saved model, with the rows of a table."""

from pathlib import Path
from typing import Annotated, Any

import typer

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.console import print_notes
from basisfit.cli.spec_flags import with_reading
from basisfit.errors import InputError

_KINDS = "fit, residuals, effects, contour or laws. Default: fit."


def _switch(flags: str, text: str) -> Any:
    return typer.Option(flags, help=text, show_default=False)


@with_reading
def plot(
    model: options.ModelPath,
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="The model's rows, or new ones.")
    ] = None,
    output: Annotated[
        Path | None, options.flag("--output", "FILE", "Ends in .svg, .pdf or .png.", "-o")
    ] = None,
    kind: Annotated[str, options.flag("--kind", "KIND", _KINDS)] = "fit",
    log_x: Annotated[
        bool | None, _switch("--log-x/--linear-x", "The input's axis. Default: by the data.")
    ] = None,
    log_y: Annotated[
        bool | None, _switch("--log-y/--linear-y", "The target's axis. Default: by the data.")
    ] = None,
    no_law: Annotated[bool, _switch("--no-law", "Leave out the formula and constants.")] = False,
    *,
    given: Given,
) -> None:
    """Draw a model and the measurements, for a paper."""
    if output is None:
        raise InputError("Name the figure's file with -o, such as -o fit.svg.")
    from basisfit.api.plots import PlotOptions, plot_on_file

    wanted = PlotOptions(kind, log_x, log_y, law=not no_law)
    print_notes(plot_on_file(model, table, given, output, wanted))
    print(output)
