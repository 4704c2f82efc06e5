"""The other forms that are listed beside the chosen law."""

import math
from dataclasses import replace
from itertools import islice

from basisfit.methods.law.admissible import has_finite_slopes
from basisfit.methods.law.fits import MAX_CANDIDATES_TRIED, CandidateFitter, FittedLaw
from basisfit.methods.law.forms import inputs_of
from basisfit.methods.law.pool import Candidate
from basisfit.methods.law.settings import FixedForm
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import values_of

# Shown to the user: this many simpler forms, and this many closer ones.
_ALTERNATIVES_PER_SIDE = 2
# A form that is longer by less than this many nats counts as just as short.
_AS_SHORT_NATS = 3.0
# A closer form leaves under this share of the chosen one's squared error.
_CLOSER_SHARE = 0.99
# Squared errors that agree to this share are taken for those of one curve.
_SAME_ERROR = 1e-4


def _as_alternative(law: FittedLaw) -> Fit:
    """Return the law's fit, with settings that fit the same form to other rows."""
    settings = FixedForm(formula=law.expression.text, values=tuple(values_of(law.fit).items()))
    return replace(law.fit, refit_settings=settings)


def _is_same_curve(a: FittedLaw, b: FittedLaw) -> bool:
    if a.expression.text == b.expression.text:
        return True
    return math.isclose(a.candidate.unexplained, b.candidate.unexplained, rel_tol=_SAME_ERROR)


def with_runners_up(
    fitter: CandidateFitter, ranked: list[Candidate], chosen: FittedLaw
) -> tuple[Fit, ...]:
    """Return the chosen law, the likeliest forms as short, and the likeliest closer ones."""
    best = chosen.candidate
    others = [each for each in ranked if each is not best and inputs_of(each.form)]
    shorter = [
        each
        for each in others
        if each.size.constants <= best.size.constants
        and each.size.total < best.size.total + _AS_SHORT_NATS
    ]
    closer = [
        each
        for each in others
        if each.unexplained < _CLOSER_SHARE * best.unexplained and each not in shorter
    ]
    listed = [chosen]
    for side in shorter, closer:
        # One curve may have been found in several forms. Each is compared with all listed so far.
        new = (
            law
            for law in fitter.fits(side[:MAX_CANDIDATES_TRIED])
            if not any(_is_same_curve(law, other) for other in listed)
        )
        for law in islice(new, _ALTERNATIVES_PER_SIDE):
            listed.append(law)
    return tuple(map(_as_alternative, listed))


def with_shorter(
    fitter: CandidateFitter, front: list[Candidate], chosen: FittedLaw
) -> tuple[Fit, ...]:
    """Return the chosen law and the closest form of each smaller size, which may meet a tolerance.

    A form with an infinite slope is left out: it may turn sharply where no row shows it.
    """
    listed = [chosen]
    for constants in range(1, chosen.candidate.size.constants):
        laws = fitter.fits(each for each in reversed(front) if each.size.constants == constants)
        closest = next((law for law in laws if has_finite_slopes(law.expression, law.fit)), None)
        if closest is not None:
            listed.append(closest)
    return tuple(map(_as_alternative, listed))
