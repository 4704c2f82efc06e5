"""Designs that find the few factors that matter, in as few runs as will do."""

from dataclasses import replace

import pydoe

from basisfit.arrays import Floats
from basisfit.use.planning.factors import points_at
from basisfit.use.planning.optimal import optimal
from basisfit.use.planning.request import (
    Layout,
    Request,
    too_few_runs,
    unsuitable,
    with_centre_runs,
)
from basisfit.use.planning.two_level import (
    MOST_PLACKETT_BURMAN_RUNS,
    fraction,
    is_power_of_two,
    orthogonal_runs,
    plackett_burman,
    resolution_of,
)
from basisfit.wording import counted

# With fewer runs to spare beside the main effects, the noise is too uncertain to judge them by.
_SPARE_RUNS = 4
# Up to this many factors, 16 runs keep the main effects clear of all two-factor interactions.
_MOST_FACTORS_IN_16_RUNS = 8
# So many factors have a full factorial of 8 runs or fewer, and so get 8.
_MOST_FACTORS_IN_8_RUNS = 3
# A definitive screening design has little power unless it is built for this many factors.
_FEWEST_DEFINITIVE_COLUMNS = 6
# Jones and Nachtsheim (2017) advise two unused columns, whose four runs measure the noise.
_UNUSED_DEFINITIVE_COLUMNS = 2
_NUMERALS = {3: "III", 4: "IV", 5: "V", 6: "VI", 7: "VII", 8: "VIII"}


def _has_two_levels(request: Request) -> bool:
    """Tell whether every factor is a number or a category of two."""
    return all(each.level_count == 2 or not each.is_category for each in request.factors)


def _check_two_levels(request: Request, what: str) -> None:
    if not _has_two_levels(request):
        raise unsuitable(f"{what} takes no category of more than two levels.")


def _has_centre(request: Request) -> bool:
    return all(factor.has_middle for factor in request.factors)


def _two_level(request: Request, table: Floats, name: str) -> Layout:
    """Return an orthogonal table in natural units. Any further runs are at its centre."""
    extra = (request.runs or len(table)) - len(table)
    if extra and not _has_centre(request):
        raise unsuitable(
            f"This {name} has {len(table)} runs, and the factors have no centre for the other "
            f"{extra}."
        )
    remark = f"It has {counted(extra, 'centre run')}, to show curvature." if extra else ""
    return Layout(name, points_at(request.factors, with_centre_runs(table, extra)), remark)


def _usual_runs(factors: int) -> int:
    """Return the runs of the screening design that is made unless the user sets their number."""
    if factors <= _MOST_FACTORS_IN_8_RUNS:
        return 8
    if factors <= _MOST_FACTORS_IN_16_RUNS:
        return 16
    runs = 4 * -(-(factors + 1 + _SPARE_RUNS) // 4)
    # At a power of 2, each interaction would be wholly aliased with one main effect.
    return runs + 4 if is_power_of_two(runs) else runs


def fractional(request: Request) -> Layout:
    """Return a regular two-level fraction, by default the smallest of resolution IV."""
    _check_two_levels(request, "A fractional factorial")
    count = len(request.factors)
    fewest = 1 << count.bit_length()
    most = request.runs or 1 << (2 * count - 1).bit_length()
    if most < fewest:
        raise too_few_runs("A fractional factorial", fewest, most)
    table = fraction(count, runs=1 << (most.bit_length() - 1))
    resolution = resolution_of(table)
    name = "full factorial design"
    if resolution is not None:
        numeral = _NUMERALS.get(resolution, resolution)
        generators = count - len(table).bit_length() + 1
        name = f"2^({count}-{generators}) fractional factorial design of resolution {numeral}"
    return replace(_two_level(request, table, name), resolution=resolution)


def plackett_burman_design(request: Request) -> Layout:
    """Return a Plackett-Burman design, by default the smallest."""
    _check_two_levels(request, "A Plackett-Burman design")
    count = len(request.factors)
    fewest = 4 * (count // 4 + 1)
    most = min(request.runs or fewest, MOST_PLACKETT_BURMAN_RUNS)
    if most < fewest:
        raise too_few_runs("A Plackett-Burman design", fewest, most)
    runs = most - most % 4
    if is_power_of_two(runs):
        return fractional(request if request.runs else replace(request, runs=runs))
    return _two_level(request, plackett_burman(count, runs), "Plackett-Burman design")


def _definitive_table(request: Request, unused: int) -> Floats:
    """Return a definitive screening design that was built with so many `unused` columns."""
    bending = [j for j, factor in enumerate(request.factors) if factor.has_middle]
    others = [j for j in range(len(request.factors)) if j not in bending]
    table = pydoe.definitive_screening_design(len(bending), len(others), n_fake_factors=unused)
    order = bending + others
    return table[:, [order.index(j) for j in range(len(order))]]


def _largest_definitive_table(request: Request, most: int) -> Floats:
    """Return the largest definitive screening design within these runs, or else the smallest."""
    tables = (_definitive_table(request, unused) for unused in range(most // 2, 0, -1))
    return next((table for table in tables if len(table) <= most), _definitive_table(request, 0))


def definitive(request: Request) -> Layout:
    """Return a definitive screening design, after Jones and Nachtsheim."""
    _check_two_levels(request, "A definitive screening design")
    if not any(factor.has_middle for factor in request.factors):
        raise unsuitable("A definitive screening design needs a factor with a range.")
    if request.runs is None:
        unused = max(_UNUSED_DEFINITIVE_COLUMNS, _FEWEST_DEFINITIVE_COLUMNS - len(request.factors))
        table = _definitive_table(request, unused)
    else:
        table = _largest_definitive_table(request, min(request.runs, MOST_PLACKETT_BURMAN_RUNS))
        if len(table) > request.runs:
            raise too_few_runs("A definitive screening design", len(table), request.runs)
    layout = _two_level(request, table, "definitive screening design")
    return replace(layout, remark="Each range has three levels, so its curvature can show.")


def _is_definitive_size(request: Request, runs: int) -> bool:
    """Tell whether a definitive screening design of the usual size has just so many runs."""
    count = len(request.factors)
    if count <= _MOST_FACTORS_IN_8_RUNS or not _has_centre(request):
        return False
    most_unused = max(_UNUSED_DEFINITIVE_COLUMNS, _FEWEST_DEFINITIVE_COLUMNS - count)
    return any(len(_definitive_table(request, unused)) == runs for unused in range(most_unused + 1))


def screening(request: Request) -> Layout:
    """Return the screening design that suits the factors and the number of runs."""
    request.check_runs_for("linear")
    count = len(request.factors)
    as_optimal = replace(request, model=request.model or "linear")
    if request.limits.conditions or not _has_two_levels(request):
        return optimal(as_optimal)
    runs = request.runs or _usual_runs(count)
    if _is_definitive_size(request, runs):
        return definitive(request)
    orthogonal = orthogonal_runs(runs)
    if orthogonal <= count or (orthogonal < runs and not _has_centre(request)):
        return optimal(as_optimal)
    sized = replace(request, runs=runs)
    return fractional(sized) if is_power_of_two(orthogonal) else plackett_burman_design(sized)
