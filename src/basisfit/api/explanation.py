"""What a model says about itself, as users hold it."""

from typing import Any

from basisfit.model.model import ModelRecord
from basisfit.plain import to_builtins


class Explanation:
    """Whether a model can be read, its formula if so, and what each input does.

    It prints as the `explain` command does, and shows tables in a notebook.

    Examples
    --------
    >>> import basisfit
    >>> result = basisfit.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9], method="linear")
    >>> result.explain().readable
    True
    """

    def __init__(self, model: ModelRecord) -> None:
        assert model.explanation is not None
        self._model = model
        self._explanation = model.explanation

    @property
    def readable(self) -> bool:
        """Whether the model's terms are few, distinct and stable enough to be written down."""
        return self._explanation.audit.readable

    @property
    def formula(self) -> str | None:
        """The prediction as a Python expression, or None if the model is not readable."""
        formula = self._explanation.formula
        return None if formula is None else formula.text

    def _terms(self, terms: object) -> list[dict[str, Any]]:
        """With statistics every term has the same keys, though the file leaves out empty ones."""
        keys = ("lower", "upper", "p_value") if self._explanation.statistics else ()
        return [dict.fromkeys(keys) | term for term in to_builtins(terms)]

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit explain --json` prints."""
        from basisfit.model.lowering.cost import cost_of
        from basisfit.model.lowering.program import lower

        model, explanation = self._model, self._explanation
        formula = explanation.formula
        provenance = to_builtins(model.provenance)
        del provenance["held_out"]
        notes = provenance.pop("notes")
        noise = provenance.pop("noise")
        return to_builtins(
            {
                "method": model.method,
                "target": model.target,
                "inputs": model.schema.names,
                "parameters": model.parameters,
                "stored": model.stored,
                "readable": self.readable,
                "formula": self.formula,
                "latex": formula.latex if formula else None,
                "symbols": formula.symbols if formula else {},
                "origins": explanation.origins,
                "terms": self._terms(explanation.terms),
                "coding": explanation.coding,
                "coded_terms": self._terms(explanation.coded_terms),
                "law": explanation.law,
                "alternatives": explanation.alternatives,
                "constants": explanation.constants,
                "covariance": explanation.covariance or None,
                "derived": explanation.derived,
                "statistics": explanation.statistics,
                "screening": explanation.screening,
                "anova": explanation.anova,
                "anova_type": "II" if explanation.anova else None,
                "noise": noise,
                "constraints": model.constraints,
                "cost": cost_of(lower(model).prediction)._asdict(),
                "audit": explanation.audit,
                "effects": explanation.effects,
                "interactions": explanation.interactions,
                "notes": notes,
                "provenance": provenance,
            }
        )

    def __repr__(self) -> str:
        from basisfit.report.explanation_text import explanation_text

        return explanation_text(self._model)

    def _repr_html_(self) -> str:
        from basisfit.report.notebook import explanation_html

        return explanation_html(self._model)
