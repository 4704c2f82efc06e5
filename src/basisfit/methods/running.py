"""The one way to run any method: within its budget, the constraints and the kind of noise."""

from dataclasses import replace

import msgspec
import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.errors import NotApplicable
from basisfit.messages import Note, Option, Part
from basisfit.methods.catalogue import contenders, is_formula
from basisfit.methods.law.method import LAW
from basisfit.methods.linear import LinearSettings, fit_linear
from basisfit.methods.mean import fit_mean
from basisfit.methods.mlp.method import MLP
from basisfit.methods.shared.constraining import clipped, monotone, within_range
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.worst_error import with_least_worst_error
from basisfit.model.fit import Fit, Predictor, Settings

# With more parameters than this for each distinct row and input, a dense basis only takes longer.
_USEFUL_PARAMETERS_PER_POINT = 3
# A dense basis of this size is quick on any table, so it is never cut down.
_ALWAYS_USEFUL_PARAMETERS = 200
# Noisy rows cannot support a larger linear basis than this, so `auto` saves the time.
_LOW_EFFORT_PARAMETERS = 100
# Each input raises that limit by this much.
_LOW_EFFORT_PARAMETERS_PER_INPUT = 6
# The share of its budget that a dense method promises to use. Whole units and pairs leave a rest.
_PROMISED_BUDGET_SHARE = 0.85


def able_contenders(task: Task) -> tuple[list[Method], tuple[Note, ...]]:
    """Return the contenders that can keep the constraints, and a note that names any others."""
    if unmet := _unmet_noise(task.data.source):
        text = "auto tried only laws, since the other methods cannot honour "
        return [LAW], (Note("noise-not-honoured", text, *unmet, "."),)
    able = [method for method in contenders() if method.monotone or not task.data.signs]
    skipped = ", ".join(method.name for method in contenders() if method not in able)
    if not skipped:
        return able, ()
    text = f"auto skipped the methods that cannot be proved monotone: {skipped}."
    return able, (Note("not-monotone", text),)


def _with_note(fit: Fit, note: Note) -> Fit:
    return replace(fit, notes=(*fit.notes, note))


def _constant_instead(task: Task, settings: Settings) -> Fit:
    """Return the mean, for rows in which either the target or every input is constant."""
    constant = "the target" if task.data.inputs else "any input"
    note = Note("constant-model", f"No change in {constant}: the model is a constant.")
    return _with_note(fit_mean(task, settings), note)


def _line_instead(task: Task) -> Fit:
    """Return a straight line, for rows that are too few for a sparse method."""
    note = Note(
        "too-few-rows",
        f"{len(task.data)} rows are too few to search for terms: the model is a straight line.",
    )
    line = fit_linear(task, LinearSettings())
    return _with_note(replace(line, is_degenerate=True), note)


def _useful_budget(method: Method, task: Task) -> int:
    """Return as much of the budget as a dense method can put to use on these rows."""
    data = task.data
    supported = _USEFUL_PARAMETERS_PER_POINT * (data.distinct + data.inputs)
    useful = min(task.budget, max(supported, _ALWAYS_USEFUL_PARAMETERS))
    if method is not MLP and task.is_low_effort:
        return min(useful, _LOW_EFFORT_PARAMETERS + _LOW_EFFORT_PARAMETERS_PER_INPUT * data.inputs)
    return useful


def _dense_fit(method: Method, task: Task, settings: Settings) -> Fit | Predictor:
    """Run a method that fills its budget, and say so if it leaves much of the user's unused."""
    fit = method.fit(replace(task, budget=_useful_budget(method, task)), settings)
    if isinstance(fit, Predictor) or task.budget_is_default or task.is_low_effort:
        return fit
    if fit.parameters >= _PROMISED_BUDGET_SHARE * task.budget:
        return fit
    note = Note(
        "unused-budget",
        f"{method.name} uses {fit.parameters} of a budget of {task.budget} parameters: the "
        "distinct values of the inputs, or the shape of this basis, cannot carry more.",
    )
    return _with_note(fit, note)


def _unconstrained_fit(method: Method, task: Task, settings: Settings) -> Fit | Predictor:
    """Run the method, or a simpler one where the rows cannot support it."""
    values = msgspec.structs.asdict(settings)
    pinned = {key: value for key, value in values.items() if value is not None}
    task = replace(task, pinned=bool(pinned))
    if not (task.can_vary or is_formula(method)):
        return _constant_instead(task, settings)
    if method.kind == "sparse" and len(task.data) < method.fewest_rows and not pinned:
        return _line_instead(task)
    if method.kind == "dense" and not pinned:
        return _dense_fit(method, task, settings)
    fit = method.fit(task, settings)
    if isinstance(fit, Predictor):
        return fit
    return replace(fit, settings=fit.settings | pinned)


def constrained(fit: Fit) -> Fit:
    """Return the fit moved to keep the constraints: directions, tolerance and target range."""
    fit = monotone(fit)
    if fit.data.source.constraints.tolerance:
        with np.errstate(all="ignore"):
            fit = with_least_worst_error(fit)
    return within_range(fit)


def _unmet_noise(data: Dataset) -> list[Part]:
    """Return what the rows have that only a formula or a law can honour, if they have any."""
    if data.likelihood.kind != "constant":
        return [Option("noise", data.likelihood.kind)]
    if data.censoring is not None:
        return ["censored values"]
    return [] if data.input_sigmas is None else [Option("input_sigma")]


def _honours_noise(method: Method, data: Dataset) -> bool:
    return method is LAW or is_formula(method) or not _unmet_noise(data)


def run(method: Method, task: Task, settings: Settings | None = None) -> Fit | Predictor:
    """Fit any method to the task's rows, within the constraints that they carry."""
    if not _honours_noise(method, task.data.source):
        raise NotApplicable(
            "This method is fitted by least squares, and cannot honour ",
            *_unmet_noise(task.data.source),
            ". Give a ",
            Option("formula"),
            ", or let ",
            Option("method", "law"),
            " find one.",
            code="noise-not-honoured",
        )
    if task.data.signs and not method.monotone:
        able, _ = able_contenders(task)
        names = ", ".join(each.name for each in able)
        raise NotApplicable(
            f"{method.name} cannot be proved monotone. These can: {names}.", code="not-monotone"
        )
    fit = _unconstrained_fit(method, task, settings or method.settings())
    if isinstance(fit, Predictor):
        return clipped(fit, task.data.source.constraints.limits)
    return constrained(fit)


def run_saved(method: Method, task: Task, settings: Settings | None = None) -> Fit:
    """Fit a method whose model can be saved, as `run` does."""
    fit = run(method, task, settings)
    assert isinstance(fit, Fit)
    return fit
