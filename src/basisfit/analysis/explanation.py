"""Giving a finished model the explanation that `explain` reads."""

import math

import numpy as np
from msgspec.structs import replace

from basisfit.analysis.audit import audit
from basisfit.analysis.effects import effects_of
from basisfit.analysis.expansion import Cosine, Gaussian, Monomial, Piece, expand, obstacle
from basisfit.analysis.formula import formula_of
from basisfit.arrays import Floats
from basisfit.model.explanation import Explanation, Term
from basisfit.model.model import Model
from basisfit.seeds import generator
from basisfit.toolkit.method import Fit

# Some dozens of rows for each bin of an effect. More would only take longer.
_EFFECT_ROWS = 1_500


def _term(piece: Piece, names: list[str], noise: float) -> Term:
    shape, error = piece.shape, piece.spread * noise
    term = Term(piece.coefficient, error if math.isfinite(error) else None)
    if isinstance(shape, Monomial):
        return replace(term, powers={names[j]: power for j, power in shape.powers})
    if isinstance(shape, Gaussian):
        center = {names[j]: c for j, c, _ in shape.axes}
        return replace(term, center=center, width={names[j]: w for j, _, w in shape.axes})
    assert isinstance(shape, Cosine)
    return replace(term, input=names[shape.feature], period=shape.period, phase=shape.phase)


def with_explanation(model: Model, fit: Fit, *, list_terms: bool) -> Model:
    """Terms are listed if the model is readable, or if `list_terms` asks for them anyway."""
    verdict, data = audit(fit), fit.data

    def terms_about(origins: Floats) -> tuple[Term, ...]:
        with np.errstate(all="ignore"):
            pieces = expand(fit, origins)
        if not all(math.isfinite(piece.coefficient) for piece in pieces):
            return ()
        return tuple(_term(piece, data.names, model.provenance.noise_sd) for piece in pieces)

    zeros = np.zeros(data.inputs)
    terms = terms_about(zeros) if verdict.readable or (list_terms and not obstacle(fit)) else ()
    drawn = generator("effects").permutation(len(data))[:_EFFECT_ROWS]
    effects, interactions = effects_of(model, data.source.x[drawn])
    formula, origins = formula_of(fit) if verdict.readable else (None, zeros)
    named = {name: at for name, at in zip(data.names, origins.tolist(), strict=True) if at}
    centred = terms_about(origins) if named else ()
    explanation = Explanation(verdict, formula, terms, effects, interactions, named, centred)
    return replace(model, explanation=explanation)
