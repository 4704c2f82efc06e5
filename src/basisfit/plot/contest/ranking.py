"""Which method wins, how surely, and at what size."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.contest.phrases import finished, rmse, standing
from basisfit.contest.results import MethodResult, Result
from basisfit.plot.contest.axes import set_axis
from basisfit.plot.contest.marks import LineEnd, name_ends, room_for
from basisfit.plot.contest.panels import LARGE, FigureSpec, Panel, floats, listing
from basisfit.plot.fits.bars import name_rows
from basisfit.plot.fits.scales import Kind
from basisfit.plot.palette import INK, WASH, colour_of
from basisfit.plot.spans import Span, log_span
from basisfit.wording import counted

# The scale of the paired errors reaches at most this far either side of 1.
_WIDEST_RATIO = 10.0


def _error_scale(errors: Floats) -> tuple[Span, Kind]:
    """Return a log scale, so that a wild method leaves room for the rest, unless an error is 0."""
    if errors.min() > 0:
        return log_span(errors), "log"
    top = float(errors.max()) or 1
    return (-0.04 * top, 1.06 * top), "linear"


def _draw_repeats(ax: Axes, result: Result, values: dict[str, Floats], span: Span) -> None:
    """Draw a row for each method, with a dot for each repeat."""
    for row, (name, own) in enumerate(values.items()):
        colour = colour_of(name)
        if standing(name, result) in ("best", "tied"):
            ax.axhspan(row - 0.5, row + 0.5, color=WASH, linewidth=0, zorder=0)
        # Each repeat has its own height in every row, so equal errors do not hide each other.
        heights = row + (np.linspace(-0.22, 0.22, len(own)) if len(own) > 1 else np.zeros(1))
        inside = (span[0] <= own) & (own <= span[1])
        ax.plot(own[inside], heights[inside], "o", color=colour, markersize=4.2, mew=0, alpha=0.85)
        for beyond, edge, marker in ((own < span[0], span[0], "<"), (own > span[1], span[1], ">")):
            if beyond.any():
                ax.plot(edge, row, marker, color=colour, markersize=4.5, clip_on=False)
    tags = {name: standing(name, result).replace("reference", "ref.") for name in values}
    name_rows(ax, [f"{name} ({tag})" if tag else name for name, tag in tags.items()])


def _draw_errors(result: Result, errors: dict[str, Floats], target: str, ax: Axes) -> None:
    span, kind = _error_scale(np.array(list(errors.values())))
    _draw_repeats(ax, result, errors, span)
    means = [rmse(result.methods[name]) for name in errors]
    ax.plot(means, range(len(means)), "|", color=INK, markersize=11, markeredgewidth=1.2)
    set_axis(ax, "x", f"RMSE of {target}", span, kind)


def _draw_ratios(result: Result, ratios: dict[str, Floats], ax: Axes) -> None:
    """Draw each method's errors over those of the best on the same splits."""
    # The scale serves the close calls: the ties, and the better half of the field.
    better_half = list(ratios)[: len(ratios) // 2 + 1]
    close = [result.verdict.best, *result.verdict.tied, *better_half]
    shown = np.concatenate([[0.98, 1.05], *(ratios[name] for name in close)])
    span = log_span(np.clip(shown, 1 / _WIDEST_RATIO, _WIDEST_RATIO))
    _draw_repeats(ax, result, ratios, span)
    ax.axvline(1, color=INK, linewidth=0.8, zorder=1)
    set_axis(ax, "x", f"RMSE over that of {result.verdict.best}", span, "log")


def ranking_figure(result: Result, target: str) -> FigureSpec:
    """Return the figure of every method's error in every repeat."""
    errors = {name: floats(method.test_mse) ** 0.5 for name, method in finished(result).items()}
    best = errors[result.verdict.best]
    note = f"{counted(len(best), 'repeat')}; further left is better"
    panels = [Panel("Error in each repeat", note, partial(_draw_errors, result, errors, target))]
    caption = (
        "Each dot is one repeat, and the bar is the error over all of them. Shaded rows are the "
        "best contender and any that tie with it."
    )
    if len(errors) > 1 and best.min() > 0:
        ratios: dict[str, Floats] = {name: own / best for name, own in errors.items()}
        note = "left of the line beats the best in that repeat"
        panels.append(Panel("Paired with the best", note, partial(_draw_ratios, result, ratios)))
        caption += (
            " Pairing divides each error by the best method's on the same rows, which removes the "
            "luck of the draw; an arrowhead stands for repeats beyond the scale."
        )
    shape = listing(LARGE, len(errors))
    return FigureSpec("ranking", "ranking", "Errors, repeat by repeat", caption, shape, panels)


def _draw_sizes(tracks: dict[str, list[MethodResult]], size: str, target: str, ax: Axes) -> None:
    """Draw each method's error against the field of its results that `size` names."""
    lines = {
        name: np.array([(getattr(method, size) or 1, rmse(method)) for method in track])
        for name, track in tracks.items()
    }
    for name, line in lines.items():
        ax.plot(*line.T, "o-", color=colour_of(name), markersize=3.5, linewidth=1.2)
    sizes, errors = np.concatenate(list(lines.values())).T
    set_axis(ax, "x", size, log_span(sizes), "log")
    set_axis(ax, "y", f"RMSE of {target}", *_error_scale(errors))
    name_ends(ax, [LineEnd(name, colour_of(name), *line[-1]) for name, line in lines.items()])


def size_figure(results: Sequence[Result], target: str) -> FigureSpec:
    """Return the figure of error against size, from one target's results by rising budget."""
    tracks: dict[str, list[MethodResult]] = {}
    for result in results:
        for name, method in finished(result).items():
            if method.kind != "reference":
                tracks.setdefault(name, []).append(method)
    panels = [
        Panel(title, note, partial(_draw_sizes, tracks, size, target), room_for(list(tracks)))
        for size, title, note in (
            ("parameters", "By parameters", "the numbers fitted to the target"),
            ("stored", "By numbers stored", "all that a prediction needs"),
        )
    ]
    caption = (
        "Each line follows one contender as its budget grows. Lower is more accurate and further "
        "left is smaller; where a line levels off, more parameters buy nothing."
    )
    return FigureSpec("size", "size", "What size buys", caption, LARGE, panels)
