"""D-optimal designs, for any factors, conditions and number of runs."""

import math
from itertools import product

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.seeds import generator
from basisfit.use.planning.exchange import Candidates, exchanged, log_efficiency
from basisfit.use.planning.factors import Factor
from basisfit.use.planning.request import Layout, Request
from basisfit.use.planning.starts import orthogonal_starts
from basisfit.use.planning.terms import MODELS, Polynomial
from basisfit.use.rounding import rounded, rounded_within

# Up to this many factors, a design is for the quadratic unless the user says otherwise.
MOST_FACTORS_FOR_SURFACE = 5
# Unless the user sets the runs, there are at least this many more than coefficients.
_SPARE_RUNS = 5
# A larger model takes minutes to search for.
_MAX_COEFFICIENTS = 250
# A grid of up to this many points is searched whole. A larger one is searched factor by factor.
_LARGEST_GRID = 750
# Within conditions, a finer grid is searched too, whose ranges have this many levels,
_FINE_LEVELS = 11
# and so are this many midpoints between the candidates.
_MIDPOINTS = 100
# If the conditions leave fewer points of the grids than this, random ones are added.
_FEWEST_CANDIDATES = 30
# There are as many random starts as about this many multiplications pay for in one pass,
_WORK_PER_PASS = 1e9
# within these limits.
_FEWEST_STARTS = 2
_MOST_STARTS = 300
# Making a candidate's row costs as much as this many more coefficients would in scoring it.
_ROW_OVERHEAD = 60
# The exchange ends in local optima, so this share of the best designs,
_SHARE_SHAKEN = 0.1
# so many times over,
_SHAKES = 12
# have so many runs replaced at random and are exchanged again.
_RUNS_SHAKEN = 3
# Runs are then moved by these shares of the ranges, which leave round numbers.
_REFINING_STEPS = (1.0, 0.5, 0.2, 0.1, 0.05, 0.02)
# Each step is repeated at most so often.
_MAX_REPEATS = 8
# Designs that are equal on the grid may refine unequally, so up to this many are refined,
_MOST_REFINED = 8
# as long as their runs times their coefficients add up to at most this.
_REFINING_WORK = 3_000
# Few levels are easier to run, so finer ones must raise the efficiency by this share.
_LEAST_REFINEMENT = 0.004
# Runs that differ by less than this share of every range become replicates.
_SAME_SETTING = 0.015


def _levels(factor: Factor, model: Polynomial, position: int) -> Floats:
    """Return the values among which the search chooses for one factor."""
    if factor.is_listed:
        return np.arange(factor.level_count)
    is_curved = (position, position) in model.terms
    return np.unique(factor.at(np.array([-1.0, 0.0, 1.0] if is_curved else [-1.0, 1.0])))


def _from_pool(model: Polynomial, pool: Floats) -> Candidates:
    """Return candidates that are the same points for every run."""
    points_and_rows = pool[None], model.columns(pool)[None]
    return lambda *_: points_and_rows


def _by_coordinates(model: Polynomial, levels: list[Floats]) -> Candidates:
    """Return candidates that differ from a run in the level of one factor."""
    positions = np.repeat(range(len(levels)), [len(own) for own in levels])
    values = np.concatenate(levels)

    def candidates(_: int, runs: Floats) -> tuple[Floats, Floats]:
        points = np.repeat(runs[:, None], len(values), axis=1)
        points[:, np.arange(len(values)), positions] = values
        return points, model.columns(points)

    return candidates


def _grid_points(levels: list[Floats], count: int, rng: np.random.Generator) -> Floats:
    """Return random points of the grid of these levels."""
    return np.column_stack([rng.choice(own, count) for own in levels])


def _grid(levels: list[Floats], rng: np.random.Generator) -> Floats:
    """Return every point of the grid of these levels, or a random sample of a large one."""
    if math.prod(map(len, levels)) <= _LARGEST_GRID:
        return np.array(list(product(*levels)))
    return _grid_points(levels, _LARGEST_GRID, rng)


def _pool(request: Request, levels: list[Floats], rng: np.random.Generator) -> Floats:
    """Return the grid's points. Conditions move some to their boundary, and add others."""
    if not request.limits.conditions:
        return _grid(levels, rng)
    fine_levels = [
        own if factor.is_listed else np.unique(factor.at(np.linspace(-1, 1, _FINE_LEVELS)))
        for factor, own in zip(request.factors, levels, strict=True)
    ]
    points = request.allowed(np.vstack([_grid(levels, rng), _grid(fine_levels, rng)]))
    if len(np.unique(rounded(request.region, points), axis=0)) < _FEWEST_CANDIDATES:
        points = np.vstack([points, request.sample[:_LARGEST_GRID]])
    # In a small region, every point of a grid ends on the boundary.
    ends = request.region.shares(rng.choice(points, 2 * _MIDPOINTS))
    midpoints = request.region.at(ends.reshape(2, _MIDPOINTS, -1).mean(axis=0))
    return np.unique(np.vstack([points, request.allowed(midpoints)]), axis=0)


def _best_first(model: Polynomial, designs: Floats) -> Floats:
    return designs[np.argsort(-log_efficiency(model, designs).round(9), kind="stable")]


