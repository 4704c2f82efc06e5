"""`basisfit export`: a model as a file that runs without basisfit."""

from pathlib import Path
from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_notes, say
from basisfit.files import check_destination


def export(
    model: options.ModelPath,
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="FILE", help="Ends in .c, .py, .js, .onnx or .xlsx."
        ),
    ],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="In C, the NAME of NAME_predict.")
    ] = "model",
    float32: Annotated[
        bool, typer.Option("--float32", help="C in single precision, for microcontrollers.")
    ] = False,
    pure_float: Annotated[
        bool, typer.Option("--pure-float", help="C with no double at all, inputs included.")
    ] = False,
    gradient: Annotated[
        bool, typer.Option("--gradient", help="Add the derivative by each input.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add intervals that hold this share: 0.9.")
    ] = None,
) -> None:
    """Write a model as code or as a spreadsheet.

    The code may be C, Python, JavaScript or ONNX.
    """
    from basisfit.api.model import load, write_export

    check_destination(output, model)
    if output.suffix.lower() == ".c":
        check_destination(output.with_suffix(".h"), model)
    artefact = write_export(
        load(model),
        output,
        name=name,
        float32=float32,
        gradient=gradient,
        level=interval,
        pure_float=pure_float,
    )
    print_notes(artefact.notes)
    say(f"Wrote {' and '.join(map(str, artefact.files))}.")
