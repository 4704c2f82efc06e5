"""A fair contest of small, smooth regression models on your own table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from basisfit._version import __version__

if TYPE_CHECKING:
    from basisfit.api.comparison import Comparison, compare
    from basisfit.api.estimator import Regressor
    from basisfit.api.jobs import optimize, suggest
    from basisfit.api.model import Explanation, Model, load
    from basisfit.errors import InputError

__all__ = [
    "Comparison",
    "Explanation",
    "InputError",
    "Model",
    "Regressor",
    "__version__",
    "compare",
    "load",
    "optimize",
    "suggest",
]

# Each name loads on first use, so that predicting never pays for scikit-learn or Numba.
_HOMES = {
    "Comparison": "api.comparison",
    "Explanation": "api.model",
    "InputError": "errors",
    "Model": "api.model",
    "Regressor": "api.estimator",
    "compare": "api.comparison",
    "load": "api.model",
    "optimize": "api.jobs",
    "suggest": "api.jobs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'basisfit' has no attribute {name!r}")
    return getattr(import_module(f"basisfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
