"""Giving a finished model the explanation that `explain` reads."""

import math
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.inference.constants import estimates_of
from basisfit.inference.explanation.audit import audit
from basisfit.inference.explanation.constants_formula import written
from basisfit.inference.explanation.effects import effects_of
from basisfit.inference.explanation.expansion import (
    Cosine,
    Gaussian,
    Monomial,
    Piece,
    expand,
    obstacle,
)
from basisfit.inference.explanation.expansion_formula import formula_of
from basisfit.inference.explanation.formula_notes import median_notes, with_twins
from basisfit.inference.statistics import Inference, statistics_of
from basisfit.messages import Note
from basisfit.model.explanation import Alternative, Coding, Estimate, ExplanationRecord, Term
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.parametric.origins import stated_origins
from basisfit.seeds import generator

# Some dozens of rows for each bin of an effect. More would only take longer.
_EFFECT_ROWS = 1_500
# A term with less of its direction along aliased ones has only rounding there.
_ALIASED = 1e-7


def _shaped(term: Term, piece: Piece, names: list[str]) -> Term:
    shape = piece.shape
    if isinstance(shape, Monomial):
        return replace(term, powers={names[j]: power for j, power in shape.powers})
    if isinstance(shape, Gaussian):
        center = {names[j]: c for j, c, _ in shape.axes}
        return replace(term, center=center, width={names[j]: w for j, _, w in shape.axes})
    assert isinstance(shape, Cosine)
    return replace(term, input=names[shape.feature], period=shape.period, phase=shape.phase)


def _term(piece: Piece, model: ModelRecord, fit: Fit, found: Inference | None) -> Term:
    value, size = piece.coefficient, float(np.linalg.norm(piece.direction))
    error: float | None = size * model.provenance.noise_sd
    if found:
        error = found.std_error(piece.direction * fit.data.sd * fit.data.output.scale)
    term = Term(value, error if error is not None and math.isfinite(error) else None)
    # Rows of the root past the rank, but for the intercept's, stand for aliased terms.
    unknown = piece.direction[round(fit.degrees_of_freedom) - 1 : -1]
    is_aliased = np.linalg.norm(unknown) > _ALIASED * size
    if found and term.std_error is not None and not is_aliased:
        reach, p_value = found.quantile * term.std_error, found.p_value(value, term.std_error)
        term = replace(term, lower=value - reach, upper=value + reach, p_value=p_value)
    return _shaped(term, piece, fit.data.names)


def _coding(data: Prepared) -> list[Coding]:
    """-1 and 1 are an input's ends; but in a central composite design, its factorial levels."""
    codings = []
    for feature, z in zip(data.encoder.features, data.z.T, strict=True):
        levels, counts = np.unique(z.round(9), return_counts=True)
        half = 1.0
        if len(levels) == 5 and np.allclose(levels, -levels[::-1], atol=0.02):
            half = (levels[3] - levels[1]) / 2 if counts[[1, 3]].min() > counts[[0, 4]].max() else 1
        center = feature.center + feature.scale * (levels[2] if half < 1 else 0)
        digits = 8 - int(np.log10(feature.scale) // 1)
        codings.append(Coding(round(center, digits), round(feature.scale * half, digits)))
    return codings


def _with_terms(
    explanation: ExplanationRecord,
    model: ModelRecord,
    fit: Fit,
    found: Inference | None,
    list_terms: bool,
) -> ExplanationRecord:
    data, readable = fit.data, explanation.audit.readable

    def terms_about(origins: Floats, steps: Floats | None = None) -> tuple[Term, ...]:
        with np.errstate(all="ignore"):
            pieces = expand(fit, origins)
        if not all(math.isfinite(piece.coefficient) for piece in pieces):
            return ()
        for k, piece in enumerate(pieces):
            if steps is not None and isinstance(piece.shape, Monomial):
                size = math.prod(steps[j] ** power for j, power in piece.shape.powers)
                pieces[k] = changed(
                    piece, coefficient=size * piece.coefficient, direction=size * piece.direction
                )
        return tuple(_term(piece, model, fit, found) for piece in pieces)

    zeros = np.zeros(data.inputs)
    terms = terms_about(zeros) if readable or (list_terms and not obstacle(fit)) else ()
    formula, origins = formula_of(fit) if readable else (None, zeros)
    named = {name: at for name, at in zip(data.names, origins.tolist(), strict=True) if at}
    centred = terms_about(origins) if named else ()
    explanation = replace(
        explanation, formula=formula, terms=terms, origins=named, centred_terms=centred
    )
    degrees = [3 if term.powers is None else sum(term.powers.values()) for term in terms]
    if (
        max(degrees, default=0) != 2
        or not explanation.statistics
        or explanation.statistics.searched
    ):
        return explanation
    codings = _coding(data)
    coded = terms_about(*np.array([(each.center, each.step) for each in codings]).T)
    return replace(
        explanation, coding=dict(zip(data.names, codings, strict=True)), coded_terms=coded
    )


def with_explanation(
    model: ModelRecord,
    fit: Fit,
    *,
    list_terms: bool,
    searched: bool = False,
    alternatives: tuple[Alternative, ...] = (),
) -> ModelRecord:
    """Terms are listed if the model is readable, or if `list_terms` asks for them anyway.

    If they were `searched` for, their p-values are marked as optimistic.
    """
    data, notes = fit.data, tuple[Note, ...]()
    found = Inference.of(fit) if fit.least_squares and not data.warps else None
    drawn = generator("effects").permutation(len(data))[:_EFFECT_ROWS]
    explanation = ExplanationRecord(audit(fit), None, (), *effects_of(model, data.source.x[drawn]))
    explanation = replace(explanation, statistics=found and statistics_of(fit, found, searched))
    if expression := fit.function.expression:
        pairs = zip(expression.names, expression.values.tolist(), strict=True)
        constants = tuple(Estimate(*pair, None, None, None, None) for pair in pairs)
        if found:
            constants, notes = estimates_of(fit, found)
        constants, twin_notes = with_twins(fit, constants)
        notes += twin_notes + median_notes(fit, found)
        explanation = replace(
            explanation,
            formula=written(fit),
            constants=constants,
            origins=stated_origins(expression, data),
            law=fit.settings.get("law"),
            alternatives=alternatives,
        )
    else:
        explanation = _with_terms(explanation, model, fit, found, list_terms)
    if found:
        notes += found.notes
    provenance = replace(model.provenance, notes=model.provenance.notes + notes)
    return replace(model, explanation=explanation, provenance=provenance)
