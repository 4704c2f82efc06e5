"""The settings of the law method: those a user gives, and those that repeat a fit."""

from basisfit.model.fit import Settings


class LawSettings(Settings, frozen=True):
    """With the `name` of a law, that law is fitted and nothing is searched."""

    name: str | None = None


class FixedForm(LawSettings, frozen=True):
    """A formula that the search found, and the values from which a later fit of it starts."""

    formula: str = ""
    values: tuple[tuple[str, float], ...] = ()
    law: str | None = None
    meanings: str | None = None
