"""From a request to a sheet of runs in random order. The plan's fields are the keys of its JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from basisfit.errors import InputError
from basisfit.fitting.checks import whole_number
from basisfit.fitting.threads import one_thread
from basisfit.messages import Option
from basisfit.use.planning.choice import KINDS, choose
from basisfit.use.planning.factors import RUN, Factor
from basisfit.use.planning.mixtures import with_fixed_sum
from basisfit.use.planning.order import in_random_order
from basisfit.use.planning.properties import Properties, can_estimate, properties_of
from basisfit.use.planning.request import MAX_RUNS, Layout, Request, unsuitable
from basisfit.use.planning.terms import MODELS
from basisfit.use.rounding import rounded_within
from basisfit.wording import joined_by_and

# A simulator may be run this often.
_MAX_SPACE_FILLING_RUNS = 10_000


class Plan(Properties, frozen=True):
    """A design. `reason` says why its kind was chosen, unless the user named it.

    `detectable_effect` is the largest of the factors' own. Each of `runs` has its number and the
    setting of each factor.
    """

    kind: str
    name: str
    reason: str | None
    remark: str
    resolution: int | None
    conditions: tuple[str, ...]
    detectable_effect: float | None
    seed: int
    runs: tuple[dict[str, Any], ...]


def _check_name(option: str, name: Any, known: Sequence[str]) -> None:
    if name is not None and not (isinstance(name, str) and name in known):
        raise InputError(
            f"There is no {option} {name!r}. Give ",
            Option(option),
            f" one of {', '.join(known)}.",
            code="bad-option",
        )


def _check_layout(request: Request, layout: Layout) -> None:
    """Refuse a classical design that breaks a condition, or cannot estimate the user's model."""
    broken = [
        f'"{condition.text}"'
        for condition in request.limits.conditions
        if not condition.holds(layout.points).all()
    ]
    if broken:
        raise unsuitable(f"Some runs of a {layout.name} would break {joined_by_and(broken)}.")
    if request.model and not can_estimate(request, request.model, layout.points):
        raise unsuitable(f"This {layout.name} cannot estimate the {request.model} model.")


def plan(
    factors: Sequence[Factor],
    *,
    kind: str | None,
    runs: int | None,
    model: str | None,
    subject_to: Sequence[str],
    seed: int,
) -> Plan:
    """Return a design of the given kind, or of the kind that suits the request."""
    _check_name("kind", kind, list(KINDS))
    _check_name("model", model, list(MODELS))
    if runs is not None:
        most = _MAX_SPACE_FILLING_RUNS if kind == "space-filling" else MAX_RUNS
        runs = whole_number(runs, "The number of runs", 2, most)
    with one_thread():
        request = Request.of(factors, runs, model, seed).subject_to(subject_to)
        if kind == "mixture":
            request = with_fixed_sum(request)
        reason = None
        if kind is None:
            kind, reason = choose(request)
        layout = KINDS[kind](request)
        _check_layout(request, layout)
        points = rounded_within(request.region, layout.points, request.limits.meets_conditions)
        properties = properties_of(request, layout, points)
    sheet = []
    for number, point in enumerate(in_random_order(request, points).tolist(), 1):
        values = zip(factors, point, strict=True)
        sheet.append({RUN: number} | {factor.name: factor.shown(value) for factor, value in values})
    return Plan(
        **asdict(properties),
        kind=kind,
        name=layout.name,
        reason=reason,
        remark=layout.remark,
        resolution=layout.resolution,
        conditions=tuple(condition.text for condition in request.limits.conditions),
        detectable_effect=max(properties.detectable_effects.values(), default=None),
        seed=seed,
        runs=tuple(sheet),
    )
