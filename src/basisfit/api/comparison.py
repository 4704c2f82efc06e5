"""Running a study, and its results as users hold them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from basisfit.api.inputs import monotone_options, seed_of
from basisfit.api.options import as_estimator_keyword
from basisfit.api.sources import rows_of, split_columns
from basisfit.contest.plan import plan_contest
from basisfit.contest.results import Origin, Result, Results
from basisfit.contest.running import folder
from basisfit.contest.running.final_fits import FinalFits
from basisfit.contest.running.trials import run_trials
from basisfit.contest.study import Study
from basisfit.contest.summary import Records, origin_of, plots_of, summarise
from basisfit.data.formulas import Formulas
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, Tell, errors_spelled, say_nothing
from basisfit.files import writing
from basisfit.fitting.threads import job_count
from basisfit.messages import Note, Spelling
from basisfit.plain import respelled, to_builtins
from basisfit.selection.verdict import Verdict

if TYPE_CHECKING:
    from basisfit.contest.running.store import Store


def _opened(path: Path, study: Study, tell: Tell) -> AbstractContextManager["Store"]:
    from basisfit.contest.running.store import open_store

    return open_store(path, study.setup(), tell)


class Comparison:
    """The outcome of a contest, as `compare` returns it.

    It prints as the `compare` command does, and shows tables in a notebook.

    Examples
    --------
    >>> import basisfit
    >>> X = [[k] for k in range(12)]
    >>> y = [0.1, 2.0, 3.8, 6.1, 8.2, 9.9, 11.8, 14.1, 16.0, 18.2, 19.9, 22.0]
    >>> comparison = basisfit.compare(X, y, methods=["mean", "linear"], n_jobs=1)
    >>> list(comparison.results[0].methods)
    ['linear', 'mean']
    """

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
        """The result for each target and budget, with the keys of the JSON as attributes."""
        return list(self._results.results)

    @property
    def verdict(self) -> Verdict:
        """Which methods are best and which to take. With several `results`, each has its own."""
        if len(self.results) != 1:
            raise InputError(
                "There are several results. Each of `results` has its own verdict.",
                code="several-results",
            )
        return self.results[0].verdict

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was noticed about the data."""
        return self._results.notes

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit compare --json` prints."""
        return to_builtins(self._results)

    def figures(self) -> dict[str, Any]:
        """Return the report's figures as Matplotlib figures, by name."""
        from basisfit.plot.chapters import all_figures

        return all_figures(self._results, plots_of(self._study, self._records))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a result folder, for which the best method is fitted again on all rows.

        Parameters
        ----------
        path : path
            The folder. One that holds another study is refused.
        """
        with _opened(Path(path), self._study, say_nothing) as store:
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
    watch: Callable[[Records], None] = say_nothing,
    tell: Tell = say_nothing,
    spelling: Spelling = as_estimator_keyword,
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
        comparison = Comparison(study, records, final_fits, respelled(results, spelling))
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
    noise: str | None = None,
    sigma: Any = None,
    input_sigma: Mapping[str, Any] | None = None,
    trials: Any = None,
    order: Any = None,
    robust: bool = False,
    effort: str = "quick",
    n_jobs: int | None = None,
    client: Any = None,
    monotonic_cst: Any = None,
    target_range: tuple[float | None, float | None] | None = None,
) -> Comparison:
    """Compare methods by their prediction errors, on the same splits and at the same budget.

    Parameters
    ----------
    X : array, frame or dict
        The inputs.
    y : array or frame
        A column for each target.
    budget : int or list of int, optional
        Parameters allowed. The default follows the number of rows, up to 400.
    methods : list of str, optional
        The methods to enter. Default: all.
    formulas : list of str, optional
        Your own formulas, which join the methods as formula, formula-2 and so on.
    repeats : int
        Splits to test on.
    groups : array, optional
        Rows of one group stay on one side of every split.
    random_state : int
        The seed of all chance.
    sample_weight : array, optional
        One over each row's variance, up to a common factor.
    noise : str, optional
        The kind of noise, as in `fit`, but constant by default. A method that cannot be fitted
        under it is skipped.
    sigma : float or array, optional
        Each row's known standard deviation.
    input_sigma : dict, optional
        The known standard deviations of some inputs, by name.
    trials : int or array, optional
        The number of trials, of which the target counts successes.
    order : array, optional
        A time for each row. Models then train on the past and are tested on the future.
    robust : bool
        Leave out the rows whose target is an outlier.
    effort : {"quick", "full"}
        How long every method tunes.
    n_jobs : int, optional
        Cores to use. Default: all.
    client : Dask client or str, optional
        A cluster, or the address of its scheduler, on which to run the fits.
    monotonic_cst : list or dict, optional
        1 for an input with which predictions never fall, -1 where they never rise and else 0, by
        position or by name.
    target_range : (low, high), optional
        The limits of the target, with None for an open end.

    Returns
    -------
    Comparison
        The errors of each method, and the verdict.

    Examples
    --------
    >>> import basisfit
    >>> X = [[k] for k in range(12)]
    >>> y = [0.1, 2.0, 3.8, 6.1, 8.2, 9.9, 11.8, 14.1, 16.0, 18.2, 19.9, 22.0]
    >>> basisfit.compare(X, y, methods=["mean", "linear"], n_jobs=1).verdict.take
    'linear'
    """
    texts = (formulas,) if isinstance(formulas, str) else tuple(formulas or ())
    with errors_spelled(as_estimator_keyword):
        options, columns = split_columns(
            {"robust": robust, "target_range": target_range}
            | {"noise": noise, "sigma": sigma, "input_sigma": input_sigma or {}, "trials": trials}
            | monotone_options(X, monotonic_cst)
        )
        spec = FitSpec(**options)
        columns |= {"weights": sample_weight, "group": groups, "order_by": order}
        study = plan_contest(
            rows_of(X, y, spec, Formulas(texts), columns=columns).datasets,
            budget=budget,
            methods=methods,
            formulas=texts,
            repeats=repeats,
            seed=seed_of(random_state),
            effort=effort,
        )
        return conduct(study, origin_of(), jobs=n_jobs, cluster=client)
