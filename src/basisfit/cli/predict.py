"""`basisfit predict`: a table's rows with predictions beside them, a batch at a time."""

from typing import Annotated

import typer

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.console import print_notes, say
from basisfit.cli.spec_flags import with_reading
from basisfit.wording import counted


@with_reading
def predict(
    model: options.ModelPath,
    table: options.TablePath,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add intervals that hold this share: 0.9.")
    ] = None,
    gradient: Annotated[
        bool, typer.Option("--gradient", help="Add d_INPUT, the derivative by each numeric input.")
    ] = False,
    output: options.TableOutput = None,
    *,
    given: Given,
) -> None:
    """Add a model's predictions to the rows of a table."""
    from basisfit.api.table_answers import write_predictions

    tally = write_predictions(model, table, given, output, level=interval, gradient=gradient)
    print_notes(tally.notes)
    say(
        f"Predicted {counted(tally.rows, 'row')}; {tally.outside:,} flagged as "
        "outside the training data."
    )
