"""A first guess at the parts that a table's columns play, for a user who has not said.

The guess goes by names and layout, never by how well anything fits. A front shows it, so that the
user can change it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from basisfit.tables.cells.spellings import is_value
from basisfit.tables.stacking import has_numbers
from basisfit.tables.table import Column, Table

_TARGET = re.compile(r"(?i)y(?:\d+(?:[ _].*)?)?|resp|response|signal|yield")
_ERROR_BAR = re.compile(r"(?i)(?:.*[ _])?(?:sigma|err|error|uncertainty|se|sem|sd|stdev)|[sd]y")
_ERROR_BAR_OF_X = re.compile(r"(?i)[sd]x|x[ _]?(?:sigma|err|error|sd)")
_WEIGHTS = re.compile(r"w[xy]?")
_TRIALS = re.compile(r"(?i)n|total|trials|tested|exposed")
_LABEL = re.compile(r"(?i)(?:.*[ _])?(?:id|subject|run|batch|plate|sample|rep|replicate|well)")
_TIME = re.compile(r"(?i)time|elapsed")
# A name such as B7 or "sample 12", which stands in a row of others like it.
_NUMBERED = re.compile(r"(?!x\d)\D*\d+", re.IGNORECASE)
# With fewer distinct inputs, a group of rows is a level of a factor rather than a curve.
_MIN_PLACES_ON_CURVE = 4
# Two columns beside the first are as likely to be a second input and a target.
_MIN_COLUMNS_OF_CURVES = 3


@dataclass(frozen=True)
class Guess:
    """The options of a fit that name columns. With `curves`, there is no `target`."""

    target: str = ""
    inputs: tuple[str, ...] = ()
    by: str = ""
    curves: tuple[str, ...] = ()
    sigma: str = ""
    input_sigma: str = ""
    trials: str = ""


def series_of(table: Table) -> dict[str, Column]:
    """Return the first column of each series, by the name that its replicates share."""
    firsts: dict[str, Column] = {}
    for column in table.columns:
        name = column.series or column.name
        firsts.setdefault(column.name if column.labels and name in firsts else name, column)
    return firsts


def _distinct(values: np.ndarray) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _is_ordered(column: Column) -> bool:
    steps = np.diff(column.values[~np.isnan(column.values)])
    return bool((steps > 0).all() or (steps < 0).all())


def _overlap(columns: list[Column]) -> bool:
    """Tell whether columns of numbers have one unit, and some value lies in the range of all."""
    numeric = [column for column in columns if not column.labels]
    if not numeric or len({column.unit for column in numeric}) > 1:
        return False
    highest_low = max(np.nanmin(column.values) for column in numeric)
    return bool(highest_low < min(np.nanmax(column.values) for column in numeric))


def _wide(table: Table, numbers: dict[str, Column]) -> Guess | None:
    """Return a curve for each column, if they stand beside one column of ordered settings."""
    along = next(filter(_TIME.match, numbers), next(iter(numbers)))
    others = {name: column for name, column in numbers.items() if name != along}
    targets = list(filter(_TARGET.fullmatch, others))
    has_other_inputs = 0 < len(targets) < len(others)
    if len(others) < 2 or not _is_ordered(numbers[along]) or has_other_inputs:
        return None
    numbered = [name for name in others if _NUMBERED.fullmatch(name)]
    if len(numbered) > max(len(others) / 2, 1):
        return Guess(inputs=(along,), curves=tuple(numbered))
    series = [column.series for column in table.columns]
    have_replicates = all(series.count(name) > 1 for name in others)
    are_alike = len(others) >= _MIN_COLUMNS_OF_CURVES and _overlap(list(others.values()))
    return Guess(inputs=(along,), curves=tuple(others)) if have_replicates or are_alike else None


def _curves_along(label: Column, inputs: dict[str, Column]) -> str | None:
    """Return the one input that varies within the groups of a label, if they are curves."""
    codes = np.unique(label.values[~np.isnan(label.values)])
    if not 2 <= len(codes) <= len(label.values) / _MIN_PLACES_ON_CURVE:
        return None
    order = np.argsort(label.values)
    groups = np.split(order, np.searchsorted(label.values[order], codes[1:]))
    places = {
        name: np.median([_distinct(column.values[rows]) for rows in groups])
        for name, column in inputs.items()
    }
    varying = [name for name, count in places.items() if count > 1]
    if len(varying) == 1 and places[varying[0]] >= _MIN_PLACES_ON_CURVE:
        return varying[0]
    return None


def _are_trials(name: str, column: Column, target: Column) -> bool:
    both = np.column_stack([target.values, column.values])
    both = both[~np.isnan(both).any(axis=1)]
    are_counts = (both == np.round(both)).all() and (both >= 0).all()
    return bool(_TRIALS.fullmatch(name) and are_counts and (both[:, 0] <= both[:, 1]).all())


def _without_twins(inputs: dict[str, Column]) -> dict[str, Column]:
    """Drop each input that only restates a later one on another scale, as log dose does dose."""
    kept: dict[bytes, str] = {}
    for name, column in inputs.items():
        ranks = np.unique(column.values, return_inverse=True)[1]
        kept[ranks.tobytes()] = name
    return {name: column for name, column in inputs.items() if name in kept.values()}


def runs_across(table: Table) -> bool:
    """Tell whether a table has labels down its side and settings, such as times, along its top."""
    settings = sum(map(is_value, table.names))
    are_settings = settings >= _MIN_PLACES_ON_CURVE and settings > len(table.names) / 2
    return are_settings and bool(table.columns[0].labels)


def guess_roles(table: Table) -> Guess:
    """Return the likely target and inputs, and any labels of curves, error bars or trials."""
    series = {name: column for name, column in series_of(table).items() if column.valid}
    numbers = {
        name: column
        for name, column in series.items()
        if column.kind == "date" or (has_numbers(column) and column.kind != "category")
    }
    if len(numbers) < 2:
        target = next(iter(numbers), "")
        return Guess(target, tuple(name for name in series if name != target))

    x_bars = list(filter(_ERROR_BAR_OF_X.fullmatch, numbers))
    bars = [name for name in numbers if _ERROR_BAR.fullmatch(name) and name not in x_bars]
    aside = [
        *bars,
        *x_bars,
        *filter(_WEIGHTS.fullmatch, numbers),
        *filter(_LABEL.fullmatch, numbers),
    ]
    measured = {name: column for name, column in numbers.items() if name not in aside}
    if len(measured) < 2:
        measured, bars = numbers, []
    if wide := _wide(table, measured):
        return wide

    *others, last = [name for name in measured if measured[name].kind != "date"] or measured
    trials = ""
    if len(others) > 1 and _are_trials(last, measured[last], measured[others[-1]]):
        trials, last = last, others[-1]
    target = next(filter(_TARGET.fullmatch, measured), last)
    # Responses stand after the factors, so what follows a named one is no input.
    before = list(measured)[: list(measured).index(target)] or list(measured)
    inputs = {name: measured[name] for name in before if name not in (target, trials)}
    inputs = _without_twins(inputs)
    has_bars = len(bars) == 1 and not trials and np.nanmin(numbers[bars[0]].values) > 0
    noise = Guess(target, sigma=bars[0] if has_bars else "", trials=trials)
    if has_bars and len(x_bars) == len(inputs) == 1:
        noise = replace(noise, input_sigma=x_bars[0])

    categories = [name for name, column in series.items() if column.kind == "category"]
    for name in dict.fromkeys([*categories, *filter(_LABEL.fullmatch, series)]):
        if name not in measured and (along := _curves_along(series[name], inputs)):
            return replace(noise, inputs=(along,), by=name)
    repeated = [name for name in categories if 1 < len(series[name].labels) <= table.rows / 2]
    return replace(noise, inputs=(*inputs, *repeated))
