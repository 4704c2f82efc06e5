"""How the fits do on rows that they never saw: predictions, residuals and intervals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.contest.phrases import finished
from basisfit.plot.contest.axes import set_axis
from basisfit.plot.contest.marks import predicted_against_measured, residuals_against_predicted
from basisfit.plot.contest.panels import MEDIUM, SMALL, FigureSpec, Panel, Subject, floats, listing
from basisfit.plot.fits.bars import name_rows
from basisfit.plot.labels import text_width
from basisfit.plot.palette import INK, colour_of
from basisfit.plot.spans import Span, span_of
from basisfit.wording import counted, figure

# The levels of the intervals whose coverage is drawn.
_LEVELS_DRAWN = (0.5, 0.9, 0.99)
# The points that a small panel has for the name of its horizontal axis.
_NAME_ROOM = SMALL.width - 22


def _qualified(word: str, subject: Subject) -> str:
    """Return the target's name after a word, or alone if there is no room for both."""
    both = f"{word} {subject.target}"
    return both if text_width(both) < _NAME_ROOM else subject.target


def _word_for_values(subject: Subject) -> str:
    return "true" if subject.against_truth else "actual"


def _predicted_figure(subject: Subject, span: Span) -> FigureSpec:
    actual = floats(subject.shared.actual)
    word = _word_for_values(subject)
    panels = []
    for name, own in subject.plot_data.items():
        draw = partial(
            predicted_against_measured,
            measured=actual,
            predicted=floats(own.predicted),
            span=span,
            colour=colour_of(name),
            x_name=_qualified(word, subject),
        )
        panels.append(Panel(name, subject.score(name), draw))
    caption = (
        f"Each dot is one of {counted(len(actual), 'held-out row')} of the first repeat, and a "
        "perfect model puts them all on the diagonal. An arrowhead is a prediction off the scale."
    )
    return FigureSpec("predicted", "errors", f"Predicted against {word}", caption, SMALL, panels)


def _residual_figure(subject: Subject, span: Span) -> FigureSpec:
    actual = floats(subject.shared.actual)
    residuals = {name: actual - floats(own.predicted) for name, own in subject.plot_data.items()}
    largest = {name: float(np.abs(np.nan_to_num(own)).max()) for name, own in residuals.items()}
    # The median method sets the scale, so that a wild one cannot flatten the others.
    reach = 1.2 * float(np.quantile(list(largest.values()), 0.5, method="lower"))
    panels = []
    for name, own in subject.plot_data.items():
        draw = partial(
            residuals_against_predicted,
            predicted=floats(own.predicted),
            residuals=residuals[name],
            x_span=span,
            y_span=span_of(np.array([-reach, reach]), margin=0),
            colour=colour_of(name),
            x_name=_qualified("predicted", subject),
            y_name="residual",
        )
        panels.append(Panel(name, f"largest {figure(largest[name], 2)}", draw))
    caption = (
        f"The {_word_for_values(subject)} value minus the prediction, against the prediction, on "
        "one scale. An even cloud about zero is good; a curve is structure that the method "
        "missed, and a funnel is error that grows with the prediction."
    )
    return FigureSpec("residuals", "errors", "Residuals", caption, SMALL, panels)


def prediction_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figures of each method's predictions and residuals on the held-out rows."""
    span = span_of(floats(subject.shared.actual), margin=0.1)
    return [_predicted_figure(subject, span), _residual_figure(subject, span)]


def _draw_coverage(covered: dict[str, float], promised: float, ax: Axes) -> None:
    """Draw each method's coverage against the promised one, both in percent."""
    for row, (name, share) in enumerate(covered.items()):
        ax.plot([promised, share], [row, row], "o-", color=colour_of(name), ms=5, markevery=[1])
    ax.axvline(promised, color=INK, linewidth=0.8, zorder=1)
    name_rows(ax, list(covered))
    # Some width is kept on either side, so that a small miss looks small.
    margin = min(10, 4 * (100 - promised))
    shown = np.array([*covered.values(), promised - margin, min(promised + margin, 100)])
    set_axis(ax, "x", "% of test rows held", span_of(shown))


def coverage_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figure of how often each method's intervals held, if any has intervals."""
    methods = finished(subject.result)
    measured = {name: method.coverages for name, method in methods.items() if method.coverages}
    if not measured:
        return []
    panels = []
    for level in _LEVELS_DRAWN:
        covered = {name: 100 * own[str(level)] for name, own in measured.items()}
        lowest = f"{min(covered.values()):.0f}%"
        highest = f"{max(covered.values()):.0f}%"
        note = f"measured {lowest}" if lowest == highest else f"measured {lowest} to {highest}"
        draw = partial(_draw_coverage, covered, 100 * level)
        panels.append(Panel(f"Promised {level:.0%}", note, draw))
    caption = (
        "The line is the share of new rows that an interval promises to hold, and a dot is the "
        "share that it held over all repeats. Left of the line is overconfident and right of it "
        "is cautious; with few rows, some points either way are chance."
    )
    title = "Promised against measured coverage"
    shape = listing(MEDIUM, len(measured))
    return [FigureSpec("coverage", "intervals", title, caption, shape, panels)]
