"""The smallest model whose worst error is within a tolerance, on the rows and on held-out rows.

Every method climbs one ladder of rising budgets. Once a model passes, bisection finds the smallest
budget at which that method still does.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import astuple

from basisfit.arrays import Floats
from basisfit.errors import InputError, NotApplicable
from basisfit.messages import Option, Part
from basisfit.methods import catalogue, running
from basisfit.methods.shared.method import Method, Purpose
from basisfit.model.explanation import WorstError
from basisfit.model.fit import Fit, Settings
from basisfit.selection.choice import optimism
from basisfit.selection.cross_validation import CrossValidation, ValidatedFit
from basisfit.selection.fold_fit import LEVEL_SHARE, FoldFit

# The smallest budget that a fit accepts.
_FIRST_RUNG = 3
# Each budget is this multiple of the last. Smaller steps take more fits, and shorten the bisection.
_RISE = 1.4
# The most parameters that one term adds, such as a wave or a bump.
_PARAMETERS_PER_TERM = 4
# A method leaves the ladder after so many models in a row that make no progress.
_MAX_IDLE_RUNGS = 3
# Progress means an expected error under this share of the method's least so far.
_PROGRESS_RATIO = 0.9
# Smaller budgets than this may all go by before a wavy curve shows any progress.
_MIN_BUDGET_TO_GIVE_UP = 40
# If none passes, so many of the likeliest models are tested for the least error.
_MAX_CLOSEST_TESTED = 10
_FAILURES = (NotApplicable, ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fit to all rows, and a cross-validation at its budget.

    It has no fits on the folds, and no held-out error, until it is `tested`.
    """

    validation: CrossValidation
    validated: ValidatedFit
    settings: Settings | None
    worst: WorstError

    @classmethod
    def of(
        cls, validation: CrossValidation, method: Method, fit: Fit, settings: Settings | None
    ) -> Self:
        """Measure a fit's worst error on its own rows."""
        rows = validation.task.data.source
        on_rows = float(np.abs(fit.predict(rows.x) - rows.y).max())
        return cls(
            validation=validation,
            validated=ValidatedFit(method, fit, fold_fits=()),
            settings=fit.refit_settings or settings,
            worst=WorstError(rows=on_rows, held_out=0.0),
        )

    @property
    def method(self) -> Method:
        return self.validated.method

    @property
    def size(self) -> int:
        return self.validated.fit.parameters

    @property
    def error(self) -> float:
        """The worst error that is known so far."""
        return max(self.worst.rows, self.worst.held_out)

    @property
    def expected_error(self) -> float:
        """The worst error, enlarged for the fit's freedom as in generalised cross-validation."""
        fit = self.validated.fit
        return self.error / max(1 - fit.degrees_of_freedom / len(fit.data), 1e-6)

    @property
    def held_out_rmse(self) -> float:
        """The RMSE of the held-out errors of which `worst.held_out` is the largest.

        Like the tolerance, it leaves out the rows to which a fold's fit had to extrapolate.
        """
        errors = np.concatenate(
            [_interpolation_errors(self.validation, each) for each in self.validated.fold_fits]
        )
        return float(np.sqrt(np.mean(errors**2)))

    def tested(self, limit: float) -> Self | None:
        """Return the candidate with its held-out error, or None once any error is over `limit`."""
        worst = self.worst
        fold_fits = []
        tested_rows = 0
        for fold in self.validation.folds:
            if not max(worst.rows, worst.held_out) <= limit:
                return None
            try:
                fold_fit = self.validation.fold_fit(self.method, self.settings, fold)
            except _FAILURES:
                return None
            fold_fits.append(fold_fit)
            errors = _interpolation_errors(self.validation, fold_fit)
            tested_rows += len(errors)
            worst = WorstError(rows=worst.rows, held_out=float(errors.max(initial=worst.held_out)))
        if not tested_rows:
            return None
        validated = replace(
            self.validated,
            fold_fits=fold_fits,
            optimism=optimism({self.method: fold_fits}, self.method, error_floors={}),
        )
        done = replace(self, validated=validated, worst=worst)
        return done if done.error <= limit else None


def _interpolation_errors(validation: CrossValidation, fold_fit: FoldFit) -> Floats:
    """Return the sizes of the errors on the test rows within the ranges of the training rows."""
    assert fold_fit.fold is not None
    numeric = validation.data.numeric
    train = validation.data.x[fold_fit.fold.train][:, numeric]
    test = fold_fit.test.x[:, numeric]
    is_beyond = ((test < np.fmin.reduce(train)) | (test > np.fmax.reduce(train))).any(axis=1)
    share = 1 if fold_fit.factor is None else math.sqrt(LEVEL_SHARE)
    return share * np.abs(fold_fit.predicted - fold_fit.test.y)[~is_beyond]


def _rungs(budget: int) -> Iterator[int]:
    """Yield rising budgets, of which `budget` is the last."""
    rung = _FIRST_RUNG
    while rung < budget:
        yield rung
        rung = round(rung * _RISE)
    yield budget


class _Outcome(NamedTuple):
    """Whether a method gave a new best model at some budget, and how many parameters it used."""

    is_new_best: bool
    parameters: int


