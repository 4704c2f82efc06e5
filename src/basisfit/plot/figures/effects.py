"""The fits of many inputs: what each input does, and which act together."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.model.explanation import Effect, Interaction
from basisfit.plot.marks import (
    FONT_SIZE,
    clipped,
    name_ends,
    name_rows,
    room_for,
    set_axis,
)
from basisfit.plot.palette import colour_of
from basisfit.plot.panels import LARGE, MEDIUM, FigureSpec, Panel, Subject, listing
from basisfit.plot.scales import Span, shortened, span_of, text_width

_MOST_METHODS, _MOST_INPUTS, _MOST_LEVELS = 3, 9, 10
_PAIR_ROOM = 170
_FAINTEST = 0.0005
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)))


def _felt(effects: Sequence[Effect]) -> list[Effect]:
    return [effect for effect in effects if effect.share >= _FAINTEST]


def _leaders(subject: Subject) -> list[str]:
    """The best method, the recommended one, then the most accurate, of those that inputs move."""
    names = [name for name, own in subject.plot_data.items() if _felt(own.effects)]
    best, take = subject.result.verdict.best, subject.result.verdict.take
    return sorted(names, key=lambda name: (name != best, name != take))[:_MOST_METHODS]


def _curves(effects: dict[str, Effect], target: str, span: Span, ax: Axes) -> None:
    ends = []
    for (name, effect), dashes in zip(effects.items(), _DASHES, strict=False):
        y = clipped(np.array(effect.y), span)
        marker = "o" if len(y) <= 8 else ""
        ax.plot(effect.x, y, color=colour_of(name), linestyle=dashes, marker=marker, markersize=3)
        ends.append((name, colour_of(name), effect.x[-1], float(y[-1])))
    first = next(iter(effects.values()))
    across = span_of(np.array(first.x), margin=0.03)
    set_axis(ax, "x", first.input, across, "date" if first.is_date else "linear")
    set_axis(ax, "y", target, span)
    name_ends(ax, ends)


def _levels(name: str, effect: Effect, target: str, span: Span, ax: Axes) -> None:
    order = list(np.argsort(effect.y)[::-1])
    if len(order) > _MOST_LEVELS:
        order = order[: _MOST_LEVELS // 2] + order[-_MOST_LEVELS // 2 :]
    ax.plot(np.array(effect.y)[order], range(len(order)), "o", color=colour_of(name), markersize=5)
    name_rows(ax, [effect.labels[index] for index in order], 95)
    set_axis(ax, "x", target, span)


def _effect_figure(subject: Subject, leaders: list[str]) -> FigureSpec:
    by_input = {n: {e.input: e for e in subject.plot_data[n].effects} for n in leaders}
    lead = leaders[0]
    shown = _felt(subject.plot_data[lead].effects)[:_MOST_INPUTS]
    # The others may widen the lead's scale only so far, lest a wild one flatten every curve.
    widest = span_of(*(np.array(effect.y) for effect in shown), margin=0.4)
    drawn = [own[e.input].y for own in by_input.values() for e in shown if e.input in own]
    span, panels = span_of(np.clip(np.concatenate(drawn), *widest)), []
    for effect in shown:
        note = f"{effect.share:.1%} of the variance"
        if count := len(effect.labels):
            note += f"; extremes of {count} levels" * (count > _MOST_LEVELS)
            draw = partial(_levels, lead, effect, subject.target, span)
            panels.append(Panel(effect.input, note, draw))
            continue
        curves = {n: own[effect.input] for n, own in by_input.items() if effect.input in own}
        draw = partial(_curves, curves, subject.target, span)
        panels.append(Panel(effect.input, note, draw, room_for(leaders)))
    caption = (
        "How the prediction moves with one input, on average over the rows, in the first repeat. "
        "All panels share one scale, so the steepest matter most. The shares of the predictions' "
        f"variance, and the dots of any category, are those of {lead}; an input without a panel "
        "matters less than these."
    ) + " Where the methods agree, the shape is in the data." * (len(leaders) > 1)
    return FigureSpec("effects", "fits", "What each input does", caption, MEDIUM, panels)


def _pair_name(first: str, second: str) -> str:
    """Each name has half the room, and whatever the other leaves of its own."""

    def beside(name: str, other: str) -> str:
        room = max(_PAIR_ROOM - text_width(other, FONT_SIZE), _PAIR_ROOM / 2)
        return shortened(name, room, FONT_SIZE)

    return f"{beside(first, second)} & {beside(second, first)}"


def _pairs(name: str, pairs: Sequence[Interaction], most: float, rows: int, ax: Axes) -> None:
    shares = [100 * pair.share for pair in pairs]
    bars = ax.barh(range(len(pairs)), shares, 0.6, color=colour_of(name))
    ax.bar_label(bars, [f"{share:.1f}%" for share in shares], padding=3)
    name_rows(ax, [_pair_name(*pair.inputs) for pair in pairs], _PAIR_ROOM + 20)
    ax.set_ylim(rows - 0.4, -0.6)
    set_axis(ax, "x", "% of the variance", (0, 145 * most))


def _interaction_figure(found: dict[str, Sequence[Interaction]], without: list[str]) -> FigureSpec:
    most = max(pair.share for pairs in found.values() for pair in pairs)
    rows = max(map(len, found.values()))
    panels = [
        Panel(name, "pairs of inputs that act together", partial(_pairs, name, pairs, most, rows))
        for name, pairs in found.items()
    ]
    caption = (
        "A bar is the share of the predictions' variance that a pair of inputs explains only "
        "jointly. Where it is long, the effect of one input depends on the other, and the curves "
        "above are only averages."
    ) + f" No pair stands out for {' or '.join(without)}." * bool(without)
    title = "The strongest interactions"
    return FigureSpec("interactions", "fits", title, caption, listing(LARGE, rows), panels)


def effect_figures(subject: Subject) -> list[FigureSpec]:
    if subject.shared.axes or not (leaders := _leaders(subject)):
        return []
    figures = [_effect_figure(subject, leaders)]
    pairs: dict[str, Sequence[Interaction]] = {
        name: subject.plot_data[name].interactions for name in leaders
    }
    if found := dict([item for item in pairs.items() if item[1]][: LARGE.columns]):
        figures.append(_interaction_figure(found, [name for name in leaders if not pairs[name]]))
    return figures
