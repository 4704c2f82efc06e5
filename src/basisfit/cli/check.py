"""`basisfit check`: whether a model still holds on new rows."""

import typer

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes
from basisfit.cli.spec_flags import with_reading


@with_reading
def check(
    model: options.ModelPath,
    table: options.TablePath,
    as_json: options.AsJson = False,
    *,
    given: Given,
) -> None:
    """Test a model on new measurements. Exits with 3 if it no longer holds."""
    from basisfit.api.table_answers import check_table
    from basisfit.report.text import paragraph

    answer, notes = check_table(model, table, given)
    print_notes(notes)
    if as_json:
        print_json(answer.to_dict())
    elif answer.holds:
        print(paragraph(answer.text))
    else:
        print(
            paragraph(f"{answer.text} To fit it again, give `basisfit fit` these rows and --like.")
        )
    if not answer.holds:
        raise typer.Exit(options.NOT_MET)
