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
from basisfit.methods.shared.method import Purpose, Task
from basisfit.seeds import generator

# A formula of more nats is no law, however well it fits.
_LONGEST_LAW = 90.0
# Nor is one of more than this and one for each row. Few rows fit some long form by chance.
_LONGEST_WITHOUT_ROWS = 12.0
# With a tolerance, the search ends once its RMSE is this share of it.
_SHARE_OF_TOLERANCE = 0.02
# So few rows cannot show a long law, so `auto` looks less long for one.
_FEW_ROWS = 60
# On noisy rows, `auto` gives up after this many turns, unless a form is promising.
_TURNS_ON_NOISE = 2
# A promising form leaves under this share of the squared error that the pilot leaves.
_PROMISING_SHARE = 0.6
# On cleaner rows, a fold gives up after this many turns if its best form still leaves this multiple
# of that error. Every law of `benchmarks/laws.py` that a fold finds has come closer by then.
_TURNS_TO_CATCH_UP = 6
_HOPELESS_MULTIPLE = 2.0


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


def _is_hopeless(task: Task, pool: Pool, rows: Rows, turn: int) -> bool:
    """Tell whether further turns are unlikely to change which model `auto` chooses."""
    if turn >= _TURNS_ON_NOISE and task.is_low_effort:
        limit = _PROMISING_SHARE
    elif turn >= _TURNS_TO_CATCH_UP and task.is_fold and task.may_save_time:
        limit = _HOPELESS_MULTIPLE
    else:
        return False
    # The pool may weigh the rows for growing noise, but the pilot does not.
    errors = rows.y - pool.predictions(pool.best.form)
    unexplained = np.average(errors**2, weights=rows.weights) / rows.y.var()
    return bool(unexplained > limit * task.rough_pilot.unexplained)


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
    for turn, best in enumerate(search.turns(_effort(task)), 1):
        task.progress(f"Searching for a law. The best so far has R² {1 - best.unexplained:.6f}")
        if best.unexplained < close_enough or _is_hopeless(task, search.pool, rows, turn):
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
