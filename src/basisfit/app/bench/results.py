"""The latest results of a worker, so that a figure or a file does not need another fit."""

from collections import deque
from contextlib import chdir

from basisfit.api.fit import Front, fit_for
from basisfit.api.result import FitResult
from basisfit.app.questions import Fit
from basisfit.errors import Tell, say_nothing

# With so many, a user can go back and forth between a few laws without waiting.
_RESULTS_KEPT = 4

_latest: deque[tuple[Fit, FitResult]] = deque(maxlen=_RESULTS_KEPT)


def result_of(question: Fit, tell: Tell = say_nothing) -> FitResult:
    """Return the result of a fit, which takes the same path as the command does."""
    for asked, result in _latest:
        if asked == question:
            return result
    source = question.source
    # Messages then name the file as the user knows it.
    with chdir(source.folder):
        front = Front(news=tell, progress=tell)
        result = fit_for(front, source.name, question.target, question.options)
    _latest.append((question, result))
    return result
