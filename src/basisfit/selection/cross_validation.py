"""The one judge: it refits a whole procedure, selection included, on folds that all share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FEW_ROWS, Fold, shared_folds
from basisfit.errors import InputError, NotApplicable
from basisfit.methods import catalogue
from basisfit.methods.mean import MEAN
from basisfit.methods.shared.method import Method, Task
from basisfit.model.explanation import HeldOut
from basisfit.model.fit import Fit, Predictor, Settings
from basisfit.seeds import generator
from basisfit.selection.level_folds import remaining_level_folds
from basisfit.selection.probes import Probes

# With fewer rows or groups, a measured error would be mostly chance.
_FEWEST_ROWS = 8
_FEWEST_GROUPS = 3
# Larger tables are judged on a sample of half this size.
_MOST_ROWS = 60_000
# Test rows a fold: they give its RMSE to a percent or two, and each costs a leverage.
_MOST_TESTED = 3_000
# Held-out predictions that a model keeps for its report.
_MOST_SAVED = 500
# The step of a central difference of the output map, whose argument is of the order of 1.
_SLOPE_STEP = 1e-4
# A new row is at most half as far from a level as one whose level was held out, which leaves at
# most this share of the squared error.
LEVEL_SHARE = 0.25


def too_few(data: Dataset) -> str | None:
    """What it takes to measure an error, if the rows fall short of that."""
    if len(data) < _FEWEST_ROWS:
        return (
            f"at least {_FEWEST_ROWS} distinct rows with a value of {data.target!r}, but there "
            f"are {len(data)}."
        )
    for what, keys in (("groups", data.blocks if data.grouped else None), ("times", data.time)):
        if keys is not None and (count := len(np.unique(keys))) < _FEWEST_GROUPS:
            return f"at least {_FEWEST_GROUPS} different {what}, but there are {count}."
    return None


def typical_variance(fit: Fit, probes: Floats) -> float:
    """Return the median predictive variance at `probes`, divided by the noise variance."""
    return 1 + float(np.median(fit.leverage(probes)))


def noise_deviations(fit: Fit, predicted: Floats) -> Floats | None:
    """Return the deviation of the noise at these predictions, if the fit is a Gaussian process.

    It is the estimate of greatest likelihood, which the products of the residuals with the target
    give even where the process all but interpolates.
    """
    if fit.posterior.prior is None:
        return None
    data = fit.data
    residuals = data.y - fit.function(data.z)
    variance = float(data.weights @ (residuals * data.y)) / max(len(data) - 1, 1)
    if variance <= 0:
        return None
    total, step = data.output.encode(predicted), _SLOPE_STEP
    slopes = (data.output.decode(total + step) - data.output.decode(total - step)) / (2 * step)
    return data.sd * np.sqrt(variance) * slopes


@dataclass(frozen=True, eq=False)
class FoldFit:
    """What one fit says of rows that it did not see, and of the probes.

    It expects errors of these `variances` on the rows, and of a `typical` one on a probe, in units
    of its noise's. That is the noise of a row whose weight, to the user, is `weight_unit`. A
    Gaussian process also states that noise, as `deviations` in the user's units.
    """

    test: Dataset
    fold: Fold | None
    predicted: Floats
    variances: Floats
    probed: Floats
    typical: float
    parameters: int
    is_degenerate: bool
    is_named_form: bool = False
    weight_unit: float = 1.0
    deviations: Floats | None = None
    probe_weights: Floats | None = None

    @classmethod
    def of(cls, fit: Fit | Predictor, test: Dataset, fold: Fold | None, probes: Floats) -> Self:
        if isinstance(fit, Predictor):
            predicted, probed = fit.predict(test.x), fit.predict(probes)
            return cls(
                test, fold, predicted, np.ones(len(test)), probed, 1.0, fit.parameters, False
            )
        with np.errstate(all="ignore"):
            predicted, variances = fit.predict(test.x), 1 + fit.leverage(test.x)
            probed, typical = fit.predict(probes), typical_variance(fit, probes)
        # A formula may be undefined between the rows.
        validated = probed[~np.isnan(probed)] if fit.function.expression else probed
        if not np.isfinite(np.r_[predicted, variances, validated, typical]).all():
            raise ArithmeticError("some of its predictions are not finite")
        return cls(
            test,
            fold,
            predicted,
            variances,
            probed,
            typical,
            fit.parameters,
            fit.is_degenerate,
            fit.is_named_form,
            fit.data.source.weight_unit,
            noise_deviations(fit, predicted),
        )

    @property
    def factor(self) -> int | None:
        return self.fold.factor if self.fold else None


def squares_of(fold_fits: Sequence[FoldFit]) -> Floats:
    return np.concatenate([(fold_fit.predicted - fold_fit.test.y) ** 2 for fold_fit in fold_fits])


def row_weights(fold_fits: Sequence[FoldFit]) -> Floats:
    """How much each held-out row counts towards the error on a new row. They sum to 1."""
    weights = np.concatenate([fold_fit.test.weights for fold_fit in fold_fits])
    factors = np.concatenate(
        [np.full(len(r.test), -1 if r.factor is None else r.factor) for r in fold_fits]
    )
    for factor in np.unique(factors):
        share = 1 - LEVEL_SHARE if factor < 0 else LEVEL_SHARE
        weights[factors == factor] *= share / weights[factors == factor].sum()
    return weights / weights.sum()


def mean_square(fold_fits: Sequence[FoldFit]) -> float:
    return float(row_weights(fold_fits) @ squares_of(fold_fits))


def held_out_of(fold_fits: Sequence[FoldFit]) -> HeldOut | None:
    pairs = [np.array([r.test.y, r.predicted]) for r in fold_fits if r.factor is None]
    both = np.hstack([np.empty((2, 0)), *pairs])
    drawn = np.sort(generator("held out").permutation(both.shape[1])[:_MOST_SAVED])
    return HeldOut(*both[:, drawn]) if len(drawn) else None


def disagreement(fold_fits: Sequence[FoldFit], probed: Floats) -> float:
    """The mean square by which predictions at the probes stray from those of the refits."""
    gaps = probed - np.median([fold_fit.probed for fold_fit in fold_fits], axis=0)
    weights = 1.0 if fold_fits[0].probe_weights is None else fold_fits[0].probe_weights
    return float(np.nansum(weights * gaps**2) / max(np.sum(~np.isnan(gaps)), 1))


@dataclass(frozen=True, eq=False)
class ValidatedFit:
    """A fit to all rows and its refits. Being picked flattered its squared error by `optimism`."""

    method: Method
    fit: Fit
    fold_fits: Sequence[FoldFit]
    optimism: float = 1.0


def task_of(data: Dataset, budget: int, seed: int, thorough: bool) -> Task:
    return Task.of(Prepared.of(data.condensed()), budget, seed, thorough)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Refits of `task`, which is on all the rows of `data` or on a larger table."""

    data: Dataset
    task: Task
    folds: list[Fold]
    probes: Probes
    memo: dict[str, Any] | None = field(default_factory=dict)
    _tasks: dict[Fold, Task] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, task: Task) -> Self:
        if len(data) > _MOST_ROWS:
            drawn = generator("judged", task.seed).permutation(len(data))[: _MOST_ROWS // 2]
            data = data[np.sort(drawn)]
        return cls(data, task, shared_folds(data, task.seed), Probes(data))

    def task_without(self, fold: Fold) -> Task:
        """It is kept, so that the methods share its pilot."""
        whole, thorough = self.task, self.task.thorough and len(self.data) <= FEW_ROWS
        if fold not in self._tasks:
            task = task_of(self.data[fold.train], 0, whole.seed, thorough)
            if fold is not self.folds[0] and len(self.data) > FEW_ROWS:
                first = self.task_without(self.folds[0]).pilots
                task = replace(task, pilots=replace(task.pilots, like=first))
            self._tasks[fold] = task
        return replace(
            self._tasks[fold],
            budget=whole.budget,
            thorough=thorough,
            budget_is_default=whole.budget_is_default,
            named=whole.named,
            memo=self.memo,
        )

    def with_budget(self, budget: int) -> Self:
        """For one of many sizes, so at quick effort. It shares the folds and their pilots."""
        task = replace(self.task, budget=budget, budget_is_default=False, thorough=False)
        return replace(self, task=task, memo=None)

    def fold_fit(self, method: Method, settings: Settings | None, fold: Fold) -> FoldFit:
        self.task.progress(f"Testing {method.name} on held-out rows")
        fit = catalogue.run(method, self.task_without(fold), settings)
        rows = fold.test[:: -(-len(fold.test) // _MOST_TESTED)]
        # Folds are pooled, so their weights keep one scale.
        weights, unit = self.data.weights[rows], self.data.weight_unit
        test = replace(self.data[rows], weights=weights, weight_unit=unit)
        fold_fit = FoldFit.of(fit, test, fold, self.probes.of(fit))
        return replace(fold_fit, probe_weights=self.probes.weights)

    def fold_fits(
        self, method: Method, settings: Settings | None, folds: Sequence[Fold]
    ) -> list[FoldFit]:
        """Without the folds whose rows do not suit the method or what was pinned."""
        done = []
        for fold in folds:
            try:
                done.append(self.fold_fit(method, settings, fold))
            except (NotApplicable, InputError, ArithmeticError, np.linalg.LinAlgError):
                continue
        return done

    def validated(self, method: Method, settings: Settings | None) -> ValidatedFit:
        """If no fold suits the method, the mean's errors stand in for its own."""
        fit = catalogue.run_saved(method, self.task, settings)
        fold_fits = self.fold_fits(method, fit.refit_settings or settings, self.folds)
        if all(fold_fit.factor is not None for fold_fit in fold_fits):
            fold_fits = self.fold_fits(MEAN, None, self.folds)
        return ValidatedFit(method, fit, fold_fits)

    def without_middle_levels(self, method: Method, settings: Settings | None) -> list[FoldFit]:
        """Return refits that lack the inner levels of a grid which the shared folds all keep."""
        return self.fold_fits(method, settings, remaining_level_folds(self.data, self.folds))
