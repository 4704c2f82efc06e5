"""What a model of many curves says about itself, as users hold it."""

from typing import Any

from basisfit.api.explanation import Explanation
from basisfit.plain import to_builtins

# The fields of a curve that are keys of its JSON.
_CURVE_KEYS = ("name", "status", "reason", "rows", "constants", "derived", "bounded", "statistics")


class CurvesExplanation(Explanation):
    """The formula of many curves, with each one's constants and the tests of their differences."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit explain --json` prints."""
        curves = self._model.curves
        assert curves is not None
        keys = (*_CURVE_KEYS, "notes", *(["ratios"] if curves.reference else []))
        added = {
            "constants": curves.constants,
            "derived": curves.derived,
            "by": [self._model.schema.names[j] for j in curves.columns],
            "shared": curves.shared,
            "reference": curves.reference,
            "curves": [{key: getattr(each, key) for key in keys} for each in curves.records],
            "differences": curves.differences,
        }
        return super().to_dict() | to_builtins(added)

    def __repr__(self) -> str:
        from basisfit.report.curves_text import curves_text

        return curves_text(self._model, "its JSON, or table() in Python")

    def _repr_html_(self) -> str:
        from basisfit.report.notebook import curves_html

        return curves_html(self._model)
