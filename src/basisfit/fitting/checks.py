"""Checking what a user asks of a fit or a study."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from basisfit.errors import InputError
from basisfit.limits import MAX_BUDGET
from basisfit.messages import Option
from basisfit.methods import catalogue

# A constant and two terms: less leaves a method nothing to choose.
_MIN_BUDGET = 3
# A contest needs room for a line and one term more, but many inputs must not bar sparse methods.
_BUDGET_ENOUGH_FOR_ANY_CONTEST = 10


def whole_number(value: Any, what: str, low: int, high: int) -> int:
    """Return `value` as an int from `low` to `high`, or raise an error that calls it `what`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not low <= int(value) <= high:
        raise InputError(
            f"{what} must be a whole number from {low:,} to {high:,}; not {value!r}.",
            code="bad-option",
        )
    return int(value)


def checked_budget(budget: Any) -> int:
    """Return the number of parameters that a model may have, or raise an error."""
    return whole_number(budget, "The budget", _MIN_BUDGET, MAX_BUDGET)


def checked_methods(
    names: Iterable[str] | str | None, default: Iterable[str], formulas: int = 0
) -> tuple[str, ...]:
    """Return the names of a contest's methods, each once. The user's formulas always take part."""
    if names is None:
        names = default
    elif isinstance(names, str):
        names = names.split(",")
    given = catalogue.formula_names(formulas)
    methods = [catalogue.find(name) for name in (*names, *given)]
    for method in methods:
        if catalogue.is_formula(method) and method.name not in given:
            raise InputError(
                f"The method {method.name} needs a formula. Give it with ",
                Option("formulas"),
                ".",
                code="no-formula",
            )
    if all(method.kind == "reference" for method in methods):
        raise InputError(
            "A comparison needs a method that is not only a reference. Add one, such as rbf.",
            code="reference-method",
        )
    return tuple(dict.fromkeys(method.name for method in methods))


def checked_budgets(budget: Any, inputs: int) -> tuple[int, ...]:
    """Return a contest's budgets in rising order, given one or several."""
    listed = budget if isinstance(budget, Iterable) and not isinstance(budget, str) else [budget]
    budgets = sorted({checked_budget(value) for value in listed})
    least = min(inputs + 2, _BUDGET_ENOUGH_FOR_ANY_CONTEST)
    if not budgets or budgets[0] < least:
        raise InputError(
            f"The budget is too small to compare on {inputs} inputs. Give at least {least}.",
            code="budget-too-small",
        )
    return tuple(budgets)


def is_thorough(effort: str) -> bool:
    """Tell whether the effort is "full". Raise an error unless it is that or "quick"."""
    if effort not in ("quick", "full"):
        raise InputError(f"There is no effort {effort!r}. Choose quick or full.", code="bad-option")
    return effort == "full"
