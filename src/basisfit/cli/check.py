"""`basisfit check`: whether a model still holds on new rows."""

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json
from basisfit.cli.reading import with_reading
from basisfit.tables.options import ReadOptions

_NO_LONGER_HOLDS = 3


@with_reading
def check(
    model: options.ModelPath,
    table: options.TablePath,
    as_json: options.AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Test a model on new measurements. Exits with 3 if it no longer holds."""
    from basisfit.api.new_rows import measured_rows
    from basisfit.model.file import load
    from basisfit.plain import to_builtins
    from basisfit.report.text import paragraph
    from basisfit.use.drift import checked

    loaded = load(model)
    found = checked(loaded, *measured_rows(loaded, table, reading))
    if as_json:
        print_json(to_builtins(found))
    else:
        refit = " To fit it again, give `basisfit fit` these rows and --like." * (not found.holds)
        print(paragraph(found.text + refit))
    if not found.holds:
        raise typer.Exit(_NO_LONGER_HOLDS)
