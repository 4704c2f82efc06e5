"""One model from all the rows of a dataset: what `fit` and the estimator do."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace as changed

from basisfit.data.dataset import Dataset
from basisfit.data.design_notes import design_notes
from basisfit.data.encoder import Encoder
from basisfit.data.fingerprint import checksums
from basisfit.data.formulas import link_of, narrowed
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, Tell, say_nothing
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
from basisfit.inference.outliers.screen import (
    can_be_screened,
    outlier_notes,
    without_outliers,
    without_slips,
)
from basisfit.inference.run_drift import drift_notes
from basisfit.inference.support.dependence import with_needed_inputs
from basisfit.limits import MAX_BUDGET
from basisfit.messages import Note, Option
from basisfit.methods import catalogue, running
from basisfit.methods.screening.method import SCREENING, suits_screening
from basisfit.methods.settings import Form, settings_for
from basisfit.methods.shared.method import Method, Purpose, load_kernel
from basisfit.model.fit import Fit, Settings
from basisfit.model.model import ModelRecord
from basisfit.selection.cross_validation import (
    CrossValidation,
    ValidatedFit,
    shortfall_for_validation,
    task_of,
)
from basisfit.selection.fold_fit import held_out_of
from basisfit.selection.tolerance import within_tolerance

# More can fit a large table better, but takes longer and is no longer a small model.
LARGEST_DEFAULT_BUDGET = 400
# Beside a center at every row, rbf needs a length scale and a warp for each feature,
_PARAMETERS_PER_FEATURE = 2
# and a few parameters more.
_SPARE_PARAMETERS = 10


def feature_count(data: Dataset) -> int:
    """Return the number of numeric features into which the inputs are encoded."""
    return len(Encoder.learn(data.schema, data.x, data.weights).features)


def default_budget(data: Dataset) -> int:
    """Return a budget of one parameter for each row, and room for length scales and warps."""
    wanted = len(data) + _PARAMETERS_PER_FEATURE * feature_count(data) + _SPARE_PARAMETERS
    return min(LARGEST_DEFAULT_BUDGET, wanted)


def screened(data: Dataset) -> Dataset:
    """Return the rows with notes on their design and outliers. A robust fit loses the outliers."""
    data = replace(data, notes=data.notes + design_notes(data))
    if not can_be_screened(data):
        return data
    if data.spec.robust:
        return without_outliers(data)[0]
    return replace(data, notes=data.notes + outlier_notes(data))


def _screened_for_fit(data: Dataset) -> Dataset:
    """Return the rows to fit. One whose decimal point surely slipped is left out unless kept."""
    if data.spec.robust or data.spec.keep_outliers:
        return screened(data)
    return without_slips(replace(data, notes=data.notes + design_notes(data)))


def _screened_by_formula(
    data: Dataset, formula: str | None, method: Method, settings: Settings | None, seed: int
) -> Dataset:
    """Return the rows to fit a formula to. A robust fit loses those that are far from it."""
    if formula is not None:
        # The left side is checked on all rows, so that an error names any where it is undefined.
        link_of(formula, data)
    data = replace(data, notes=data.notes + design_notes(data))

    def fit_to(rows: Dataset) -> Fit:
        return running.run_saved(method, task_of(rows, MAX_BUDGET, seed, thorough=True), settings)

    return without_formula_outliers(data, fit_to) if data.spec.robust else data


def load_kernels(methods: Iterable[str], tell: Tell = say_nothing) -> None:
    """Load or compile the kernels that are needed, so that no fit is charged for it."""
    for name in methods:
        needed = catalogue.contenders() if name == "auto" else [catalogue.find(name, ["auto"])]
        for method in needed:
            if method.kernel:
                load_kernel(method.kernel, method.name, tell)


def _with_provenance(model: ModelRecord, **fields: Any) -> ModelRecord:
    return changed(model, provenance=changed(model.provenance, **fields))


def _with_rows(model: ModelRecord, data: Dataset) -> ModelRecord:
    """Return the model with the count and hash of the rows as given, and the notes on them.

    The fit itself may have been to the means of groups.
    """
    notes = model.provenance.notes
    if model.method == SCREENING.name:
        # A screening lists the aliases of the effects that matter, and has its own note on them.
        notes = tuple(note for note in notes if note.code != "aliased-terms")
    notes += contradiction_notes(data, model.provenance.held_out_rmse)
    notes += negative_interval_notes(data, model)
    lack = shortfall_for_validation(data)
    if lack is not None:
        text = f"Measuring the error takes {lack} The intervals are only a rough guide."
        notes += (Note("error-not-measured", text),)
    return _with_provenance(
        model, rows=len(data), data_sha256=data.sha256, notes=notes, error_is_measured=lack is None
    )


class Fitted(NamedTuple):
    """A finished model, the fit behind it, and the rows that were left after screening."""

    model: ModelRecord
    fit: Fit
    rows: Dataset


class _Request(NamedTuple):
    """The method to fit and its settings. Both are None where `auto` chooses."""

    method: Method | None
    settings: Settings | None
    is_pinned: bool


def _request(spec: FitSpec, form: Form) -> _Request:
    """Return the method and the settings that are asked for, or raise an error on a conflict."""
    method = None if form.method == "auto" else catalogue.find(form.method, ["auto"])
    if spec.formula is not None:
        method = method or catalogue.FORMULA
        if not catalogue.is_formula(method):
            raise InputError(
                f"A formula is a method of its own. Give it or {form.method}, not both.",
                code="conflicting-options",
            )
    if method is None:
        if spec.settings:
            raise InputError(
                "Settings belong to one method. Name it with ",
                Option("method"),
                ".",
                code="conflicting-options",
            )
        return _Request(None, None, is_pinned=False)
    if not method.saves:
        raise InputError(
            f"{method.name} is only a reference in a contest. Choose a contender, or gp.",
            code="reference-method",
        )
    settings = form.settings or settings_for(method, spec.settings, spec.formula)
    return _Request(method, settings, is_pinned=bool(form.settings or spec.settings))


def _rows_to_fit(data: Dataset, request: _Request) -> Dataset:
    """Return the rows after screening, with the notes on their design, outliers and range."""
    given = data
    formula = data.spec.formula
    is_baseline = request.method is not None and request.method.kind == "baseline"
    if (is_baseline or formula or request.is_pinned) and not data.groups_are_given:
        # Constants of a form that the user named must be those of every other program.
        data = replace(data, may_average_groups=False)
    if formula is not None or not can_be_screened(data):
        method = request.method or catalogue.LAW
        data = _screened_by_formula(data, formula, method, request.settings, data.spec.random_state)
    else:
        data = _screened_for_fit(data)
    is_out = ~np.isin(given.lines, data.lines)
    left_out = checksums(given.schema, given.x[is_out], given.y[is_out])
    fingerprint = changed(data.fingerprint, left_out=left_out)
    return replace(data, notes=data.notes + range_notes(data), fingerprint=fingerprint)


def _assessed_model(
    data: Dataset, validation: CrossValidation, validated: ValidatedFit, request: _Request
) -> ModelRecord:
    """Return the model with its estimated error, its intervals and its support."""
    fit = validated.fit
    method = validated.method
    level_fits = validation.without_middle_levels(method, fit.refit_settings or request.settings)
    probes = validation.probes.of(fit)
    assessment = assess(fit, validated.fold_fits, probes, level_fits, validated.optimism)
    model = _with_rows(finish(method.name, validation.task, fit, assessment), data)
    model = with_needed_inputs(model, fit.data)
    model = _with_provenance(model, held_out=held_out_of(validated.fold_fits))
    return changed(model, spec=data.spec, fingerprint=data.fingerprint)


def fit_model(
    data: Dataset,
    form: Form | None = None,
    *,
    jobs: int = 1,
    thorough: bool = True,
    progress: Tell = say_nothing,
    news: Tell = say_nothing,
) -> Fitted:
    """Fit one model to all the rows, as `data.spec` asks.

    A `form` stands in for the spec's method, as after a contest or in a fit like an earlier one.
    Unless the user named that method too, it is fitted just as it competes.
    """
    spec = data.spec
    request = _request(spec, form or Form(spec.method))
    if spec.formula is not None:
        data = narrowed(data, spec.formula)
    budget = default_budget(data) if spec.budget is None else checked_budget(spec.budget)
    if len(data) < 2:
        raise InputError(
            "There is only 1 sample, or copies of it. A fit needs at least 2 rows.",
            code="too-few-rows",
        )
    with one_thread():
        data = _rows_to_fit(data, request)
        task = replace(
            task_of(data, budget, spec.random_state, thorough),
            budget_is_default=spec.budget is None,
            purpose=Purpose.COMPARISON if spec.method == "auto" else Purpose.NAMED,
            is_final=True,
            progress=progress,
            news=news,
        )
        validation = CrossValidation.of(data, task)
        smallest = None
        if tolerance := data.constraints.tolerance:
            smallest = within_tolerance(validation, tolerance, request.method, request.settings)
            validation = smallest.validation
            validated = smallest.validated
        elif request.method is None and suits_screening(task):
            # A race cannot judge so few runs, each of which the design needs for its balance.
            validated = validation.validated(SCREENING, None)
        elif request.method is None:
            validated = fit_auto(validation, jobs)
        else:
            validated = validation.validated(request.method, request.settings)

        fit = validated.fit
        if task.purpose is Purpose.NAMED and fit.alternatives and "weight" in fit.settings:
            fit = challenged(validation, validated)
        fit = with_outlier_note(fit)
        fit = replace(fit, notes=fit.notes + drift_notes(fit, validated.fold_fits))
        validated = replace(validated, fit=fit)
        model = _assessed_model(data, validation, validated, request)
        if smallest:
            model = _with_provenance(
                model, worst_error=smallest.worst, held_out_rmse=smallest.held_out_rmse
            )

        kind = validated.method.kind
        model = with_explanation(
            model,
            fit,
            list_terms=kind in ("sparse", "baseline") or request.is_pinned,
            searched=kind == "sparse" and not (request.is_pinned or spec.formula),
            alternatives=alternatives_of(fit, model.provenance.held_out_rmse),
        )
        return Fitted(model, replace(fit, alternatives=()), data)
