"""Fitting a named law to a table: in its column, and with constants that differ by category."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from basisfit.data.dataset import Dataset
from basisfit.errors import InputError
from basisfit.expr.parsing import as_typed
from basisfit.expr.printing import as_formula
from basisfit.limits import MAX_CONSTANTS
from basisfit.messages import Option
from basisfit.methods.law.inputs import MOST_LEVELS, Input, backtick_note, origins_of, unwritable
from basisfit.methods.law.named import Law, law_named
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import (
    FormulaRequest,
    constant_count,
    fit_formula,
    fit_near_values,
    values_of,
)
from basisfit.parametric.origins import counted_from

# A mean squared residual below this share of the target's mean square is rounding.
_ROUNDING = 1e-22


def taken_names(data: Dataset) -> set[str]:
    """Return the names that no constant may have."""
    return {*data.schema.names, data.target}


def bic(fit: Fit) -> float:
    """Return the Bayesian information criterion. Residuals as small as rounding count as equal."""
    data = fit.data.source
    squares = data.mean_square(fit.predict(data.x) - data.y) + _ROUNDING * data.mean_square(data.y)
    return float(len(data) * np.log(squares) + fit.parameters * np.log(len(data)))


def _with_category(text: str, name: str, category: str) -> str:
    """Return a formula in which the constant `name` has a value for each level of a category."""
    words = re.split(r"(`[^`]+`|\w+)", text)
    return "".join(f"{name}[{as_typed(category)}]" if word == name else word for word in words)


def _by_levels(fit: Fit, categories: Sequence[str], task: Task) -> Fit:
    """Give one constant after another a value for each level, while that lowers the BIC."""
    while True:
        values = values_of(fit)
        shared = [name for name in values if "[" not in name]
        most_parameters = min(task.budget, len(fit.data) - 2)
        options = [fit]
        for name, category in product(shared, categories):
            text = _with_category(fit.settings["formula"], name, category)
            option = fit_near_values(text, values, fit.data.source, exact=task.is_final)
            if option.parameters <= most_parameters:
                options.append(option)
        best = min(options, key=bic)
        if best is fit:
            return fit
        fit = best


def _names_in_table(law: Law, x_text: str, data: Dataset) -> dict[str, str]:
    """Return what replaces each of a law's symbols. A column's name gets an underscore."""
    taken = taken_names(data)
    names = {"x": x_text}
    if "pi" in taken:
        names["pi"] = f"{np.pi}"
    for name in law.constants:
        names[name] = name
        while names[name] in taken:
            names[name] += "_"
    return names


def fit_named(task: Task, law: Law, x: Input, categories: Sequence[str]) -> Fit:
    """Fit a law in the input `x`, with constants that differ by category where that pays.

    A position such as a midpoint stays a year or a day number. Only a date counts it from `x`'s
    origin, since nobody reads seconds since 1970.
    """
    source = task.data.source
    is_shifted_date = source.schema.kinds.get(x.column) == "date" and x.origin != 0
    x_text = f"({as_formula(x.node)})" if is_shifted_date else as_typed(x.column)
    names = _names_in_table(law, x_text, source)

    def renamed(match: re.Match[str]) -> str:
        return names.get(match[0], match[0])

    handbook_text = re.sub(r"\w+", renamed, law.formula)
    if x.origin and not is_shifted_date:
        given = FormulaRequest(formula=counted_from(handbook_text, {x.column: x.origin}))
    else:
        given = FormulaRequest(formula=handbook_text)
    task.allow_pinned(constant_count(source, given), "The formula", MAX_CONSTANTS)
    fit = fit_formula(source, given, task.seed)
    assert fit.function.expression is not None
    fitted_text = fit.function.expression.text
    fit = _by_levels(replace(fit, settings={"formula": fitted_text}), categories, task)

    # The meanings name constants before a colon, and the input as x.
    meanings = re.sub(r"\w+(?=(, \w+)*:)|\bx\b", renamed, law.meanings)
    if fitted_text != handbook_text or is_shifted_date:
        meanings = re.sub(r"\b(at|below) 0\b", r"\1 the origin", meanings)
    settings = {"law": law.name, "meanings": meanings} | fit.settings
    return replace(fit, settings=settings, refit_settings=None)


def fit_pinned(task: Task, name: str) -> Fit:
    """Fit the law that the user named to the table's one input of numbers."""
    source = task.data.source
    law = law_named(name)
    columns = [source.schema.names[j] for j in source.numeric]
    if len(columns) != 1:
        raise InputError(
            f"A named law has one input of numbers, but there are {len(columns)}. Choose it with ",
            Option("inputs"),
            ", or write the law out for ",
            Option("formula"),
            f": {law.formula}",
            code="not-one-input",
        )
    (column,) = columns
    skipped = unwritable(source)
    if column in skipped:
        raise InputError(backtick_note(column), code="unwritable-name")
    categories = [
        each.name
        for each in source.schema.columns
        if 1 < len(each.labels) <= MOST_LEVELS and each.name not in skipped
    ]
    # The user chose this law for these numbers, so only a date gets another zero.
    is_date = source.schema.kinds[column] == "date"
    origin = origins_of(source).get(column, 0.0) if is_date else 0.0
    return fit_named(task, law, Input(column, origin=origin), categories)


def bears_its_name(law: Law, fit: Fit) -> bool:
    """Return whether all constants that the law needs to be positive are so, at every level."""
    return all(
        value > 0
        for name, value in values_of(fit).items()
        if name.split("[")[0].rstrip("_") in law.positive
    )
