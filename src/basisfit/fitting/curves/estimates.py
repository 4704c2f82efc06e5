"""Each curve's errors, intervals and statistics, by the code that gives those of a single fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.inference.constants import Estimation
from basisfit.inference.curve_error import covariance_of
from basisfit.inference.derived.deriving import Deriver
from basisfit.inference.derived.profiles import walk_profiles
from basisfit.inference.noise_report import dispersion_notes
from basisfit.inference.outliers.formula import with_outlier_note
from basisfit.inference.statistics import Inference, statistics_of
from basisfit.messages import Note
from basisfit.model.explanation import Derived, Estimate, Statistics
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.blocks import with_linear_rows
from basisfit.numerics.nonlinear.profile import stacked_profile_limits
from basisfit.numerics.nonlinear.separable import SeparableProblem
from basisfit.parametric.curves.form import LEVEL, CommonForm
from basisfit.parametric.curves.stacks import stack_of
from basisfit.parametric.expressions import fit_of, problem_of

# The robust refit that names outliers takes longer than all the rest. So it is made only where a
# residual, allowing for its leverage, is this many deviations of the other rows.
_SUSPECT_DEVIATIONS = 5.0
# A row whose leverage is nearer to 1 than this cannot be predicted from the others.
_MIN_FREEDOM = 1e-6


class LinearRows(NamedTuple):
    """A few linear rows and their targets, which stand for all the other curves of a global fit."""

    rows: Floats
    targets: Floats


@dataclass(frozen=True, eq=False)
class Estimated:
    """A curve's fit with all that is reported of it.

    `covariance` is that of the `constants`, and `held_out_rmse` is the error of predicting each row
    from the others, to first order.
    """

    fit: Fit
    inference: Inference
    statistics: Statistics
    held_out_rmse: float
    covariance: Floats
    constants: tuple[Estimate, ...] = ()
    derived: tuple[Derived, ...] = ()
    notes: tuple[Note, ...] = ()
    others: LinearRows | None = None

    @property
    def problem(self) -> SeparableProblem | None:
        """In a global fit, the curve's problem together with the rows that stand for the others."""
        return problem_beside(self.fit, self.others) if self.others else None


def problem_beside(fit: Fit, others: LinearRows) -> SeparableProblem:
    """Return a curve's problem with some more linear rows."""
    expression = fit.function.expression
    assert expression is not None
    return with_linear_rows(problem_of(expression, fit.data), *others)


def stored_covariance(matrix: Floats, fixed: int) -> tuple[tuple[float | None, ...], ...]:
    """Return a covariance matrix as a record holds it, followed by zeros for `fixed` constants."""
    padded = np.pad(matrix, (0, fixed))
    return tuple(tuple(float(x) if np.isfinite(x) else None for x in row) for row in padded)


def _freedoms(fit: Fit) -> Floats:
    """Return one less each row's leverage."""
    source = fit.data.source
    return np.maximum(1 - source.precisions * fit.leverage(source.x), _MIN_FREEDOM)


def _held_out_rmse(fit: Fit, freedoms: Floats) -> float:
    source = fit.data.source
    errors = source.errors_of(fit.predict(source.x))
    return float(np.sqrt(source.mean_square(errors / freedoms)))


def _outlier_notes(fit: Fit, inference: Inference, freedoms: Floats) -> tuple[Note, ...]:
    """Look for gross outliers, if some row's externally studentised residual is large."""
    squares = inference.weights * inference.residuals**2
    largest = float((squares / freedoms).max())
    others = (float(squares.sum()) - largest) / max(inference.residual_dof - 1, 1)
    is_suspect = not inference.is_exact and largest > _SUSPECT_DEVIATIONS**2 * others
    return with_outlier_note(fit).notes if is_suspect else ()


def fit_at(form: CommonForm, curve: Prepared, point: Floats) -> Fit:
    """Return a curve's fit at these constants, with the law's name and any fixed constants."""
    return replace(fit_of(form.expression.with_values(point), curve), settings=form.settings)


class Pending:
    """A curve at its constants, whose profiles are still to be walked with those of others."""

    def __init__(self, fit: Fit, inference: Inference, others: LinearRows | None = None) -> None:
        self.fit = fit
        self.inference = inference
        self.others = others
        self.problem = problem_beside(fit, others) if others else None
        self.estimation = Estimation(fit, inference, self.problem)
        self.profiled = self.estimation.profiled()

    @property
    def is_sampled(self) -> bool:
        """Whether the curve is so long that it is profiled on a sample of its rows."""
        return len(self.estimation.profile_problem.y) < len(self.fit.data)


