"""`basisfit compare` and `basisfit experiment`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from basisfit.api.options import READING_OPTIONS, Given
from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.interrupts import advise_if_stopped
from basisfit.cli.spec_flags import with_flags
from basisfit.cli.spelling import as_flag

if TYPE_CHECKING:
    from basisfit.api.contests import Planned

# The options of a fit that a contest has too. It chooses methods and budgets in its own way.
_SHARED_WITH_FIT = (
    *("inputs", "ignore", "group", "order_by", "weights", "robust", "keep_outliers"),
    *("noise", "sigma", "input_sigma", "trials"),
    *("increasing", "decreasing", "target_range"),
)


def _command() -> str:
    return shlex.join(["basisfit", *sys.argv[1:]])


def _hold(
    planned: "Planned",
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from basisfit.api.comparison import conduct
    from basisfit.cli.progress import progress

    study, origin = planned
    print_notes(study.notes)
    if out is not None:
        advise_if_stopped("The finished fits are saved, and the same command goes on from there.")
    with progress(len(study.trials())) as watch:
        comparison = conduct(
            study,
            origin,
            jobs=jobs,
            cluster=scheduler,
            out=out,
            watch=watch,
            tell=say,
            spelling=as_flag,
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison)
    if out is not None:
        say(f"Saved the results and models in {out}. Open {out / 'report.html'}.")


@with_flags([*_SHARED_WITH_FIT, *READING_OPTIONS])
def compare(
    table: options.TablePath,
    target: Annotated[list[str], typer.Option(metavar="COL", help="What to predict. Repeatable.")],
    budget: options.Budgets = None,
    methods: options.Methods = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Enter your own formula too. Repeatable."),
    ] = None,
    repeats: Annotated[int, typer.Option(metavar="N", help="Splits to test on.")] = 10,
    effort: options.Effort = "quick",
    out: options.Out = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    given: Given,
) -> None:
    """Compare formulas and methods by how well they predict."""
    from basisfit.api.contests import plan_on_file

    planned = plan_on_file(
        _command(),
        table,
        target,
        given,
        methods,
        formula or (),
        budget=options.budgets_of(budget),
        repeats=repeats,
        seed=seed,
        effort=effort,
    )
    _hold(planned, jobs, scheduler, out, as_json)


def experiment(
    problem: Annotated[str, typer.Argument(metavar="bumps|friedman", help="The test problem.")],
    protocol: Annotated[
        str, typer.Option(metavar="classic|tuned", help="classic tunes only the penalties.")
    ] = "tuned",
    seeds: Annotated[int, typer.Option(metavar="N", help="Data sets to draw.")] = 10,
    methods: options.Methods = None,
    budget: options.ProblemBudgets = None,
    effort: options.Effort = "quick",
    out: options.Out = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare the methods on a problem whose truth is known."""
    from basisfit.api.contests import plan_on_problem

    planned = plan_on_problem(
        _command(),
        problem,
        methods,
        protocol=protocol,
        seeds=seeds,
        budget=options.budgets_of(budget),
        seed=seed,
        effort=effort,
        drawn=out is not None,
    )
    _hold(planned, jobs, scheduler, out, as_json)
