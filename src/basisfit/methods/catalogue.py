"""Every method, by name, and the one way to run any of them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, NotApplicable
from basisfit.messages import Note, Option, Part
from basisfit.methods.formula import FORMULA
from basisfit.methods.fourier import FOURIER
from basisfit.methods.gaussians import GAUSSIANS
from basisfit.methods.gp import GP
from basisfit.methods.harmonics import HARMONICS
from basisfit.methods.law.method import LAW, same_law
from basisfit.methods.linear import LINEAR, LinearSettings, fit_linear
from basisfit.methods.mean import MEAN, fit_mean
from basisfit.methods.mlp.method import MLP
from basisfit.methods.ntk import NTK
from basisfit.methods.polynomial import POLYNOMIAL
from basisfit.methods.quadratic import QUADRATIC
from basisfit.methods.rbf import RBF
from basisfit.methods.screening.method import SCREENING
from basisfit.methods.shared.constraining import clipped, monotone, within_range
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.worst_error import with_least_worst_error
from basisfit.methods.sparse_polynomial import SPARSE_POLYNOMIAL
from basisfit.methods.spline import SPLINE
from basisfit.methods.trees import TREES
from basisfit.model.fit import Fit, Predictor, Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import FormulaRequest

METHODS = {
    method.name: method
    for method in (
        MEAN,
        LINEAR,
        QUADRATIC,
        SPARSE_POLYNOMIAL,
        GAUSSIANS,
        HARMONICS,
        LAW,
        POLYNOMIAL,
        RBF,
        FOURIER,
        SPLINE,
        MLP,
        GP,
        NTK,
        TREES,
    )
}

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


def find(name: str, also: Sequence[str] = ()) -> Method:
    """Return the method of this name. An error suggests the names in `also` too."""
    if isinstance(name, str) and name in METHODS:
        return METHODS[name]
    if isinstance(name, str) and re.fullmatch(r"formula(-[0-9]+)?", name):
        return replace(FORMULA, name=name)
    # It enters no race: a default fit takes it where the rows are a screening design.
    if isinstance(name, str) and name == SCREENING.name:
        return SCREENING
    names = [*also, *METHODS, SCREENING.name]
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    cure = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(names)}."
    raise InputError(f"There is no method {name!r}. {cure}", code="unknown-method")


def formula_names(count: int) -> list[str]:
    """Return the method names of `count` formulas.

    A formula is a method only where the user gives one, so `METHODS` lacks these names.
    """
    return ["formula" if number == 1 else f"formula-{number}" for number in range(1, count + 1)]


def is_formula(method: Method) -> bool:
    """Tell whether the method fits a formula of the user's, under whatever name."""
    return method.fit is FORMULA.fit


def contenders() -> list[Method]:
    """Return the methods that may win: all but the references."""
    return [method for method in METHODS.values() if method.kind != "reference"]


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


def settings_for(
    method: Method, given: Mapping[str, Any] | None, formula: str | None = None
) -> Settings:
    """Check the settings that the user gave for a method, and return them as its record."""
    if is_formula(method) and formula is None:
        raise InputError(
            f"The method {method.name} needs a formula. Give one with ",
            Option("formula"),
            ".",
            code="no-formula",
        )
    values = dict(given or {})
    known = method.settings.__struct_fields__
    for key in values:
        if key not in known:
            cure = f"Its settings are {', '.join(known)}." if known else "It has none."
            raise InputError(
                f"The method {method.name} has no setting {key!r}. {cure}", code="unknown-setting"
            )
    try:
        if formula is not None:
            return msgspec.convert(values | {"formula": formula}, FormulaRequest)
        return msgspec.convert(values, method.settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace(" - at `$.", " for `")
        raise InputError(
            f"A setting of {method.name} is wrong. {problem}.", code="bad-setting"
        ) from None


class Form(NamedTuple):
    """A method that is already chosen, and any `settings` that fix the form which it found."""

    method: str
    settings: Settings | None = None


def form_of(model: ModelRecord, spec: FitSpec, has_new_settings: bool) -> Form:
    """Return what a fit like this model keeps: its method, a law's form, a formula's origins."""
    if spec.formula is None:
        keeps_law = model.method == LAW.name and not has_new_settings
        return Form(model.method, same_law(model) if keeps_law else None)
    if model.explanation and model.explanation.origins:
        given = settings_for(FORMULA, spec.settings, spec.formula)
        return Form(FORMULA.name, msgspec.structs.replace(given, origins=model.explanation.origins))
    return Form(FORMULA.name)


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
