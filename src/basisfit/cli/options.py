"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from basisfit.errors import InputError


def _flag(name: str, metavar: str, text: str, *short: str) -> Any:
    return typer.Option(name, *short, metavar=metavar, help=text, show_default=False)


TablePath = Annotated[str, typer.Argument(metavar="TABLE", help="A file, or - for standard input.")]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Seed of all chance.")]
Jobs = Annotated[int | None, _flag("--jobs", "N", "Cores to use. Default: all.")]

Budgets = Annotated[
    str | None, _flag("--budget", "N[,N...]", "Parameters allowed. Default: by rows, up to 400.")
]
ProblemBudgets = Annotated[
    str | None, _flag("--budget", "N[,N...]", "Parameters allowed. Default: 340 or 420.")
]
Methods = Annotated[list[str] | None, _flag("--methods", "A,B", "Methods to enter. Default: all.")]
Effort = Annotated[str, typer.Option(metavar="quick|full", help="How long every method tunes.")]
Out = Annotated[Path | None, _flag("--out", "DIR", "Save results, report and models here.")]
Scheduler = Annotated[str | None, _flag("--scheduler", "ADDRESS", "Run on this Dask cluster.")]


def budgets_of(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"The budget {text!r} is not a whole number. Give one like 100, or 10,30,100."
        ) from None
