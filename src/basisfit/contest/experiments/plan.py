"""An experiment on a test problem: fresh rows for each seed, and errors against the truth."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from basisfit.contest import scoring
from basisfit.contest.experiments.classic import CLASSIC, Outcome, run_classic
from basisfit.contest.experiments.problems import PROBLEMS, ROWS, draw_split, find_problem
from basisfit.contest.plot_data import kernel_view, plot_data_of
from basisfit.contest.records import Record, Scores, Trial
from basisfit.contest.results import Setup
from basisfit.contest.split import Split
from basisfit.contest.study import Study
from basisfit.data.dataset import Dataset
from basisfit.errors import InputError
from basisfit.fitting.checks import checked_budgets, checked_methods, is_thorough, whole_number
from basisfit.fitting.finish import finish
from basisfit.inference.explanation.assembly import with_explanation
from basisfit.inference.explanation.audit import audit
from basisfit.inference.intervals.assessment import assess
from basisfit.inference.intervals.noise import calibrate
from basisfit.limits import MAX_REPEATS
from basisfit.messages import Option
from basisfit.methods import catalogue
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.seeds import derive
from basisfit.selection.fold_fit import FoldFit
from basisfit.selection.probes import probes_of


@dataclass(eq=False, kw_only=True)
class Experiment(Study):
    """A study of a test problem, in which every method tunes itself as it does on a table."""

    problem: str
    protocol = "tuned"

    def split(self, target: int, repeat: int) -> Split:
        return draw_split(PROBLEMS[self.problem], derive(self.problem, self.seed, repeat))

    def all_rows(self, target: int) -> Dataset:
        return self.split(target, 0).train

    def overlap(self, target: int) -> float:
        return 0.0

    def setup(self) -> Setup:
        data = self.all_rows(0)
        return Setup(
            kind="experiment",
            problem=self.problem,
            protocol=self.protocol,
            effort="full" if self.thorough else "quick",
            split="fresh",
            seed=self.seed,
            methods=self.methods,
            targets=(data.target,),
            inputs=data.schema.names,
            rows=(ROWS,),
            budgets=self.budgets,
            repeats=self.repeats,
            data_sha256=(data.sha256,),
        )


def _classic_scores(split: Split, outcome: Outcome, seconds: float) -> Scores:
    """Score a classic fit. Its intervals have one width, from the validation residuals."""
    predicted = outcome.predict(split.test.x)
    scores = scoring.point_scores(
        split,
        outcome.predict,
        parameters=outcome.parameters,
        stored=outcome.function.stored,
        seconds=seconds,
        on_test=predicted,
    )
    is_validation = ~np.isnan(outcome.out_of_fold)
    residuals = np.abs(outcome.data.errors(outcome.out_of_fold)[is_validation])
    deviation = float(np.sqrt(np.mean(residuals**2)))
    multipliers = scoring.band_multipliers(calibrate(residuals / deviation).multiplier)
    bands = [(predicted - k * deviation, predicted + k * deviation) for k in multipliers]
    scores = scoring.with_bands(scores, bands, split.observed, split.test.weights)
    return scoring.with_coefficients(scores, outcome.function.coefficients * outcome.data.sd)


@dataclass(eq=False, kw_only=True)
class ClassicExperiment(Experiment):
    """A study of a test problem by the classic protocol.

    Plot data takes longer than the fits, so it is made only if the results will be `drawn`.
    """

    drawn: bool
    protocol = "classic"

    @property
    def runs_on_threads(self) -> bool:
        return True

    def _outcome(self, method: str, split: Split) -> Outcome:
        return run_classic(method, split.train, PROBLEMS[self.problem].classic, split.seed)

    def _model(self, method: str, outcome: Outcome, fit: Fit) -> ModelRecord:
        """Return the model, whose error is that on the validation rows: no others are held out."""
        data = fit.data
        is_validation = ~np.isnan(outcome.out_of_fold)
        probes = probes_of(data.source)
        predicted = data.mean + data.sd * outcome.out_of_fold[is_validation]
        fold_fit = FoldFit(
            test=data.source[is_validation],
            fold=None,
            predicted=predicted,
            variances=np.ones(len(predicted)),
            probed=fit.predict(probes),
            typical=1.0,
            parameters=fit.parameters,
            is_degenerate=False,
        )
        task = Task.of(data, self.budgets[0][0], self.seed, thorough=False)
        return finish(method, task, fit, assess(fit, [fold_fit], probes))

    def _record(self, trial: Trial) -> Record:
        split = self._shared(trial).split
        began = time.perf_counter()
        outcome = self._outcome(trial.method, split)
        scores = _classic_scores(split, outcome, seconds=time.perf_counter() - began)
        record = Record(trial, "ok", scores=scores, settings=outcome.settings)
        if trial.repeat > 0:
            return record
        fit = outcome.fit()
        record = replace(record, audit=audit(fit), kernel=kernel_view(split, fit))
        if not self.drawn:
            return record
        model = self._model(trial.method, outcome, fit)
        return replace(record, plot_data=plot_data_of(split, fit, model.predict, model))

    def final_model(self, target: int, method: str, budget: int) -> ModelRecord:
        outcome = self._outcome(method, self.split(target, 0))
        fit = outcome.fit()
        return with_explanation(self._model(method, outcome, fit), fit, list_terms=False)


def plan_experiment(
    name: str,
    *,
    protocol: str = "tuned",
    seeds: int = 10,
    methods: Iterable[str] | None = None,
    budget: Sequence[int] | None = None,
    seed: int = 0,
    effort: str = "quick",
    drawn: bool = True,
) -> Experiment:
    """Check the options, and return the study of the test problem of this name."""
    problem = find_problem(name)
    thorough = is_thorough(effort)
    repeats = (whole_number(seeds, "Seeds", 1, MAX_REPEATS),)
    budgets = (checked_budgets(budget or problem.budget, problem.inputs),)
    shared: dict[str, Any] = {"problem": name, "budgets": budgets, "repeats": repeats, "seed": seed}
    if protocol == "tuned":
        names = checked_methods(methods, catalogue.METHODS)
        return Experiment(**shared, methods=names, thorough=thorough)
    if protocol != "classic":
        raise InputError(
            f"There is no protocol {protocol!r}. Choose classic or tuned.", code="bad-option"
        )
    names = checked_methods(methods, CLASSIC)
    if budget or thorough or not set(names) <= set(CLASSIC):
        raise InputError(
            f"The classic protocol has only {', '.join(CLASSIC)}, at fixed sizes and effort. "
            "For other methods, budgets or effort, use ",
            Option("protocol", "tuned"),
            ".",
            code="conflicting-options",
        )
    return ClassicExperiment(**shared, methods=names, thorough=False, drawn=drawn)
