"""What `auto` need still try after the survey of the handbook. Other callers save no time.

The full search takes a second or more, and its code must be compiled once. On a small table it
runs only where the rows hold more than the handbook and the short sums of monomials have found.
"""

from basisfit.methods.law.adequacy import shortfall_of
from basisfit.methods.law.entries import Entry
from basisfit.methods.law.free.running import run_search
from basisfit.methods.law.free.sums import search_sums
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.law.settings import FreeSearch
from basisfit.methods.shared.method import NOISY, SMALL_TABLE, Purpose, Task
from basisfit.model.fit import Fit

# Along one input the pilot comes close to the noise. If it leaves more than this share of the
# variance of a small table, the rows cannot pay for a form that the handbook lacks.
_NOISY_CURVE = 0.01
# Three everyday terms cost about this. A dearer sum often only mimics a shorter form.
_NATS_AGAINST_A_SHORT_SUM = 13.0
# A true law leaves less squared error on its own rows than the pilot does on rows that are left
# out. This multiple allows for chance.
_MAX_MULTIPLE_OF_PILOT = 1.2


def first_search(task: Task, best_named: Fit) -> FreeSearch | None:
    """Return the search that should follow the survey of the handbook, if any should."""
    source = task.data.source
    if task.purpose is not Purpose.AUTO or source.constraints.tolerance:
        return run_search
    is_small = len(source) <= SMALL_TABLE
    if len(numeric_inputs(source)) > 1:
        return search_sums if is_small else run_search
    if is_small and task.pilot.unexplained > _NOISY_CURVE:
        return None
    return run_search if shortfall_of(task, best_named).matters else None


def leaves_room(task: Task, best: Entry, fit: Fit) -> bool:
    """Tell whether the full search might beat the best of the named laws and the short sums."""
    unexplained = min(task.pilot.unexplained, best.squares / task.data.source.y.var())
    if unexplained > NOISY:
        return False
    if best.log_prior < -_NATS_AGAINST_A_SHORT_SUM:
        return True
    return shortfall_of(task, fit).is_clear


def is_worth_racing(task: Task, fit: Fit) -> bool:
    """Tell whether a form of the full search might win a race, in which each fold seeks its own."""
    source = task.data.source
    unexplained = source.mean_square(source.y - fit.predict(source.x)) / source.y.var()
    return bool(unexplained < _MAX_MULTIPLE_OF_PILOT * task.pilot.unexplained)
