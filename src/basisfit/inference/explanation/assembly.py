"""Giving a finished model the explanation that `explain` reads."""

import numpy as np
from msgspec.structs import replace

from basisfit.inference.anova import anova_of
from basisfit.inference.constants import estimates_of
from basisfit.inference.curve_error import covariance_of, with_confidence
from basisfit.inference.curves.flatness import no_response_notes
from basisfit.inference.derived.deriving import Deriver
from basisfit.inference.explanation.audit import audit
from basisfit.inference.explanation.constants_formula import written
from basisfit.inference.explanation.effects import effects_of
from basisfit.inference.explanation.formula_notes import median_notes, with_twins
from basisfit.inference.explanation.terms import with_terms
from basisfit.inference.noise_report import noise_notes, noise_summary
from basisfit.inference.statistics import Inference, statistics_of
from basisfit.messages import Note
from basisfit.model.explanation import Alternative, Estimate, ExplanationRecord
from basisfit.model.expression import Expression
from basisfit.model.fit import Fit
from basisfit.model.model import ModelRecord
from basisfit.parametric.origins import stated_origins
from basisfit.seeds import generator

# Some dozens of rows for each bin of an effect. More would only take longer.
_EFFECT_ROWS = 1_500


def _constants(
    fit: Fit, expression: Expression, inference: Inference | None
) -> tuple[tuple[Estimate, ...], tuple[Note, ...]]:
    """Return a formula's constants, with any errors and twins, and the notes on them."""
    notes: tuple[Note, ...] = ()
    if inference:
        constants, notes = estimates_of(fit, inference)
    else:
        constants = tuple(
            Estimate(name, value, std_error=None, lower=None, upper=None, p_value=None)
            for name, value in zip(expression.names, expression.values.tolist(), strict=True)
        )
    constants, twin_notes = with_twins(fit, constants)
    return constants, notes + twin_notes + median_notes(fit, inference)


def _fixed_constants(fit: Fit) -> tuple[Estimate, ...]:
    """Return the constants to which the user gave a value."""
    return tuple(
        Estimate(name, float(value), None, None, None, None, fixed=True)
        for name, value in (fit.settings.get("fixed") or {}).items()
    )


def _covariance(
    fit: Fit, inference: Inference | None, fitted: tuple[Estimate, ...], fixed_count: int
) -> tuple[tuple[float | None, ...], ...]:
    """Return the covariance of the `fitted` constants, followed by zeros for the fixed ones."""
    matrix = np.pad(covariance_of(fit, inference, fitted), (0, fixed_count))
    return tuple(tuple(float(x) if np.isfinite(x) else None for x in row) for row in matrix)


def inference_of(fit: Fit) -> Inference | None:
    """Return what gives a fit its standard errors, or None if it was penalised or warped."""
    return Inference.of(fit) if fit.least_squares and not fit.data.warps else None


def with_explanation(
    model: ModelRecord,
    fit: Fit,
    *,
    list_terms: bool,
    searched: bool = False,
    alternatives: tuple[Alternative, ...] = (),
) -> ModelRecord:
    """Return the model with its explanation, and with the notes that arise from that.

    Terms are listed if the model is readable, or if `list_terms` asks for them anyway. If they
    were `searched` for, their p-values are marked as optimistic.
    """
    data = fit.data
    inference = inference_of(fit)
    drawn = generator("effects").permutation(len(data))[:_EFFECT_ROWS]
    effects, interactions = effects_of(model, data.source.x[drawn])
    explanation = ExplanationRecord(
        audit=audit(fit),
        formula=None,
        terms=(),
        effects=effects,
        interactions=interactions,
        alternatives=alternatives,
        statistics=statistics_of(fit, inference, searched) if inference else None,
        screening=fit.selection.effects if fit.selection else (),
        anova=anova_of(fit, inference),
    )
    notes: tuple[Note, ...] = ()
    if expression := fit.function.expression:
        constants, notes = _constants(fit, expression, inference)
        notes = no_response_notes(fit, explanation.statistics) + notes
        fixed = _fixed_constants(fit)
        explanation = replace(
            explanation,
            formula=written(fit),
            constants=constants + fixed,
            covariance=_covariance(fit, inference, constants, len(fixed)),
            origins=stated_origins(expression, data),
            law=fit.settings.get("law"),
        )
    else:
        explanation = with_terms(explanation, model, fit, inference, list_terms=list_terms)
    derived, derived_notes = Deriver(model, fit, inference, explanation.constants).reported()
    explanation = replace(explanation, derived=derived)
    notes += derived_notes
    if inference:
        notes += inference.notes
    notes = model.provenance.notes + notes + noise_notes(fit, inference)
    provenance = replace(model.provenance, notes=notes, noise=noise_summary(fit, inference))
    model = with_confidence(model, fit, inference)
    return replace(model, explanation=explanation, provenance=provenance)
