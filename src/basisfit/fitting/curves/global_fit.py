"""The errors and intervals of a global fit, in time linear in the curves.

The other curves bear on a curve only through the shared constants. So a few linear rows stand for
them all, and the curve is then estimated as a single fit is. Standard errors are exact. Where the
constants are few in all, the profiles are too, since they are walked on the whole problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from basisfit.arrays import Bools, Floats
from basisfit.data.prepared import Prepared
from basisfit.fitting.curves.batches import Workers
from basisfit.fitting.curves.estimates import (
    Estimated,
    LinearRows,
    Pending,
    finished,
    fit_at,
    walked_ends,
)
from basisfit.inference.statistics import OVERDISPERSED_LEVEL, Inference, statistics_of
from basisfit.model.fit import Fit
from basisfit.model.uncertainty import Posterior
from basisfit.numerics.nonlinear import blocks
from basisfit.numerics.nonlinear.profile import Profiled, stacked_profile_limits
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.parametric import deviance
from basisfit.parametric.curves.joint import Joint
from basisfit.parametric.curves.stacks import stack_of

# The work of exact profiles grows with the fourth power of the constants. With more than this, each
# curve has so small a part in the shared ones that the others' cost is a parabola in them.
_MAX_CONSTANTS_FOR_EXACT_PROFILES = 16
# Nor are they exact on more rows than this, which determine the shared constants as well.
_MAX_ROWS_FOR_EXACT_PROFILES = 3_000


class CommonNoise(NamedTuple):
    """The noise of a global fit, in the common units. The fields mean what those of `Inference` do.

    The `deviation` is None if no row is spare.
    """

    deviation: float | None
    residual_dof: int
    free: float
    widening: float = 1.0


class _Member(NamedTuple):
    """A curve of a global fit, with the noise of all, and the rows that stand for the others."""

    fit: Fit
    inference: Inference
    others: LinearRows


@dataclass(frozen=True, eq=False)
class GlobalFit:
    """The curves of a global fit at their `points`, with their noise and their estimates."""

    joint: Joint
    points: Floats
    cost: float
    noise: CommonNoise
    estimated: list[Estimated]


def _widened(rows: Floats, shared: Bools, units: Floats) -> Floats:
    """Return each curve's rows in the shared constants as rows in all, and in its own units."""
    wide = np.zeros((*rows.shape[:2], len(shared)))
    wide[:, :, shared] = rows * units[:, None, None]
    return wide


def _roots(joint: Joint, linearised: Sequence[deviance.Linearised]) -> list[Floats]:
    """Return a root of the covariance of each curve's constants, for noise of 1 in its units."""
    count = len(joint.shared)
    triangles = np.zeros((len(linearised), count, count))
    for k, own in enumerate(linearised):
        triangle = np.asarray(np.linalg.qr(np.nan_to_num(own.information[:count].T), mode="r"))
        triangles[k, :, : len(triangle)] = triangle.T
    in_common_units = triangles / joint.units[:, None, None]
    reduction = blocks.reduced(in_common_units, np.zeros(triangles.shape[:2]), joint.shared)
    others = _widened(blocks.rows_of_others(reduction)[0], joint.shared, joint.units)
    pairs = zip(triangles, others, strict=True)
    return [Sensitivity.of(np.hstack([own, rows.T])).root for own, rows in pairs]


def _common_noise(
    joint: Joint, linearised: Sequence[deviance.Linearised], constants: int, *, is_sized: bool
) -> CommonNoise:
    """Return the noise of all curves together. If it `is_sized`, 1 is its likeliest deviation."""
    source = joint.curves[0].source
    dof = max(round(sum(curve.source.counts.sum() for curve in joint.curves)) - constants, 0)
    if is_sized:
        informative_rows = sum(float(own.shares.sum()) for own in linearised)
        free = informative_rows - constants
        if free <= 0:
            return CommonNoise(None, 0, 0)
        return CommonNoise(1.0, dof, free, float(np.sqrt(informative_rows / free)))
    squares = float([own.weights @ own.errors**2 for own in linearised] @ joint.blocks.weights)
    estimated = CommonNoise(float(np.sqrt(squares / dof)) if dof else None, dof, dof)
    if source.likelihood.is_for_counts and dof and chdtrc(dof, squares) < OVERDISPERSED_LEVEL:
        return estimated
    return CommonNoise(1.0, dof, np.inf) if source.is_scale_known else estimated