def _stacks(
    curves: Sequence[Pending], which: Sequence[int]
) -> Iterator[tuple[SeparableProblem, list[int]]]:
    """Yield stacks on which to walk the profiles of some curves, each with their positions."""
    for k in which:
        if curves[k].is_sampled:
            yield curves[k].estimation.profile_problem, [k]
    if together := [k for k in which if not curves[k].is_sampled]:
        expression = curves[0].fit.function.expression
        assert expression is not None
        stack = stack_of(expression, [curves[k].fit.data for k in together])
        if others := [each for k in together if (each := curves[k].others)]:
            stack = with_linear_rows(stack, *map(np.array, zip(*others, strict=True)))
        yield stack, together


def walked_ends(curves: Sequence[Pending], wanted: Bools) -> Floats:
    """Return the ends (curves, constants, 2) of the `wanted` constants, with NaN for the others."""
    ends = np.full((len(curves), len(wanted), 2), np.nan)
    asked = {
        k: replace(own, which=own.which[wanted[own.which]], rises=own.rises[wanted[own.which]])
        for k, own in enumerate(curve.profiled for curve in curves)
        if own is not None and wanted[own.which].any()
    }
    for stack, owners in _stacks(curves, list(asked)):
        found = stacked_profile_limits(stack, [asked[k] for k in owners])
        for k, own_ends in zip(owners, found, strict=True):
            ends[k, asked[k].which] = own_ends
    return ends


def _estimated(curve: Pending, deriver: Deriver, notes: tuple[Note, ...]) -> Estimated:
    fit, inference = curve.fit, curve.inference
    constants = tuple(deriver.estimates)
    derived, derived_notes = deriver.finished()
    freedoms = _freedoms(fit)
    notes += derived_notes + inference.notes + tuple(dispersion_notes(fit, inference))
    notes += _outlier_notes(fit, inference, freedoms)
    return Estimated(
        fit=fit,
        inference=inference,
        statistics=statistics_of(fit, inference, searched=False),
        held_out_rmse=_held_out_rmse(fit, freedoms),
        covariance=covariance_of(fit, inference, constants),
        constants=constants,
        derived=derived,
        notes=fit.data.source.notes + notes,
        others=curve.others,
    )


def finished(curves: Sequence[Pending], ends: Floats) -> list[Estimated]:
    """Return all that is reported of some curves, given the `ends` of their constants' profiles."""
    derivers = []
    notes = []
    for curve, own_ends in zip(curves, ends, strict=True):
        walked = None if curve.profiled is None else own_ends[curve.profiled.which]
        constants, own_notes = curve.estimation.finished(walked)
        derivers.append(Deriver(None, curve.fit, curve.inference, constants, curve.problem))
        notes.append(own_notes)
    requests = [deriver.requests() for deriver in derivers]
    for stack, owners in _stacks(curves, [k for k, own in enumerate(requests) if own]):
        walk_profiles(stack, [requests[k] for k in owners])
    return list(map(_estimated, curves, derivers, notes))


def estimated_alone(form: CommonForm, batch: Sequence[tuple[Prepared, Floats]]) -> list[Estimated]:
    """Return the estimates of curves at their constants, each with its own noise."""
    fits = [fit_at(form, curve, point) for curve, point in batch]
    curves = [Pending(fit, Inference.of(fit)) for fit in fits]
    return finished(curves, walked_ends(curves, np.ones(form.expression.stored, bool)))


def estimated_level(curve: Prepared, level: float) -> Estimated:
    """Return the fit of a flat curve, which is a level and reports no constants."""
    fit = fit_of(LEVEL.with_values(np.array([level])), curve)
    inference = Inference.of(fit)
    freedoms = _freedoms(fit)
    return Estimated(
        fit=fit,
        inference=inference,
        statistics=statistics_of(fit, inference, searched=False),
        held_out_rmse=_held_out_rmse(fit, freedoms),
        covariance=np.zeros((0, 0)),
        notes=curve.source.notes + _outlier_notes(fit, inference, freedoms),
    )
