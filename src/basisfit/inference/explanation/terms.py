"""The table of a model's terms with their errors: raw, centred, and in coded units."""

import math

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats, Ints
from basisfit.data.encoder import Feature
from basisfit.inference.explanation.expansion import (
    Cosine,
    Gaussian,
    Monomial,
    Piece,
    expand,
    obstacle,
)
from basisfit.inference.explanation.expansion_formula import formula_of
from basisfit.inference.statistics import Inference
from basisfit.model.explanation import Coding, ExplanationRecord, Term
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord

# A term with less of its direction along aliased ones has only rounding there.
_ALIASED_SHARE = 1e-7
# The levels of a central composite design are symmetric to this share of half their range.
_SYMMETRY_TOLERANCE = 0.02
# The center of a coding is rounded by less than this share of half the range.
_CENTER_ROUNDING = 1e-7


def _with_shape(term: Term, piece: Piece, names: list[str]) -> Term:
    """Return the term with the powers, the peak or the wave of a piece."""
    shape = piece.shape
    if isinstance(shape, Monomial):
        return replace(term, powers={names[j]: power for j, power in shape.powers})
    if isinstance(shape, Gaussian):
        centers = {names[j]: center for j, center, _ in shape.axes}
        widths = {names[j]: width for j, _, width in shape.axes}
        return replace(term, center=centers, width=widths)
    assert isinstance(shape, Cosine)
    return replace(term, input=names[shape.feature], period=shape.period, phase=shape.phase)


def _term(piece: Piece, model: ModelRecord, fit: Fit, inference: Inference | None) -> Term:
    """Return a piece with its standard error, and with an interval if least squares gives one."""
    value = piece.coefficient
    size = float(np.linalg.norm(piece.direction))
    error: float | None = size * model.provenance.noise_sd
    if inference:
        error = inference.std_error(piece.direction * fit.data.sd * fit.data.output.scale)
    if error is not None and not math.isfinite(error):
        error = None
    term = Term(value, error)
    # Rows of the root past the rank, but for the intercept's, stand for aliased terms.
    along_aliased = piece.direction[round(fit.degrees_of_freedom) - 1 : -1]
    is_aliased = np.linalg.norm(along_aliased) > _ALIASED_SHARE * size
    if inference and error is not None and not is_aliased:
        margin = inference.quantile * error
        p_value = inference.p_value(value, error)
        term = replace(term, lower=value - margin, upper=value + margin, p_value=p_value)
    return _with_shape(term, piece, fit.data.names)


def _is_central_composite(levels: Floats, counts: Ints) -> bool:
    """Return whether five levels are symmetric, with more rows on the inner pair than the outer."""
    if len(levels) != 5 or not np.allclose(levels, -levels[::-1], atol=_SYMMETRY_TOLERANCE):
        return False
    return bool(counts[[1, 3]].min() > counts[[0, 4]].max())


def _coding(feature: Feature, z: Floats) -> Coding:
    """Return the coding in which -1 and 1 are an input's ends, or its factorial levels."""
    levels, counts = np.unique(z.round(9), return_counts=True)
    middle = 0.0
    half_step = 1.0
    if _is_central_composite(levels, counts):
        half_step = (levels[3] - levels[1]) / 2
        if half_step < 1:
            middle = levels[2]
    # Rounding drops the last bits that scaling has left.
    places = 8 - int(np.log10(feature.scale) // 1)
    center = feature.center + feature.scale * middle
    return Coding(round(center, places), round(feature.scale * half_step, places))


def _in_coded_units(piece: Piece, steps: Floats) -> Piece:
    """Return a monomial's piece for inputs that count in these steps."""
    if not isinstance(piece.shape, Monomial):
        return piece
    size = math.prod(steps[j] ** power for j, power in piece.shape.powers)
    return Piece(size * piece.coefficient, size * piece.direction, piece.shape)


def _is_quadratic(terms: tuple[Term, ...]) -> bool:
    """Return whether the terms are a polynomial of exactly the second degree."""
    degrees = [math.inf if term.powers is None else sum(term.powers.values()) for term in terms]
    return max(degrees, default=0) == 2


def with_terms(
    explanation: ExplanationRecord,
    model: ModelRecord,
    fit: Fit,
    inference: Inference | None,
    *,
    list_terms: bool,
) -> ExplanationRecord:
    """Return the explanation with the formula and the terms of a readable model.

    With `list_terms`, the terms of any model that has an expansion are listed.
    """
    data = fit.data

    def terms_about(origins: Floats, steps: Floats | None = None) -> tuple[Term, ...]:
        with np.errstate(all="ignore"):
            pieces = expand(fit, origins)
        if not all(math.isfinite(piece.coefficient) for piece in pieces):
            return ()
        if steps is not None:
            pieces = [_in_coded_units(piece, steps) for piece in pieces]
        return tuple(_term(piece, model, fit, inference) for piece in pieces)

    if explanation.audit.readable or (list_terms and not obstacle(fit)):
        explanation = replace(explanation, terms=terms_about(np.zeros(data.inputs)))
    if explanation.audit.readable:
        formula, origins = formula_of(fit)
        pairs = zip(data.names, origins.tolist(), strict=True)
        stated = {name: origin for name, origin in pairs if origin}
        centred = terms_about(origins) if stated else ()
        explanation = replace(explanation, formula=formula, origins=stated, centred_terms=centred)
    statistics = explanation.statistics
    is_response_surface = (
        statistics and not statistics.searched and _is_quadratic(explanation.terms)
    )
    is_screening = fit.selection is not None and len(explanation.terms) > 1
    if not (is_response_surface or is_screening):
        return explanation
    codings = [_coding(*pair) for pair in zip(data.encoder.features, data.z.T, strict=True)]
    centers = np.array([each.center for each in codings])
    # A center that is off by its rounding would add terms of next to no size.
    middles = np.array([feature.center for feature in data.encoder.features])
    scales = np.array([feature.scale for feature in data.encoder.features])
    centers = np.where(np.abs(centers - middles) < _CENTER_ROUNDING * scales, middles, centers)
    steps = np.array([each.step for each in codings])
    return replace(
        explanation,
        coding=dict(zip(data.names, codings, strict=True)),
        coded_terms=terms_about(centers, steps),
    )
