"""`basisfit explain`: what can be read from a model."""

from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes
from basisfit.cli.spelling import as_flag
from basisfit.errors import InputError


def explain(
    model: options.ModelPath,
    as_json: options.AsJson = False,
    latex: Annotated[
        bool, typer.Option("--latex", help="Print only the formula, as LaTeX.")
    ] = False,
) -> None:
    """Show a model's formula, and what each input does."""
    from basisfit.api.model import load_spelled

    loaded = load_spelled(model, as_flag)
    explanation = loaded.explain()
    if as_json:
        print_json(explanation.to_dict())
    elif not latex:
        print(explanation)
        print_notes(loaded.notes)
    elif explanation.readable:
        print(explanation.to_dict()["latex"])
    else:
        raise InputError(
            "This model is not readable, so it has no formula. Drop --latex to see why."
        )
