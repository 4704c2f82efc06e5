"""The other laws that are listed beside a model, each with its weight of evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from basisfit.methods.law.admissible import has_finite_slopes
from basisfit.methods.law.entries import Entry, admitted, ranked
from basisfit.methods.law.named import NO_LAW
from basisfit.model.fit import Fit

# Beside the best law, this many runners-up are listed.
_RUNNERS_UP = 4
# No more of them than this are free forms, as long as there are named laws.
_FREE_RUNNERS_UP = 1
# Beside a named law, a free form is listed only if it has this share of that law's weight.
_LEAST_WEIGHT_OF_A_FREE_FORM = 0.1
# The rows cannot tell a law from the best unless they favour that by this Bayes factor.
_TELLING_FACTOR = 10.0
# Curves that differ by less than this share of their deviation are the same.
_SAME_CURVE = 1e-4
# This many rows are enough to compare two curves.
_COMPARED_ROWS = 200


def is_same_curve(first: Fit, second: Fit) -> bool:
    """Tell whether two fits are one law in two spellings."""
    x = first.data.sample(_COMPARED_ROWS, 0).source.x
    curve = first.predict(x)
    is_close = np.std(curve - second.predict(x)) <= _SAME_CURVE * np.std(curve)
    return bool(is_close and first.parameters == second.parameters)


def _distinct(entries: Iterable[Entry], count: int) -> list[Entry]:
    """Return up to so many of the entries that have fits, and one of each curve."""
    kept: dict[Entry, Fit] = {}
    for entry, fit in admitted(entries):
        if not any(is_same_curve(fit, other) for other in kept.values()):
            kept[entry] = fit
        if len(kept) == count:
            break
    return list(kept)


def _is_tied(best: Entry, other: Entry) -> bool:
    """Tell whether the rows leave the choice open. A longer law must also have some weight."""
    telling = np.log(_TELLING_FACTOR)
    is_serious = (
        other.constants <= best.constants or best.log_posterior - other.log_posterior < telling
    )
    return bool(is_serious and best.log_evidence - other.log_evidence < telling)


def leaders(entries: Sequence[Entry], first: Entry) -> list[Fit]:
    """Return the fits of `first` and of its runners-up. Their settings gain `weight` and `tied`."""
    others = [each for each in entries if each is not first and each.law is not NO_LAW]
    free = [each for each in others if each.law is None]
    if first.law is not None:
        least = first.log_posterior + np.log(_LEAST_WEIGHT_OF_A_FREE_FORM)
        free = [each for each in free if each.log_posterior > least]
    named = _distinct([first, *(each for each in others if each.law)], 1 + _RUNNERS_UP)[1:]
    room = max(_RUNNERS_UP - len(named), _FREE_RUNNERS_UP)
    runners_up = ranked([*named, *_distinct([first, *free], 1 + room)[1:]])
    listed = _distinct([first, *runners_up], 1 + _RUNNERS_UP)
    # A form that is a listed law in another spelling, or has a pole, takes no share.
    counted = [
        each for each in entries if each in listed or each.log_posterior < listed[-1].log_posterior
    ]
    counted += [each for each in entries if each.law is NO_LAW and each not in counted]
    total = np.logaddexp.reduce([each.log_posterior for each in counted])
    fits = []
    for entry, fit in admitted(listed):
        weight = float(np.exp(entry.log_posterior - total))
        is_tied = _is_tied(first, entry)
        fits.append(replace(fit, settings=fit.settings | {"weight": weight, "tied": is_tied}))
    return fits


def closest_of_each_size(entries: Sequence[Entry]) -> list[Fit]:
    """Return the forms that may meet a tolerance, from the smallest to the closest.

    A form with an infinite slope is left out: it may turn sharply where no row shows it.
    """
    fits = []
    least = np.inf
    for constants in sorted({entry.constants for entry in entries}):
        closer = [each for each in entries if each.constants == constants and each.squares < least]
        for entry, fit in admitted(sorted(closer, key=lambda each: each.squares)):
            if has_finite_slopes(fit):
                fits.append(fit)
                least = entry.squares
                break
    return fits
