"""How long the search runs for a task, and on which rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import AnyLikelihood
from basisfit.data.noise_choice import candidates, log_odds_against
from basisfit.methods.law.free.one_row import deciding_row
from basisfit.methods.law.free.pool import Pool
from basisfit.methods.law.free.rows import Rows
from basisfit.methods.law.free.sampling import search_rows
from basisfit.methods.law.free.search import FULL, QUICK, SHORT, Effort, Search, Weighting
from basisfit.methods.law.inputs import Input
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import NOISY, Purpose, Task
from basisfit.methods.shared.polynomials import line
from basisfit.seeds import generator

# A formula of more nats is no law, however well it fits.
_LONGEST_LAW = 90.0
# Nor is one of more than this and one for each row. Few rows fit some long form by chance.
_LONGEST_WITHOUT_ROWS = 12.0
# With a tolerance, the search ends once its RMSE is this share of it.
_SHARE_OF_TOLERANCE = 0.02
# So few rows cannot show a long law, so `auto` looks less long for one.
_FEW_ROWS = 60
# Rows are flat if a plane leaves no more than this multiple of the pilot's squared error.
_FLAT_MULTIPLE = 1.1


class _Deadline(NamedTuple):
    """From this `turn` on, a search's squared error must be within `error` times the pilot's."""

    turn: int
    error: float


# On noisy or flat rows, only a form that is far better than the pilot promises anything.
_PROMISING = _Deadline(turn=2, error=0.6)
# Every law of `benchmarks/laws.py` that a fold finds has come so close by then.
_CAUGHT_UP = _Deadline(turn=6, error=2.0)


class Searched(NamedTuple):
    """The `pool` of a finished search, its inputs, and the scale by which it divided the target."""

    pool: Pool
    inputs: list[Input]
    target_scale: float


def _weightings(
    data: Dataset, noises: list[AnyLikelihood], target_scale: float, curve: Floats
) -> list[Weighting]:
    """Return the rows' weights under each kind of noise, about a curve in the search's units."""
    found = []
    for likelihood in noises:
        heights = likelihood.admitted(data.y, curve * target_scale)
        logs = -2 * np.log(
            likelihood.starting_deviations(heights, data.precisions * data.weight_unit)
        )
        found.append(Weighting(np.exp(logs - logs.mean()), log_odds_against(likelihood)))
    return found


def _effort(task: Task) -> Effort:
    if not task.is_final:
        return QUICK
    if task.purpose is Purpose.NAMED or len(task.data) > _FEW_ROWS:
        return FULL
    return SHORT


def _is_flat(task: Task) -> bool:
    """Tell whether a plane predicts the rows well, and as well as the pilot does."""
    data = task.data
    errors = fit_basis(data, [line(data.inputs)]).left_out_errors(data.source)
    unexplained = data.source.mean_square(errors) / data.source.y.var()
    return bool(unexplained <= min(_FLAT_MULTIPLE * task.rough_pilot.unexplained, NOISY))


def _deadline(task: Task) -> _Deadline | None:
    """Return what a search must reach to have a hope of changing the model that `auto` chooses."""
    if task.is_low_effort:
        return _PROMISING
    if task.is_fold and task.may_save_time:
        return _PROMISING if _is_flat(task) else _CAUGHT_UP
    return None


def _has_missed(deadline: _Deadline | None, task: Task, pool: Pool, rows: Rows, turn: int) -> bool:
    if deadline is None or turn < deadline.turn:
        return False
    # The pool may weigh the rows for growing noise, but the pilot does not.
    errors = rows.y - pool.predictions(pool.best.form)
    unexplained = np.average(errors**2, weights=rows.weights) / rows.y.var()
    return bool(unexplained > deadline.error * task.rough_pilot.unexplained)


def _search(task: Task, data: Dataset) -> Searched:
    """Run a search until it stalls, is within the tolerance, or has no hope of winning."""
    source = task.data.source
    tolerance = source.constraints.tolerance or 0
    close_enough = (_SHARE_OF_TOLERANCE * tolerance) ** 2 / source.y.var()
    rows, inputs, target_scale = search_rows(data)
    weightings = partial(_weightings, data, candidates(source), target_scale)
    # A tolerance asks for a close curve, whether or not it is a law.
    longest = _LONGEST_LAW if tolerance else min(_LONGEST_LAW, _LONGEST_WITHOUT_ROWS + len(rows))
    search = Search(rows, weightings, longest, generator("law", task.seed))
    deadline = _deadline(task)
    for turn, best in enumerate(search.turns(_effort(task)), 1):
        task.progress(f"Searching for a law. The best so far has R² {1 - best.unexplained:.6f}")
        if best.unexplained < close_enough or _has_missed(deadline, task, search.pool, rows, turn):
            break
    return Searched(search.pool, inputs, target_scale)


def run_search(task: Task, data: Dataset) -> Searched:
    """Search a sample of the task's rows, and again without any one row that decided the form."""
    task.load_kernel("products", "law")
    searched = _search(task, data)
    # A tolerance must be met on every row.
    if data.constraints.tolerance:
        return searched
    row = deciding_row(searched.pool)
    if row is None:
        return searched
    others = np.delete(np.arange(len(data)), row)
    rows = searched.pool.rows[others]
    # An input or a target that only this row varies would leave nothing to fit.
    if not (np.ptp(rows.y) and np.ptp(rows.x, axis=1).all()):
        return searched
    return _search(task, data[others])
