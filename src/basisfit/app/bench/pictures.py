"""The figure of a fit, or of one of its curves, with the places of its points."""

from basisfit.api.picking import pickable_figure
from basisfit.api.plots import PlotOptions
from basisfit.api.result import FitResult
from basisfit.app.answers import Picture, Point
from basisfit.app.bench.results import result_of
from basisfit.app.questions import Draw


def subject_of(question: Draw) -> tuple[FitResult, PlotOptions]:
    result = result_of(question.fit)
    options = PlotOptions(question.kind, question.log_x, question.log_y, question.law)
    return result if question.curve is None else result.curves[question.curve], options


def picture_of(question: Draw) -> Picture:
    result, options = subject_of(question)
    drawn = pickable_figure(result, options)
    points = [
        Point(each.name, f"{result.target} {each.value:.6g}", 100 * each.left, 100 * each.top)
        for each in drawn.markers
    ]
    description = f"The {question.kind} figure of {result.target}, with its measurements"
    return Picture(drawn.address, description, drawn.width, drawn.height, points)
