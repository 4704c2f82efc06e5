"""From the estimates of all curves to their records and their model."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.curves import Curve, loose_name
from basisfit.data.dataset import Dataset
from basisfit.data.fingerprint import checksums
from basisfit.errors import InputError
from basisfit.fitting.curves.batches import spread_positions
from basisfit.fitting.curves.comparison import covariance_of_all, ratios_of
from basisfit.fitting.curves.estimates import Estimated, stored_covariance
from basisfit.fitting.curves.global_fit import GlobalFit
from basisfit.fitting.curves.notes import curve_notes
from basisfit.fitting.curves.plan import Plan
from basisfit.fitting.curves.record import Predictions, model_of, typical_fit
from basisfit.fitting.curves.screening import Roster
from basisfit.fitting.curves.statistics import global_statistics
from basisfit.fitting.fit import Fitted
from basisfit.inference.curves.bounds import open_ends
from basisfit.inference.explanation.formula_notes import median_notes, with_twins
from basisfit.inference.noise_report import noise_summary
from basisfit.limits import MAX_CONSTANTS
from basisfit.messages import Note
from basisfit.model.curves import CurveRecord, Curves, Difference, Prediction
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.model import ModelRecord
from basisfit.parametric.curves.form import CommonForm
from basisfit.wording import figure, listed

# A curve is said to lack fit at this level, which few of a plate's good curves reach by chance.
_LACK_OF_FIT_LEVEL = 1e-3
# The model keeps up to this many values of each input.
_MAX_PLACES = 41
# These notes on the whole table do not hold once its labels make curves.
_NOT_FOR_CURVES = ("many-categories", "target-leak")


@dataclass
class Outcome:
    """What the fit of the curves found.

    `fitted` has every curve that did not fail, and `flat` the level of each that has no response.
    The curves that are `in_global_fit` are listed in its order.
    """

    fitted: dict[Curve, Estimated] = field(default_factory=dict)
    flat: dict[Curve, Estimated] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    global_fit: GlobalFit | None = None
    in_global_fit: list[Curve] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


class FittedCurves(NamedTuple):
    """The model of all curves, the table's curves, and the estimates of those that have any."""

    fitted: Fitted
    curves: Sequence[Curve]
    estimated: dict[Curve, Estimated]


def reference_among(curves: Sequence[Curve], name: str | None) -> Curve | None:
    """Return the curve of this name, whose case and spacing need not be exact."""
    if name is None:
        return None
    by_name = {curve.name: curve for curve in curves}
    loosely = {loose_name(own): curve for own, curve in by_name.items()}
    found = by_name.get(name) or loosely.get(loose_name(name))
    if found is None:
        similar = difflib.get_close_matches(name, by_name, 1)
        cure = f"Did you mean {similar[0]!r}?" if similar else f"They are {listed([*by_name])}."
        raise InputError(f"No curve is called {name!r}. {cure}", code="unknown-curve")
    return found


def _flat_reason(level: Estimated) -> Note:
    source = level.fit.data.source
    height = float(level.fit.predict(source.x[:1])[0])
    text = f"No response shows above the scatter. {source.target} averages {figure(height)}."
    return Note("flat-curve", text)


def _record_of(
    curve: Curve,
    own: Estimated,
    level: Estimated | None,
    form: CommonForm,
    ratios: tuple[Estimate, ...],
    prediction: Prediction,
) -> CurveRecord:
    """Return the record of a curve that did not fail. If it has a `level`, it is flat."""
    expression = own.fit.function.expression
    assert expression is not None
    has_errors = own.inference.noise is not None
    estimates: list[Estimate | Derived] = [*own.constants, *own.derived]
    bounded, remarks = open_ends(expression, own.fit.data.z, estimates, has_errors=has_errors)
    test = own.statistics.lack_of_fit
    if test and test.p_value < _LACK_OF_FIT_LEVEL:
        remarks.append(f"it lacks fit (p = {figure(test.p_value, 2)})")
    reason = Note("curve-remarks", "; ".join(remarks)) if remarks else None
    if level is not None:
        reason = _flat_reason(level)
    fixed = [
        Estimate(name, float(value), None, None, None, None, fixed=True)
        for name, value in form.settings["fixed"].items()
    ]
    return CurveRecord(
        name=curve.name,
        labels=curve.labels,
        codes=curve.codes,
        status="ok" if level is None else "flat",
        rows=own.statistics.rows,
        reason=reason,
        constants=(*own.constants, *fixed) if own.constants else (),
        derived=own.derived,
        ratios=ratios,
        bounded=bounded,
        statistics=own.statistics,
        notes=own.notes,
        prediction=prediction,
    )


def _places(values: Floats) -> tuple[float, ...]:
    """Return an input's distinct values, or some at even steps among them."""
    distinct = np.unique(values[~np.isnan(values)])
    return tuple(distinct[spread_positions(len(distinct), _MAX_PLACES)].tolist())


