"""One model from a table of many curves: what `fit` does when a column labels them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.curves import Curve, Splitter, curves_of
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import link_of, named_columns, only_using
from basisfit.data.noise_options import with_likelihood
from basisfit.data.prepared import Prepared
from basisfit.fitting.curves import comparison, notes, screening
from basisfit.fitting.curves.assembly import FittedCurves, Outcome, assembled, reference_among
from basisfit.fitting.curves.batches import SLOW_CURVES, STACKED_CURVES, Workers, batches_of
from basisfit.fitting.curves.choice import Choice, choice_of
from basisfit.fitting.curves.estimates import estimated_alone, estimated_level
from basisfit.fitting.curves.global_fit import fitted_globally
from basisfit.fitting.curves.noise import fan_notes, likeliest_noise
from basisfit.fitting.curves.plan import Plan
from basisfit.fitting.curves.screening import Roster
from basisfit.fitting.threads import one_thread
from basisfit.inference.curves.flatness import Response, responses
from basisfit.messages import Note
from basisfit.methods.settings import Form
from basisfit.parametric.curves.form import CommonForm
from basisfit.parametric.curves.joint import Joint
from basisfit.parametric.curves.search import Found, searched
from basisfit.parametric.curves.settling import settled
from basisfit.parametric.derived.checking import check_quantities
from basisfit.parametric.formula_fit import constant_count
from basisfit.parametric.noise_fit import with_target_noise_sized
from basisfit.parametric.origins import stated_origins
from basisfit.tables.table import Table

_UNDEFINED = Note(
    "undefined-formula", "The formula is undefined in some of its rows, whatever the constants."
)
_MISSED = Note(
    "response-missed",
    "Its rows show a response, but the formula follows them no better than a level does. Look for "
    "an outlier, or for a shape that the formula lacks.",
)


def _usable(whole: Dataset, roster: Roster) -> Dataset:
    """Return the rows of the curves that are still in the fit."""
    return whole[np.sort(np.concatenate(list(roster.positions(whole).values())))]


def _with_inputs(whole: Dataset, plan: Plan, formula: str) -> Dataset:
    """Return the rows with only the formula's columns and the labels in use."""
    names = whole.schema.names
    return only_using(whole, [*named_columns(formula, names), *(names[j] for j in plan.by)])


def _screened(
    whole: Dataset, plan: Plan, curves: Sequence[Curve], formula: str | None
) -> tuple[Roster, Splitter]:
    """Return the curves whose rows can be fitted, all under the likelihood that they allow."""
    names = whole.schema.names
    operands = [] if formula is None else named_columns(formula, names)
    splitter = Splitter(whole, [j for j in plan.by if names[j] not in operands])
    roster = screening.roster_of(curves, splitter, formula)
    likelihood = with_likelihood(_usable(whole, roster)).likelihood
    roster.rows = {
        curve: replace(rows, likelihood=likelihood) for curve, rows in roster.rows.items()
    }
    return roster, splitter


def _common_form(
    whole: Dataset, plan: Plan, choice: Choice, roster: Roster, splitter: Splitter, workers: Workers
) -> CommonForm:
    """Settle the formula on a pilot curve, and take out the curves that are too short for it."""
    request = choice.request
    seed = whole.spec.random_state
    first = next(iter(roster.rows.values()))
    if not plan.is_by_level:
        check_quantities(first)
    constants = constant_count(first, request)
    screening.fail_short_curves(roster, 1 if plan.is_by_level else constants - len(plan.shared))
    if whole.spec.robust:
        rows = list(roster.rows.values())
        batches = [range(len(rows))[k : k + SLOW_CURVES] for k in range(0, len(rows), SLOW_CURVES)]
        work = partial(screening.without_outliers, request, seed)
        kept = workers.each(work, rows, batches, "Looking for outliers")
        roster.rows = dict(zip(roster.rows, kept, strict=True))
    pilots = screening.pilots_of(roster, constants)
    if not pilots:
        # No curve could be fitted alone, but together they may determine the shared constants.
        pooled = splitter.pooled(np.sort(np.concatenate([c.positions for c in roster.rows])))
        pilots = [with_likelihood(pooled)]
    link = link_of(request.formula, _usable(whole, roster))
    form = CommonForm.of(pilots, request, link, seed)
    if not form.is_linear:
        screening.fail_distant_curves(roster, stated_origins(form.expression, form.pilot.data))
    return replace(form, settings=form.settings | choice.settings)


def _settled_batch(form: CommonForm, batch: Sequence[tuple[Prepared, Found]]) -> list[Floats]:
    return list(settled(form, *zip(*batch, strict=True)))


