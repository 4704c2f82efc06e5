"""A fitted model as users hold it. It needs only NumPy to predict."""

import os
from pathlib import Path
from typing import Any

from basisfit.api.frames import column_from
from basisfit.api.inputs import raw_matrix
from basisfit.api.jobs import Answer
from basisfit.arrays import Bools, Floats
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.plain import to_builtins
from basisfit.tables.cells.convert import as_kind


class Explanation:
    """Whether a model can be read, its formula if so, and what each input does."""

    def __init__(self, model: ModelRecord) -> None:
        self._model = model

    @property
    def readable(self) -> bool:
        return bool(self.to_dict()["readable"])

    @property
    def formula(self) -> str | None:
        """The prediction as a Python expression, or None if the model is not readable."""
        return self.to_dict()["formula"]

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `basisfit explain`."""
        from basisfit.model.lowering.cost import cost_of
        from basisfit.model.lowering.program import lower

        model, explanation = self._model, self._model.explanation
        assert explanation is not None
        formula, provenance = explanation.formula, to_builtins(model.provenance)
        del provenance["held_out"]
        blanks = dict.fromkeys(("lower", "upper", "p_value") if explanation.statistics else ())
        terms, coded = (
            [blanks | term for term in to_builtins(each)]
            for each in (explanation.terms, explanation.coded_terms)
        )
        return to_builtins(
            {
                "method": model.method,
                "target": model.target,
                "inputs": model.schema.names,
                "parameters": model.parameters,
                "stored": model.stored,
                "readable": explanation.audit.readable,
                "formula": formula and formula.text,
                "latex": formula and formula.latex,
                "symbols": formula.symbols if formula else {},
                "origins": explanation.origins,
                "terms": terms,
                "coding": explanation.coding,
                "coded_terms": coded,
                "law": explanation.law,
                "alternatives": explanation.alternatives,
                "constants": explanation.constants,
                "statistics": explanation.statistics,
                "constraints": model.constraints,
                "cost": cost_of(lower(model).prediction)._asdict(),
                "audit": explanation.audit,
                "effects": explanation.effects,
                "interactions": explanation.interactions,
                "notes": provenance.pop("notes"),
                "provenance": provenance,
            }
        )

    def __repr__(self) -> str:
        from basisfit.report.explanation_text import explanation_text

        return explanation_text(self._model)

    def _repr_html_(self) -> str:
        from basisfit.report.notebook import explanation_html

        return explanation_html(self._model)


class Model:
    """One target's model.

    `X` is an array in the order of `inputs`, a frame with those names, or a dict from those names
    to numbers, labels or arrays.
    """

    def __init__(self, model: ModelRecord) -> None:
        self._model = model

    @property
    def method(self) -> str:
        return self._model.method

    @property
    def target(self) -> str:
        return self._model.target

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._model.schema.names

    @property
    def parameters(self) -> int:
        return self._model.parameters

    @property
    def notes(self) -> tuple[str, ...]:
        """What fitting noticed about the data."""
        return self._model.provenance.notes

    def _matrix(self, X: Any) -> Floats:
        return raw_matrix(self._model.schema, X, self.target)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions; with `return_std`, also the standard deviation of a new observation."""
        x = self._matrix(X)
        predictions = self._model.predict(x)
        return (predictions, self._model.deviation(x)) if return_std else predictions

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of intervals that hold this share of new observations."""
        return self._model.interval(self._matrix(X), level)

    def outside(self, X: Any) -> Bools:
        """True where a row is far from the training data, or has a category that it never had."""
        return self._model.outside(self._matrix(X))

    def gradient(self, X: Any) -> Floats:
        """Derivatives of the prediction as (rows, columns), in the user's units.

        A date's is per second. It is 0 for a category, a missing value or an unused column.
        """
        from basisfit.model.lowering.program import gradient

        return gradient(self._model, self._matrix(X))

    def check(self, X: Any, y: Any) -> Answer:
        """Whether the model still holds on new measurements, against the error that it claimed."""
        from basisfit.use.drift import checked

        found = checked(self._model, self._matrix(X), as_kind(column_from(y, "y"), "number").values)
        return Answer(found, found.text)

    def explain(self) -> Explanation:
        return Explanation(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file. It replaces an earlier model, but no other file."""
        file.save(self._model, path)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        name: str = "model",
        float32: bool = False,
        gradient: bool = False,
        interval: float | None = None,
        pure_float: bool = False,
    ) -> None:
        """Write C, Python, JavaScript, ONNX or a workbook: .c, .py, .js, .onnx or .xlsx.

        Each has the prediction and `outside`; `gradient` adds derivatives, and `interval`, a level
        such as 0.9, an interval. With `float32`, C computes in single precision and its header
        states the accuracy lost; a model that would be ruined is refused. With `pure_float`, its
        inputs and results are floats too.
        """
        from basisfit.export.artefact import Request
        from basisfit.export.formats import translate

        asked = name, float32, bool(gradient), interval, pure_float
        translate(Request(self._model, Path(path), *asked)).write()

    def __repr__(self) -> str:
        return f"<basisfit.Model of {self.target!r}: {self.method}, {self.parameters} parameters>"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. It holds only data, and all of it is checked."""
    return Model(file.load(path))
