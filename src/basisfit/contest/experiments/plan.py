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
from basisfit.contest.records import LEVELS, Record, Trial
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
from basisfit.selection.cross_validation import FoldFit
from basisfit.selection.probes import probes_of


@dataclass(eq=False, kw_only=True)
class Experiment(Study):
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


@dataclass(eq=False, kw_only=True)
class ClassicExperiment(Experiment):
    """Plot data takes longer than the fits, so it is made only if `drawn`."""

    drawn: bool
    protocol = "classic"

    @property
    def runs_on_threads(self) -> bool:
        return True

    def _outcome(self, method: str, split: Split) -> Outcome:
        return run_classic(method, split.train, PROBLEMS[self.problem].classic, split.seed)

    def _model(self, method: str, outcome: Outcome, fit: Fit) -> ModelRecord:
        """Its error is that on the validation rows, which is all that this protocol holds out."""
        data, checked = fit.data, ~np.isnan(outcome.out_of_fold)
        probes, predicted = (
            probes_of(data.source),
            data.mean + data.sd * outcome.out_of_fold[checked],
        )
        fold_fit = FoldFit(
            data.source[checked],
            None,
            predicted,
            np.ones(len(predicted)),
            fit.predict(probes),
            1.0,
            fit.parameters,
            False,
        )
        task = Task.of(data, self.budgets[0][0], self.seed, False)
        return finish(method, task, fit, assess(fit, [fold_fit], probes))

    def _record(self, trial: Trial) -> Record:
        split, began = self._shared(trial)[0], time.perf_counter()
        outcome = self._outcome(trial.method, split)
        seconds, function = time.perf_counter() - began, outcome.function
        predicted = outcome.predict(split.test.x)
        scores = scoring.point_scores(
            split, outcome.predict, outcome.parameters, function.stored, seconds, predicted
        )
        # Intervals are of one width, from the validation residuals: nothing more is tuned.
        residuals = np.abs(outcome.data.errors(outcome.out_of_fold)[~np.isnan(outcome.out_of_fold)])
        deviation = float(np.sqrt(np.mean(residuals**2)))
        widths = [*map(calibrate(residuals / deviation).multiplier, LEVELS), 1.0, 0.0]
        bands = [(predicted - k * deviation, predicted + k * deviation) for k in widths]
        scores = scoring.with_bands(scores, bands, split.observed, split.test.weights)
        scores = scoring.with_coefficients(scores, function.coefficients * outcome.data.sd)
        record = Record(trial, "ok", None, scores, outcome.settings)
        if trial.repeat:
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
    problem, thorough = find_problem(name), is_thorough(effort)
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
