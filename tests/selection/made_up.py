"""Made-up fits on folds, with planted errors, and a cross-validation that hands them out."""

from types import SimpleNamespace

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.data.splits import Fold
from basisfit.methods.shared.method import Method
from basisfit.selection.fold_fit import FoldFit
from basisfit.selection.race import Race

FOLDS = 5
PROBES = 4


def method(name, kind="dense", log_odds_against=0.0):
    """A method that is never fitted."""
    return Method(name, kind, fit=None, log_odds_against=log_odds_against)


def noise(rows, seed=0):
    """Normal errors whose mean square is exactly 1 on each fold."""
    errors = np.random.default_rng(seed).normal(size=(FOLDS, rows // FOLDS))
    return (errors / np.sqrt(np.mean(errors**2, axis=1, keepdims=True))).ravel()


def on_folds(errors, factors):
    """The errors, with those of each fold multiplied by its factor."""
    return errors * np.repeat(factors, len(errors) // FOLDS)


def table(rows):
    """Distinct rows whose target has a variance of about 4."""
    numbers = np.arange(rows)
    y = 2 * np.sqrt(2) * np.sin(numbers)
    return Dataset(None, "y", numbers[:, None] * 1.0, y, np.ones(rows), numbers, numbers, numbers)


def folds_of(rows, count=FOLDS):
    numbers = np.arange(rows)
    return [Fold(np.setdiff1d(numbers, test), test) for test in np.split(numbers, count)]


def fold_fits(errors, parameters=10, degenerate_folds=0, is_named_form=False, count=FOLDS):
    """The fits of a method that misses the rows of `table` by these errors."""
    data = table(len(errors))
    return [
        FoldFit(
            test=data[fold.test],
            fold=fold,
            predicted=data.y[fold.test] + errors[fold.test],
            variances=np.ones(len(fold.test)),
            probed=np.zeros(PROBES),
            typical=1.0,
            parameters=parameters,
            is_degenerate=position < degenerate_folds,
            is_named_form=is_named_form,
        )
        for position, fold in enumerate(folds_of(len(errors), count))
    ]


class Planted:
    """A cross-validation whose outcomes, fits or exceptions, are given by method and fold."""

    def __init__(self, outcomes, rows):
        self.outcomes = outcomes
        self.data = table(rows)
        self.folds = folds_of(rows)
        self.probes = SimpleNamespace(of=lambda fit: np.zeros((PROBES, 1)))
        self.calls = []

    def task_without(self, fold):
        return SimpleNamespace(can_vary=True, pilot=None)

    def fold_fit(self, method, settings, fold):
        position = self.folds.index(fold)
        self.calls.append((method, position))
        outcome = self.outcomes[method][position]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def race_of(outcomes, rows, jobs=1):
    """A race that has not started. As in `auto`, references take no part."""
    entered = {each: [] for each in outcomes if each.kind != "reference"}
    return Race(Planted(outcomes, rows), jobs, entered)
