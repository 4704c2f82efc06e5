"""`basisfit suggest`: the next runs, as a table to take to the lab."""

from typing import Annotated

import typer

from basisfit.api.options import READING_OPTIONS, Given
from basisfit.cli import options
from basisfit.cli.conditions import SubjectTo
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.spec_flags import with_flags


@with_flags(["inputs", "ignore", *READING_OPTIONS])
def suggest(
    table: options.TablePath,
    target: Annotated[str, typer.Option(metavar="COL", help="What the runs measure.")],
    runs: Annotated[int, typer.Option(metavar="N", help="How many to suggest.")] = 5,
    goal: Annotated[
        str, typer.Option(metavar="explore|minimize|maximize", help="Their purpose.")
    ] = "explore",
    fix: options.Fix = None,
    within: options.Within = None,
    whole: options.Whole = None,
    continuous: options.Continuous = None,
    subject_to: SubjectTo = None,
    output: options.TableOutput = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
    *,
    given: Given,
) -> None:
    """Suggest the next runs of an experiment or a simulator."""
    from basisfit.api.optimization import input_options
    from basisfit.api.suggestion import run_sheet

    inputs = input_options(*options.input_settings(fix, within, whole, continuous), subject_to)
    sheet = run_sheet(table, target, given, runs, goal, inputs, seed, output)
    if output or not as_json:
        sheet.write(output)
    if as_json:
        print_json(sheet.to_dict())
    print_notes(sheet.notes)
    if output:
        say(f"Wrote {output}. Add the runs and their results to your table, and ask again.")
