"""Recognising a design whose job is to find the few effects that matter."""

import numpy as np

from basisfit.data.aliases import correlations, second_order_terms, term_columns
from basisfit.data.design import SMALL_STUDY
from basisfit.data.prepared import Prepared

# The largest Plackett-Burman design in common use has 48 runs, and so this many factors.
MAX_SCREENED_FEATURES = 47
# The smallest screening design has 8 runs, of which one may have failed.
_MIN_SETTINGS = 7
# Two factors at two levels have only three effects, among which there is nothing to screen.
_MIN_TWO_LEVEL_FACTORS = 3
# Fewer factors at three levels make a response surface.
_MIN_THREE_LEVEL_FACTORS = 4
# Factors that were planned are nearly uncorrelated, even if some runs failed.
_MAX_CORRELATION = 0.5


def _are_planned(data: Prepared) -> bool:
    """Tell whether the factors were varied independently of each other."""
    columns = np.array([feature.column for feature in data.encoder.features])
    between_factors = correlations(data.z, data.z)[columns[:, None] != columns]
    # The shares of a mixture are hardly correlated in pairs, but any one follows from the rest.
    rank = np.linalg.matrix_rank(data.z - data.z.mean(axis=0))
    is_full_rank = rank >= min(data.inputs, data.distinct - 1)
    return bool(is_full_rank and np.abs(between_factors).max() <= _MAX_CORRELATION)


def _has_two_levels(data: Prepared, factor_count: int) -> bool:
    """Tell whether every run is at a corner, or else has all its numbers between their ends."""
    is_number = np.array([feature.kind == "number" for feature in data.encoder.features])
    is_inside = ~np.isclose(np.abs(data.z), 1)
    is_corner = ~is_inside.any(axis=1)
    is_centre = is_inside[:, is_number].all(axis=1)
    has_one_feature_each = data.inputs == factor_count
    return bool(has_one_feature_each and is_corner.any() and (is_corner | is_centre).all())


def _can_test_a_quadratic(data: Prepared) -> bool:
    """Tell whether the settings determine a whole quadratic, with some to spare."""
    terms = second_order_terms(data)
    if len(terms) + 1 >= data.distinct:
        return False
    columns = term_columns(data.z, terms)
    return bool(np.linalg.matrix_rank(columns - columns.mean(axis=0)) == len(terms))


def is_screening_design(data: Prepared) -> bool:
    """Tell whether the rows are a two-level design, or a three-level one too small for a surface.

    Full and fractional factorials and Plackett-Burman designs are of the first sort, with or
    without centre runs. Definitive screening designs and orthogonal arrays are of the second.
    """
    features = data.encoder.features
    factor_count = len({feature.column for feature in features})
    if len(data) > SMALL_STUDY or data.distinct < _MIN_SETTINGS:
        return False
    if factor_count < _MIN_TWO_LEVEL_FACTORS or len(features) > MAX_SCREENED_FEATURES:
        return False
    if any(feature.kind == "missing" for feature in features) or data.levels.max() > 3:
        return False
    if not _are_planned(data):
        return False
    if _has_two_levels(data, factor_count):
        return True
    return factor_count >= _MIN_THREE_LEVEL_FACTORS and not _can_test_a_quadratic(data)
