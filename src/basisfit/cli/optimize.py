"""`basisfit optimize`: the best setting for some models, or the inputs for some readings."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.input_options import Continuous, Whole, input_options_of
from basisfit.cli.reading import with_reading
from basisfit.errors import InputError
from basisfit.files import check_destination
from basisfit.tables.options import ReadOptions

if TYPE_CHECKING:
    from basisfit.model.model import ModelRecord
    from basisfit.use.limits import InputOptions

_AIMS_NOT_MET = 3


def _read_off(
    model: ModelRecord,
    source: str,
    reading: ReadOptions,
    given: InputOptions,
    level: float,
    output: Path | None,
) -> None:
    from basisfit.api.new_rows import as_in_training, unit_doubts
    from basisfit.api.writing import check_output_of_model, freely_named, write_table
    from basisfit.tables.read import read_batches
    from basisfit.use.readings import read_off

    reading, notes, batches = (
        as_in_training(model, reading, with_target=True),
        dict[str, None](),
        [],
    )
    if output:
        check_output_of_model(output, model, source, reading)
    for table in read_batches(source, reading, used=lambda name: reading.habit(name) is not None):
        added = read_off(model, table, given.fix, given.within, level)
        notes |= dict.fromkeys([*table.notes, *unit_doubts(model, table)])
        batches.append((table, freely_named(added, table, notes)))
    write_table(output, batches)
    print_notes(notes)
    if output:
        say(f"Wrote {output}.")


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
    whole: Whole = None,
    continuous: Continuous = None,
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
    reading: ReadOptions,
) -> None:
    """Find the best setting of the inputs, or the input for a reading. Aims may repeat.

    Exits with 3 if an aim cannot be met.
    """
    from basisfit.model.file import load
    from basisfit.plain import to_builtins
    from basisfit.report.answer_text import optimum_text
    from basisfit.use.optimum import Aim, optimum

    given = input_options_of(fix, within, whole, continuous)
    if readings is not None:
        if maximize or minimize or keep or as_json or len(hit or ()) != 1:
            raise InputError(
                "--readings gives a table. It takes one --hit MODEL, no other aim and no --json."
            )
        assert hit is not None
        if output:
            check_destination(output, hit[0], readings)
        _read_off(load(hit[0]), readings, reading, given, interval, output)
        return
    if output:
        raise InputError("-o writes the table of --readings. For one answer, redirect --json.")
    loaded = cache(load)
    aims = [
        *(Aim("maximize", loaded(path)) for path in maximize or ()),
        *(Aim("minimize", loaded(path)) for path in minimize or ()),
        *(Aim.hit(loaded(p), v) for p, v in options.pairs_of("--hit", hit, "model.basisfit=50")),
        *(
            Aim.keep(loaded(p), v)
            for p, v in options.pairs_of("--keep", keep, "model.basisfit=1:2")
        ),
    ]
    found = optimum(aims, given, interval, seed)
    if as_json:
        print_json(to_builtins(found))
    else:
        print(optimum_text(found))
    if not found.feasible:
        raise typer.Exit(_AIMS_NOT_MET)
