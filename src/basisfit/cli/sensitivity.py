"""`basisfit sensitivity`: which inputs make a target vary, and how much scrap a setting makes."""

from pathlib import Path
from typing import Annotated

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.errors import InputError

_NORMAL = "An input's tolerance, like 150:2 or 150:1%. Repeatable."
_NOISE = "Add the model's own noise. Default: with --normal or --spec."


def sensitivity(
    model: options.ModelPath,
    within: options.Within = None,
    normal: Annotated[list[str] | None, options.flag("--normal", "COL=MEAN:SD", _NORMAL)] = None,
    fix: options.Fix = None,
    spec: Annotated[
        str | None, options.flag("--spec", "LOW:HIGH", "The target's limits. An end may be empty.")
    ] = None,
    with_noise: Annotated[
        bool | None, typer.Option("--with-noise/--without-noise", help=_NOISE, show_default=False)
    ] = None,
    whole: options.Whole = None,
    continuous: options.Continuous = None,
    plot: Annotated[
        Path | None, options.flag("--plot", "FILE", "Draw a figure: .svg, .pdf or .png.")
    ] = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Simulate tolerances, and find which inputs matter."""
    fixed, ranges, counts = options.input_settings(fix, within, whole, continuous)
    tolerances: dict[str, str] = {}
    for name, distribution in options.pairs_of("--normal", normal, "temp=150:2"):
        if name in tolerances:
            raise InputError(f"{name!r} is given twice in --normal. Keep one.")
        tolerances[name] = distribution
    from basisfit.api import sensitivity as api

    found = api.sensitivity(
        model,
        within=ranges,
        normal=tolerances,
        fix=fixed,
        spec=spec,
        with_noise=with_noise,
        whole=counts,
        plot=plot,
        random_state=seed,
    )
    if as_json:
        print_json(found.to_dict())
    else:
        print(found)
    print_notes(found.notes)
    if plot:
        say(f"Wrote {plot}.")
