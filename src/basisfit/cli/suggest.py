"""`basisfit suggest`: the next runs, as a table to take to the lab."""

from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.input_options import Continuous, Whole, input_options_of
from basisfit.cli.reading import with_reading
from basisfit.errors import InputError
from basisfit.files import check_destination
from basisfit.tables.options import ReadOptions


@with_reading
def suggest(
    table: options.TablePath,
    target: Annotated[str, typer.Option(metavar="COL", help="What the runs measure.")],
    runs: Annotated[int, typer.Option(metavar="N", help="How many to suggest.")] = 5,
    goal: Annotated[
        str, typer.Option(metavar="explore|minimize|maximize", help="Their purpose.")
    ] = "explore",
    inputs: Annotated[
        list[str] | None, options.flag("--inputs", "COLS", "Default: all other columns.")
    ] = None,
    ignore: Annotated[
        list[str] | None, options.flag("--ignore", "COLS", "Columns to leave out.")
    ] = None,
    fix: options.Fix = None,
    within: options.Within = None,
    whole: Whole = None,
    continuous: Continuous = None,
    output: options.TableOutput = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Suggest the next runs of an experiment or a simulator."""
    from basisfit.api.datasets import read_datasets
    from basisfit.api.writing import check_output_of_runs, freely_named, write_table
    from basisfit.tables.cells.convert import plain_cells
    from basisfit.tables.table import Table
    from basisfit.use.next_runs import next_runs

    if output:
        check_destination(output, table)
        check_output_of_runs(output, target)
    given = input_options_of(fix, within, whole, continuous)
    (data, *others), source = read_datasets(table, reading, [target], inputs=inputs, ignore=ignore)
    if others:
        rest = ",".join(other.target for other in others)
        raise InputError(
            f"Runs are suggested for one target, but --target names {len(others) + 1}. Give one, "
            f"and leave out the others: --target {data.target} --ignore {rest}"
        )
    found, notes = next_runs(data, runs, goal, given, seed), dict.fromkeys(data.notes)
    planned = Table(tuple(column for column in found.columns(data.schema, source) if column.valid))
    added = {"prediction": found.prediction, "lower": found.lower, "upper": found.upper}
    added = freely_named(added, planned, notes)
    if output or not as_json:
        write_table(output, [(planned, added)])
    if as_json:
        cells = {column.name: plain_cells(column) for column in planned.columns}
        cells |= {name: values.tolist() for name, values in added.items()}
        print_json(
            {
                "runs": [
                    dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)
                ]
            }
        )
    print_notes([*notes, *found.notes])
    if output:
        say(f"Wrote {output}. Add the runs and their results to your table, and ask again.")