@dataclass(eq=False)
class _Search:
    """The state of a search for the smallest model within a tolerance.

    `best` is the smallest candidate that passed, and among equals the one of least error. `tried`
    holds every candidate by its method, size and error. `failure` is the last error of a method.
    """

    validation: CrossValidation
    tolerance: float
    best: Candidate | None = None
    failure: Exception | None = None
    tried: dict[tuple[Method, int, float], Candidate] = field(default_factory=dict)

    def _offer(self, candidate: Candidate) -> bool:
        """Test a candidate if it is new and could be the best, and tell whether it now is."""
        key = (candidate.method, candidate.size, candidate.error)
        if key in self.tried:
            return False
        self.tried[key] = candidate
        if self.best is None or candidate.size < self.best.size:
            limit = self.tolerance
        elif candidate.size == self.best.size:
            limit = self.best.error
        else:
            return False
        passed = candidate.tested(limit)
        if passed is None:
            return False
        self.best = passed
        return True

    def attempt(
        self, method: Method, validation: CrossValidation, settings: Settings | None = None
    ) -> _Outcome:
        """Fit a method at the budget of `validation`, and test each form that it finds."""
        task = validation.task
        task.progress(f"Trying {method.name} with up to {task.budget} parameters")
        try:
            fit = running.run_saved(method, task, settings)
            forms = [running.constrained(each) for each in fit.alternatives]
        except _FAILURES as error:
            self.failure = error
            return _Outcome(is_new_best=False, parameters=task.budget)
        if not forms and (task.purpose is Purpose.NAMED or not fit.is_degenerate):
            forms = [fit]
        passes = [self._offer(Candidate.of(validation, method, form, settings)) for form in forms]
        return _Outcome(is_new_best=any(passes), parameters=fit.parameters)

    def _bisect(self, method: Method, *, failed: int, passed: int) -> None:
        """Look for a smaller model between a budget that failed and a size that passed."""
        while passed - failed > 1:
            middle = (failed + passed) // 2
            outcome = self.attempt(method, self.validation.with_budget(middle))
            if outcome.is_new_best:
                passed = outcome.parameters
            else:
                failed = middle

    def _is_improving(self, method: Method) -> bool:
        """Tell whether a method's latest models have lowered its least expected error."""
        errors = [each.expected_error for each in self.tried.values() if each.method is method]
        earlier = min(errors[:-_MAX_IDLE_RUNGS], default=math.inf)
        return min(errors, default=0) < _PROGRESS_RATIO * earlier

    def _should_climb_on(self, method: Method, *, rung: int, budget: int, used: int) -> bool:
        """Tell whether a method that `used` so much of its `budget` could gain from more."""
        if method.kind == "baseline" and used != budget:
            return False
        if used + _PARAMETERS_PER_TERM <= budget / 2:
            return False
        return rung < _MIN_BUDGET_TO_GIVE_UP or self._is_improving(method)

    def climb(self, methods: Sequence[Method]) -> None:
        """Try the methods at rising budgets, until a model within the current budget has passed."""
        previous_rung = _FIRST_RUNG - 1
        for rung in _rungs(self.validation.task.budget):
            still_climbing = []
            for method in methods:
                budget = min(rung, max(self.best.size, _FIRST_RUNG)) if self.best else rung
                is_new_best, used = self.attempt(method, self.validation.with_budget(budget))
                if is_new_best and method.kind != "baseline":
                    self._bisect(method, failed=previous_rung, passed=used)
                if self._should_climb_on(method, rung=rung, budget=budget, used=used):
                    still_climbing.append(method)
            if self.best and self.best.size <= rung:
                return
            methods = still_climbing
            previous_rung = rung

    def closest(self) -> Candidate | None:
        """Return the candidate of least worst error among the likeliest, whatever the tolerance."""
        ranked = sorted(self.tried.values(), key=lambda each: each.expected_error)
        found = None
        for candidate in ranked[:_MAX_CLOSEST_TESTED]:
            limit = found.error if found else math.inf
            found = candidate.tested(limit) or found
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
    method = closest.method
    task = search.validation.task
    other_cure: list[Part]
    if method.kind == "dense" and task.budget < min(closest.size * _RISE, len(task.data)):
        cause = f"The budget of {task.budget} may hold it back."
        other_cure = [", or raise ", Option("budget")]
    elif task.purpose is Purpose.NAMED:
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
) -> Candidate:
    """Return the smallest model within the tolerance, of the `chosen` method or else of any."""
    methods, notes = ([chosen], ()) if chosen else running.able_contenders(validation.task)
    is_pinned = settings is not None and any(value is not None for value in astuple(settings))
    search = _Search(validation, tolerance)
    climbers = []
    for method in methods:
        # The search for a law gives its shorter forms too, and an exact kernel has but one size.
        if is_pinned or method is catalogue.LAW or method.kind == "reference":
            search.attempt(method, validation, settings)
        else:
            climbers.append(method)
    search.climb(climbers)
    best = search.best
    if best is None:
        raise _impossible(search)
    fit = replace(best.validated.fit, alternatives=(), notes=best.validated.fit.notes + notes)
    return replace(best, validated=replace(best.validated, fit=fit))
