"""`basisfit design`: the runs of a new experiment, as a sheet to take to the lab."""

import sys
from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.conditions import SubjectTo
from basisfit.cli.console import print_json, say
from basisfit.errors import InputError

_KINDS = (
    "screening, factorial, composite, box-behnken, optimal, mixture or space-filling; or "
    "fractional, plackett-burman, definitive or face-centred. Default: chosen for you."
)


def design(
    factor: Annotated[
        list[str] | None,
        options.flag("--factor", "NAME=VALUES", "A range like 130:170, or levels A,B. Repeatable."),
    ] = None,
    kind: Annotated[str | None, options.flag("--kind", "KIND", _KINDS)] = None,
    runs: Annotated[
        int | None, options.flag("--runs", "N", "How many. Default: the usual number.")
    ] = None,
    subject_to: SubjectTo = None,
    model: Annotated[
        str | None,
        options.flag("--model", "NAME", "What to estimate: linear, interactions or quadratic."),
    ] = None,
    whole: Annotated[
        list[str] | None, options.flag("--whole", "NAMES", "Ranges of whole numbers.")
    ] = None,
    output: options.TableOutput = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Plan an experiment, and say what its runs can show."""
    if not factor:
        raise InputError("Name each factor, like --factor temp=130:170 --factor catalyst=A,B.")
    from basisfit.api import planning

    found = planning.design(
        factor,
        kind,
        runs,
        subject_to=subject_to or (),
        model=model,
        whole=whole or (),
        output=output,
        random_state=seed,
    )
    if as_json:
        print_json(found.to_dict())
    elif output:
        print(found)
    else:
        found.write(sys.stdout.buffer)
        sys.stdout.flush()
        print(found, file=sys.stderr)
    if output:
        say(f"Wrote {output}. Make the runs in this order, add a column of results, and fit it.")
