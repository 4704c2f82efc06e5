"""The catalogue of named laws, for fronts to list."""

from basisfit.methods.law.named import LAWS


def named_laws() -> list[dict[str, str]]:
    """Return each law's name, its formula in x, and the meanings of its constants."""
    return [
        {"name": law.name, "formula": law.formula, "meanings": law.meanings}
        for law in LAWS.values()
    ]
