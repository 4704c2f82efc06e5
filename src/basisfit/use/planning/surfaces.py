"""Full factorials, and the classical designs for a quadratic response surface."""

import math
from collections.abc import Sequence

import numpy as np
import pydoe

from basisfit.arrays import Floats
from basisfit.use.planning.factors import Factor, points_at
from basisfit.use.planning.request import (
    MAX_RUNS,
    Layout,
    Request,
    too_few_runs,
    unsuitable,
    with_centre_runs,
)
from basisfit.use.planning.screening import fractional
from basisfit.use.planning.two_level import fraction_of_resolution
from basisfit.wording import counted

# With these centre runs, a rotatable design predicts as precisely at its centre as one step from
# it (Box and Hunter, 1957). They are by the number of factors.
_COMPOSITE_CENTRE_RUNS = {2: 5, 3: 6, 4: 7, 5: 6, 6: 9, 7: 14}
# Any other composite design gets this many, which is enough to measure the noise.
_OTHER_CENTRE_RUNS = 4
# Beyond this many factors, a design for the quadratic has several hundred runs.
_MOST_SURFACE_FACTORS = 12


def _combinations(factors: Sequence[Factor]) -> Floats:
    """Return every combination of the listed levels, and of the ends of the ranges."""
    levels = [
        np.arange(factor.level_count) if factor.is_listed else factor.at(np.array([-1.0, 1.0]))
        for factor in factors
    ]
    places = pydoe.fullfact([len(own) for own in levels]).astype(int)
    return np.column_stack([own[place] for own, place in zip(levels, places.T, strict=True)])


def factorial_size(factors: Sequence[Factor]) -> int:
    """Return the number of runs of one full factorial."""
    return math.prod(int(factor.level_count) if factor.is_listed else 2 for factor in factors)


def factorial(request: Request) -> Layout:
    """Return a full factorial, replicated if the runs allow, or a fraction if they are fewer."""
    factors = request.factors
    size = factorial_size(factors)
    runs = request.runs or size
    if runs > MAX_RUNS:
        raise unsuitable(f"A full factorial of these factors has {size:,} runs.")
    if runs < size:
        if size > 2 ** len(factors):
            raise too_few_runs("A full factorial", size, runs)
        return fractional(request)
    copies, extra = divmod(runs, size)
    points = np.tile(_combinations(factors), (copies, 1))
    remarks = [f"Each setting is run {copies} times."] if copies > 1 else []
    if extra:
        if not all(factor.has_middle for factor in factors):
            raise unsuitable(f"A full factorial of these factors has a multiple of {size} runs.")
        points = np.vstack([points, points_at(factors, np.zeros((extra, len(factors))))])
        remarks.append(f"It has {counted(extra, 'centre run')}, to show curvature.")
    return Layout("full factorial design", points, " ".join(remarks))


def _ranges(request: Request, what: str, fewest: int) -> list[Factor]:
    """Return the factors that can be set at their middles, if their number suits the design."""
    ranges = [factor for factor in request.factors if _is_range(factor)]
    if not fewest <= len(ranges) <= _MOST_SURFACE_FACTORS:
        raise unsuitable(
            f"A {what} needs from {fewest} to {_MOST_SURFACE_FACTORS} factors with a range; not "
            f"{len(ranges)}."
        )
    return ranges


def _is_range(factor: Factor) -> bool:
    return not factor.is_listed and factor.level_count > 2


def _surface(request: Request, name: str, core: Floats, centre_runs: int, remark: str) -> Layout:
    """Return a coded table with its centre runs, repeated at each combination of listed levels."""
    factors = request.factors
    is_range = np.array([_is_range(factor) for factor in factors])
    listed = [factor for factor in factors if not _is_range(factor)]
    repeats = factorial_size(listed)
    runs = request.runs or repeats * (len(core) + centre_runs)
    if runs > MAX_RUNS:
        raise unsuitable(f"A {name} of these factors has {runs:,} runs.")
    if runs < repeats * (len(core) + 1):
        raise too_few_runs(f"A {name}", repeats * (len(core) + 1), runs)
    if runs % repeats:
        raise unsuitable(f"A {name} with these levels has a multiple of {repeats} runs.")
    size = runs // repeats
    core = np.tile(core, (max(size // (len(core) + centre_runs), 1), 1))
    coded = with_centre_runs(core, size - len(core))
    points = np.empty((runs, len(factors)))
    ranges = [factor for factor in factors if _is_range(factor)]
    points[:, is_range] = np.tile(points_at(ranges, coded), (repeats, 1))
    remark += f" It has {counted(size - len(core), 'centre run')}"
    if listed:
        points[:, ~is_range] = np.repeat(_combinations(listed), size, axis=0)
        remark += f", and is repeated for each of {repeats} combinations of the listed levels"
    return Layout(name, points, f"{remark}.")


def face_centred(request: Request) -> Layout:
    """Return a central composite design whose axial runs lie on the faces of its cube."""
    count = len(_ranges(request, "composite design", fewest=2))
    core = np.vstack([fraction_of_resolution(count, 5), pydoe.star(count)[0]])
    remark = "Each range has three levels: its ends and its middle."
    return _surface(request, "face-centred composite design", core, _OTHER_CENTRE_RUNS, remark)


def composite(request: Request) -> Layout:
    """Return a rotatable central composite design, inscribed so that no run leaves the ranges."""
    ranges = _ranges(request, "composite design", fewest=2)
    if any(factor.axis.whole for factor in ranges):
        return face_centred(request)
    cube = fraction_of_resolution(len(ranges), 5)
    star, alpha = pydoe.star(len(ranges), alpha="rotatable", n_cube=len(cube))
    remark = (
        f"Its axial runs are at the ends of the ranges, and its cube is {1 / alpha:.0%} as wide."
    )
    centre_runs = _COMPOSITE_CENTRE_RUNS.get(len(ranges), _OTHER_CENTRE_RUNS)
    core = np.vstack([cube, star]) / alpha
    return _surface(request, "rotatable central composite design", core, centre_runs, remark)


def box_behnken(request: Request) -> Layout:
    """Return a Box-Behnken design."""
    count = len(_ranges(request, "Box-Behnken design", fewest=3))
    core = pydoe.bbdesign(count, center=0)
    centre_runs = len(pydoe.bbdesign(count)) - len(core)
    remark = "Each range has three levels, and no run is at a corner."
    return _surface(request, "Box-Behnken design", core, centre_runs, remark)
