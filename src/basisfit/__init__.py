"""Fit curves and find laws in measurements, with constants and intervals that you can publish."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from basisfit._version import __version__

if TYPE_CHECKING:
    from basisfit.api.comparison import Comparison, compare
    from basisfit.api.estimator import Regressor
    from basisfit.api.explanation import Explanation
    from basisfit.api.fit import fit
    from basisfit.api.model import Model, load
    from basisfit.api.optimization import optimize
    from basisfit.api.planning import design
    from basisfit.api.reading import read_table
    from basisfit.api.responses import Responses
    from basisfit.api.result import FitResult
    from basisfit.api.sensitivity import sensitivity
    from basisfit.api.suggestion import suggest
    from basisfit.errors import InputError
    from basisfit.messages import Note

__all__ = [
    "Comparison",
    "Explanation",
    "FitResult",
    "InputError",
    "Model",
    "Note",
    "Regressor",
    "Responses",
    "__version__",
    "compare",
    "design",
    "fit",
    "load",
    "optimize",
    "read_table",
    "sensitivity",
    "suggest",
]

# Each name loads on first use, so that predicting never pays for scikit-learn or Numba.
_HOMES = {
    "Comparison": "api.comparison",
    "Explanation": "api.explanation",
    "FitResult": "api.result",
    "InputError": "errors",
    "Model": "api.model",
    "Note": "messages",
    "Regressor": "api.estimator",
    "Responses": "api.responses",
    "compare": "api.comparison",
    "design": "api.planning",
    "fit": "api.fit",
    "load": "api.model",
    "optimize": "api.optimization",
    "read_table": "api.reading",
    "sensitivity": "api.sensitivity",
    "suggest": "api.suggestion",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'basisfit' has no attribute {name!r}")
    return getattr(import_module(f"basisfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
