"""`basisfit optimize`: the best setting for some models, or the inputs for some readings."""

from pathlib import Path
from typing import Annotated

import typer

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.conditions import SubjectTo
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.spec_flags import with_reading
from basisfit.errors import InputError


@with_reading
def optimize(
    maximize: Annotated[
        list[str] | None, options.flag("--maximize", "MODEL", "Make this high.")
    ] = None,
    minimize: Annotated[
        list[str] | None, options.flag("--minimize", "MODEL", "Make this low.")
    ] = None,
    hit: Annotated[
        list[str] | None, options.flag("--hit", "MODEL=VALUE", "Reach this value.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        options.flag("--keep", "MODEL=LOW:HIGH", "Stay in this range. An end may be empty."),
    ] = None,
    fix: options.Fix = None,
    within: options.Within = None,
    whole: options.Whole = None,
    continuous: options.Continuous = None,
    subject_to: SubjectTo = None,
    readings: Annotated[
        str | None,
        options.flag("--readings", "TABLE", "With --hit MODEL: find the input for each row."),
    ] = None,
    output: options.TableOutput = None,
    interval: Annotated[
        float, typer.Option(metavar="LEVEL", help="The share that intervals hold.")
    ] = 0.9,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    *,
    given: Given,
) -> None:
    """Find the best setting, or the input that gave a reading.

    Aims may repeat. Exits with 3 if an aim or a condition cannot be met.
    """
    from basisfit.api.optimization import best_setting, input_options

    inputs = input_options(*options.input_settings(fix, within, whole, continuous), subject_to)
    if readings is not None:
        from basisfit.api.table_answers import write_readings

        if maximize or minimize or keep or as_json or not hit or len(hit) > 1:
            raise InputError(
                "--readings gives a table. It takes one --hit MODEL, no other aim and no --json."
            )
        if subject_to:
            raise InputError("--readings takes no --subject-to. Give a range with --within.")
        model = Path(hit[0])
        print_notes(write_readings(model, readings, given, output, inputs=inputs, level=interval))
        if output:
            say(f"Wrote {output}.")
        return
    if output:
        raise InputError("-o writes the table of --readings. For one answer, redirect --json.")
    values = options.pairs_of("--hit", hit, "model.basisfit=50")
    ranges = options.pairs_of("--keep", keep, "model.basisfit=1:2")
    answer = best_setting(maximize or (), minimize or (), values, ranges, inputs, interval, seed)
    if as_json:
        print_json(answer.to_dict())
    else:
        print(answer)
    if not answer.feasible:
        raise typer.Exit(options.NOT_MET)