def _members(joint: Joint, points: Floats, *, is_sized: bool) -> tuple[list[_Member], CommonNoise]:
    """Return each curve's fit with the covariance and the noise that it has in the global fit."""
    expression = joint.form.expression
    pairs = zip(joint.curves, points, strict=True)
    linearised = [deviance.linearised(expression.with_values(at), curve) for curve, at in pairs]
    roots = _roots(joint, linearised)
    # A constant that has no effect, or that repeats another, takes no degree of freedom.
    lost = sum(len(joint.shared) - len(root) for root in roots)
    noise = _common_noise(joint, linearised, joint.constant_count - lost, is_sized=is_sized)

    rows, residuals = blocks.rows_of_others(joint.blocks.reduction(points))
    rows = _widened(rows, joint.shared, joint.units)
    targets = residuals * joint.units[:, None] + (rows @ points[:, :, None])[:, :, 0]
    members = []
    for k, curve in enumerate(joint.curves):
        fit = fit_at(joint.form, curve, points[k])
        root = np.pad(roots[k], ((0, 0), (0, fit.function.tangent_size - expression.stored)))
        own_count = int((~joint.shared).sum())
        fit = replace(fit, posterior=Posterior(root), prior=root.T, degrees_of_freedom=own_count)
        inference = replace(
            Inference.independent(fit),
            noise=None if noise.deviation is None else noise.deviation * joint.units[k],
            free=noise.free,
            widening=noise.widening,
            is_exact=noise.deviation == 0,
        )
        members.append(_Member(fit, inference, LinearRows(rows[k], targets[k])))
    return members, noise


def _exact_ends(joint: Joint, points: Floats, asked: Sequence[Profiled | None]) -> Floats:
    """Return the ends (curves, constants, 2) of what is asked, walked on the whole problem."""
    stack = stack_of(joint.form.expression, joint.curves)
    problem = blocks.as_one_problem(stack, joint.blocks.weights, joint.shared)
    places = blocks.places_in_whole(len(points), joint.shared)
    point = np.empty(len(problem.linear))
    point[places] = points
    rises = np.zeros(len(point))
    scales = np.zeros(len(point), bool)
    for own_places, own, weight in zip(places, asked, joint.blocks.weights, strict=True):
        if own is not None:
            rises[own_places[own.which]] = own.rises * weight
            scales[own_places] |= own.scales
    which = np.flatnonzero(rises)
    ends = np.full((len(point), 2), np.nan)
    if len(which):
        root = Sensitivity.of(problem.jacobian(point)).root
        whole = Profiled(
            point=point, which=which, rises=rises[which], covariance=root.T @ root, scales=scales
        )
        (ends[which],) = stacked_profile_limits(problem, [whole])
    return ends[places]


def _estimated_batch(
    shared: Bools, shared_ends: Floats, members: Sequence[_Member]
) -> list[Estimated]:
    """Return the estimates of some curves, given the ends of the shared constants."""
    curves = [Pending(*member) for member in members]
    ends = walked_ends(curves, ~shared)
    ends[:, shared] = shared_ends
    return finished(curves, ends)


def _estimated(
    joint: Joint, points: Floats, members: Sequence[_Member], workers: Workers
) -> list[Estimated]:
    is_small = (
        joint.constant_count <= _MAX_CONSTANTS_FOR_EXACT_PROFILES
        and sum(map(len, joint.curves)) <= _MAX_ROWS_FOR_EXACT_PROFILES
    )
    if is_small:
        curves = [Pending(*member) for member in members]
        return finished(curves, _exact_ends(joint, points, [curve.profiled for curve in curves]))

    # The shared constants are walked beside the curve that says most of them.
    grams = np.diagonal(joint.blocks.reduction(points).grams, axis1=1, axis2=2)
    shares = grams / (grams.sum(axis=0) + np.finfo(float).tiny)
    leader = members[int(np.argmax(shares.sum(axis=1)))]
    (ends,) = walked_ends([Pending(*leader)], joint.shared)
    work = partial(_estimated_batch, joint.shared, ends[joint.shared])
    batches = [range(part.start, part.stop) for part in joint.parts]
    return workers.each(work, members, batches, "Finding intervals")


def fitted_globally(joint: Joint, points: Floats, is_sound: Bools, workers: Workers) -> GlobalFit:
    """Return the global fit, from each curve's own best constants. Some of those are sound."""
    workers.progress("Fitting the shared constants")
    solution = joint.solved(points, is_sound)
    given = joint.curves
    is_sized = joint.hides_its_noise
    if is_sized:
        joint, solution = joint.with_noise_sized(solution.points)
    members, noise = _members(joint, solution.points, is_sized=is_sized)
    estimated = _estimated(joint, solution.points, members, workers)
    if is_sized:
        estimated = list(map(_with_rows_as_given, estimated, given))
    return GlobalFit(joint, solution.points, solution.cost, noise, estimated)


def _with_rows_as_given(estimated: Estimated, curve: Prepared) -> Estimated:
    """Return a curve's estimates without the pretence that the size of its noise was known."""
    fit = replace(estimated.fit, data=curve)
    inference = replace(estimated.inference, chi_squared=None)
    return replace(
        estimated,
        fit=fit,
        inference=inference,
        statistics=statistics_of(fit, inference, searched=False),
        notes=tuple(note for note in estimated.notes if note.code != "sigma-disagrees"),
    )
