"""What is inside each fit: its coefficients, and the kernel that it implies."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from basisfit.arrays import Floats
from basisfit.contest.records import Axis, Numbers
from basisfit.plot.contest.axes import grid_scale, set_axis, set_scale
from basisfit.plot.contest.marks import zero_line
from basisfit.plot.contest.panels import SMALL, FigureSpec, Panel, Subject, floats
from basisfit.plot.fits.bars import name_rows
from basisfit.plot.palette import RULE, colour_of
from basisfit.plot.spans import log_span, span_of
from basisfit.wording import counted, figure

# A kernel that varies by less than this along its input is flat, and gets no panel.
_LEAST_KERNEL_RANGE = 1e-3
# With fewer terms than these, each has a tick, as automatic ones would fall between them.
_FEW_TERMS = 5
# A panel has room for so many constants, and its axis starts this factor below the least.
_MAX_CONSTANTS = 9
_ROOM_FOR_LEAST_BAR = 10


def _draw_coefficients(name: str, values: Floats, deviation: float, ax: Axes) -> None:
    """Draw a bar for each coefficient, over a band of the target's standard `deviation`."""
    count = len(values)
    ax.axhspan(-deviation, deviation, color=RULE, alpha=0.35, linewidth=0)
    zero_line(ax)
    # One broken line holds all the bars, in far less space than a shape for each.
    places = np.repeat(np.arange(1, count + 1), 3)
    heights = np.column_stack([np.zeros(count), values, np.full(count, np.nan)]).ravel()
    width = float(np.clip(70 / count, 0.4, 7))
    ax.plot(places, heights, color=colour_of(name), linewidth=width, solid_capstyle="butt")
    set_axis(ax, "x", "term", (0.4 - 0.02 * count, 1.02 * count + 0.6))
    if count < _FEW_TERMS:
        ax.set_xticks(range(1, count + 1), map(str, range(1, count + 1)))
    reach = max(float(np.abs(values).max()), deviation)
    set_axis(ax, "y", "coefficient", span_of(np.array([-reach, reach])))


def _draw_constants(name: str, values: Floats, ax: Axes) -> None:
    """Draw the size of each constant of a formula. Their units differ, so the axis is by ratios."""
    sizes = np.abs(values)
    low, high = log_span(np.append(sizes[sizes > 0], 1.0))
    ax.barh(range(len(values)), sizes, height=0.6, color=colour_of(name))
    name_rows(ax, [figure(value) for value in values])
    set_axis(ax, "x", "size of constant", (low / _ROOM_FOR_LEAST_BAR, high), "log")


def coefficient_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figure of each method's coefficients, if any has some."""
    deviation = float(np.nanstd(floats(subject.shared.actual)))
    panels = []
    for name, own in subject.plot_data.items():
        method = subject.result.methods[name]
        if not own.coefficients or method.audit is None:
            continue
        values = np.nan_to_num(floats(own.coefficients))
        if "formula" in (method.settings or {}):
            draw = partial(_draw_constants, name, values[:_MAX_CONSTANTS])
            note = counted(len(values), "constant")
        else:
            draw = partial(_draw_coefficients, name, values, deviation)
            note = counted(len(values), "term")
        panels.append(Panel(name, note + (", readable" if method.audit.readable else ""), draw))
    caption = (
        "A bar is one coefficient of the first repeat, in the target's units, and the grey band is "
        "the target's own standard deviation. Each panel has its own scale. A few bars near the "
        "band can be read; a wall of bars that dwarfs it is terms cancelling each other, and "
        "cannot be read. A formula's constants have units of their own, so they have no band."
    )
    spec = FigureSpec("coefficients", "audit", "The coefficients", caption, SMALL, panels)
    return [spec] if panels else []


def _draw_kernel(
    name: str, axis: Axis, values: Numbers, dashes: str, other: Numbers, ax: Axes
) -> None:
    """Draw a kernel along an input, on a scale that also holds the `other` one."""
    scale = grid_scale(axis)
    x = scale.placed(floats(axis.values))
    y = floats(values)
    zero_line(ax)
    ax.axvline(x[len(x) // 2], color=RULE, linewidth=0.7, zorder=1)
    ax.plot(x, y, dashes, color=colour_of(name))
    set_scale(ax, "x", scale)
    set_axis(ax, "y", "similarity", span_of(np.r_[0.95, 1, y, floats(other)]))


def kernel_figures(subject: Subject) -> list[FigureSpec]:
    """Return the figure of each method's kernel along one input, if any varies along it."""
    axis = subject.shared.kernel_axis
    if axis is None:
        return []
    panels = []
    flat = []
    moves = ""
    for name, own in subject.plot_data.items():
        after, before = own.kernel, own.kernel_before
        view = subject.result.methods[name].kernel
        if not after or view is None:
            continue
        if np.ptp(floats(after)) < _LEAST_KERNEL_RANGE and not before:
            flat.append(name)
            continue
        if before and view.alignment_before is not None:
            draw = partial(_draw_kernel, name, axis, before, "--", after)
            note = f"alignment {view.alignment_before:.2f}"
            panels.append(Panel(f"{name} before training", note, draw))
            moves += (
                f" Training moved the kernel of {name} by {view.movement:z.2f}, where 0 is not at "
                "all and 1 is beyond recognition."
            )
        title = f"{name} after training" if before else name
        draw = partial(_draw_kernel, name, axis, after, "-", before)
        panels.append(Panel(title, f"alignment {view.alignment:z.2f}", draw))
    caption = (
        "How alike each method finds two rows: one fixed at the vertical line, and one moving "
        f"along {axis.name}. A narrow peak means that a row informs only its neighbours; "
        "each panel has its own scale. "
        f"Alignment, from 0 to 1, is how far rows called alike have like targets.{moves}"
    )
    if flat:
        caption += f" Flat along this input, and not drawn: {', '.join(flat)}."
    spec = FigureSpec("kernels", "kernels", "Each kernel about one point", caption, SMALL, panels)
    return [spec] if panels else []
