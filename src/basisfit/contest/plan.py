"""A contest on a user's table: every method on the same repeated splits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.contest.case import Case
from basisfit.contest.results import Setup
from basisfit.contest.study import Study
from basisfit.data.dataset import Dataset
from basisfit.data.splits import Split, contest_splits
from basisfit.errors import InputError
from basisfit.fitting.checks import checked_budgets, checked_methods, is_thorough, whole_number
from basisfit.fitting.fit import default_budget, feature_count, screened
from basisfit.fitting.threads import one_thread
from basisfit.limits import MAX_REPEATS
from basisfit.methods import catalogue
from basisfit.methods.outliers import without_outliers
from basisfit.seeds import derive

FEWEST_ROWS = 15
FEWEST_GROUPS = 3


@dataclass(eq=False, kw_only=True)
class Contest(Study):
    datasets: tuple[Dataset, ...]
    splits: tuple[list[Split], ...]

    def case(self, target: int, repeat: int) -> Case:
        data = self.datasets[target]
        train, test = (data[rows] for rows in self.splits[target][repeat])
        if data.robust:
            train, clean = without_outliers(train, test)
            test = clean or test
        return Case(train, test, test.y, derive(self.seed, repeat))

    def all_rows(self, target: int) -> Dataset:
        return self.datasets[target]

    def overlap(self, target: int) -> float:
        return float(np.mean([len(test) / len(train) for train, test in self.splits[target]]))

    def setup(self) -> Setup:
        first = self.datasets[0]
        return Setup(
            kind="compare",
            protocol="tuned",
            effort="full" if self.thorough else "quick",
            split="time" if first.time is not None else "groups" if first.grouped else "rows",
            robust=first.robust,
            seed=self.seed,
            methods=self.methods,
            targets=tuple(data.target for data in self.datasets),
            inputs=tuple(column.name for column in first.schema.columns if column.used),
            rows=tuple(map(len, self.datasets)),
            budgets=self.budgets,
            repeats=self.repeats,
            data_sha256=tuple(data.sha256 for data in self.datasets),
        )


def _check_size(data: Dataset) -> None:
    if len(data) < FEWEST_ROWS:
        raise InputError(
            f"A contest needs at least {FEWEST_ROWS} distinct rows with a value of "
            f"{data.target!r}, but there are {len(data)}. Add rows, or use `fit`."
        )
    for what, keys in (("groups", data.blocks if data.grouped else None), ("times", data.time)):
        if keys is not None and (count := len(np.unique(keys))) < FEWEST_GROUPS:
            raise InputError(
                f"A contest needs at least {FEWEST_GROUPS} different {what}, but there are "
                f"{count}. Choose a column that tells more rows apart."
            )


def plan_contest(
    datasets: Sequence[Dataset],
    *,
    budget: int | Sequence[int] | None = None,
    methods: Iterable[str] | None = None,
    repeats: int = 10,
    seed: int = 0,
    effort: str = "quick",
) -> Contest:
    names, thorough = checked_methods(methods, catalogue.METHODS), is_thorough(effort)
    repeats, budgets, splits = whole_number(repeats, "Repeats", 1, MAX_REPEATS), [], []
    notes: list[str] = []
    for data in datasets:
        _check_size(data)
        budgets.append(
            (default_budget(data),)
            if budget is None
            else checked_budgets(budget, feature_count(data))
        )
        splits.append(contest_splits(data, repeats, seed))
        with one_thread():
            notes += screened(data).notes
        if len(splits[-1]) < repeats:
            notes.append(
                f"There are too few groups or times for more than {len(splits[-1])} repeats."
            )
        if data.robust:
            notes.append(
                "Each repeat finds outliers by its training rows, and scores none of them."
            )
    return Contest(
        datasets=tuple(datasets),
        splits=tuple(splits),
        methods=names,
        budgets=tuple(budgets),
        repeats=tuple(map(len, splits)),
        seed=seed,
        thorough=thorough,
        notes=tuple(dict.fromkeys(notes)),
    )
