"""The kinds of design, and the choice of one where the user names none."""

from collections.abc import Callable
from typing import NamedTuple

from basisfit.errors import InputError
from basisfit.use.planning.mixtures import mixture
from basisfit.use.planning.optimal import MOST_FACTORS_FOR_SURFACE, optimal
from basisfit.use.planning.request import Layout, Request
from basisfit.use.planning.screening import (
    definitive,
    fractional,
    plackett_burman_design,
    screening,
)
from basisfit.use.planning.space_filling import space_filling
from basisfit.use.planning.surfaces import (
    box_behnken,
    composite,
    face_centred,
    factorial,
    factorial_size,
)

KINDS: dict[str, Callable[[Request], Layout]] = {
    "screening": screening,
    "factorial": factorial,
    "composite": composite,
    "box-behnken": box_behnken,
    "optimal": optimal,
    "mixture": mixture,
    "space-filling": space_filling,
    "fractional": fractional,
    "plackett-burman": plackett_burman_design,
    "definitive": definitive,
    "face-centred": face_centred,
}
# Unless the user sets the runs, every combination of levels is run if there are at most so many.
_LARGEST_USUAL_FACTORIAL = 32
# A classical design is not chosen for a number of runs that puts more than this many beyond its
# usual ones at the centre, where they say little.
_MOST_EXTRA_CENTRE_RUNS = 3


class Choice(NamedTuple):
    """A kind of design, and the clause that says why it suits."""

    kind: str
    reason: str


def _fits_the_runs(kind: str, request: Request) -> bool:
    """Tell whether a classical design has about as many runs as the user asks for."""
    try:
        usual = len(KINDS[kind](Request.of(request.factors, None, None, request.seed)).points)
        return len(KINDS[kind](request).points) <= usual + _MOST_EXTRA_CENTRE_RUNS
    except InputError:
        return False


def _for_few_factors(request: Request) -> Choice:
    """Choose among the designs for a response surface."""
    if any(factor.axis.whole for factor in request.factors):
        return Choice("optimal", "a classical surface design cannot mix ranges with fixed levels")
    if len(request.factors) == 1:
        return Choice("optimal", "a single factor needs only replicated levels")
    reason = "so few factors allow a whole response surface, on which an optimum can be found"
    for kind in ("composite", "box-behnken"):
        if _fits_the_runs(kind, request):
            return Choice(kind, reason)
    return Choice("optimal", f"no classical surface design has {request.runs} runs")


def choose(request: Request) -> Choice:
    """Return the kind of design that suits the factors, the conditions and the runs."""
    factors = request.factors
    runs = request.runs
    if request.limits.conditions:
        return Choice("optimal", "the conditions leave a region that no classical design fits")
    if request.model is not None:
        return Choice("optimal", "it is made for the model that you named")
    if all(factor.is_listed for factor in factors):
        size = factorial_size(factors)
        if size <= _LARGEST_USUAL_FACTORIAL if runs is None else runs % size == 0:
            return Choice("factorial", "every combination of the levels can be run")
    if runs is None and len(factors) > MOST_FACTORS_FOR_SURFACE:
        return Choice("screening", "the few factors that matter should be found first")
    if runs is not None and runs < len(request.polynomial("quadratic")):
        return Choice("screening", f"{runs} runs are too few for a quadratic in these factors")
    return _for_few_factors(request)
