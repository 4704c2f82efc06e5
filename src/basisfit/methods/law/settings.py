"""The settings of the law method: those a user gives, and those that repeat a fit."""

from basisfit.data.likelihood import AnyLikelihood
from basisfit.methods.law.survey import Scored
from basisfit.parametric.formula_fit import FormulaSettings


class LawSettings(FormulaSettings, frozen=True):
    """With the `name` of a law, that law is fitted like a formula and nothing is searched."""

    name: str | None = None


class FixedForm(LawSettings, frozen=True):
    """A formula that was found, and the values from which a later fit of it starts.

    Without a `likelihood`, the rows choose one. The other fields describe a named law.
    """

    formula: str = ""
    values: tuple[tuple[str, float], ...] = ()
    likelihood: AnyLikelihood | None = None
    law: str | None = None
    title: str | None = None
    meanings: str | None = None
    derived: dict[str, str] | None = None


class Shortlist(LawSettings, frozen=True):
    """The named laws that were fitted to all rows, good or bad, among which a fold chooses anew.

    If a free form beat them, each fold `searches` for its own.
    """

    laws: tuple[Scored, ...] = ()
    searches: bool = False
