"""Seeing a model of several inputs as a family of curves along one of them."""

from itertools import product

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import Input, active_inputs, held_row
from basisfit.plot.fits.labelled import labelled_family
from basisfit.plot.fits.looks import MAX_GROUPS
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.series import Series

# A number parts the rows into groups only if they then have so many places each, on average.
_MIN_PLACES_IN_GROUP = 3
# The other number must have more values than the five levels of a composite design.
_MIN_VALUES_ALONG = 6
# More curves than a plate of 384 wells has are too many to look at.
_MAX_CURVES = 384


def _settings(others: list[Input], measurements: Measurements) -> Floats | None:
    """Return the combinations of the other inputs, one for each curve, or None if too many.

    They are those of the rows. Without rows, they are all combinations of the inputs' values.
    """
    if len(measurements):
        values = measurements.x[:, [each.index for each in others]]
        if max(len(np.unique(column)) for column in values.T) > _MAX_CURVES:
            return None
        # A row with a gap or a new label lies on no curve, so the effects must show it.
        for other, column in zip(others, values.T, strict=True):
            if not (
                np.isin(column, other.values) if other.is_category else np.isfinite(column)
            ).all():
                return None
        return np.unique(values, axis=0)
    if np.prod([float(len(each.values)) for each in others]) > _MAX_CURVES:
        return None
    return np.array(list(product(*(each.values for each in others))))


def _are_named_by_levels(others: list[Input], settings: Floats) -> bool:
    """Tell whether the categories alone tell the curves apart, as subjects do with their doses."""
    categories = [k for k, each in enumerate(others) if each.is_category]
    return bool(categories) and len(np.unique(settings[:, categories], axis=0)) == len(settings)


def _makes_curves(along: Input, others: list[Input], settings: Floats, rows: Measurements) -> bool:
    """Tell whether the settings of the other inputs part the rows into curves worth drawing."""
    numbers = [each for each in others if not each.is_category]
    if not numbers:
        is_readable = len(others) == 1 or len(settings) <= MAX_GROUPS
        has_rows_for_each = len(rows) >= _MIN_PLACES_IN_GROUP * len(settings)
        return len(settings) <= _MAX_CURVES and (is_readable or has_rows_for_each)
    if _are_named_by_levels(others, settings):
        return True
    if len(numbers) > 1 or len(settings) > MAX_GROUPS or len(along.values) < _MIN_VALUES_ALONG:
        return False
    if not len(rows):
        return True
    places = len(np.unique(rows.x[:, [each.index for each in (along, *others)]], axis=0))
    return places >= _MIN_PLACES_IN_GROUP * len(settings)


def _group_name(naming: list[Input], row: Floats) -> str:
    """Name a group by its levels. A bare number is given with the name of its input."""
    texts = []
    for other in naming:
        value = float(row[other.index])
        is_word = other.is_category and any(map(str.isalpha, other.text(value)))
        texts.append(other.text(value) if is_word else other.setting(value))
    return ", ".join(texts)


def family_of(model: ModelRecord, measurements: Measurements) -> list[Series] | None:
    """Return curves along one input on which every row lies, or None if there are no such curves.

    The other inputs must be categories, or a number that was set to only a few values.
    """
    if model.curves:
        return labelled_family(model, measurements)
    inputs = active_inputs(model)
    numbers = [each for each in inputs if not each.is_category]
    if not numbers:
        return None
    along = max(numbers, key=lambda each: len(each.values))
    others = sorted((each for each in inputs if each is not along), key=lambda each: each.index)
    held = held_row(model)
    if not others:
        return [Series("", model, along, held, measurements)]
    settings = _settings(others, measurements)
    if settings is None or not _makes_curves(along, others, settings, measurements):
        return None
    indices = [each.index for each in others]
    naming = others
    if _are_named_by_levels(others, settings):
        naming = [each for each in others if each.is_category]
    family = []
    for setting in settings:
        row = held.copy()
        row[indices] = setting
        own = measurements[(measurements.x[:, indices] == setting).all(axis=1)]
        family.append(Series(_group_name(naming, row), model, along, row, own))
    return family


def is_ordered(model: ModelRecord) -> bool:
    """Tell whether a model's curves are for rising values of a number."""
    return not model.curves and not any(each.is_category for each in active_inputs(model))
