"""The best setting for some aims, and the sentences that describe it."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.model.uncertainty import check_level
from basisfit.use.aims import Aim
from basisfit.use.answers import Optimum, predicted_at
from basisfit.use.conflicts import without_conflicts
from basisfit.use.inverse import inverse_answer, inverse_region
from basisfit.use.limits import InputOptions, Limits
from basisfit.use.search import Search
from basisfit.use.trade_off import TradeOff
from basisfit.wording import joined_by_and, listed

# So near to an end, as a share of the range or in deviations of the rows, a setting is on it.
_ON_EDGE = 1e-4


def _edge(search: Search, setting: Floats) -> str:
    """Return a clause on the edge of the data that holds the setting, or "" if none does."""
    region = search.region
    point = region.at(setting[None])[0]
    at_an_end = []
    for j in region.free:
        axis, value = region.axes[j], point[j]
        near = _ON_EDGE * abs(axis.slope(value))
        is_at_end = np.abs(value - np.array(axis.seen)).min() <= near
        # Nothing lies beyond a share or a count of 0.
        is_zero = abs(value) <= near and (axis.whole or j in search.limits.related)
        if is_at_end and not (is_zero or axis.labels):
            at_an_end.append(axis.name)
    if at_an_end:
        return f", at an end of the range of {listed(at_an_end)}"
    if search.stays_in_support and search.moving and search.room(setting[None])[0] < _ON_EDGE:
        return ", as far out as the rows support"
    return ""


def _binding_conditions(limits: Limits, point: Floats) -> list[str]:
    """Return a sentence on the inequalities that the point only just meets, if there are any."""
    binding = [
        f'"{condition.text}"'
        for condition in limits.conditions
        if condition.kind != "equal" and condition.gap(point[None])[0] < _ON_EDGE
    ]
    return [f"It is at the limit of {joined_by_and(binding)}."] if binding else []


def _check_aims(aims: Sequence[Aim]) -> None:
    if not aims:
        raise InputError(
            "There is no aim. Give a model to maximize, minimize, hit or keep.", code="no-aim"
        )
    minimized = {aim.model for aim in aims if aim.kind == "minimize"}
    for aim in aims:
        if aim.kind == "maximize" and aim.model in minimized:
            raise InputError(
                f"{aim.model.target!r} cannot be both highest and lowest. Keep one.",
                code="conflicting-options",
            )


def _as_reading(aims: Sequence[Aim], given: InputOptions, level: float) -> Optimum | None:
    """Return the inverse prediction, if the request is one value to hit with one free input."""
    if [aim.kind for aim in aims] != ["hit"] or given.subject_to:
        return None
    model = aims[0].model
    region = inverse_region(model, given.fix, given.within)
    free = [region.axes[j] for j in region.free]
    if len(free) != 1 or free[0].labels or any(given.whole.values()):
        return None
    return inverse_answer(model, region, reading=aims[0].low, level=level)


def optimum(aims: Sequence[Aim], given: InputOptions, level: float = 0.9, seed: int = 0) -> Optimum:
    """Return the best setting for the aims, within the region that the models' rows cover."""
    _check_aims(aims)
    check_level(level)
    limits = Limits.of([(aim.model.schema, aim.model.support) for aim in aims], given)
    if reading := _as_reading(aims, given, level):
        return reading

    limits, in_the_way, sentences = without_conflicts(limits)
    desirability = None
    with np.errstate(all="ignore"):
        trade_off = TradeOff(aims, limits, seed)
        setting, unmet = trade_off.solved()
        if unmet.any():
            targets, reasons = trade_off.obstacles(setting, unmet)
            in_the_way += targets
            sentences += ["The aims cannot be met.", *reasons]
        elif len(trade_off.objectives) > 1:
            desirability = trade_off.desirability(setting)
            sentences += [
                f"This is the best compromise, with a desirability of {desirability:.2f}."
            ]
        elif len(trade_off.objectives) == 1:
            sentences += ["This is the best setting."]
        else:
            sentences += ["This setting meets the aims, and others may too."]

    region = limits.region
    point = region.at(setting[None])[0]
    predictions, outside = predicted_at(region, trade_off.models, point, level)
    sentences += _binding_conditions(limits, point)
    edge = "" if outside else _edge(trade_off.search, setting)
    if edge:
        sentences.append(f"It lies on the edge of the data{edge}: a better one may lie beyond.")
    if outside:
        sentences.append("It is outside the data, so its predictions are a guess.")
    return Optimum(
        inputs=region.shown(point.tolist()),
        feasible=not in_the_way,
        outside=outside,
        on_edge=bool(edge),
        predictions=predictions,
        level=level,
        in_the_way=in_the_way,
        text=" ".join([*sentences, *limits.notes()]),
        desirability=desirability,
    )
