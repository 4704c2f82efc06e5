"""A contest on a user's table: every method on the same repeated splits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from basisfit.contest.results import Setup
from basisfit.contest.split import Split
from basisfit.contest.study import Study
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import link_of
from basisfit.data.splits import Fold, contest_splits
from basisfit.errors import InputError
from basisfit.fitting.checks import checked_budgets, checked_methods, is_thorough, whole_number
from basisfit.fitting.fit import default_budget, feature_count, screened
from basisfit.fitting.threads import one_thread
from basisfit.inference.contradictions import contradiction_notes, range_notes
from basisfit.inference.outliers.screen import without_outliers
from basisfit.limits import MAX_REPEATS
from basisfit.messages import Note
from basisfit.methods import catalogue
from basisfit.seeds import derive
from basisfit.selection.cross_validation import shortfall_for_validation


def _kind_of_split(data: Dataset) -> Literal["time", "groups", "rows"]:
    if data.time is not None:
        return "time"
    return "groups" if data.grouped else "rows"


@dataclass(eq=False, kw_only=True)
class Contest(Study):
    """A study of a table. `datasets` and `folds` have an entry for each target."""

    datasets: tuple[Dataset, ...]
    folds: tuple[list[Fold], ...]

    def split(self, target: int, repeat: int) -> Split:
        data = self.datasets[target]
        fold = self.folds[target][repeat]
        train, test = data[fold.train], data[fold.test]
        if data.spec.robust:
            train, clean_test = without_outliers(train, test)
            # If every test row is an outlier, they stay, so that there is something to score.
            test = clean_test or test
        seed = derive(self.seed, repeat)
        return Split(train, test, observed=test.y, seed=seed, factor=fold.factor)

    def all_rows(self, target: int) -> Dataset:
        return self.datasets[target]

    def overlap(self, target: int) -> float:
        return float(np.mean([len(fold.test) / len(fold.train) for fold in self.folds[target]]))

    def setup(self) -> Setup:
        first = self.datasets[0]
        return Setup(
            kind="compare",
            protocol="tuned",
            effort="full" if self.thorough else "quick",
            split=_kind_of_split(first),
            robust=first.spec.robust,
            seed=self.seed,
            methods=self.methods,
            targets=tuple(data.target for data in self.datasets),
            inputs=tuple(column.name for column in first.schema.columns if column.used),
            rows=tuple(map(len, self.datasets)),
            budgets=self.budgets,
            repeats=self.repeats,
            data_sha256=tuple(data.sha256 for data in self.datasets),
            formulas=self.formulas,
            constraints=first.constraints,
        )


def _require_enough_rows(data: Dataset) -> None:
    shortage = shortfall_for_validation(data)
    if shortage:
        raise InputError(
            "A comparison needs ", shortage, " Add some, or fit one model.", code="too-few-rows"
        )


def _data_notes(data: Dataset) -> list[Note]:
    """Return what a single fit would say about these rows."""
    with one_thread():
        kept = screened(data)
        return [*kept.notes, *range_notes(kept), *contradiction_notes(kept)]


def _split_notes(data: Dataset, folds: Sequence[Fold], repeats: int) -> list[Note]:
    """Return notes on how the splits differ from the `repeats` ordinary ones asked for."""
    notes = []
    if len(folds) < repeats:
        text = f"There are too few rows, groups or times for more than {len(folds)} repeats."
        notes.append(Note("fewer-repeats", text))
    if any(fold.factor is not None for fold in folds):
        text = "Some splits hold out whole levels, to test what lies between them."
        notes.append(Note("levels-held-out", text))
    if data.spec.robust:
        text = "Each repeat finds outliers by its training rows, and scores none of them."
        notes.append(Note("outliers-not-scored", text))
    return notes


def _with_default_noise(data: Dataset) -> Dataset:
    """Take the noise as constant unless the user said more, since squared errors rank the fits."""
    if data.spec.noise is not None or data.spec.trials is not None:
        return data
    return replace(data, spec=replace(data.spec, noise="constant"))


def plan_contest(
    datasets: Sequence[Dataset],
    *,
    budget: int | Sequence[int] | None = None,
    methods: Iterable[str] | None = None,
    formulas: Sequence[str] = (),
    repeats: int = 10,
    seed: int = 0,
    effort: str = "quick",
) -> Contest:
    """Check the options and draw the splits, for one dataset per target. Nothing is fitted."""
    names = checked_methods(methods, catalogue.METHODS, len(formulas))
    thorough = is_thorough(effort)
    repeats = whole_number(repeats, "Repeats", 1, MAX_REPEATS)
    budgets: list[tuple[int, ...]] = []
    folds: list[list[Fold]] = []
    notes: list[Note] = []
    datasets = [_with_default_noise(data) for data in datasets]
    for data in datasets:
        _require_enough_rows(data)
        for formula in formulas:
            # This refuses a formula whose left side does not suit the target.
            link_of(formula, data)
        if budget is None:
            budgets.append((default_budget(data),))
        else:
            budgets.append(checked_budgets(budget, feature_count(data)))
        folds.append(contest_splits(data, repeats, seed))
        notes += _data_notes(data)
        notes += _split_notes(data, folds[-1], repeats)
    return Contest(
        datasets=tuple(datasets),
        folds=tuple(folds),
        methods=names,
        formulas=dict(zip(catalogue.formula_names(len(formulas)), formulas, strict=True)),
        budgets=tuple(budgets),
        repeats=tuple(map(len, folds)),
        seed=seed,
        thorough=thorough,
        notes=tuple(dict.fromkeys(notes)),
    )
