"""The handbook of named laws, for fronts to list."""

from typing import Any

from basisfit.methods.law.named import LAWS


def named_laws() -> list[dict[str, Any]]:
    """Return each law's names, its formula in x, z and u, and what its constants mean."""
    return [
        {
            "name": law.name,
            "shape": law.shape,
            "fields": list(law.fields),
            "chapter": law.chapter,
            "inputs": len(law.inputs),
            "formula": law.formula,
            "meanings": law.meanings,
            "derived": law.derived,
        }
        for law in LAWS.values()
    ]
