"""One model from all the rows of a dataset: what `fit` and the estimator do."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec.structs import replace as changed

from basisfit.data.dataset import Dataset
from basisfit.data.design_notes import design_notes
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import link_of, narrowed
from basisfit.errors import InputError, Tell
from basisfit.fitting.auto import fit_auto
from basisfit.fitting.checks import checked_budget
from basisfit.fitting.finish import finish
from basisfit.fitting.rivals import alternatives_of, challenged
from basisfit.fitting.threads import one_thread
from basisfit.inference.contradictions import (
    contradiction_notes,
    negative_interval_notes,
    range_notes,
)
from basisfit.inference.explanation.assembly import with_explanation
from basisfit.inference.intervals.assessment import assess
from basisfit.inference.outliers.formula import with_outlier_note, without_formula_outliers
from basisfit.inference.outliers.screen import outlier_notes, without_outliers, without_slips
from basisfit.inference.support.dependence import with_needed_inputs
from basisfit.limits import MAX_BUDGET
from basisfit.methods import catalogue
from basisfit.methods.shared.method import Method
from basisfit.model.fit import Fit, Settings
from basisfit.model.model import ModelRecord
from basisfit.selection.cross_validation import CrossValidation, held_out_of, task_of, too_few
from basisfit.selection.tolerance import within_tolerance

# More can fit a large table better, but takes longer and is no longer a small model.
LARGEST_DEFAULT_BUDGET = 400
# Beside a center at every row, rbf needs a scale and a warp an input, and a few parameters more.
_BUDGET_AN_INPUT, _SPARE_BUDGET = 2, 10


def feature_count(data: Dataset) -> int:
    return len(Encoder.learn(data.schema, data.x, data.weights).features)


def default_budget(data: Dataset) -> int:
    """A parameter for each row, and room for length scales and warps; at most 400."""
    wanted = len(data) + _BUDGET_AN_INPUT * feature_count(data) + _SPARE_BUDGET
    return min(LARGEST_DEFAULT_BUDGET, wanted)


def screened(data: Dataset) -> Dataset:
    """The rows to fit, with notes on their design; without outliers if robust, else with a note."""
    data = replace(data, notes=data.notes + design_notes(data))
    if data.robust:
        return without_outliers(data)[0]
    return replace(data, notes=data.notes + outlier_notes(data))


def _screened_for_fit(data: Dataset) -> Dataset:
    """Return the rows to fit. One whose decimal point surely slipped is left out unless kept."""
    if data.robust or data.recipe.keep_outliers:
        return screened(data)
    return without_slips(replace(data, notes=data.notes + design_notes(data)))


def _screened_by_formula(
    data: Dataset, formula: str, method: Method, settings: Settings | None, seed: int
) -> Dataset:
    link_of(formula, data)  # On all rows, so that any where it is undefined is named.
    data = replace(data, notes=data.notes + design_notes(data))

    def fit_to(rows: Dataset) -> Fit:
        return catalogue.run_saved(method, task_of(rows, MAX_BUDGET, seed, True), settings)

    return without_formula_outliers(data, fit_to) if data.robust else data


def load_kernels(methods: Iterable[str], tell: Tell = lambda _: None) -> None:
    """Load or compile the kernels that are needed, so that no fit is charged for it."""
    for name in methods:
        for method in (
            catalogue.contenders() if name == "auto" else [catalogue.find(name, ["auto"])]
        ):
            if method.kernel:
                from basisfit.numerics.kernels.machine_code import load

                message = f"Compiling the code of {method.name}, which takes some seconds once."
                load(method.kernel, partial(tell, message))


def _with_rows(model: ModelRecord, data: Dataset) -> ModelRecord:
    """Provenance is that of the rows given, even if groups were averaged; too few get a note."""
    made = model.provenance
    notes = contradiction_notes(data, made.held_out_rmse) + negative_interval_notes(data, model)
    made = changed(made, rows=len(data), data_sha256=data.sha256, notes=made.notes + notes)
    if lack := too_few(data):
        note = f"Measuring the error takes {lack} The intervals are only a rough guide."
        made = changed(made, error_is_measured=False, notes=(*made.notes, note))
    return changed(model, provenance=made)


def fit_model(
    data: Dataset,
    method: str = "auto",
    *,
    formula: str | None = None,
    budget: int | None = None,
    settings: Mapping[str, Any] | Settings | None = None,
    seed: int = 0,
    jobs: int = 1,
    thorough: bool = True,
    named: bool = True,
    progress: Tell = lambda _: None,
) -> tuple[ModelRecord, Fit]:
    """A method that is not `named` by the user is fitted just as it competes."""
    is_auto = isinstance(method, str) and method == "auto"
    chosen = None if is_auto else catalogue.find(method, ["auto"])
    if formula is not None:
        chosen, data = chosen or catalogue.FORMULA, narrowed(data, formula)
        if not catalogue.is_formula(chosen):
            raise InputError(f"A formula is a method of its own. Give it or {method}, not both.")
    if chosen is None and settings:
        raise InputError("Settings belong to one method. Name it with --method, or method=.")
    if chosen is not None and not chosen.saves:
        raise InputError(f"{method} is only a reference in `compare`. Choose a contender, or gp.")
    pinned = None if chosen is None else catalogue.settings_for(chosen, settings, formula)
    size = default_budget(data) if budget is None else checked_budget(budget)
    if len(data) < 2:
        raise InputError("There is only 1 sample, or copies of it. A fit needs at least 2 rows.")
    is_baseline = chosen is not None and chosen.kind == "baseline"
    if (is_baseline or formula or settings) and not data.groups_are_given:
        # Constants of a form that the user named must be those of every other program.
        data = replace(data, may_average_groups=False)
    with one_thread():
        if chosen and formula is not None:
            data = _screened_by_formula(data, formula, chosen, pinned, seed)
        else:
            data = _screened_for_fit(data)
        data = replace(data, notes=data.notes + range_notes(data))
        task = task_of(data, size, seed, thorough)
        task = replace(
            task,
            budget_is_default=budget is None,
            named=named and not is_auto,
            is_final=True,
            progress=progress,
        )
        validation, worst = CrossValidation.of(data, task), None
        if tolerance := data.constraints.tolerance:
            trial = within_tolerance(validation, tolerance, chosen, pinned)
            validation, validated, worst = trial.validation, trial.validated, trial.worst
        else:
            validated = (
                fit_auto(validation, jobs)
                if chosen is None
                else validation.validated(chosen, pinned)
            )
        fit = (
            challenged(validation, validated)
            if task.named and validated.fit.alternatives
            else validated.fit
        )
        method, fit = validated.method.name, with_outlier_note(fit)
        middles = validation.without_middle_levels(validated.method, fit.refit_settings or pinned)
        assessment = assess(
            fit, validated.fold_fits, validation.probes.of(fit), middles, validated.optimism
        )
        model = _with_rows(finish(method, validation.task, fit, assessment), data)
        model = with_needed_inputs(model, fit.data)
        made = changed(
            model.provenance, worst_error=worst, held_out=held_out_of(validated.fold_fits)
        )
        if tolerance:
            made = changed(made, held_out_rmse=trial.held_out_rmse)
        asked = catalogue.pins_of(validated.method, pinned)
        recipe = changed(
            data.recipe,
            formula=formula,
            settings=asked,
            budget=None if budget is None else size,
            named=task.named,
            robust=data.robust,
        )
        model = changed(model, provenance=made, recipe=recipe)
        list_terms = validated.method.kind in ("sparse", "baseline") or bool(settings)
        searched = validated.method.kind == "sparse" and not (settings or formula)
        others = alternatives_of(
            validation, replace(validated, fit=fit), model.provenance.held_out_rmse
        )
        model = with_explanation(
            model, fit, list_terms=list_terms, searched=searched, alternatives=others
        )
        return model, replace(fit, alternatives=())
