"""Derived quantities of a formula: their errors by the delta method, and what is to be profiled."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference import constant_notes, constants
from basisfit.inference.derived import notes
from basisfit.inference.derived.measured import Measured
from basisfit.inference.derived.profiles import Request
from basisfit.inference.statistics import Inference
from basisfit.model.explanation import Estimate
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.sensitivity import Sensitivity
from basisfit.numerics.nonlinear.separable import SeparableProblem

# A function of one constant is checked for being monotone at so many points of its interval.
_MONOTONY_POINTS = 65
# A quantity is determined if less than this share of its gradient is along aliased constants.
_ALIASED_SHARE = 1e-5
# Doubling a constant that does not move the curve may change a quantity by this share, as rounding.
_NEGLIGIBLE_SHARE = 1e-9
# A constant's linearised half-width guides a walk up to this many times the reach of its profile.
_MAX_GUIDE_REACHES = 3.0


class FormulaErrors:
    """Gives errors and intervals to the quantities of a fit whose constants have `estimates`.

    A `problem` stands in for the fit's own, where other curves also bear on the constants.
    """

    def __init__(
        self,
        fit: Fit,
        inference: Inference,
        estimates: Sequence[Estimate],
        problem: SeparableProblem | None,
    ) -> None:
        expression = fit.function.expression
        assert expression is not None
        self._fit = fit
        self._expression = expression
        self._values = expression.values
        self._inference = inference
        self._estimates = estimates
        self._root = constants.root_of(fit, expression)
        self.problem, self._weight_share = (
            (problem, 1.0) if problem else constants.profile_problem_of(fit, expression)
        )

    @cached_property
    def _directions(self) -> Floats:
        return constants.directions_of(self._fit)

    @cached_property
    def _guiding_root(self) -> Floats:
        """The root, shrunk for each constant that its own profile bounds far more tightly.

        It guides a walk's first steps. Where a dose separates the dead from the living, the
        linearised errors are astronomical, and steps of that size would lose the curve.
        """
        half_widths = self._inference.quantile * self._inference.std_errors(self._root.T)
        fitted = self._estimates[: len(self._values)]
        ends = np.array([(each.lower, each.upper) for each in fitted], float)
        reaches = np.fmax.reduce(np.abs(ends - self._values[:, None]), axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = _MAX_GUIDE_REACHES * reaches / half_widths
        return self._root * np.where((shares > 0) & (shares < 1), shares, 1)

    def _is_determined(self, result: Measured) -> bool:
        """Tell whether the rows determine a quantity, as they may do where its constants alias."""
        if not np.isfinite(result.gradient).all():
            return False
        values = self._values
        if len(self._root) >= len(values) and np.abs(self._root).max(axis=0).all():
            return True
        jacobian = self.problem.jacobian(values)
        root = Sensitivity.of(jacobian).root
        has_effect = np.abs(root).max(axis=0, initial=0) > 0
        doubling = np.abs(result.gradient * np.where(values, values, 1))
        if (doubling[~has_effect] > _NEGLIGIBLE_SHARE * abs(result.value)).any():
            return False
        # With each constant scaled to a like effect, the rows of the root are orthogonal.
        sizes = np.abs(jacobian[has_effect]).max(axis=1)
        basis = root[:, has_effect] * sizes
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        gradient = result.gradient[has_effect] / sizes
        aliased_part = gradient - basis.T @ (basis @ gradient)
        return bool(np.linalg.norm(aliased_part) <= _ALIASED_SHARE * np.linalg.norm(gradient))

    def _std_error(self, result: Measured) -> float | None:
        """Return the error by the delta method, with the constants at a limit held fixed."""
        at_limit = constants.at_limit_of(self._expression, self.problem)
        gradient = np.where(at_limit, 0, result.gradient)
        return self._inference.std_error(self._directions @ gradient) if gradient.any() else None

    def _mapped_ends(self, result: Measured) -> Floats | None:
        """Return the ends for a monotone function of one constant, which are those of its own."""
        if len(result.quantity.positions) != 1:
            return None
        (k,) = result.quantity.positions
        lower, upper = self._estimates[k].lower, self._estimates[k].upper
        if lower is None or upper is None:
            return None
        points = np.tile(self._values, (_MONOTONY_POINTS, 1))
        points[:, k] = np.linspace(lower, upper, _MONOTONY_POINTS)
        near = result.evaluation.landmarks(np.zeros(_MONOTONY_POINTS, int))
        values, gradients, _ = result.quantity.evaluate(points, near)
        signs = np.sign(np.r_[np.diff(values), gradients[:, k]])
        is_monotone = (signs >= 0).all() or (signs <= 0).all()
        return np.sort(values[[0, -1]]) if is_monotone else None

    def _request(self, result: Measured) -> Request | None:
        """Return what a quantity's profile needs, or None if it can only be a parabola."""
        inference = self._inference
        direction = self._root @ result.gradient
        error = inference.std_error(direction)
        if not error or not inference.is_noisy:
            return None
        # Groups widen a quantity's profile as they widen its standard error.
        root_rise = inference.quantile * error / float(np.linalg.norm(direction))
        rise = self._weight_share * inference.cost_factor * root_rise**2
        used = np.isin(np.arange(len(self._values)), list(result.quantity.positions))
        half_widths = np.where(used, inference.quantile * inference.std_errors(self._root.T), 0)
        return Request(
            result=result,
            point=self._values,
            root=self._guiding_root / np.sqrt(self._weight_share),
            rise=rise,
            used=used,
            scales=constants.wide_scales(self._expression, self.problem, half_widths, rise),
        )

    def begin(self, result: Measured) -> Request | None:
        """Give a quantity its error, and either give it its ends or ask for its profile."""
        if not result.quantity.positions or np.isnan(result.value):
            return None
        is_determined = self._is_determined(result)
        if is_determined:
            result.error = self._std_error(result)
        if result.error is None:
            result.notes.append(notes.undetermined(result.quantity.name))
        else:
            result.set_symmetric_ends(self._inference.quantile)
        ends = self._mapped_ends(result)
        if ends is not None:
            result.ends = ends
            return None
        return self._request(result) if is_determined else None

    def finish(self, result: Measured) -> None:
        """Note an open end, and take away an error that the interval belies, as for a constant."""
        name = result.quantity.name
        if np.isinf(result.ends).any():
            result.notes.append(constant_notes.open_interval(name, *result.ends))
        if result.error is None:
            return
        values, ends, errors = np.array([result.value]), result.ends[None], np.array([result.error])
        runs_off = constants.runs_to_infinity(values, ends, errors)
        is_far_from_linear = constants.is_far_from_linear(
            values, ends, self._inference.quantile * errors
        )
        if runs_off[0] or is_far_from_linear[0]:
            result.notes.append(constant_notes.far_from_linear([name]))
            result.error = None
