"""The smallest model whose worst error is within a tolerance, on the rows and on held-out rows.

Every method climbs one ladder of budgets. From the first model that passes, it is halved down.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context
from typing import Self

import numpy as np
from msgspec.structs import astuple

from basisfit.arrays import Floats
from basisfit.errors import InputError, NotApplicable
from basisfit.messages import Option, Part
from basisfit.methods import catalogue
from basisfit.methods.shared.method import Method
from basisfit.model.explanation import WorstError
from basisfit.model.fit import Fit, Settings
from basisfit.selection.choice import optimism
from basisfit.selection.cross_validation import LEVEL_SHARE, CrossValidation, FoldFit, ValidatedFit

_FIRST_RUNG, _RISE = 3, 1.4
# A method leaves the ladder if it takes less than half of its budget, by more than a wave or bump.
_ONE_TERM = 4
# Or if so many rungs in a row leave more than this share of its least expected error.
_IDLE_RUNGS, _PROGRESS = 3, 0.9
# Fewer parameters than this may all go by before a wavy curve shows any progress.
_ALWAYS_CLIMBED = 40
# If none passes, so many of the likeliest models are tested for the least error.
_CLOSEST = 10
_FAILURES = NotApplicable, ArithmeticError, np.linalg.LinAlgError


@dataclass(frozen=True, eq=False)
class Trial:
    """A fit, and a judge that has its budget. It has no refits until it is tested."""

    validation: CrossValidation
    validated: ValidatedFit
    settings: Settings | None
    worst: WorstError

    @classmethod
    def of(
        cls, validation: CrossValidation, method: Method, fit: Fit, settings: Settings | None
    ) -> Self:
        rows = validation.task.data.source
        worst = WorstError(float(np.abs(fit.predict(rows.x) - rows.y).max()), 0.0)
        return cls(validation, ValidatedFit(method, fit, ()), fit.refit_settings or settings, worst)

    @property
    def size(self) -> int:
        return self.validated.fit.parameters

    @property
    def error(self) -> float:
        return max(self.worst.rows, self.worst.held_out)

    @property
    def expected_error(self) -> float:
        fit = self.validated.fit
        return self.error / max(1 - fit.degrees_of_freedom / len(fit.data), 1e-6)

    @property
    def held_out_rmse(self) -> float:
        """The RMSE of the held-out errors of which `worst.held_out` is the largest.

        It leaves out the rows that a refit had to extrapolate to, as the tolerance does.
        """
        errors = np.concatenate(
            [_held_out_errors(self.validation, r) for r in self.validated.fold_fits]
        )
        return float(np.sqrt(np.mean(errors**2)))

    def tested(self, most: float) -> "Trial | None":
        """With its held-out error; or None, as soon as any error is beyond `most`."""
        method, worst, fold_fits = self.validated.method, self.worst, list[FoldFit]()
        for fold in self.validation.folds:
            if not max(worst.rows, worst.held_out) <= most:
                return None
            try:
                fold_fits.append(self.validation.fold_fit(method, self.settings, fold))
            except _FAILURES:
                return None
            errors = _held_out_errors(self.validation, fold_fits[-1])
            worst = WorstError(worst.rows, float(errors.max(initial=worst.held_out)))
        if not any(len(_held_out_errors(self.validation, fold_fit)) for fold_fit in fold_fits):
            return None
        validated = ValidatedFit(
            method, self.validated.fit, fold_fits, optimism({method: fold_fits}, method, {})
        )
        done = replace(self, validated=validated, worst=worst)
        return done if done.error <= most else None


def _held_out_errors(validation: CrossValidation, fold_fit: FoldFit) -> Floats:
    """Of the rows that lie within the ranges of the refit's own."""
    assert fold_fit.fold is not None
    numeric = validation.data.numeric
    known, x = validation.data.x[fold_fit.fold.train][:, numeric], fold_fit.test.x[:, numeric]
    beyond = ((x < np.fmin.reduce(known)) | (x > np.fmax.reduce(known))).any(axis=1)
    share = 1 if fold_fit.factor is None else math.sqrt(LEVEL_SHARE)
    return share * np.abs(fold_fit.predicted - fold_fit.test.y)[~beyond]


def _rungs(budget: int) -> Iterator[int]:
    rung = _FIRST_RUNG
    while rung < budget:
        yield rung
        rung = round(rung * _RISE)
    yield budget