def _twin_notes(form: CommonForm, estimated: Sequence[tuple[Curve, Estimated]]) -> list[Note]:
    """Return the notes on the twins of the first well-determined curve, which all curves have."""
    for curve, own in estimated:
        if own.constants and all(each.std_error for each in own.constants):
            fit = replace(own.fit, refit_settings=None if "law" in form.settings else form.request)
            _, twins = with_twins(fit, own.constants)
            opening = f"All curves are given in the same form, as is curve {curve.name}. "
            notes = [Note(note.code, opening, note) for note in twins]
            return [*notes, *median_notes(fit, None)]
    return []


def _with_global_fit(
    model: ModelRecord, whole: Dataset, outcome: Outcome, rows: dict[Curve, Ints]
) -> ModelRecord:
    """Return the model with the statistics of its global fit."""
    assert outcome.global_fit is not None
    assert model.explanation is not None
    positions = np.sort(np.concatenate([rows[curve] for curve in outcome.in_global_fit]))
    predicted = np.empty(len(whole))
    for curve in outcome.in_global_fit:
        fit = outcome.fitted[curve].fit
        predicted[rows[curve]] = fit.predict(fit.data.source.x)
    statistics = global_statistics(outcome.global_fit, whole[positions], predicted[positions])
    first = outcome.global_fit.estimated[0]
    noise = changed(model.provenance.noise, sd=noise_summary(first.fit, first.inference).sd)
    return changed(
        model,
        explanation=changed(model.explanation, statistics=statistics),
        provenance=changed(model.provenance, noise=noise),
    )


def assembled(
    whole: Dataset,
    plan: Plan,
    form: CommonForm,
    roster: Roster,
    outcome: Outcome,
    reference: Curve | None,
) -> FittedCurves:
    """Return the model of all curves, with each one's record."""
    fitted = {curve: outcome.fitted[curve] for curve in roster.curves if curve in outcome.fitted}
    rows = roster.positions(whole)
    positions = np.sort(np.concatenate(list(rows.values())))
    usable = whole[positions]
    typical = typical_fit(form, usable, list(fitted.values()))
    in_usable = {curve: np.searchsorted(positions, own) for curve, own in rows.items()}
    predictions = Predictions(typical, [(in_usable[curve], own) for curve, own in fitted.items()])
    shared = plan.shared_among(form.expression.names)
    notes = [note for note in whole.notes if note.code not in _NOT_FOR_CURVES]
    notes += [*form.pilot.notes, *outcome.notes]
    if reference is not None and not (reference in fitted and fitted[reference].constants):
        state = "is flat" if reference in fitted else "failed"
        notes.append(Note("no-reference", f"There are no ratios, since {reference.name} {state}."))
        reference = None

    records = []
    for curve in roster.curves:
        if curve not in fitted:
            reason = roster.failures[curve]
            records.append(
                CurveRecord(
                    curve.name, curve.labels, curve.codes, "failed", len(curve.positions), reason
                )
            )
            continue
        own = fitted[curve]
        ratios: tuple[Estimate, ...] = ()
        if reference is not None and own.constants:
            ratios = ratios_of(own, fitted[reference], shared, is_global=plan.is_global)
        if curve is reference:
            ratios = tuple(Estimate(each.name, 1.0, 0.0, 1.0, 1.0, None) for each in ratios)
        prediction = predictions.of(in_usable[curve], own)
        records.append(_record_of(curve, own, outcome.flat.get(curve), form, ratios, prediction))
    curves = Curves(
        columns=plan.by,
        records=tuple(records),
        calibrations=predictions.calibrations,
        differences=tuple(outcome.differences),
        shared=tuple(name for name in form.expression.names if name in plan.shared),
        is_global=plan.is_global,
        reference=reference.name if reference else None,
        places={j: _places(usable.x[:, j]) for j in usable.numeric},
    )
    model = model_of(typical, curves, predictions.row_variance, list(fitted.values()))
    if outcome.global_fit is not None:
        model = _with_global_fit(model, whole, outcome, rows)
    notes += [*curve_notes(records), *_twin_notes(form, list(fitted.items()))]
    left_out = np.setdiff1d(np.concatenate([c.positions for c in rows]), positions)
    outliers = checksums(whole.schema, whole.x[left_out], whole.y[left_out])
    model = changed(
        model,
        provenance=changed(model.provenance, notes=tuple(notes)),
        fingerprint=changed(model.fingerprint, left_out=outliers),
    )
    model = _with_covariance(model, [own for own in fitted.values() if own.constants], shared)
    return FittedCurves(Fitted(model, typical, usable), roster.curves, fitted)


def _with_covariance(model: ModelRecord, fitted: Sequence[Estimated], shared: Bools) -> ModelRecord:
    """Return the model with the covariance of all constants, unless they are very many."""
    assert model.explanation is not None
    if not fitted or model.parameters > MAX_CONSTANTS:
        return model
    fixed = len(model.provenance.settings["fixed"])
    entries = stored_covariance(covariance_of_all(fitted, shared), fixed)
    return changed(model, explanation=changed(model.explanation, covariance=entries))
