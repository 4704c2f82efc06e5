"""`basisfit report`: a page on one model, or a result folder's page again."""

from pathlib import Path
from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_notes
from basisfit.cli.reading import with_reading
from basisfit.errors import InputError
from basisfit.files import FORMAT_ENDINGS, check_destination, check_replaceable, write_text
from basisfit.tables.options import ReadOptions


def _model_report(
    path: Path, table: str | None, output: Path, title: str | None, reading: ReadOptions
) -> None:
    from basisfit.api.new_rows import measured_rows
    from basisfit.contest.running.folder import REPORT_FILE
    from basisfit.export import javascript
    from basisfit.model.file import load
    from basisfit.report.model_page import LEVEL, model_page

    check_destination(output, path, *filter(None, [table]))
    if output.suffix.lower() in FORMAT_ENDINGS - {".html", ".htm"}:
        raise InputError(
            f"A report is a web page, which a browser can print. End {output} in .html."
        )
    check_replaceable(output, REPORT_FILE)
    model = load(path)
    rows = None if table is None else measured_rows(model, table, reading)
    page, notes = model_page(model, rows, title, javascript.embedded(model, LEVEL))
    write_text(output, page, REPORT_FILE)
    print_notes(notes)
    print(output)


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
    reading: ReadOptions,
) -> None:
    """Write a page on one model, with a profiler; or draw a contest's report again."""
    if source.is_dir() and (table or output or title):
        raise InputError(
            f"{source} is a folder, whose report.html takes no table, -o or --title. Leave them "
            "out, or name a model file."
        )
    if output:
        return _model_report(source, table, output, title, reading)
    if source.is_file():
        raise InputError(
            f"{source} is a file, not a folder of results. For a model, add -o FILE.html."
        )

    from basisfit.contest.running.folder import REPORT, read_results
    from basisfit.report.page import write_report

    write_report(source, *read_results(source))
    return print(source / REPORT)
