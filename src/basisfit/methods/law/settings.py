"""The settings of the law method: those a user gives, and those that repeat a fit."""

from collections.abc import Callable

from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import AnyLikelihood
from basisfit.methods.law.free.running import Searched
from basisfit.methods.law.survey import Scored
from basisfit.methods.shared.method import Task
from basisfit.parametric.formula_fit import FormulaSettings

FreeSearch = Callable[[Task, Dataset], Searched]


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

    If a free form beat them, each fold repeats that `search` to find its own.
    """

    laws: tuple[Scored, ...] = ()
    search: FreeSearch | None = None