@dataclass(eq=False)
class _Search:
    """`best` is the smallest trial that passed. Among equals, it has the least error."""

    validation: CrossValidation
    tolerance: float
    best: Trial | None = None
    failure: Exception | None = None
    tried: dict[tuple[Method, int, float], Trial] = field(default_factory=dict)

    def _passes(self, trial: Trial) -> bool:
        key, most = (trial.validated.method, trial.size, trial.error), self.tolerance
        if self.tried.setdefault(key, trial) is not trial:
            return False
        if self.best and trial.size >= self.best.size:
            most = self.best.error if trial.size == self.best.size else -1
        passed = trial.tested(most)
        self.best = passed or self.best
        return passed is not None

    def attempt(
        self, method: Method, validation: CrossValidation, settings: Settings | None = None
    ) -> tuple[bool, int]:
        """Whether the method gave a new best at this budget, and how much of it the method used."""
        budget, improved = validation.task.budget, False
        validation.task.progress(f"Trying {method.name} with up to {budget} parameters")
        try:
            whole = catalogue.run_saved(method, validation.task, settings)
            forms = [catalogue.constrained(each) for each in whole.alternatives]
        except _FAILURES as error:
            self.failure = error
            return False, budget
        for fit in forms or [whole] * (validation.task.named or not whole.is_degenerate):
            improved |= self._passes(Trial.of(validation, method, fit, settings))
        return improved, whole.parameters

    def _halve(self, method: Method, failed: int, passed: int) -> None:
        while passed - failed > 1:
            middle = (failed + passed) // 2
            improved, used = self.attempt(method, self.validation.with_budget(middle))
            failed, passed = (failed, used) if improved else (middle, passed)

    def _is_improving(self, method: Method) -> bool:
        errors = [t.expected_error for t in self.tried.values() if t.validated.method is method]
        earlier = min(errors[:-_IDLE_RUNGS], default=math.inf)
        return min(errors, default=0) < _PROGRESS * earlier

    def climb(self, methods: Sequence[Method]) -> None:
        below = _FIRST_RUNG - 1
        for rung in _rungs(self.validation.task.budget):
            climbing = []
            for method in methods:
                budget = min(rung, max(self.best.size, _FIRST_RUNG)) if self.best else rung
                improved, used = self.attempt(method, self.validation.with_budget(budget))
                if improved and method.kind != "baseline":
                    self._halve(method, below, used)
                grows = method.kind != "baseline" or used == budget
                grows &= 2 * (used + _ONE_TERM) > budget
                climbing += [method] * (
                    grows and (rung < _ALWAYS_CLIMBED or self._is_improving(method))
                )
            if self.best and self.best.size <= rung:
                return
            methods, below = climbing, rung

    def closest(self) -> Trial | None:
        found = None
        for trial in sorted(self.tried.values(), key=lambda each: each.expected_error)[:_CLOSEST]:
            found = trial.tested(found.error if found else math.inf) or found
        return found


def _impossible(search: _Search) -> Exception:
    """Return the error that says why no model passed, and what tolerance could be met."""
    closest = search.closest()
    if closest is None:
        return search.failure or InputError(
            "No model could be tested on held-out rows. Add rows.", code="too-few-rows"
        )
    two_digits_up = Context(prec=2, rounding=ROUND_CEILING)
    least = float(two_digits_up.create_decimal(repr(closest.error)))
    method = closest.validated.method
    task = search.validation.task
    other_cure: list[Part]
    if method.kind == "dense" and task.budget < min(closest.size * _RISE, len(task.data)):
        cause = f"The budget of {task.budget} may hold it back."
        other_cure = [", or raise ", Option("budget")]
    elif task.named:
        cause = "The noise, or this form, allows no less."
        other_cure = [", or try another method"]
    else:
        cause = "Noise in the rows, or the gaps between them, allow no less."
        other_cure = []
    return InputError(
        f"No model of {task.data.source.target!r} keeps within {search.tolerance:g}. The least "
        f"worst error that is possible is {least:g}, by {method.name} with {closest.size} "
        f"parameters. {cause} Raise ",
        Option("tolerance"),
        f" to {least:g}",
        *other_cure,
        ".",
        code="tolerance-not-met",
    )


def within_tolerance(
    validation: CrossValidation, tolerance: float, chosen: Method | None, settings: Settings | None
) -> Trial:
    search, climbers = _Search(validation, tolerance), []
    methods, notes = ([chosen], ()) if chosen else catalogue.able_contenders(validation.task)
    for method in methods:
        pinned = settings and any(value is not None for value in astuple(settings))
        # The search for a law gives its shorter forms too, and an exact kernel has but one size.
        if pinned or method is catalogue.LAW or method.kind == "reference":
            search.attempt(method, validation, settings)
        else:
            climbers.append(method)
    search.climb(climbers)
    if (best := search.best) is None:
        raise _impossible(search)
    fit = replace(best.validated.fit, alternatives=(), notes=best.validated.fit.notes + notes)
    return replace(best, validated=replace(best.validated, fit=fit))
