"""`basisfit fit`: one model from all the rows of a table."""

from pathlib import Path
from typing import Annotated

from basisfit.api.options import FIT_OPTIONS, Given
from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.spec_flags import with_flags
from basisfit.cli.spelling import as_flag
from basisfit.errors import InputError
from basisfit.wording import joined_by_and


@with_flags(FIT_OPTIONS)
def fit(
    table: options.TablePath,
    target: Annotated[
        list[str] | None, options.flag("--target", "COLS", "What to predict. Each gets a model.")
    ] = None,
    output: Annotated[
        Path | None,
        options.flag(
            "--output", "MODEL", "Save the model in this file, or several in this folder.", "-o"
        ),
    ] = None,
    like: Annotated[
        Path | None,
        options.flag("--like", "MODEL", "Fit as this was fitted, and show what changed."),
    ] = None,
    plot: Annotated[
        Path | None, options.flag("--plot", "FILE", "Draw the fit: .svg, .pdf or .png.")
    ] = None,
    curve_table: Annotated[
        Path | None, options.flag("--table", "FILE", "Write a row for each curve: .csv or .xlsx.")
    ] = None,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    given: Given,
) -> None:
    """Fit your formula to a table, or find one that suits it.

    Without --formula, it takes a law, or else the flexible model that predicts best.
    """
    from basisfit.api.fit import Front, fit_targets_for, write_figures
    from basisfit.api.plots import check_plot_path
    from basisfit.api.responses import Responses, model_paths
    from basisfit.cli.progress import status

    if not (target or like or given.get("curves")):
        raise InputError("Name the column to predict with --target, or a model with --like.")
    if plot:
        check_plot_path(plot, table, beside=output)
    with status() as progress:
        front = Front(as_flag, news=say, progress=progress)
        result = fit_targets_for(
            front,
            table,
            target or None,
            given,
            like=like,
            output=output,
            table=curve_table,
            n_jobs=jobs,
            client=scheduler,
        )
    print_notes(result.notes)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result.summary())
    if output and isinstance(result, Responses):
        names = [path.name for path in model_paths(output, list(result))]
        say(f"Saved {joined_by_and(names)} in {output}.")
    elif output:
        say(f"Saved the model in {output}.")
    if curve_table:
        say(f"Saved the table of curves in {curve_table}.")
    if plot:
        for path in write_figures(result, plot):
            say(f"Saved the figure in {path}.")
