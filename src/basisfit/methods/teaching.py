"""Teaching a small model: a better predictor labels points like the rows, for it to learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as changed
from scipy.optimize import nnls

from basisfit.arrays import Floats
from basisfit.data.bend import bend, unbend
from basisfit.data.prepared import Prepared
from basisfit.methods.base import Fit, Teacher, mixed
from basisfit.model.function import Function, basis
from basisfit.seeds import generator
from basisfit.solve import resampling, ridge

_CHECKED = 1_000
# Shares in a blend are pulled this far towards equal ones, as they are fitted to few large errors.
_CAUTION = 0.1


def known_mean(values: Floats, weights: Floats) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known]))


def expected_error(teacher: Teacher, weights: Floats) -> float:
    square = known_mean(teacher.missed**2, weights)
    return max(square - teacher.scatter, square / 2)


def _residuals(teacher: Teacher, weights: Floats, gap: float = 0.0) -> Floats:
    """Held-out residuals, scaled to the error expected of a student that is `gap` from it."""
    square = known_mean(teacher.missed**2, weights) + 1e-300
    return teacher.missed * np.sqrt((expected_error(teacher, weights) + gap) / square)


def blend(teachers: Sequence[Teacher], weights: Floats) -> Teacher:
    """The mixture with the least expected error."""
    missed = np.array([_residuals(teacher, weights) for teacher in teachers])
    known = ~np.isnan(missed).any(axis=0)
    errors = missed[:, known] * np.sqrt(weights[known])
    errors /= np.linalg.norm(errors, axis=1).min() + 1e-300
    caution = np.diag(np.sqrt(_CAUTION) * np.linalg.norm(errors, axis=1))
    system = np.vstack([errors.T, caution, np.ones(len(teachers))])
    shares = nnls(system, 1.0 * (np.arange(len(system)) == len(system) - 1))[0]
    kept = np.flatnonzero(shares > 0.02 * shares.sum()).tolist()
    shares = shares[kept] / shares[kept].sum()
    return Teacher(lambda z: shares @ [teachers[k].predict(z) for k in kept], shares @ missed[kept])


def as_teacher(fit: Fit, data: Prepared) -> Teacher:
    """A fit, or its own teacher, in the terms of `data`, which may have bends that it lacks."""
    own = fit.teacher or Teacher(fit.function, fit.data.y - fit.held)
    if fit.data is data or not data.bends:
        return own

    def target(total: Floats) -> Floats:
        return (bend(fit.data.mean + fit.data.sd * total, data.output.bend) - data.mean) / data.sd

    def predict(z: Floats) -> Floats:
        straight = [
            unbend(z[:, j], feature.bend) for j, feature in enumerate(data.encoder.features)
        ]
        return target(own.predict(np.column_stack(straight)))

    return Teacher(predict, data.y - target(fit.data.y - _residuals(own, data.weights)))


@dataclass(frozen=True, eq=False)
class Lessons:
    """Labelled points to learn from, and others to be checked on."""

    teacher: Teacher
    z: Floats
    y: Floats
    check_z: Floats
    check_y: Floats

    @classmethod
    def of(cls, teacher: Teacher, data: Prepared, count: int, seed: int) -> "Lessons":
        spread = np.maximum(data.z.std(axis=0), 0.1)
        points = resampling.like(data.z / spread, count + _CHECKED, generator("lessons", seed))
        z = np.vstack([points * spread, data.z])
        y = teacher.predict(z)
        return cls(teacher, z[_CHECKED:], y[_CHECKED:], z[:_CHECKED], y[:_CHECKED])

    def gap(self, predicted: Floats) -> float:
        return float(np.mean((predicted - self.check_y) ** 2))

    def held(self, data: Prepared, student: Function) -> Floats:
        """A student is never held out. Its errors are the teacher's, enlarged by their gap."""
        gap = self.gap(student(self.check_z))
        return data.y - _residuals(self.teacher, data.weights, gap)


def taught_basis(fit: Fit, lessons: Lessons) -> Fit:
    """A linear fit, corrected towards the teacher under its own prior and penalty."""
    function = fit.function
    design = ridge.Design(
        lambda z: mixed(basis(function.branches, z), fit.prior),
        fit.prior.shape[-1],
        lessons.z,
        lessons.y - function(lessons.z),
        np.ones(len(lessons.y)),
    )
    spectrum = ridge.factorise_quickly(design)
    step, shift = spectrum.solution(max(fit.settings["penalty"], ridge.SAFE * spectrum.largest))
    coefficients = function.coefficients + mixed(step, fit.prior.T)
    function = changed(
        function, coefficients=coefficients, intercept=function.intercept + float(shift)
    )
    return replace(fit, function=function, held=lessons.held(fit.data, function))
