"""The profiles of derived quantities, for one fit or for many fits of one formula together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.inference.derived.measured import Measured
from basisfit.numerics.nonlinear.function_profile import function_limits
from basisfit.numerics.nonlinear.profile import from_log_ratios, in_log_ratios
from basisfit.numerics.nonlinear.separable import SeparableProblem


class Request(NamedTuple):
    """A `result` that awaits its ends, with a `point`, `root` and `rise` for `function_limits`.

    The quantity depends on the constants that are `used`. The `scales` among them are walked in
    their logarithms.
    """

    result: Measured
    point: Floats
    root: Floats
    rise: float
    used: Bools
    scales: Bools


def _nonlinear_in(problem: SeparableProblem, used: Bools) -> SeparableProblem:
    """Return the problem in which the `used` parameters no longer count as linear."""

    def model(points: Floats, *, only_linear: bool) -> tuple[Floats, Floats]:
        outputs, jacobian = problem.model(points, only_linear=only_linear)
        return outputs, jacobian[:, ~used[problem.linear]] if only_linear else jacobian

    return replace(
        problem,
        model=model,
        linear=problem.linear & ~used,
        restrict=problem.restrict and (lambda some: _nonlinear_in(problem.of(some), used)),
    )


class _Quantities:
    """The quantities of some requests, as functions of the parameters of `in_log_ratios`."""

    def __init__(self, requests: Sequence[Request], origins: Floats, scales: Bools) -> None:
        self._origins = origins
        self._scales = scales
        # Fits to the same inputs share a quantity, which is then evaluated for all at once.
        distinct = {each.result.quantity.identity: each.result.quantity for each in requests}
        numbers = {identity: k for k, identity in enumerate(distinct)}
        self._quantities = list(distinct.values())
        self._numbers = np.array([numbers[each.result.quantity.identity] for each in requests])
        self._ranks = np.zeros(len(requests), int)
        self._at_fits = []
        for number, quantity in enumerate(self._quantities):
            own = np.flatnonzero(self._numbers == number)
            self._ranks[own] = np.arange(len(own))
            self._at_fits.append(quantity.evaluate(origins[own]))

    def __call__(self, points: Floats, requests: Ints) -> tuple[Floats, Floats]:
        points = from_log_ratios(points, self._origins[requests], self._scales)
        values = np.empty(len(points))
        gradients = np.empty(points.shape)
        numbers = self._numbers[requests]
        for number in set(numbers.tolist()):
            own = numbers == number
            near = self._at_fits[number].landmarks(self._ranks[requests[own]])
            values[own], gradients[own], _ = self._quantities[number].evaluate(points[own], near)
        return values, gradients * np.where(self._scales, points, 1)


def _walk_alike(stack: SeparableProblem, requests: Sequence[Request]) -> None:
    """Give their ends to requests that use the same constants and scales, each with a problem."""
    used, scales = requests[0].used, requests[0].scales
    origins = np.array([each.point for each in requests])
    stack = _nonlinear_in(stack, used)
    with np.errstate(all="ignore"):
        ends = function_limits(
            in_log_ratios(stack, origins, scales) if scales.any() else stack,
            _Quantities(requests, origins, scales),
            np.where(scales, 0, origins),
            roots=[each.root / np.where(scales, each.point, 1) for each in requests],
            rises=np.array([each.rise for each in requests]),
        )
    for request, own in zip(requests, ends, strict=True):
        request.result.ends = own


def walk_profiles(stack: SeparableProblem, requests: Sequence[Sequence[Request]]) -> None:
    """Give their profile limits to the `requests` of each problem of a stack."""
    alike = defaultdict(list)
    for owner, own in enumerate(requests):
        for request in own:
            alike[request.used.tobytes(), request.scales.tobytes()].append((owner, request))
    for group in alike.values():
        owners, members = zip(*group, strict=True)
        _walk_alike(stack.of(np.array(owners)), members)
