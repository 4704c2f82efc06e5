"""`basisfit compare` and `basisfit experiment`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.interrupts import advise_if_stopped
from basisfit.cli.reading import with_reading, with_roles
from basisfit.tables.naming import split_names
from basisfit.tables.options import ReadOptions

if TYPE_CHECKING:
    from basisfit.contest.results import Origin
    from basisfit.contest.study import Study


def _command() -> str:
    return shlex.join(["basisfit", *sys.argv[1:]])


def _hold(
    study: Study,
    origin: Origin,
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from basisfit.api.comparison import conduct
    from basisfit.cli.progress import progress

    print_notes(study.notes)
    if out is not None:
        advise_if_stopped("The finished fits are saved, and the same command goes on from there.")
    with progress(len(study.trials())) as watch:
        comparison = conduct(
            study, origin, jobs=jobs, cluster=scheduler, out=out, watch=watch, tell=say
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison)
    if out is not None:
        say(f"Saved the results and models in {out}. Open {out / 'report.html'}.")


@with_reading
@with_roles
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
    roles: dict[str, Any],
    reading: ReadOptions,
) -> None:
    """Hold a fair contest of small models on a table, and give a verdict."""
    from basisfit.api.datasets import read_datasets
    from basisfit.data.formulas import Formulas

    budgets = options.budgets_of(budget)
    formulas = Formulas(tuple(formula or ()))
    datasets, source = read_datasets(table, reading, target, formulas=formulas, **roles)

    from basisfit.contest.plan import plan_contest
    from basisfit.contest.summary import origin_of

    names = split_names(methods) or None
    study = plan_contest(
        datasets,
        budget=budgets,
        methods=names,
        formulas=formulas.texts,
        repeats=repeats,
        seed=seed,
        effort=effort,
    )
    _hold(study, origin_of(_command(), table, source.reading), jobs, scheduler, out, as_json)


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
    """Hold the contest on a test problem whose truth is known."""
    from basisfit.contest.experiments.plan import plan_experiment
    from basisfit.contest.summary import origin_of

    study = plan_experiment(
        problem,
        protocol=protocol,
        seeds=seeds,
        methods=split_names(methods) or None,
        budget=options.budgets_of(budget),
        seed=seed,
        effort=effort,
        drawn=out is not None,
    )
    _hold(study, origin_of(_command()), jobs, scheduler, out, as_json)
