"""The fits of many inputs: what each input does, and which act together."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.model.explanation import Effect, Interaction
from basisfit.plot.contest.axes import set_axis, set_scale
from basisfit.plot.contest.marks import LEVEL_NAME_ROOM, LineEnd, name_ends, room_for
from basisfit.plot.contest.panels import LARGE, MEDIUM, FigureSpec, Panel, Subject, listing
from basisfit.plot.fits.bars import name_rows, share_bars
from basisfit.plot.fits.scales import Scale
from basisfit.plot.labels import shortened, text_width
from basisfit.plot.palette import colour_of
from basisfit.plot.spans import Span, clipped, span_of

# Each method in a panel has one of these styles of line, so there are as many of them.
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)))
_MAX_METHODS = len(_DASHES)
# The inputs fill at most three rows of panels.
_MAX_INPUTS = 9
# A category with more levels shows only its highest and its lowest.
_MAX_LEVELS = 10
# An effect that is known at no more points than these has a dot at each.
_MAX_POINTS_MARKED = 8
# A smaller share of the variance would read 0.0%.
_LEAST_SHARE = 0.0005
# The points that the two names of an interaction share.
_PAIR_ROOM = 170


def _visible(effects: Sequence[Effect]) -> list[Effect]:
    return [effect for effect in effects if effect.share >= _LEAST_SHARE]


def _leaders(subject: Subject) -> list[str]:
    """Return the best method, the recommended one and the most accurate, of those with effects."""
    names = [name for name, own in subject.plot_data.items() if _visible(own.effects)]
    verdict = subject.result.verdict
    names.sort(key=lambda name: (name != verdict.best, name != verdict.take))
    return names[:_MAX_METHODS]


def _draw_curves(effects: dict[str, Effect], target: str, span: Span, ax: Axes) -> None:
    """Draw the effect of one numeric input according to each of some methods."""
    first = next(iter(effects.values()))
    scale = Scale.over(first.input, np.array(first.x), kind="date" if first.is_date else "linear")
    ends = []
    for (name, effect), dashes in zip(effects.items(), _DASHES, strict=False):
        x = scale.placed(np.array(effect.x))
        y = clipped(np.array(effect.y), span)
        marker = "o" if len(y) <= _MAX_POINTS_MARKED else ""
        ax.plot(x, y, color=colour_of(name), linestyle=dashes, marker=marker, markersize=3)
        ends.append(LineEnd(name, colour_of(name), float(x[-1]), float(y[-1])))
    set_scale(ax, "x", scale)
    set_axis(ax, "y", target, span)
    name_ends(ax, ends)


def _draw_levels(name: str, effect: Effect, target: str, span: Span, ax: Axes) -> None:
    """Draw the effect of a category according to one method, from the highest level down."""
    order = list(np.argsort(effect.y)[::-1])
    if len(order) > _MAX_LEVELS:
        half = _MAX_LEVELS // 2
        order = order[:half] + order[-half:]
    ax.plot(np.array(effect.y)[order], range(len(order)), "o", color=colour_of(name), markersize=5)
    name_rows(ax, [effect.labels[index] for index in order], LEVEL_NAME_ROOM)
    set_axis(ax, "x", target, span)


def _effects_of_input(subject: Subject, methods: list[str], name: str) -> dict[str, Effect]:
    """Return one input's effect according to each of the methods that has it."""
    return {
        method: effect
        for method in methods
        for effect in subject.plot_data[method].effects
        if effect.input == name
    }


def _effect_figure(subject: Subject, leaders: list[str]) -> FigureSpec:
    lead = leaders[0]
    shown = _visible(subject.plot_data[lead].effects)[:_MAX_INPUTS]
    by_input = {each.input: _effects_of_input(subject, leaders, each.input) for each in shown}
    # The others may widen the lead's scale only so far, or a wild one would flatten every curve.
    widest = span_of(*(np.array(effect.y) for effect in shown), margin=0.4)
    heights = [effect.y for effects in by_input.values() for effect in effects.values()]
    span = span_of(np.clip(np.concatenate(heights), *widest))
    panels = []
    for effect in shown:
        note = f"{effect.share:.1%} of the variance"
        if len(effect.labels) > _MAX_LEVELS:
            note += f"; extremes of {len(effect.labels)} levels"
        if effect.labels:
            draw = partial(_draw_levels, lead, effect, subject.target, span)
            panels.append(Panel(effect.input, note, draw))
        else:
            draw = partial(_draw_curves, by_input[effect.input], subject.target, span)
            panels.append(Panel(effect.input, note, draw, right=room_for(leaders)))
    caption = (
        "How the prediction moves with one input, on average over the rows, in the first repeat. "
        "All panels share one scale, so the steepest matter most. The shares of the predictions' "
        f"variance, and the dots of any category, are those of {lead}; an input without a panel "
        "matters less than these."
    )
    if len(leaders) > 1:
        caption += " Where the methods agree, the shape is in the data."
    return FigureSpec("effects", "fits", "What each input does", caption, MEDIUM, panels)


def _pair_name(first: str, second: str) -> str:
    """Join two names. Each has half the room, and whatever the other leaves of its own."""

    def beside(name: str, other: str) -> str:
        return shortened(name, max(_PAIR_ROOM - text_width(other), _PAIR_ROOM / 2))

    return f"{beside(first, second)} & {beside(second, first)}"


def _draw_pairs(
    name: str, pairs: Sequence[Interaction], largest_share: float, rows: int, ax: Axes
) -> None:
    """Draw one method's interactions, on the scale and with the rows that all methods share."""
    share_bars(
        ax,
        [_pair_name(*pair.inputs) for pair in pairs],
        [pair.share for pair in pairs],
        colour=colour_of(name),
        full_scale=1.45 * largest_share,
        name_room=_PAIR_ROOM + 20,
    )
    ax.set_ylim(rows - 0.4, -0.6)


def _interaction_figures(subject: Subject, leaders: list[str]) -> list[FigureSpec]:
    pairs = {name: subject.plot_data[name].interactions for name in leaders}
    shown = [name for name in leaders if pairs[name]][: LARGE.columns]
    if not shown:
        return []
    largest_share = max(pair.share for name in shown for pair in pairs[name])
    rows = max(len(pairs[name]) for name in shown)
    note = "pairs of inputs that act together"
    panels = [
        Panel(name, note, partial(_draw_pairs, name, pairs[name], largest_share, rows))
        for name in shown
    ]
    caption = (
        "A bar is the share of the predictions' variance that a pair of inputs explains only "
        "jointly. Where it is long, the effect of one input depends on the other, and the curves "
        "above are only averages."
    )
    without = [name for name in leaders if not pairs[name]]
    if without:
        caption += f" No pair stands out for {' or '.join(without)}."
    title = "The strongest interactions"
    return [FigureSpec("interactions", "fits", title, caption, listing(LARGE, rows), panels)]


def effect_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figures of effects and interactions, unless the fits can be drawn whole."""
    leaders = _leaders(subject)
    if subject.shared.axes or not leaders:
        return []
    return [_effect_figure(subject, leaders), *_interaction_figures(subject, leaders)]
