"""Running a study, and its results as users hold them."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from basisfit.analysis.verdict import Verdict
from basisfit.api.inputs import datasets_of, seed_of
from basisfit.errors import InputError
from basisfit.model import file
from basisfit.model.model import Model
from basisfit.plain import to_builtins
from basisfit.study import folder
from basisfit.study.contest import plan_contest
from basisfit.study.records import Record, Trial
from basisfit.study.results import Origin, Result, Results
from basisfit.study.running import run_trials
from basisfit.study.study import Study
from basisfit.study.summary import Records, galleries, origin_of, summarise


class Comparison:
    """The outcome of a contest: one of `results` for each target and budget."""

    def __init__(self, study: Study, records: Records, origin: Origin) -> None:
        self._study, self._records = study, records
        self._finals: dict[tuple[int, str, int], Model] = {}
        self._results = summarise(study, records, origin, self._final)

    def _final(self, target: int, method: str, budget: int) -> Model:
        if (key := (target, method, budget)) not in self._finals:
            self._finals[key] = self._study.final_model(*key)
        return self._finals[key]

    @property
    def results(self) -> list[Result]:
        return list(self._results.results)

    @property
    def verdict(self) -> Verdict:
        if len(self.results) != 1:
            raise InputError("There are several results. Each of `results` has its own verdict.")
        return self.results[0].verdict

    @property
    def notes(self) -> tuple[str, ...]:
        """What was noticed about the data."""
        return self._results.notes

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `basisfit compare`."""
        return to_builtins(self._results)

    def figures(self) -> dict[str, Any]:
        """The report's figures as Matplotlib figures, by name."""
        from basisfit.report.figures import all_figures

        return all_figures(self._results, galleries(self._study, self._records))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a result folder, for which the best method is fitted again on all rows."""
        self._write(Path(path))

    def _save_model(self, place: Path, result: Result, method: str) -> str:
        target = self._results.setup.targets.index(result.target)
        word = "".join(c if c.isascii() and c.isalnum() else "_" for c in result.target)[:40]
        several = f"{target + 1}-" if len(self._results.setup.targets) > 1 else ""
        name = f"{folder.MODELS}/{several}{word}-{method}-{result.budget}.basisfit"
        file.save(self._final(target, method, result.budget), place / name)
        return name

    def _write(self, place: Path) -> None:
        from basisfit.report.page import write_report

        (place / folder.MODELS).mkdir(parents=True, exist_ok=True)
        saved = [
            replace(
                result,
                model=self._save_model(place, result, result.verdict.best),
                recommended_model=self._save_model(place, result, result.verdict.take),
            )
            for result in self.results
        ]
        self._results = replace(self._results, results=tuple(saved))
        drawings = galleries(self._study, self._records)
        folder.write_results(place, self._results, drawings)
        write_report(place, self._results, drawings)

    def __repr__(self) -> str:
        from basisfit.report.results_text import results_text

        return results_text(self._results)

    def _repr_html_(self) -> str:
        from basisfit.report.notebook import results_html

        return results_html(self._results)


def conduct(
    study: Study,
    origin: Origin,
    *,
    jobs: int | None = None,
    cluster: Any = None,
    out: Path | None = None,
    watch: Callable[[Records], None] | None = None,
) -> Comparison:
    """Run every trial, telling `watch` of the records so far after each."""
    records: dict[Trial, Record] = {}
    for record in run_trials(study, study.trials(), jobs, cluster):
        records[record.trial] = record
        if watch:
            watch(records)
    comparison = Comparison(study, records, origin)
    if out is not None:
        comparison._write(out)
    return comparison


def results_of(comparison: Comparison) -> Results:
    return comparison._results


def compare(
    X: Any,
    y: Any,
    *,
    budget: int | Sequence[int] | None = None,
    methods: Iterable[str] | None = None,
    repeats: int = 10,
    groups: Any = None,
    random_state: Any = 0,
    sample_weight: Any = None,
    order: Any = None,
    robust: bool = False,
    effort: str = "quick",
    n_jobs: int | None = None,
    client: Any = None,
) -> Comparison:
    """Hold a fair contest of small regression models, on the same splits and at the same budget.

    `X` is an array or a pandas or Polars frame, and `y` has a column for each target. Rows of
    one of `groups` stay on one side of every split; with `order`, a time for each row, models
    train on the past and are tested on the future. `n_jobs` is every core by default. `client`
    is a Dask client, or the address of a scheduler, on which to run the trials.
    """
    datasets = datasets_of(X, y, sample_weight, groups, order, robust)
    study = plan_contest(
        datasets,
        budget=budget,
        methods=methods,
        repeats=repeats,
        seed=seed_of(random_state),
        effort=effort,
    )
    return conduct(study, origin_of(), jobs=n_jobs, cluster=client)
