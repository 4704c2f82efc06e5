"""Which of the user's conditions leave no setting, and the words that say so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.errors import InputError
from basisfit.seeds import generator
from basisfit.use.conditions import Condition
from basisfit.use.limits import Limits
from basisfit.use.region import Axis
from basisfit.wording import joined_by_and

# A region is taken to be empty if none of this many random settings can be moved into it.
_DRAWS = 4_000
# These few are tried first, since they nearly always suffice.
_FIRST_DRAWS = 100


def _leaves_room(limits: Limits, conditions: Sequence[Condition]) -> bool:
    """Tell whether any setting keeps the relations and just these conditions."""
    limits = replace(limits, conditions=tuple(conditions))
    for count in (_FIRST_DRAWS, _DRAWS):
        drawn = generator("conflict").random((count, len(limits.region.axes)))
        if limits.keeps(limits.nearest(drawn), slack=np.ones(len(limits.relations))).any():
            return True
    return False


def conflict_in(limits: Limits) -> list[Condition]:
    """Return conditions that cannot hold together, none of them needlessly; or [] if all can."""
    if not limits.conditions or _leaves_room(limits, limits.conditions):
        return []
    if not _leaves_room(limits, []):
        return []
    conflict = list(limits.conditions)
    for condition in reversed(limits.conditions):
        others = [each for each in conflict if each is not condition]
        if not _leaves_room(limits, others):
            conflict = others
    return conflict


def _range_text(axis: Axis) -> str:
    if not axis.is_free:
        return f"{axis.name} at {_value_text(axis, axis.low)}"
    if axis.labels:
        return f"any {axis.name}"
    return f"{axis.name} from {_value_text(axis, axis.low)} to {_value_text(axis, axis.high)}"


def _value_text(axis: Axis, value: float) -> str:
    shown = axis.shown(value)
    return shown if isinstance(shown, str) else f"{shown:.6g}"


def conflict_text(limits: Limits, conflict: Sequence[Condition]) -> str:
    """Return a sentence that names the conditions in conflict, and the ranges that bear on them."""
    texts = joined_by_and([f'"{condition.text}"' for condition in conflict])
    named = sorted(set().union(*(condition.axes for condition in conflict)))
    ranges = joined_by_and([_range_text(limits.region.axes[j]) for j in named])
    if limits.related.intersection(named):
        ranges += f", where {limits.equations} as in the rows"
    if len(conflict) == 1:
        return f"The condition {texts} cannot be met with {ranges}."
    return f"The conditions {texts} conflict: no setting meets them together, with {ranges}."


def check_room(limits: Limits) -> None:
    """Raise an error that names the conditions in conflict, if there are any."""
    if conflict := conflict_in(limits):
        raise InputError(
            f"{conflict_text(limits, conflict)} Loosen a condition, or widen a range.",
            code="empty-region",
        )


def without_conflicts(limits: Limits) -> tuple[Limits, tuple[str, ...], list[str]]:
    """Return limits that leave room, the conditions that were in the way, and sentences on them.

    Of the conditions in a conflict, the one that was given last is left out.
    """
    in_the_way: dict[str, None] = {}
    sentences = []
    while conflict := conflict_in(limits):
        in_the_way |= dict.fromkeys(condition.text for condition in conflict)
        sentences.append(conflict_text(limits, conflict))
        sentences.append(f'The setting below ignores "{conflict[-1].text}".')
        kept = tuple(each for each in limits.conditions if each is not conflict[-1])
        limits = replace(limits, conditions=kept)
    return limits, tuple(in_the_way), sentences