@dataclass
class _Fitting:
    """The steps from the curves' rows to their estimates, which fill in the `outcome`."""

    form: CommonForm
    plan: Plan
    roster: Roster
    workers: Workers
    outcome: Outcome = field(default_factory=Outcome)

    def __post_init__(self) -> None:
        self._shared: Bools = self.plan.shared_among(self.form.expression.names)
        self._prepared = {c: self.form.prepared(rows) for c, rows in self.roster.rows.items()}

    def _batches(self, curves: Sequence[Curve], size: int = STACKED_CURVES) -> list[list[int]]:
        return batches_of([self._prepared[curve] for curve in curves], size)

    def _searched(self) -> dict[Curve, Found]:
        """Return each curve's own best constants, and fail those that have none."""
        curves = list(self._prepared)
        size = SLOW_CURVES if self.form.needs_full_searches else STACKED_CURVES
        work = partial(searched, self.form)
        rows = list(self._prepared.values())
        results = self.workers.each(work, rows, self._batches(curves, size), "Fitting")
        found = {}
        for curve, own in zip(curves, results, strict=True):
            if np.isfinite(own.cost):
                found[curve] = own
            else:
                self.roster.fail(curve, _UNDEFINED)
        return found

    def _responses(self, found: Mapping[Curve, Found]) -> dict[Curve, Response]:
        """Return the response of each curve that has enough rows of its own to show it."""
        constants = self.form.expression.stored
        rows = self.roster.rows
        tested = [c for c in found if screening.distinct_settings(rows[c]) >= max(constants, 2)]
        if not tested:
            return {}
        kinds = responses([self._prepared[c] for c in tested], [found[c] for c in tested])
        return dict(zip(tested, kinds, strict=True))

    def _set_aside(self, found: Mapping[Curve, Found], kinds: Mapping[Curve, Response]) -> None:
        """Give flat curves their level, and fail those whose response the formula misses.

        A formula that is linear in its constants invents nothing, so all its curves keep theirs.
        """
        for curve, kind in kinds.items():
            if kind is Response.FLAT:
                level = estimated_level(self._prepared[curve], found[curve].level)
                self.outcome.flat[curve] = level
                if not self.form.is_linear:
                    self.outcome.fitted[curve] = level
            elif kind is Response.MISSED and not self.form.is_linear:
                self.roster.fail(curve, _MISSED)

    def _points(self, found: Mapping[Curve, Found], sound: Sequence[Curve]) -> dict[Curve, Floats]:
        """Return each curve's constants. Those of the `sound` ones are fit to be reported."""
        items = [(self._prepared[curve], found[curve]) for curve in sound]
        work = partial(_settled_batch, self.form)
        results = self.workers.each(work, items, self._batches(sound), "Checking")
        points = {curve: own.values for curve, own in found.items()}
        points.update(zip(sound, results, strict=True))
        for curve, point in points.items():
            expression = self.form.expression.with_values(point)
            expression, self._prepared[curve] = with_target_noise_sized(
                expression, self._prepared[curve]
            )
            points[curve] = expression.values
        return points

    def _fit_apart(self, points: Mapping[Curve, Floats]) -> None:
        items = [(self._prepared[curve], point) for curve, point in points.items()]
        work = partial(estimated_alone, self.form)
        estimated = self.workers.each(work, items, self._batches(list(points)), "Finding intervals")
        self.outcome.fitted.update(zip(points, estimated, strict=True))
        self.workers.progress("Testing for differences")
        self.outcome.differences = comparison.differences_of_separate(estimated)

    def _fit_together(
        self, points: Mapping[Curve, Floats], found: Mapping[Curve, Found], sound: set[Curve]
    ) -> None:
        listed = list(points)
        batches = self._batches(listed)
        curves = [listed[k] for batch in batches for k in batch]
        joint = Joint(
            self.form, [self._prepared[c] for c in curves], [*map(len, batches)], self._shared
        )
        starts = np.array([points[curve] for curve in curves])
        is_sound = np.array([curve in sound for curve in curves])
        fit = fitted_globally(joint, starts, is_sound, self.workers)
        self.outcome.fitted.update(zip(curves, fit.estimated, strict=True))
        self.outcome.global_fit = fit
        self.outcome.in_global_fit = curves
        self.workers.progress("Testing for differences")
        self.outcome.differences = comparison.differences_of_global(fit)
        if not joint.hides_its_noise:
            separate_cost = float([found[curve].cost for curve in curves] @ joint.blocks.weights)
            self.outcome.notes += notes.sharing_notes(fit, separate_cost)
            self.outcome.notes += notes.unlike_noise_notes(fit, [curve.name for curve in curves])

    def run(self, usable: Dataset) -> Outcome:
        found = self._searched()
        kinds = self._responses(found)
        if not self.plan.is_by_level:
            self._set_aside(found, kinds)
        found = {
            curve: own
            for curve, own in found.items()
            if curve in self.roster.rows and curve not in self.outcome.fitted
        }
        if not found:
            return self.outcome
        sound = [curve for curve in found if kinds.get(curve) is Response.FOLLOWED]
        points = self._points(found, sound if self._shared.any() else list(found))
        if self.plan.is_global:
            self._fit_together(points, found, set(sound))
        else:
            self._fit_apart(points)
        rows = [self._prepared[curve] for curve in points]
        self.outcome.notes += fan_notes(self.form, usable, rows, np.array(list(points.values())))
        return self.outcome


def fit_curves(
    whole: Dataset, table: Table, earlier: Form | None, workers: Workers
) -> FittedCurves:
    """Fit the curves of a dataset, as its spec asks. It came from this `table`."""
    plan = Plan.of(whole)
    curves = curves_of(whole, table, plan.by)
    reference = reference_among(curves, whole.spec.reference)
    with one_thread():
        roster, splitter = _screened(whole, plan, curves, plan.formula)
        choice = choice_of(plan, roster, earlier, workers)
        whole = _with_inputs(whole, plan, choice.request.formula)
        if plan.formula is None:
            roster, splitter = _screened(whole, plan, curves, choice.request.formula)
        form = _common_form(whole, plan, choice, roster, splitter, workers)

        usable = with_likelihood(_usable(whole, roster))
        likelihood = likeliest_noise(form, usable, list(roster.rows.values()))
        roster.rows = {c: replace(rows, likelihood=likelihood) for c, rows in roster.rows.items()}
        outcome = _Fitting(form, plan, roster, workers).run(replace(usable, likelihood=likelihood))
        outcome.notes[:0] = choice.notes
        return assembled(
            replace(whole, likelihood=likelihood), plan, form, roster, outcome, reference
        )
