"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from basisfit.errors import InputError

# The exit status where a check fails, or a tolerance or an aim is not met.
NOT_MET = 3


def flag(name: str, metavar: str, text: str, *short: str) -> Any:
    return typer.Option(name, *short, metavar=metavar, help=text, show_default=False)


TablePath = Annotated[str, typer.Argument(metavar="TABLE", help="A file, or - for standard input.")]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Seed of all chance.")]
Jobs = Annotated[int | None, flag("--jobs", "N", "Cores to use. Default: all.")]

Budgets = Annotated[
    str | None, flag("--budget", "N[,N...]", "Parameters allowed. Default: by rows, up to 400.")
]
ProblemBudgets = Annotated[
    str | None, flag("--budget", "N[,N...]", "Parameters allowed. Default: 340 or 420.")
]
Methods = Annotated[list[str] | None, flag("--methods", "A,B", "Methods to enter. Default: all.")]
Effort = Annotated[str, typer.Option(metavar="quick|full", help="How long every method tunes.")]
Out = Annotated[Path | None, flag("--out", "DIR", "Save results, report and models here.")]
Scheduler = Annotated[str | None, flag("--scheduler", "ADDRESS", "Run on this Dask cluster.")]

Fix = Annotated[list[str] | None, flag("--fix", "COL=VALUE", "Hold an input at a value.")]
Within = Annotated[
    list[str] | None, flag("--within", "COL=LOW:HIGH", "An input's range. Default: the data's.")
]
Whole = Annotated[list[str] | None, flag("--whole", "COLS", "Counts. Default: judged by the rows.")]
Continuous = Annotated[
    list[str] | None, flag("--continuous", "COLS", "No counts, though their rows are whole.")
]
TableOutput = Annotated[
    Path | None,
    flag(
        "--output",
        "FILE",
        "Ends in .csv, .tsv, .xlsx or .parquet. Default: CSV on standard output.",
        "-o",
    ),
]


def pairs_of(name: str, given: list[str] | None, example: str) -> list[tuple[str, str]]:
    """Split each KEY=VALUE that was given to the flag of this `name`."""
    parts = [text.rpartition("=") for text in given or ()]
    for key, _, value in parts:
        if not key:
            raise InputError(f"{name} {value} has no value. Write it like {name} {example}.")
    return [(key.strip(), value.strip()) for key, _, value in parts]


def input_settings(
    fix: list[str] | None,
    within: list[str] | None,
    whole: list[str] | None,
    continuous: list[str] | None,
) -> tuple[dict[str, str], dict[str, str], dict[str, bool]]:
    """Return the fixed values, the ranges and the counts that flags give for single inputs."""
    fixed = pairs_of("--fix", fix, "time=85")
    ranges = pairs_of("--within", within, "time=80:90")
    names = [name for name, _ in fixed + ranges]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{name!r} is given twice in --fix and --within. Keep one.")
    if both := set(whole or ()) & set(continuous or ()):
        raise InputError(f"{min(both)!r} is given to both --whole and --continuous. Keep one.")
    counts = dict.fromkeys(whole or (), True) | dict.fromkeys(continuous or (), False)
    return dict(fixed), dict(ranges), counts


def budgets_of(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"The budget {text!r} is not a whole number. Give one like 100, or 10,30,100."
        ) from None
