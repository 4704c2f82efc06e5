"""Writing an expansion down, with as many digits as it takes to reproduce the model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.encoder import Feature
from basisfit.expr.printing import as_latex, as_python
from basisfit.inference.explanation.expansion import (
    Cosine,
    Factored,
    Gaussian,
    Monomial,
    Piece,
    expand,
    factored,
)
from basisfit.inference.explanation.expansion_graph import graph_of
from basisfit.inference.explanation.symbols import feature_symbols
from basisfit.model.explanation import Formula
from basisfit.model.fit import Fit

# The largest error of the full formula, in standard deviations of the target.
_FULL_TOLERANCE = 1e-10
# The same for the short formula, which is for reading.
SHORT_TOLERANCE = 1e-4
# The rows on which each rounding is checked. More would seldom find a worse one.
CHECKED_ROWS = 500
# A term that stays under this many standard deviations of the target is rounding, and is dropped.
_NEGLIGIBLE = 1e-12
# Raw powers read more easily, until their terms are this many deviations and need long digits.
_MOST_CANCELLATION = 300
# Over this many cycles from its origin, a wave's phase rests on the last digits of its period.
_MOST_CYCLES = 1e4
# Up to this many terms, a sum of monomials reads better than products, even if it is longer.
_FEW_TERMS = 14
# The names that an expansion's formula needs for itself.
_RESERVED_NAMES = ("exp", "cos", "pi")


class _Expansion(NamedTuple):
    """Pieces, and the origin that each feature counts from."""

    pieces: list[Piece]
    origins: Floats


class _Reference(NamedTuple):
    """What a formula must reproduce: the model's `predictions` at rows of `raw` features."""

    features: tuple[Feature, ...]
    raw: Floats
    predictions: Floats
    target_sd: float


def _reference_of(fit: Fit) -> _Reference:
    rows = fit.data.sample(CHECKED_ROWS, 0)
    features = rows.encoder.features
    return _Reference(
        features,
        raw=rows.z * [f.scale for f in features] + [f.center for f in features],
        predictions=rows.output.decode(rows.mean + rows.sd * fit.function(rows.z)),
        target_sd=rows.sd * rows.output.scale,
    )


def _decade(size: float) -> int:
    """Return the power of ten of a positive number's first digit."""
    return int(np.floor(np.log10(size)))


def _rounded(piece: Piece, digits: int) -> Piece:
    """Return a piece with all its numbers rounded to this many significant digits."""

    def significant(number: float) -> float:
        return float(f"{number:.{digits}g}")

    shape = piece.shape
    if isinstance(shape, Gaussian):
        # A center needs its digits relative to the width, however far it lies from zero.
        axes = [
            (j, round(center, digits - _decade(width) - 1), significant(width))
            for j, center, width in shape.axes
        ]
        shape = Gaussian(tuple(axes))
    elif isinstance(shape, Cosine):
        shape = Cosine(shape.feature, significant(shape.period), significant(shape.phase))
    elif isinstance(shape, Factored):
        shape = Factored(tuple((j, tuple(map(significant, row))) for j, row in shape.factors))
    return replace(piece, coefficient=significant(piece.coefficient), shape=shape)


def _values(piece: Piece, raw: Floats, origins: Floats) -> Floats:
    """Return a piece's values at rows of raw features."""
    shape = piece.shape
    result = np.full(len(raw), piece.coefficient)
    if isinstance(shape, Monomial):
        for j, power in shape.powers:
            result *= (raw[:, j] - origins[j]) ** power
    elif isinstance(shape, Gaussian):
        for j, center, width in shape.axes:
            result *= np.exp(-(((raw[:, j] - center) / width) ** 2) / 2)
    elif isinstance(shape, Factored):
        for j, row in shape.factors:
            result *= np.polyval(row[::-1], raw[:, j] - origins[j])
    else:
        along = raw[:, shape.feature] - origins[shape.feature]
        result *= np.cos(2 * np.pi * along / shape.period + shape.phase)
    return result


def _with_fewest_digits(
    expansion: _Expansion, reference: _Reference, tolerance: float
) -> _Expansion:
    """Return the expansion, rounded as far as a `tolerance` in standard deviations allows."""
    for digits in range(3, 17):
        pairs = zip(expansion.origins.tolist(), reference.features, strict=True)
        origins = np.array([round(origin, digits - _decade(f.scale)) for origin, f in pairs])
        pieces = [_rounded(piece, digits) for piece in expansion.pieces]
        total = sum(_values(piece, reference.raw, origins) for piece in pieces)
        if np.abs(total - reference.predictions).max() <= tolerance * reference.target_sd:
            return _Expansion(pieces, origins)
    return expansion


def _round_middle(feature: Feature) -> float:
    """Return a round number near the middle of a feature, or 0 for a flag."""
    if feature.kind != "number":
        return 0.0
    return round(feature.center, -_decade(feature.scale))


def _needs_long_digits(expansion: _Expansion, values: list[Floats], reference: _Reference) -> bool:
    """Return whether terms with these `values` cancel, or a wave is far from its origin."""
    sizes = [np.abs(own).max() for own in values if np.ptp(own)]
    distances = np.abs(reference.raw[0] - expansion.origins)
    waves = [piece.shape for piece in expansion.pieces if isinstance(piece.shape, Cosine)]
    cycles = [distances[wave.feature] / wave.period for wave in waves]
    # A sum that has overflowed to NaN is not moderate either.
    is_moderate = sum(sizes) < _MOST_CANCELLATION * reference.target_sd
    return not is_moderate or max(cycles, default=0) > _MOST_CYCLES


def _multiplied_out(fit: Fit, reference: _Reference) -> _Expansion:
    """Return the expansion about 0, or about the middles if that cancels less or is shorter."""
    zeros = np.zeros(len(reference.features))
    middles = np.array([_round_middle(feature) for feature in reference.features])
    options = []
    for origins in zeros, middles:
        pieces = expand(fit, origins)
        values = [_values(piece, reference.raw, origins) for piece in pieces]
        kept = [
            piece
            for piece, own in zip(pieces, values, strict=True)
            if np.abs(own).max() > _NEGLIGIBLE * reference.target_sd
        ]
        drawbacks = _needs_long_digits(_Expansion(pieces, origins), values, reference), len(kept)
        options.append((drawbacks, _Expansion(kept, origins)))
    return min(options, key=lambda option: option[0])[1]


def formula_of(fit: Fit) -> tuple[Formula, Floats]:
    """Return the formula and its features' origins: raw powers, unless those cancel or are longer.

    A long polynomial keeps its fitted terms as products if that is shorter.
    """
    reference = _reference_of(fit)
    symbols = feature_symbols(fit.data, _RESERVED_NAMES)

    def printed(expansion: _Expansion, tolerance: float) -> str:
        rounded = _with_fewest_digits(expansion, reference, tolerance)
        return as_python(graph_of(rounded.pieces, rounded.origins, symbols.names))

    with np.errstate(all="ignore"):
        expansion = _multiplied_out(fit, reference)
    if len(expansion.pieces) > _FEW_TERMS and (products := factored(fit)):
        centers = np.array([feature.center for feature in reference.features])
        options = [expansion, _Expansion(products, centers)]
        expansion = min(options, key=lambda option: len(printed(option, SHORT_TOLERANCE)))
    text = printed(expansion, _FULL_TOLERANCE)
    short = _with_fewest_digits(expansion, reference, SHORT_TOLERANCE)
    graph = graph_of(short.pieces, short.origins, symbols.names)
    formula = Formula(text, as_python(graph), as_latex(graph), symbols.meanings_in(text))
    return formula, short.origins
