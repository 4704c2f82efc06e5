"""Running a study, and its results as users hold them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from basisfit.api.inputs import constrained, datasets_of, seed_of
from basisfit.contest.plan import plan_contest
from basisfit.contest.results import Origin, Result, Results
from basisfit.contest.running import folder
from basisfit.contest.running.final_fits import FinalFits
from basisfit.contest.running.trials import run_trials
from basisfit.contest.study import Study
from basisfit.contest.summary import Records, origin_of, plots_of, summarise
from basisfit.data.formulas import Formulas
from basisfit.errors import InputError, Tell
from basisfit.files import writing
from basisfit.fitting.threads import job_count
from basisfit.plain import to_builtins
from basisfit.selection.verdict import Verdict

if TYPE_CHECKING:
    from basisfit.contest.running.store import Store


def _silence(_: object) -> None:
    pass


def _opened(path: Path, study: Study, tell: Tell) -> AbstractContextManager["Store"]:
    from basisfit.contest.running.store import open_store

    return open_store(path, study.setup(), tell)


class Comparison:
    """The outcome of a contest: one of `results` for each target and budget."""

    def __init__(
        self, study: Study, records: Records, final_fits: FinalFits, results: Results
    ) -> None:
        self._study, self._records, self._final_fits, self._results = (
            study,
            records,
            final_fits,
            results,
        )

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
        from basisfit.plot.chapters import all_figures

        return all_figures(self._results, plots_of(self._study, self._records))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a result folder, for which the best method is fitted again on all rows."""
        with _opened(Path(path), self._study, _silence) as store:
            for record in self._records.values():
                store.keep(record)
            self._write(store)

    def _write(self, store: "Store") -> None:
        setup, saved, choices = self._results.setup, [], []
        for result in self.results:
            target, methods = setup.targets.index(result.target), result.verdict
            best, take = ((target, name, result.budget) for name in (methods.best, methods.take))
            paths = [folder.model_name(setup, *choice) for choice in (best, take)]
            saved.append(replace(result, model=paths[0], recommended_model=paths[1]))
            choices += [best, take]
        self._final_fits.get(choices, store)
        self._results = replace(self._results, results=tuple(saved))
        plots = plots_of(self._study, self._records)
        changed = folder.write_results(store.path, self._results, plots)
        if changed or not folder.report_is_current(store.path):
            from basisfit.report.page import write_report

            with writing(store.path / folder.REPORT):
                write_report(store.path, self._results, plots)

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
    watch: Callable[[Records], None] = _silence,
    tell: Tell = _silence,
) -> Comparison:
    """Run every trial that `out` does not hold yet.

    `watch` is shown the records so far after each, and `tell` is given news for the user.
    """
    jobs, trials = job_count(jobs), study.trials()
    with nullcontext() if out is None else _opened(out, study, tell) as store:
        records = store.finished(trials) if store else {}
        if store and store.resumed:
            tell(f"Resuming from {len(records)} of {len(trials)} fits, saved in {out}.")
            watch(records)
        pending = [trial for trial in trials if trial not in records]
        with closing(run_trials(study, pending, jobs, cluster, tell)) as ending:
            for record in ending:
                if store:
                    store.keep(record)
                records[record.trial] = record
                watch(records)
        final_fits = FinalFits(study, jobs, tell)
        results = summarise(study, records, origin, lambda *one: final_fits.get([one], store)[0])
        comparison = Comparison(study, records, final_fits, results)
        if store:
            comparison._write(store)
    return comparison


def compare(
    X: Any,
    y: Any,
    *,
    budget: int | Sequence[int] | None = None,
    methods: Iterable[str] | None = None,
    formulas: Iterable[str] | str | None = None,
    repeats: int = 10,
    groups: Any = None,
    random_state: Any = 0,
    sample_weight: Any = None,
    order: Any = None,
    robust: bool = False,
    effort: str = "quick",
    n_jobs: int | None = None,
    client: Any = None,
    monotonic_cst: Any = None,
    target_range: tuple[float | None, float | None] | None = None,
) -> Comparison:
    """Hold a fair contest of small regression models, on the same splits and at the same budget.

    `X` is an array or a pandas or Polars frame, and `y` has a column for each target. Rows of
    one of `groups` stay on one side of every split; with `order`, a time for each row, models
    train on the past and are tested on the future. `n_jobs` is every core by default. `client`
    is a Dask client, or the address of a scheduler, on which to run the trials. Your own
    `formulas` join the methods as formula, formula-2 and so on. `monotonic_cst` and
    `target_range` are as in `Regressor`.
    """
    texts = (formulas,) if isinstance(formulas, str) else tuple(formulas or ())
    datasets = datasets_of(X, y, sample_weight, groups, order, robust, Formulas(texts))
    study = plan_contest(
        [constrained(data, monotonic_cst, target_range) for data in datasets],
        budget=budget,
        methods=methods,
        formulas=texts,
        repeats=repeats,
        seed=seed_of(random_state),
        effort=effort,
    )
    return conduct(study, origin_of(), jobs=n_jobs, cluster=client)
