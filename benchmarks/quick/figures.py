"""The figures of a run: their averages, and which of them differ from those of another run.

A run is a dictionary from "suite/group" to each trial's name to that trial's figures.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

SECONDS = "seconds"
FAILED = "failed"
# These are sizes, whose average is the geometric mean. All others are shares or counts.
SIZES = {"RMSE", "RMSE over estimate", "width", "regret", "largest miss"}
# A smaller size is rounding.
SMALLEST_SIZE = 1e-9
# A trial has moved if a size changes by this share of itself, or another figure by this much.
TOLERANCE = 0.002


def _on_own_scale(figure, values):
    return np.log(np.maximum(values, SMALLEST_SIZE)) if figure in SIZES else np.array(values, float)


def average(figure, values):
    mean = float(np.mean(_on_own_scale(figure, values)))
    return float(np.exp(mean)) if figure in SIZES else mean


def summary(trials):
    """Return a line with the average of each figure over some trials, and their total time."""
    values = defaultdict(list)
    for figures in trials.values():
        for figure, value in figures.items():
            values[figure].append(value)
    seconds = sum(values.pop(SECONDS))
    if not any(values[FAILED]):
        del values[FAILED]
    averages = ", ".join(f"{name} {average(name, own):.3g}" for name, own in values.items())
    return f"{len(trials):3} trials {seconds:5.1f} s  {averages}"


class Move(NamedTuple):
    """A figure's averages in two runs, and in how many of their common trials it rose and fell."""

    group: str
    figure: str
    before: float
    after: float
    rose: int
    fell: int
    trials: int

    def __str__(self):
        return (
            f"{self.group:34} {self.figure:20} {self.before:9.4g} -> {self.after:<9.4g} "
            f"rose in {self.rose} and fell in {self.fell} of {self.trials}"
        )


def common_trials(before, after):
    """Yield the group and both runs' figures, for each trial that both of them have."""
    for group, trials in after.items():
        for name, figures in trials.items():
            if name in before.get(group, {}):
                yield group, before[group][name], figures


def moves(before, after):
    """Return the figures that differ in any trial of both runs. Times are not compared."""
    pairs = defaultdict(list)
    for group, old, new in common_trials(before, after):
        for figure in new:
            if figure in old and figure != SECONDS:
                pairs[group, figure].append((old[figure], new[figure]))
    found = []
    for (group, figure), own in pairs.items():
        old, new = np.transpose(own)
        changes = _on_own_scale(figure, new) - _on_own_scale(figure, old)
        rose = int(np.sum(changes > TOLERANCE))
        fell = int(np.sum(changes < -TOLERANCE))
        if rose or fell:
            averages = average(figure, old), average(figure, new)
            found.append(Move(group, figure, *averages, rose, fell, len(own)))
    return found
