"""What the user said of the noise, checked against the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import rows_named
from basisfit.data.likelihood import (
    CONSTANT,
    AnyLikelihood,
    Binomial,
    Lognormal,
    Poisson,
    Proportional,
)
from basisfit.data.weighting import are_uneven
from basisfit.errors import InputError
from basisfit.messages import Option, Part

# Floors of proportional noise are tried at about this ratio to each other,
_FLOOR_RATIO = 3.0

# but no more than this many.
_MAX_FLOORS = 10

# Above this, every float is a whole number, and none is a count.
_MAX_COUNT = 1e15


def has_one_sign(y: Floats) -> bool:
    """Tell whether all values are above 0, or all below."""
    return bool((y > 0).all() or (y < 0).all())


def are_counts(values: Floats) -> Bools:
    """Flag the values that are whole numbers from 0 up."""
    return (values >= 0) & (values < _MAX_COUNT) & (values == np.rint(values))


def can_be_counts(data: Dataset) -> bool:
    """Tell whether the target could be plain counts, with no weights and no censored cell."""
    is_weighted = are_uneven(data.precisions) or data.spec.weights is not None
    return data.censoring is None and not is_weighted and bool(are_counts(data.y).all())


def floors_for(y: Floats) -> list[float]:
    """Return the floors to try for proportional noise, from the target's least size upwards."""
    sizes = np.abs(y[y != 0])
    if not len(sizes):
        return []
    lowest = sizes.min()
    highest = max(np.quantile(sizes, 0.75), lowest)
    count = 1 + int(np.log(highest / lowest) / np.log(_FLOOR_RATIO))
    return list(np.geomspace(highest, lowest, min(count, _MAX_FLOORS))[::-1].tolist())


def is_noise_open(data: Dataset) -> bool:
    """Tell whether the rows are to choose the kind of noise, since the user did not say."""
    return data.spec.noise_kind == "auto" and not data.has_sigma and data.input_sigmas is None


def _refusal(data: Dataset, rows: Bools, fault: str, *cure: Part) -> InputError:
    """Return the error on some rows whose target the kind of noise does not allow."""
    such = "is" if np.count_nonzero(rows) == 1 else "has values such as"
    where = f"{data.target!r} {such} {data.y[rows][0]:g} in {rows_named(data, rows)}"
    return InputError(f"{where}, but {fault}. ", *cure, ".", code="impossible-target")


def _lognormal(data: Dataset) -> Lognormal:
    if (data.y <= 0).any():
        raise _refusal(
            data,
            data.y <= 0,
            "lognormal noise takes its logarithm",
            "Write a value below a limit of detection as <0.05, or give ",
            Option("noise", "proportional"),
        )
    return Lognormal()


def _proportional(data: Dataset) -> Proportional:
    """Return proportional noise, with a first guess at a floor if the target reaches 0."""
    if has_one_sign(data.y):
        return Proportional()
    floors = floors_for(data.y) or [1.0]
    return Proportional(floors[-1])


def _poisson(data: Dataset) -> Poisson:
    if not are_counts(data.y).all():
        raise _refusal(
            data,
            ~are_counts(data.y),
            "a count is a whole number from 0 up",
            "Give the raw counts, and put any background or time of counting in the formula",
        )
    return Poisson()


def _binomial(data: Dataset) -> Binomial:
    """Return binomial noise, for new rows with as many trials as the median row has."""
    trials = data.precisions * data.weight_unit
    return Binomial(round(float(np.quantile(trials, 0.5, method="lower"))))


_BUILDERS: dict[str, Callable[[Dataset], AnyLikelihood]] = {
    "lognormal": _lognormal,
    "proportional": _proportional,
    "poisson": _poisson,
    "binomial": _binomial,
}


def _check_censoring(data: Dataset, likelihood: AnyLikelihood) -> None:
    if data.censoring is None:
        return
    if data.censoring.all():
        raise InputError(
            f"Every value of {data.target!r} is censored, so the rows only bound the curve. "
            "Add rows that were measured.",
            code="all-censored",
        )
    if likelihood.is_for_counts or data.input_sigmas is not None:
        other = Option("noise", likelihood.kind)
        raise InputError(
            f"{data.target!r} is censored in {rows_named(data, data.censoring != 0)}, which ",
            other if likelihood.is_for_counts else Option("input_sigma"),
            " does not allow. Leave out that option, or those rows.",
            code="conflicting-options",
        )


def with_likelihood(data: Dataset) -> Dataset:
    """Return the dataset with the likelihood that its options ask for, if its rows allow that."""
    build = _BUILDERS.get(data.spec.noise_kind)
    likelihood = build(data) if build else CONSTANT
    _check_censoring(data, likelihood)
    return replace(data, likelihood=likelihood)
