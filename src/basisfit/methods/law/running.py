"""How long the search runs for a task, and on which rows."""

import numpy as np

from basisfit.methods.law.one_row import deciding_row
from basisfit.methods.law.rows import Rows
from basisfit.methods.law.search import FULL, QUICK, SHORT, Effort, Search
from basisfit.methods.shared.method import Purpose, Task

# With a tolerance, the search ends once its RMSE is this share of it.
_SHARE_OF_TOLERANCE = 0.02
# So few rows cannot show a long law, so `auto` looks less long for one.
_FEW_ROWS = 60
# On noisy rows, `auto` gives up after this many turns, unless a form is promising.
_TURNS_ON_NOISE = 2
# A promising form leaves under this share of the squared error that the pilot leaves.
_PROMISING_SHARE = 0.6


def _effort(task: Task) -> Effort:
    if not task.is_final:
        return QUICK
    if task.purpose is Purpose.NAMED or len(task.data) > _FEW_ROWS:
        return FULL
    return SHORT


def _search(task: Task, rows: Rows, rng: np.random.Generator) -> Search:
    """Run a search until it stalls, is within the tolerance, or has no hope of winning."""
    source = task.data.source
    tolerance = source.constraints.tolerance or 0
    close_enough = (_SHARE_OF_TOLERANCE * tolerance) ** 2 / source.y.var()
    search = Search(rows, rng)
    for turn, best in enumerate(search.turns(_effort(task)), 1):
        task.progress(f"Searching for a law. The best so far has R² {1 - best.unexplained:.6f}")
        is_hopeless = (
            turn >= _TURNS_ON_NOISE
            and task.is_low_effort
            and best.unexplained > _PROMISING_SHARE * task.pilot.unexplained
        )
        if best.unexplained < close_enough or is_hopeless:
            break
    return search


def run_search(task: Task, rows: Rows, rng: np.random.Generator) -> Search:
    """Return a finished search, which was run again without any one row that decided its form."""
    search = _search(task, rows, rng)
    # A tolerance must be met on every row.
    if task.data.source.constraints.tolerance:
        return search
    row = deciding_row(search.pool)
    if row is None:
        return search
    others = rows[np.delete(np.arange(len(rows)), row)]
    # An input or a target that only this row varies would leave nothing to fit.
    if not (np.ptp(others.y) and np.ptp(others.x, axis=1).all()):
        return search
    return _search(task, others, rng)
