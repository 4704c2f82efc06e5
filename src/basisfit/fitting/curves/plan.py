"""What a fit of many curves is asked for: which columns label them, and what they share."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Bools
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import column_named
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.expr.parsing import Symbol, parse, symbols
from basisfit.messages import Option
from basisfit.tables.naming import find_name, split_names

# A formula with this many values or fewer, counting each level of `a[label]`, is fitted as one
# problem. That is then quick, and allows every option of a single fit.
_MAX_VALUES_IN_ONE_PROBLEM = 20
# A column in backticks, or else a category in square brackets, which may be in backticks itself.
_QUOTED_OR_INDEX = re.compile(r"(`[^`]*`)|\s*\[\s*(?:`[^`]*`|[^\]]*)\s*\]")


def _options_of_one_curve(spec: FitSpec) -> list[str]:
    """Return the options that are given, of those that no fit of many curves can honour."""
    names = ("tolerance", "increasing", "decreasing", "target_range")
    return [name for name in names if getattr(spec, name) != getattr(FitSpec(), name)]


def _options_of_separate_curves(spec: FitSpec) -> list[str]:
    """Return the options that are given, of those that a global fit cannot honour."""
    return [name for name in ("group", "order_by") if getattr(spec, name) is not None]


def _constants_in(whole: Dataset) -> list[Symbol]:
    """Return the constants of the user's formula, if there is one."""
    if whole.spec.formula is None:
        return []
    used = symbols(parse(whole.spec.formula).right)
    names = whole.schema.names
    return [each for each in used if each.name != "pi" and not column_named(each.name, names)]


def _indexing_columns(whole: Dataset) -> set[int]:
    """Return the columns that stand in square brackets in the formula."""
    names = whole.schema.names
    indices = {each.by for each in _constants_in(whole) if each.by}
    return {names.index(column_named(index, names) or "") for index in indices}


def _has_many_levels(whole: Dataset) -> bool:
    """Tell whether a formula's `a[label]` is better fitted as many curves than as one problem."""
    spec = whole.spec
    indexing = _indexing_columns(whole)
    if len(indexing) != 1 or spec.method not in ("auto", "formula"):
        return False
    levels = len(np.unique(whole.x[:, min(indexing)]))
    constants = _constants_in(whole)
    values = sum(levels if each.by else 1 for each in constants)
    named = [*spec.derive.values(), *(spec.settings.get("start") or ())]
    needs_one_problem = (
        _options_of_one_curve(spec)
        or _options_of_separate_curves(spec)
        or spec.robust
        or whole.groups_are_given
        or whole.time is not None
        or any("[" in text for text in named)
        # The formula has no input, so there is no curve.
        or len(constants) == len(symbols(parse(spec.formula or "").right))
    )
    return values > _MAX_VALUES_IN_ONE_PROBLEM and not needs_one_problem


def is_many_curves(whole: Dataset, **outside_spec: object) -> bool:
    """Tell whether a dataset is to be fitted as many curves, and refuse what only those take.

    `outside_spec` has the other options that only many curves take, with None if not given.
    """
    spec = whole.spec
    if spec.by:
        return True
    options = {"shared": spec.shared, "reference": spec.reference, **outside_spec}
    if len(_indexing_columns(whole)) == 1 and any(options.values()):
        return True
    for name, value in options.items():
        if value:
            raise InputError(
                Option(name),
                " is for many curves. Name the column that labels them with ",
                Option("by"),
                ".",
                code="conflicting-options",
            )
    return _has_many_levels(whole)


def _refuse(options: list[str], beside: Option) -> None:
    if options:
        raise InputError(
            Option(options[0]),
            " cannot be combined with ",
            beside,
            ". Leave it out, or fit one curve at a time.",
            code="conflicting-options",
        )


@dataclass(frozen=True)
class Plan:
    """How a table's curves are to be fitted.

    Attributes
    ----------
    by
        The columns of the raw matrix that label the curves.
    formula
        The user's formula without any square brackets, or None if a law is to be found.
    shared
        The names of the constants that all curves have in common.
    is_by_level
        Whether the formula gave constants a value for each level. Every level is then fitted,
        flat or not.
    """

    by: tuple[int, ...]
    formula: str | None
    shared: tuple[str, ...]
    is_by_level: bool = False

    @classmethod
    def of(cls, whole: Dataset) -> Self:
        spec = whole.spec
        _refuse(_options_of_one_curve(spec), Option("by"))
        by = tuple(dict.fromkeys(find_name(name, whole.schema.names) for name in spec.by))
        shared = split_names(spec.shared, ())
        indexing = _indexing_columns(whole)
        if shared or indexing:
            _refuse(_options_of_separate_curves(spec), Option("shared"))
        if not indexing:
            return cls(by, spec.formula, shared)
        if shared or (by and set(by) != indexing):
            raise InputError(
                "The formula has square brackets, which do the work of ",
                Option("by"),
                " and ",
                Option("shared"),
                ". Leave out the brackets, and name all labelling columns with ",
                Option("by"),
                ".",
                code="conflicting-options",
            )
        formula = _QUOTED_OR_INDEX.sub(lambda found: found[1] or "", spec.formula or "")
        fixed = spec.settings.get("fixed") or ()
        shared = tuple(c.name for c in _constants_in(whole) if not c.by and c.name not in fixed)
        return cls(by or tuple(indexing), formula, shared, is_by_level=True)

    @property
    def is_global(self) -> bool:
        """Whether the curves have one level of noise, and so are fitted together."""
        return self.is_by_level or bool(self.shared)

    def shared_among(self, names: list[str]) -> Bools:
        """Flag the shared ones among a formula's constants, and refuse a name that is none."""
        unknown = [name for name in self.shared if name not in names]
        if unknown:
            raise InputError(
                f"There is no fitted constant {unknown[0]!r} to share. The formula has "
                f"{', '.join(names) or 'none'}.",
                code="unknown-constant",
            )
        return np.isin(names, self.shared)
