"""From a question to its answer, or to the library's reason for giving none."""

import traceback
from contextlib import chdir
from typing import Any

from basisfit.api.first_look import first_look, sheet_names
from basisfit.api.fit import Front, fit_for
from basisfit.api.picking import pickable_figure
from basisfit.api.plots import PlotOptions
from basisfit.app import questions
from basisfit.app.answers import Reading, Refusal
from basisfit.app.bench import files, pictures, summaries, using
from basisfit.app.bench.results import result_of
from basisfit.errors import BasisfitError, InputError, Tell
from basisfit.messages import Note


def warm_up() -> None:
    """Fit and draw a few rows, which loads the libraries while the user still looks for data."""
    table = {"x": [1, 2, 3, 4], "y": [3.1, 4.9, 7.1, 8.9]}
    pickable_figure(fit_for(Front(), table, "y", {"formula": "a + b*x"}), PlotOptions(law=False))


def _reading(question: questions.Read) -> Reading:
    source = question.source
    with chdir(source.folder):
        sheets = sheet_names(source.name)
        try:
            return Reading(sheets, first_look(source.name, question.options))
        except InputError as error:
            return Reading(sheets, Refusal(error.message))


def _answer(question: questions.Question, tell: Tell) -> Any:
    match question:
        case questions.Read():
            return _reading(question)
        case questions.Fit():
            return summaries.summary_of(result_of(question, tell))
        case questions.Curve():
            return summaries.curve_summary(result_of(question.fit).curves[question.name])
        case questions.Draw():
            return pictures.picture_of(question)
        case questions.Try():
            return using.prediction_at(question)
        case questions.Optimize():
            return using.best_setting(question)
        case questions.Calculate():
            return using.calculation(question)
        case questions.Write():
            return files.written(question)


def answer(question: questions.Question, tell: Tell) -> Any:
    """Return the answer to any question. No error ends the worker."""
    try:
        return _answer(question, tell)
    except BasisfitError as error:
        return Refusal(error.message)
    except MemoryError:
        return Refusal(Note("out-of-memory", "Out of memory. Use fewer rows or inputs."))
    except OSError as error:
        return Refusal(Note("run-failed", f"{error}. Put that right, and try again."))
    except Exception as error:
        traceback.print_exc()
        text = f"basisfit has failed here, with {error!r}. The terminal has the details to report."
        return Refusal(Note("internal-error", text))
