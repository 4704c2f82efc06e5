"""Planning a contest on a file or on a test problem, and following its progress."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from basisfit.api.options import Given, checked_options
from basisfit.api.sources import rows_of
from basisfit.data.formulas import Formulas
from basisfit.data.spec import FitSpec
from basisfit.tables.naming import split_names

if TYPE_CHECKING:
    from basisfit.contest.results import Origin
    from basisfit.contest.study import Study
    from basisfit.contest.summary import Records


class Planned(NamedTuple):
    """A study that is ready to run, and where it came from."""

    study: "Study"
    origin: "Origin"


class Standing(NamedTuple):
    """A method's error on the repeats that have ended so far."""

    method: str
    rmse: float
    repeats: int


def plan_on_file(
    command: str,
    table: str,
    targets: Sequence[str],
    options: Given,
    methods: Sequence[str] | None,
    formulas: Sequence[str],
    **plan: Any,
) -> Planned:
    """Plan a contest on the table in a file. `plan` holds further arguments of `plan_contest`."""
    spec = FitSpec(**checked_options(options))
    rows = rows_of(table, targets, spec, Formulas(tuple(formulas)))

    # These take a second to import, which a mistyped column should not have to wait for.
    from basisfit.contest.plan import plan_contest
    from basisfit.contest.summary import origin_of

    names = split_names(methods) or None
    study = plan_contest(rows.datasets, methods=names, formulas=formulas, **plan)
    return Planned(study, origin_of(command, table, rows.table.reading))


def plan_on_problem(
    command: str, problem: str, methods: Sequence[str] | None, **plan: Any
) -> Planned:
    """Plan a contest on a test problem. `plan` holds further arguments of `plan_experiment`."""
    from basisfit.contest.experiments.plan import plan_experiment
    from basisfit.contest.summary import origin_of

    study = plan_experiment(problem, methods=split_names(methods) or None, **plan)
    return Planned(study, origin_of(command))


def standings_of(records: "Records") -> list[Standing]:
    """Return the ranking so far, for the latest target and budget."""
    latest = max(((trial.target, trial.budget) for trial in records), default=None)
    errors: dict[str, list[float]] = {}
    for trial, record in records.items():
        if record.scores and (trial.target, trial.budget) == latest:
            errors.setdefault(trial.method, []).append(record.scores.test_mse)
    standings = [Standing(name, fmean(own) ** 0.5, len(own)) for name, own in errors.items()]
    return sorted(standings, key=lambda standing: standing.rmse)
