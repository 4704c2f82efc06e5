"""How the fits do on rows that they never saw: predictions, residuals and intervals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.contest.phrases import counted, finished
from basisfit.plot.marks import FONT_SIZE, dots_within, level, name_rows, set_axis
from basisfit.plot.palette import INK, RULE, colour_of
from basisfit.plot.panels import MEDIUM, SMALL, FigureSpec, Panel, Subject, floats, listing
from basisfit.plot.scales import Span, span_of, text_width
from basisfit.wording import figure

_PROMISES = (0.5, 0.9, 0.99)


def _qualified(word: str, subject: Subject) -> str:
    """The word gives way to the user's name where both do not fit. Captions say it too."""
    both = f"{word} {subject.target}"
    return both if text_width(both, FONT_SIZE) < SMALL.width - 22 else subject.target


def _predicted(subject: Subject, name: str, span: Span, ax: Axes) -> None:
    ax.plot(span, span, color=RULE, linewidth=0.8)
    predicted = floats(subject.plot_data[name].predicted)
    dots_within(ax, floats(subject.shared.actual), predicted, span, colour_of(name))
    set_axis(ax, "x", _qualified("true" if subject.against_truth else "actual", subject), span)
    set_axis(ax, "y", "predicted", span)


def _residuals(subject: Subject, name: str, errors: Floats, spans: list[Span], ax: Axes) -> None:
    level(ax)
    predicted = np.clip(floats(subject.plot_data[name].predicted), *spans[0])
    dots_within(ax, predicted, errors, spans[1], colour_of(name))
    set_axis(ax, "x", _qualified("predicted", subject), spans[0])
    set_axis(ax, "y", "residual", spans[1])


def prediction_figures(subject: Subject) -> list[FigureSpec]:
    actual = floats(subject.shared.actual)
    span, what = span_of(actual, margin=0.1), "true" if subject.against_truth else "actual"
    panels = [
        Panel(name, subject.score(name), partial(_predicted, subject, name, span))
        for name in subject.plot_data
    ]
    caption = (
        f"Each dot is one of {counted(len(actual), 'held-out row')} of the first repeat, and a "
        "perfect model puts them all on the diagonal. An arrowhead is a prediction off the scale."
    )
    title = f"Predicted against {what}"
    figures = [FigureSpec("predicted", "errors", title, caption, SMALL, panels)]

    errors = {name: actual - floats(own.predicted) for name, own in subject.plot_data.items()}
    largest = {name: float(np.abs(np.nan_to_num(own)).max()) for name, own in errors.items()}
    # The middling method sets the scale, so that a wild one cannot flatten the others.
    reach = 1.2 * float(np.quantile(list(largest.values()), 0.5, method="lower"))
    spans = [span, span_of(np.array([-reach, reach]), margin=0)]
    panels = [
        Panel(
            name,
            f"largest {figure(largest[name], 2)}",
            partial(_residuals, subject, name, own, spans),
        )
        for name, own in errors.items()
    ]
    caption = (
        f"The {what} value minus the prediction, against the prediction, on one scale. An even "
        "cloud about zero is good; a curve is structure that the method missed, and a funnel is "
        "error that grows with the prediction."
    )
    return [*figures, FigureSpec("residuals", "errors", "Residuals", caption, SMALL, panels)]


def _coverage(covered: dict[str, float], promised: float, ax: Axes) -> None:
    for row, (name, share) in enumerate(covered.items()):
        ax.plot([promised, share], [row, row], "o-", color=colour_of(name), ms=5, markevery=[1])
    ax.axvline(promised, color=INK, linewidth=0.8, zorder=1)
    name_rows(ax, list(covered))
    # Some width is kept on either side, so that a small miss looks small.
    margin = min(10, 4 * (100 - promised))
    shown = np.array([*covered.values(), promised - margin, min(promised + margin, 100)])
    set_axis(ax, "x", "% of test rows held", span_of(shown))


def coverage_figures(subject: Subject) -> list[FigureSpec]:
    measured = {n: m.coverages for n, m in finished(subject.result).items() if m.coverages}
    if not measured:
        return []
    panels = []
    for promise in _PROMISES:
        covered = {name: 100 * own[str(promise)] for name, own in measured.items()}
        ends = dict.fromkeys(f"{end(covered.values()):.0f}%" for end in (min, max))
        note = f"measured {' to '.join(ends)}"
        draw = partial(_coverage, covered, 100 * promise)
        panels.append(Panel(f"Promised {promise:.0%}", note, draw))
    caption = (
        "The line is the share of new rows that an interval promises to hold, and a dot is the "
        "share that it held over all repeats. Left of the line is overconfident and right of it "
        "is cautious; with few rows, some points either way are chance."
    )
    title, shape = "Promised against measured coverage", listing(MEDIUM, len(measured))
    return [FigureSpec("coverage", "intervals", title, caption, shape, panels)]