def _shaken(designs: Floats, pool: Floats, rng: np.random.Generator) -> Floats:
    """Return the designs with a few runs each replaced by random ones from a pool."""
    count, runs, _ = designs.shape
    shaken = designs.copy()
    for _ in range(_RUNS_SHAKEN):
        shaken[np.arange(count), rng.integers(runs, size=count)] = rng.choice(pool, count)
    return shaken


def _designs_on_grid(request: Request, model: Polynomial, runs: int) -> Floats:
    """Return the designs on few levels that the exchange reaches from many starts, best first."""
    rng = generator("optimal", request.seed)
    levels = [_levels(factor, model, j) for j, factor in enumerate(request.factors)]
    has_conditions = bool(request.limits.conditions)
    if has_conditions or math.prod(map(len, levels)) <= _LARGEST_GRID:
        pool = _pool(request, levels, rng)
        candidates = _from_pool(model, pool)
        choices = len(pool)
    else:
        pool = _grid_points(levels, runs * _MOST_STARTS, rng)
        candidates = _by_coordinates(model, levels)
        choices = sum(map(len, levels))
    work_per_start = runs * choices * len(model) * (len(model) + _ROW_OVERHEAD)
    count = int(np.clip(_WORK_PER_PASS / work_per_start, _FEWEST_STARTS, _MOST_STARTS))
    starts = rng.choice(pool, (count, runs))
    if not has_conditions:
        starts = np.array([*orthogonal_starts(request.factors, levels, starts[0]), *starts])
    designs = _best_first(model, exchanged(model, starts, candidates))
    leaders = math.ceil(_SHARE_SHAKEN * count)
    for _ in range(_SHAKES):
        tried = exchanged(model, _shaken(designs[:leaders], pool, rng), candidates)
        is_better = log_efficiency(model, tried) > log_efficiency(model, designs[:leaders])
        designs[:leaders][is_better] = tried[is_better]
    return _best_first(model, designs)


def _nearby(request: Request, model: Polynomial, design: Floats, step: float) -> Candidates:
    """Return candidates that are a step from each run along one factor, within the conditions."""
    region = request.region
    count = len(request.factors)
    steps = step * np.vstack([np.eye(count), -np.eye(count)])
    moved = (region.shares(design)[:, None] + steps).reshape(-1, count).clip(0, 1)
    points = region.at(request.limits.nearest(moved))
    unmet = ~request.limits.meets_conditions(points)
    points[unmet] = np.repeat(design, len(steps), axis=0)[unmet]
    by_run = points.reshape(len(design), 1, len(steps), count)
    rows = model.columns(by_run)
    return lambda run, _: (by_run[run], rows[run])


def _refined(request: Request, model: Polynomial, design: Floats) -> Floats:
    """Return the design with its runs moved by ever smaller steps, while that improves it."""
    for step in _REFINING_STEPS:
        for _ in range(_MAX_REPEATS):
            before = design
            design = exchanged(model, before[None], _nearby(request, model, before, step))[0]
            if np.array_equal(before, design):
                break
    return design


def _best_design(request: Request, model: Polynomial, runs: int) -> Floats:
    """Return the best design on the grid, or one off the grid if that is clearly better."""
    on_grid = _designs_on_grid(request, model, runs)
    count = int(np.clip(_REFINING_WORK / (runs * len(model)), 1, _MOST_REFINED))
    # They are taken from all over the better half, since the very best are mostly the same design.
    chosen = np.linspace(0, len(on_grid) // 2, count).astype(int)
    refined = np.array([_refined(request, model, design) for design in on_grid[chosen]])
    gains = log_efficiency(model, refined) - log_efficiency(model, on_grid[0])
    return refined[np.argmax(gains)] if gains.max() > _LEAST_REFINEMENT else on_grid[0]


def _tidied(request: Request, design: Floats) -> Floats:
    """Return the design in fewer digits and settings, which costs next to no efficiency."""
    if request.limits.conditions:
        design = rounded_within(
            request.region, design, request.limits.meets_conditions, extra_digits=-1
        )
    spans = np.ptp(design, axis=0)
    is_near = (np.abs(design[:, None] - design) <= _SAME_SETTING * spans).all(axis=2)
    return design[is_near.argmax(axis=1)]


def _model_for(request: Request) -> str:
    """Return the user's model, or else the largest that the runs can estimate."""
    if request.model is not None:
        return request.model
    if request.runs is None:
        return "quadratic" if len(request.factors) <= MOST_FACTORS_FOR_SURFACE else "linear"
    most = min(request.runs, _MAX_COEFFICIENTS)
    fitting = [model for model in MODELS if len(request.polynomial(model)) <= most]
    return fitting[-1] if fitting else "linear"


def optimal(request: Request) -> Layout:
    """Return the design that estimates a model's coefficients most precisely together."""
    name = _model_for(request)
    request.check_runs_for(name)
    model = request.polynomial(name)
    if len(model) > _MAX_COEFFICIENTS:
        raise InputError(
            f"The {name} model has {len(model):,} coefficients; the limit is {_MAX_COEFFICIENTS}. "
            "Give fewer factors or levels, or a smaller ",
            Option("model"),
            ".",
            code="too-many-parameters",
        )
    runs = request.runs or 2 * math.ceil((len(model) + _SPARE_RUNS) / 2)
    points = _tidied(request, _best_design(request, model, runs))
    remark = f"Its runs were chosen to estimate the {name} model as precisely as they can."
    return Layout("D-optimal design", points, remark, model=name)
