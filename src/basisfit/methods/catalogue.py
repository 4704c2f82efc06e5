"""Every method, by name, and the one way to run any of them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, NotApplicable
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
from basisfit.methods.shared.constraining import clipped, monotone, within_range
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.worst_error import with_least_worst_error
from basisfit.methods.sparse_polynomial import SPARSE_POLYNOMIAL
from basisfit.methods.spline import SPLINE
from basisfit.methods.trees import TREES
from basisfit.model.fit import Fit, Predictor, Settings
from basisfit.model.model import ModelRecord
from basisfit.parametric.formula_fit import Given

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

# Beyond this many parameters for each distinct row and each input, and beyond this many in all, a
# dense basis only takes longer.
_PER_POINT, _ALWAYS = 3, 200
# The share of its budget that a dense method promises to use. Whole units and pairs leave a rest.
_FILLED = 0.85
# Noisy rows cannot show more of a linear basis than this, and `auto` spares the time.
_ON_NOISE, _ON_NOISE_AN_INPUT = 100, 6


def find(name: str, also: Sequence[str] = ()) -> Method:
    if isinstance(name, str) and name in METHODS:
        return METHODS[name]
    if isinstance(name, str) and re.fullmatch(r"formula(-[0-9]+)?", name):
        return replace(FORMULA, name=name)
    names = [*also, *METHODS]
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    cure = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(names)}."
    raise InputError(f"There is no method {name!r}. {cure}")


def formula_names(count: int) -> list[str]:
    """A formula is a method only where one is given, so `METHODS` lacks it."""
    return ["formula", *(f"formula-{k}" for k in range(2, count + 1))][:count]


def is_formula(method: Method) -> bool:
    return method.fit is FORMULA.fit


def contenders() -> list[Method]:
    return [method for method in METHODS.values() if method.kind != "reference"]


def able_contenders(task: Task) -> tuple[list[Method], tuple[str, ...]]:
    """Those that can keep the constraints, and a note of the others."""
    able = [method for method in contenders() if method.monotone or not task.data.signs]
    others = ", ".join(method.name for method in contenders() if method not in able)
    note = f"auto skipped the methods that cannot be proved monotone: {others}."
    return able, (note,) * bool(others)


def settings_for(
    method: Method, given: Mapping[str, Any] | None, formula: str | None = None
) -> Settings:
    if is_formula(method) and formula is None:
        raise InputError(f"The method {method.name} needs a formula. Give one with --formula.")
    known = method.settings.__struct_fields__
    for key in given or ():
        if key not in known:
            cure = f"Its settings are {', '.join(known)}." if known else "It has none."
            raise InputError(f"The method {method.name} has no setting {key!r}. {cure}")
    try:
        if formula is not None:
            return msgspec.convert(dict(given or {}) | {"formula": formula}, Given)
        return msgspec.convert(dict(given or {}), method.settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace(" - at `$.", " for `")
        raise InputError(f"A setting of {method.name} is wrong. {problem}.") from None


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


def _noted(fit: Fit, note: str) -> Fit:
    return replace(fit, notes=(*fit.notes, note))


def _free_fit(method: Method, task: Task, settings: Settings) -> Fit | Predictor:
    pinned = {k: v for k, v in msgspec.structs.asdict(settings).items() if v is not None}
    task, data = replace(task, pinned=bool(pinned)), task.data
    if not (task.can_vary or is_formula(method)):
        varying = "the target" if data.inputs else "any input"
        return _noted(fit_mean(task, settings), f"No change in {varying}: the model is a constant.")
    if method.kind == "sparse" and len(data) < method.fewest_rows and not pinned:
        note = f"{len(data)} rows are too few to search for terms: the model is a straight line."
        return _noted(replace(fit_linear(task, LinearSettings()), is_degenerate=True), note)
    useful = min(task.budget, max(_PER_POINT * (data.distinct + data.inputs), _ALWAYS))
    if method.kind == "dense" and method is not MLP and task.is_low_effort:
        useful = min(useful, _ON_NOISE + _ON_NOISE_AN_INPUT * data.inputs)
    fills = method.kind == "dense" and not pinned
    fit = method.fit(replace(task, budget=useful) if fills else task, settings)
    if isinstance(fit, Predictor):
        return fit
    if (
        fills
        and not (task.budget_is_default or task.is_low_effort)
        and fit.parameters < _FILLED * task.budget
    ):
        fit = _noted(
            fit,
            f"{method.name} uses {fit.parameters} of a budget of {task.budget} parameters: the "
            "distinct values of the inputs, or the shape of this basis, cannot carry more.",
        )
    return replace(fit, settings=fit.settings | pinned)


def constrained(fit: Fit) -> Fit:
    fit = monotone(fit)
    if fit.data.source.constraints.tolerance:
        with np.errstate(all="ignore"):
            fit = with_least_worst_error(fit)
    return within_range(fit)


def run(method: Method, task: Task, settings: Settings | None = None) -> Fit | Predictor:
    if task.data.signs and not method.monotone:
        able = ", ".join(each.name for each in able_contenders(task)[0])
        raise NotApplicable(f"{method.name} cannot be proved monotone. These can: {able}.")
    fit = _free_fit(method, task, settings or method.settings())
    if isinstance(fit, Predictor):
        return clipped(fit, task.data.source.constraints.limits)
    return constrained(fit)


def run_saved(method: Method, task: Task, settings: Settings | None = None) -> Fit:
    """`run`, for a method whose model can be saved."""
    fit = run(method, task, settings)
    assert isinstance(fit, Fit)
    return fit
